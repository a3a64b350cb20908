"""Readable names for the features of one mail."""

from bisect import bisect_right
from collections.abc import Sequence

from stream_nb.compiled import Ints
from stream_nb.features import mail_keys
from stream_nb.features.mail_keys import FORM_SHIFT, PHRASE, STEM, STEM_LETTERS, TOKEN_BITS
from stream_nb.features.tokens import Tokens, span

_PREFIXES = {
    mail_keys.TEXT: "",
    mail_keys.LINKS: "link: ",
    mail_keys.IMAGES: "image: ",
    mail_keys.ATTACHMENTS: "attachment: ",
    mail_keys.MARKUP: "tag: ",
    mail_keys.SIGNALS: "signal: ",
}
_TOKEN_MASK = 2**TOKEN_BITS - 1


def feature_names(sections: Sequence[bytes], tokens: Tokens, origins: Ints) -> list[str]:
    """Each feature as it first stands in the mail, such as `from: example.com` or `offe*`."""
    bounds = tokens.bounds.tolist()
    spans = [span(place) for place in tokens.places.tolist()]
    names = []
    for origin in origins.tolist():
        form = origin >> FORM_SHIFT
        first, last = origin >> TOKEN_BITS & _TOKEN_MASK, origin & _TOKEN_MASK
        section = bisect_right(bounds, first) - 1
        text, start = sections[section], spans[first].start
        name = _readable(text[start : spans[last].stop])
        if form == STEM:
            names.append(f"{name[:STEM_LETTERS]}*")
        elif section != mail_keys.HEADERS:
            names.append(_PREFIXES[section] + name)
        else:
            header = _readable(text[text.rfind(b"\n", 0, start) + 1 : start].partition(b":")[0])
            # The subject's words count once as its own, and once as words of the text.
            is_text = header == "subject" and form == PHRASE
            names.append(name if is_text else f"{header}: {name}")
    return names


def _readable(text: bytes) -> str:
    name = text.lower().decode(errors="replace")
    if name.isprintable():
        return name
    return "".join(character if character.isprintable() else " " for character in name)
