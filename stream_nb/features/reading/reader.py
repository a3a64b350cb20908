"""Raw mail to a `MailView`."""

import re
import unicodedata

from fast_mail_parser import ParseError, parse_email_tree, walk
from selectolax.lexbor import LexborHTMLParser

from stream_nb.features.reading.view import TEXT_BYTES, MailView, Signal

_IGNORED = ("x-spam", "x-bogosity", "x-rspamd", "x-stream-nb", "status", "x-status", "x-keywords")


def _folded(text: str) -> bytes:
    return unicodedata.normalize("NFKC", " ".join(text.split())).encode(errors="replace")


def read_text(text: str, budget: int = TEXT_BYTES) -> MailView:
    return MailView(b"", _folded(text)[:budget], b"", b"", b"", b"", 0)


def read_mail(raw: bytes, budget: int = TEXT_BYTES) -> MailView:
    try:
        root = parse_email_tree(raw, mode="lazy")
    except ParseError:
        return read_text(raw.decode("latin-1"), budget)
    headers = b"".join(
        name.lower().encode() + b":" + _folded(value)[:512] + b"\n"
        for name, values in root.headers.items()
        if not name.lower().startswith(_IGNORED) and " " not in name
        for value in values
    )
    plain, rich, links, images, attachments, markup = [], [], [], [], [], {}
    for part in walk(root):
        if part.content_type in ("text/plain", "text/html"):
            charset = re.search(r"charset=\W*([\w-]+)", str(part.headers), re.I)
            try:
                content = part.content or b""
                text = content.decode(charset[1] if charset else "cp1252", "replace")
            except ParseError:
                continue
            except LookupError:
                text = content.decode("latin-1")
            if part.content_type == "text/plain":
                plain.append(text)
                continue
            tree = LexborHTMLParser(text)
            links += [f"{node.attributes['href']}\n" for node in tree.css("a[href]")]
            images += [f"{node.attributes['src']}\n" for node in tree.css("img[src]")]
            markup |= {" ".join([node.tag or "", *node.attributes]): 1 for node in tree.css("*")}
            tree.strip_tags(["style", "script", "title"])
            rich.append(tree.text(separator=" "))
        elif not part.children:
            attachments.append(f"{part.content_type} .{part.filename.rpartition('.')[2]}\n")
    return MailView(
        headers,
        _folded(" ".join(rich or plain))[:budget],
        "".join(links[:32]).encode(),
        "".join(images[:16]).encode(),
        "".join(attachments).lower().encode(),
        "".join(f"{line}\n" for line in markup).encode()[:1024],
        int(Signal.HTML) if rich else 0,
    )
