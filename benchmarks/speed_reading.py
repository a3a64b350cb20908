"""The whole reader beside the fastest MIME and HTML libraries, which do only its first steps."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fast_mail_parser import DecodeError, parse_email_tree, walk
from selectolax.lexbor import LexborHTMLParser

from benchmarks import inputs
from benchmarks.timing import Row, side_by_side
from stream_nb.features.reading import read_mail, warm_up


def _with_libraries(mail: bytes) -> object:
    """Headers, text, links and style attributes. No CSS is applied and nothing is folded."""
    root = parse_email_tree(mail, mode="lazy")
    found: list[object] = [root.headers]
    parts = {part.content_type: part for part in walk(root)}
    with suppress(DecodeError):
        if "text/html" in parts:
            tree = LexborHTMLParser(parts["text/html"].content.decode(errors="replace"))
            found += tree.text(), [node.attributes for node in tree.css("a, img, [style]")]
        elif "text/plain" in parts:
            found.append(parts["text/plain"].content.decode(errors="replace"))
    return found


def _row(name: str, mails: list[bytes]) -> Row:
    ours, theirs = side_by_side(
        lambda: all(map(read_mail, mails)), lambda: all(map(_with_libraries, mails))
    )
    return Row("`read_mail`", name, len(mails), ours, "fast-mail-parser, selectolax", theirs)


def run(data: Path) -> Iterator[Row]:
    warm_up()
    yield _row("spamassassin", [mail for mail, _ in inputs.stream(data / "spamassassin")])
    yield _row("modern", [mail for mail, _ in inputs.Generator().modern(500)])
