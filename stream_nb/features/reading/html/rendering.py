"""The text, links and images of a tree in which nothing is hidden."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_URLS = 32
"""Of links, and of images."""
MAX_URL_LENGTH = 128

_ROWS = "br hr caption tbody td tfoot th thead tr body"
_PARAGRAPHS = (
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header legend li main marquee menu nav ol p pre section "
    "summary table ul xmp option textarea"
)
_NOT_SHOWN = "audio datalist desc iframe noembed noframes rp script style title video"
BLOCKS = frozenset(f"{_ROWS} {_PARAGRAPHS}".split())
NOT_SHOWN = frozenset([*_NOT_SHOWN.split(), "-comment"])

# The end of a row needs no line break: it is empty, or another block follows.
_ROW, _PARAGRAPH, _LINK, _IMAGE, _OTHER = range(1, 6)
_SAMPLE = LexborHTMLParser("text")
_KINDS = {
    _SAMPLE.create_node(tag).tag_id: kind
    for kind, tags in (
        (_ROW, _ROWS),
        (_PARAGRAPH, _PARAGRAPHS),
        (_OTHER, f"{_NOT_SHOWN} dialog form area"),
        (_LINK, "a"),
        (_IMAGE, "img"),
    )
    for tag in tags.split()
}
_TEXT_ID = next(node.tag_id for node in _SAMPLE.css("body")[0].iter(include_text=True))
_IMAGE_ID = _SAMPLE.create_node("img").tag_id
_SPECKS = frozenset(size + unit for size in "012" for unit in ("", "px"))
_SPECK_STYLE = re.compile(r"(?<![\w-])(?:width|height) *: *[012](?:px)? *(?:[;!]|$)")
_SPLIT_WORD = re.compile(r"\0(?<=[A-Za-z]\0)[A-Za-z]")
_URL_BLANKS = bytes(range(1, 33))


class Rendering:
    """Collects the URLs of all trees of a mail."""

    def __init__(self) -> None:
        self.links: dict[str, None] = {}
        self.images: dict[str, None] = {}
        self.has_split_word = False

    def text(self, tree: LexborHTMLParser) -> bytes:
        """Lines break around blocks. The tree is changed on the way."""
        pieces: list[str] = []
        for node in tree.root.traverse(include_text=True) if tree.root else ():
            tag = node.tag_id
            if tag == _TEXT_ID:
                pieces.append(node.text_content or "")
            elif tag in _KINDS:
                kind = _KINDS[tag]
                if kind == _ROW:
                    pieces.append("\n")
                elif kind == _PARAGRAPH:
                    pieces.append("\n")
                    node.insert_after(b"\n")
                elif kind == _LINK:
                    self._note_link(node)
                elif kind == _IMAGE:
                    attributes = node.attributes
                    self.images[attributes.get("src") or ""] = None
                    if not _is_speck(attributes):
                        pieces.append(" ")
                elif self._is_block(node):
                    pieces.append("\n")
                    node.insert_after(b"\n")
        # The parser leaves no NUL in text, so it can mark where two nodes meet.
        marked = "\0".join(pieces)
        self.has_split_word = self.has_split_word or bool(_SPLIT_WORD.search(marked))
        return "".join(pieces).encode(errors="replace")

    def _note_link(self, link: LexborNode) -> None:
        target = len(self.links) < 4 * MAX_URLS and link.attributes.get("href")
        if target and target not in self.links and _can_be_clicked(link):
            self.links[target] = None

    def _is_block(self, element: LexborNode) -> bool:
        """Of the rarer elements. Those that are not shown are emptied."""
        tag = element.tag
        if tag in ("form", "area"):
            attributes = element.attributes
            self.links[attributes.get("action") or attributes.get("href") or ""] = None
            return tag == "form"
        if tag == "dialog" and "open" in element.attributes:
            return True
        while child := element.first_child:
            child.decompose(recursive=False)
        return False


def _can_be_clicked(link: LexborNode) -> bool:
    """Whether it has a text or an image in it. The search is short, because links can nest."""
    for number, node in enumerate(link.traverse(include_text=True, skip_empty=True)):
        if node.tag_id in (_TEXT_ID, _IMAGE_ID) or number == 16:
            return True
    return False


def _is_speck(image: dict[str, str | None]) -> bool:
    if image.get("width") in _SPECKS or image.get("height") in _SPECKS:
        return True
    return "style" in image and bool(_SPECK_STYLE.search(image["style"] or ""))


def url_lines(urls: dict[str, None]) -> bytes:
    """Browsers skip the line breaks in a URL."""
    if not urls:
        return b""
    cut = "\0".join([url.lstrip()[:MAX_URL_LENGTH] for url in urls]).encode()
    lines = dict.fromkeys(cut.translate(None, _URL_BLANKS).split(b"\0"))
    lines.pop(b"", None)
    return b"\n".join([*list(lines)[:MAX_URLS], b""])
