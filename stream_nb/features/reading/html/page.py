"""The text, links and images of HTML parts that can be seen."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from stream_nb.features.reading.charsets import whole_characters
from stream_nb.features.reading.html.declarations import (
    NONE,
    PRESENTATION,
    Style,
    is_tiny,
    merged,
    presentation,
    read_style,
)
from stream_nb.features.reading.html.looks import PAGE, UNDISPLAYED, Look, restyled
from stream_nb.features.reading.html.sheets import Rule, Sheets
from stream_nb.features.reading.html.stretches import STRETCH_WORK, Span, measure_stretch, trees
from stream_nb.features.reading.text import fit_text
from stream_nb.features.signals import Signal

MAX_URLS = 32
"""Of links, and of images."""
MAX_URL_BYTES = 128
MAX_SHAPES = 63
MAX_MARKUP_BYTES = 1024
MAX_WORK = 8 * STRETCH_WORK
MAX_STEPS = 2**17
"""Elements and the rules that apply to them. This and `MAX_WORK` are for all HTML of a mail."""

_PREVIEW_LETTERS = 300
_HIDDEN_TEXT, _MUCH_HIDDEN_TEXT = int(Signal.HIDDEN_TEXT), int(Signal.MUCH_HIDDEN_TEXT)
_SPLIT_WORD, _ESCAPED_LETTER = int(Signal.SPLIT_WORD), int(Signal.ESCAPED_LETTER)

_BLOCKS = frozenset(
    ["address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd", "details", "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend", "li", "main", "marquee", "menu", "nav", "ol", "p", "pre", "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul", "xmp", "option", "textarea"]
)
_SOURCE_CODE = frozenset(("iframe", "noembed", "noframes", "script", "style", "title"))
_UNSHOWN = frozenset(("audio", "datalist", "desc", "dialog", "metadata", "rp", "video"))
_SPECIAL = _SOURCE_CODE | _UNSHOWN | {"a", "area", "form", "img"}
_IMPLIED = (("html",), ("head",), ("body",), ("tbody",))
_LINK: Style = {"ink": 0x0000EE}
_NOT_SHOWN: Style = {"display": NONE}
_ASCII_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
_BLANKS = " \t\n\r\f"
_URL_BLANKS = bytes(range(33))
# Letters of most scripts count. The blanks and joiners that pad a preview line do not.
_NOT_LETTERS = re.sub(rb"[A-Za-z\xce-\xe1\xe3-\xed]", b"", bytes(range(256)))
_ESCAPE = re.compile(
    rb"&#(?:0*(?:6[5-9]|[78]\d|9[07-9]|1[01]\d|12[0-2])(?!\d)"
    rb"|[xX]0*(?:[46][1-9a-fA-F]|[57][\daA])(?![\da-fA-F]))"
)
_SHEET = re.compile(rb"<[sS][tT][yY][lL][eE]")
_MARKUP = re.compile(rb"<[a-zA-Z/!][^<>]*>")


class HtmlReader:
    """Reads the HTML parts of one mail, each until its text fills the budget."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._links: dict[str, None] = {}
        self._images: dict[str, None] = {}
        self._shapes: dict[tuple[str, ...], None] = {}
        self._sheets = Sheets()
        self._work, self._steps = MAX_WORK, MAX_STEPS

    def read(self, source: bytes) -> tuple[bytes, int]:
        """The fitted text of a part in UTF-8, and signals."""
        self._pieces: list[str] = []
        self._size = self._hidden = self._parsed = self._signals = 0
        self._wanted = self._budget + self._budget // 8
        self._fitted: tuple[bytes, int, bool] | None = None
        self._read_stretches(source)
        text, signals, _ = self._fitted or self._fit()
        signals |= self._signals | (_HIDDEN_TEXT if self._hidden else 0)
        signals |= _MUCH_HIDDEN_TEXT if self._hidden > _PREVIEW_LETTERS else 0
        if b"#" in source and _ESCAPE.search(source):
            signals |= _ESCAPED_LETTER
        return text, signals

    def lines(self) -> tuple[bytes, bytes, bytes]:
        """The links, images and markup of `MailView`."""
        for shape in _IMPLIED:
            self._shapes.pop(shape, None)
        markup = "\n".join([*map(" ".join, islice(self._shapes, MAX_SHAPES)), ""]).encode()
        markup = markup[: markup.rfind(b"\n", 0, MAX_MARKUP_BYTES) + 1]
        return _url_lines(self._links), _url_lines(self._images), markup

    def _spans(self, source: bytes) -> Iterator[Span]:
        while self._parsed < len(source) and self._work > 0:
            start = self._parsed
            stop, self._parsed, work = measure_stretch(source, start)
            self._work -= work + 256
            yield start, stop, self._parsed

    def _read_stretches(self, source: bytes) -> None:
        self._sheets.clear()
        later = self._spans(source)
        spans = list(islice(later, 1))
        # A sheet styles the text before it too.
        has_late_sheet = _SHEET.search(source, self._parsed)
        if has_late_sheet:
            spans += later
            for tree, _ in trees(source, spans):
                self._sheets.add(tree)
        done = 0
        for tree, end in trees(source, chain(spans, later)):
            if not done and not has_late_sheet:
                self._sheets.add(tree)
            self._walk(tree)
            if self._fitted:
                return
            if self._steps <= 0:
                break
            done = end
        if done < len(source):  # Past the limits nothing counts as hidden.
            text = _MARKUP.sub(b" ", source[done:]).replace(b"<", b" ")
            self._pieces.append(LexborHTMLParser(text).text())

    def _fit(self) -> tuple[bytes, int, bool]:
        return fit_text("".join(self._pieces).encode(errors="replace"), self._budget)

    def _is_full(self) -> bool:
        fitted = self._fit()
        self._fitted = fitted if fitted[2] else None
        self._wanted = self._size + self._size // 2
        return fitted[2]

    def _walk(self, tree: LexborHTMLParser) -> None:
        pieces, shapes, by_name = self._pieces, self._shapes, self._sheets.by_name
        matches = self._sheets.matches(tree)
        has_rules = bool(by_name or matches)
        outer: list[tuple[LexborNode | None, Look, str | None, bool]] = []
        node, look, link, after_letter = tree.root, PAGE, None, False
        while True:
            while node is None:
                if not outer:
                    return
                node, look, link, breaks = outer.pop()
                if breaks:
                    pieces.append("\n")
                    after_letter = False
            text = node.text_content
            if text is not None:
                words = text.lstrip(_BLANKS)
                if len(words) < len(text) and not look[1] & UNDISPLAYED and look[4] > 1:
                    pieces.append(" ")
                    after_letter = False
                if words and look[0]:
                    if after_letter and words[0] in _ASCII_LETTERS:
                        self._signals |= _SPLIT_WORD
                    after_letter = words[-1] in _ASCII_LETTERS
                    pieces.append(words)
                    if link:
                        self._links[link] = None
                    self._size += len(words)
                    if self._size > self._wanted and self._is_full():
                        return
                elif words:
                    self._hidden += len(words.encode().translate(None, _NOT_LETTERS))
                node = node.next
                continue
            tag = node.tag
            if not tag or tag == "-comment":
                node = node.next
                continue
            self._steps -= 1
            if self._steps <= 0:
                return
            attributes = node.attributes
            shapes[(tag, *attributes)] = None
            own_look, own_link, breaks = look, link, tag in _BLOCKS
            styles: list[Style] = []
            is_special = tag in _SPECIAL
            if is_special:
                if tag in _SOURCE_CODE:
                    node = node.next
                    continue
                if tag == "a":
                    if "href" in attributes:
                        own_link = attributes["href"]
                        styles.append(_LINK)
                elif tag in _UNSHOWN and "open" not in attributes:
                    styles.append(_NOT_SHOWN)
            if not PRESENTATION.isdisjoint(attributes):
                styles.append(presentation(tag, attributes))
            if has_rules and (rules := _rules_of(node, tag, attributes, by_name, matches)):
                self._steps -= len(rules)
                styles += [self._sheets.style(rule[2]) for rule in sorted(rules)]
            if css := attributes.get("style"):
                self._steps -= len(css) >> 7
                styles.append(read_style(css))
            if styles:
                style = styles[0] if len(styles) == 1 else merged(styles)
                own_look, breaks = restyled(look, style, breaks)
            if breaks := breaks and not own_look[1] & UNDISPLAYED:
                pieces.append("\n")
                after_letter = False
            if (
                is_special
                and tag != "a"
                and not own_look[1]
                and self._show(tag, attributes, styles, link)
            ):
                pieces.append(" ")
                after_letter = False
            child = node.first_child
            if child is None:
                node = node.next
            else:
                outer.append((node.next, look, link, breaks))
                node, look, link = child, own_look, own_link

    def _show(
        self, tag: str, attributes: dict[str, str | None], styles: list[Style], link: str | None
    ) -> bool:
        """Note the URLs of a visible image or form. Return whether it takes up room in the line."""
        if tag != "img":
            if target := attributes.get("action") or attributes.get("href"):
                self._links[target] = None
            return False
        if source := attributes.get("src"):
            self._images[source] = None
        style = merged(styles)
        for side in ("width", "height"):
            size = attributes.get(side)
            if style.get(side, size and size[0] in "012" and is_tiny(size[:20])):
                return False
        if link:
            self._links[link] = None
        return True


def _rules_of(
    node: LexborNode,
    tag: str,
    attributes: dict[str, str | None],
    by_name: dict[str, list[Rule]],
    matches: dict[int, list[Rule]],
) -> list[Rule]:
    rules = [*by_name.get(tag, ())]
    if matches:
        rules += matches.get(node.mem_id, ())
    if classes := attributes.get("class"):
        for name in set(classes[:4096].lower().split()):
            rules += by_name.get("." + name, ())
    if name_ := attributes.get("id"):
        rules += by_name.get("#" + name_.lower(), ())
    return rules


def _url_lines(urls: Iterable[str]) -> bytes:
    """Browsers skip the line breaks in a URL."""
    lines: dict[bytes, None] = {}
    for url in urls:
        if line := url.lstrip().encode()[:MAX_URL_BYTES].translate(None, _URL_BLANKS):
            lines[line] = None
            if len(lines) == MAX_URLS:
                break
    return whole_characters(b"\n".join([*lines, b""]))
