"""The text, links and images of a tree in which nothing is hidden.

A Python object for each node costs more than the parsing did. So lexbor writes the tree out, and a
kernel walks that. There every `<` opens a tag, every value is in double quotes, every element that
can have children is closed, and only five characters are escaped.
"""

from functools import lru_cache

import numpy as np
from selectolax.lexbor import LexborHTMLParser, LexborNode

from stream_nb.compiled import Bytes
from stream_nb.features.reading.charsets import whole_characters
from stream_nb.features.scanning import (
    LF,
    SPACE,
    byte_classes,
    copy,
    find,
    helper,
    key_of,
    look_up,
    put,
    read_name,
    scanner,
    skip_space,
    vocabulary,
)

MAX_URLS = 32
"""Of links, and of images."""
MAX_URL_LENGTH = 128

_BLOCKS = (
    "br hr caption tbody td tfoot th thead tr body address article aside blockquote center dd "
    "details dialog dir div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header "
    "legend li main marquee menu nav ol p pre section summary table ul xmp option textarea"
)
_NOT_SHOWN = "audio datalist desc iframe noembed noframes rp script style template title video"
BLOCKS = frozenset(_BLOCKS.split())
NOT_SHOWN = frozenset([*_NOT_SHOWN.split(), "-comment"])
_VERBATIM = ("xmp", "plaintext")
SPECIAL = (*_NOT_SHOWN.split(), *_VERBATIM, "dialog")
"""These are dealt with in the tree. Many of them would be written out unescaped."""

_BREAKS, _ANCHOR, _IMAGE, _TARGET = 1, 2, 4, 8
_TAGS = vocabulary({_BLOCKS: _BREAKS, "a": _ANCHOR, "img": _IMAGE, "form area": _TARGET})
_URL, _SIZE, _STYLE = 1, 2, 3
_ATTRIBUTES = vocabulary({"href action src": _URL, "width height": _SIZE, "style": _STYLE})
_SRC = key_of("src")
_ESCAPES = vocabulary({"amp": ord("&"), "lt": ord("<"), "gt": ord(">"), "quot": ord('"')})
_LESS, _GREATER, _QUOTE, _SLASH, _BANG, _AMPERSAND, _COLON, _DASH = b'<>"/!&:-'
_ENDS_TAG_NAME, _ENDS_NAME, _ENDS_ESCAPE, _LETTER, _IN_NUMBER, _ENDS_PROPERTY = 1, 2, 4, 8, 16, 32
_CLASSES = byte_classes(
    {
        _ENDS_TAG_NAME: b" >",
        _ENDS_NAME: b"=",
        _ENDS_ESCAPE: b";",
        _LETTER: bytes(byte for byte in range(128) if chr(byte).isalpha()),
        _IN_NUMBER: b"0123456789.%e",
        _ENDS_PROPERTY: b" :;",
    }
)
_URL_ROOM = 8 * MAX_URLS * MAX_URL_LENGTH
_URL_BLANKS = bytes(range(1, 33))


class Rendering:
    """Collects the URLs of all trees of a mail."""

    def __init__(self) -> None:
        self.links = self.images = b""
        self.has_split_word = False

    def text(self, tree: LexborHTMLParser, special: int) -> bytes:
        """Lines break around blocks. `special` has a bit for each of `SPECIAL` that may occur."""
        for name in _names(special):
            for element in tree.tags(name)[::-1]:
                if name in _VERBATIM:
                    element.replace_with(f"\n{element.text()}\n")
                elif name != "dialog" or "open" not in element.attributes:
                    take_out(element)
        page = (tree.html or "").encode()
        text, urls = np.empty(len(page), np.uint8), np.empty((2, _URL_ROOM), np.uint8)
        size, links, images, has_split_word = _render(page, text, urls[0], urls[1])
        self.links += urls[0, :links].tobytes()
        self.images += urls[1, :images].tobytes()
        self.has_split_word |= has_split_word
        return text[:size].tobytes()


@lru_cache(maxsize=256)
def _names(special: int) -> list[str]:
    return [name for bit, name in enumerate(SPECIAL) if special >> bit & 1]


def take_out(node: LexborNode) -> None:
    """An empty element stays behind, to show that markup stood between its neighbours."""
    node.replace_with(node.parser.create_node("wbr"))


def url_lines(urls: bytes) -> bytes:
    """Browsers skip the line breaks in a URL."""
    if not urls:
        return b""
    lines = dict.fromkeys(urls.translate(None, _URL_BLANKS).split(b"\0"))
    lines.pop(b"", None)
    return whole_characters(b"\n".join([*list(lines)[:MAX_URLS], b""]))


@helper
def _unescape(page: bytes, at: int, stop: int, out: Bytes, to: int) -> int:
    while at < stop:
        sign = find(page, _AMPERSAND, at, stop)
        to = copy(page, at, sign, out, to)
        if sign == stop:
            break
        name, at = read_name(page, sign + 1, stop, _CLASSES, _ENDS_ESCAPE)
        to, at = put(out, to, look_up(_ESCAPES, name) or SPACE), at + 1  # Or it is &nbsp;
    return to


@helper
def _note_url(page: bytes, start: int, stop: int, out: Bytes, to: int) -> int:
    start = skip_space(page, start, stop)
    if start == stop or to + MAX_URL_LENGTH >= len(out):
        return to
    return put(out, _unescape(page, start, stop, out[: to + MAX_URL_LENGTH], to), 0)


@helper
def _is_tiny(page: bytes, at: int, stop: int) -> bool:
    """A size of up to two pixels."""
    at = skip_space(page, at, stop)
    if at == stop or not 0 <= page[at] - ord("0") <= 2:
        return False
    return at + 1 == stop or not _CLASSES[page[at + 1]] & _IN_NUMBER


@helper
def _has_tiny_size(page: bytes, at: int, stop: int) -> bool:
    """Of a style attribute."""
    while at < stop:
        name, at = read_name(page, skip_space(page, at, stop), stop, _CLASSES, _ENDS_PROPERTY)
        at, end = skip_space(page, at, stop), find(page, ord(";"), at, stop)
        is_size = look_up(_ATTRIBUTES, name) == _SIZE and at < end and page[at] == _COLON
        if is_size and _is_tiny(page, at + 1, end):
            return True
        at = end + 1
    return False


@helper
def _attributes(page: bytes, at: int, kind: int) -> tuple[int, int, int, bool]:
    """The end of the tag, the span of its URL, and whether it is a speck of an image."""
    size, url, url_end, is_speck = len(page), 0, 0, False
    while at < size and page[at] == SPACE:
        name, sign = read_name(page, at + 1, size, _CLASSES, _ENDS_NAME)
        while sign + 1 < size and (sign == at + 1 or page[sign + 1] != _QUOTE):
            name, sign = 1, find(page, ord("="), sign + 1, size)  # A name can start with "=".
        start = min(sign + 2, size)
        stop = find(page, _QUOTE, start, size)
        role, at = look_up(_ATTRIBUTES, name) if kind > _BREAKS else 0, stop + 1
        if role == _URL and (name == _SRC) == (kind == _IMAGE):
            url, url_end = start, stop
        elif role == _SIZE:
            is_speck |= _is_tiny(page, start, stop)
        elif role == _STYLE and kind == _IMAGE:
            is_speck |= _has_tiny_size(page, start, stop)
    return at + 1, url, url_end, is_speck


@helper
def _after_comment(page: bytes, at: int) -> int:
    end = find(page, _GREATER, at + 6, len(page))
    while end < len(page) and not (page[end - 1] == _DASH and page[end - 2] == _DASH):
        end = find(page, _GREATER, end + 1, len(page))
    return end + 1


@scanner
def _render(page: bytes, text: Bytes, links: Bytes, images: Bytes) -> tuple[int, int, int, bool]:
    """The sizes of the three outputs, and whether markup splits a word. A NUL ends each URL."""
    size, at, to, link_to, image_to, has_split_word = len(page), 0, 0, 0, 0, False
    link = link_end = 0  # A link counts once there is something in it to click.
    while at < size:
        tag = find(page, _LESS, at, size)
        if tag > at:
            has_split_word |= bool(to and _CLASSES[text[to - 1]] & _CLASSES[page[at]] & _LETTER)
            to = _unescape(page, at, tag, text, to)
            if link and skip_space(page, at, tag) < tag:
                link_to, link = _note_url(page, link, link_end, links, link_to), 0
        if tag + 2 >= size:
            break
        if page[tag + 1] == _BANG and page[tag + 2] == _DASH:
            at = _after_comment(page, tag)
            continue
        if page[tag + 1] == _BANG or page[tag + 1] == ord("?"):  # A doctype or an instruction.
            at = find(page, _GREATER, tag, size) + 1
            continue
        is_end = page[tag + 1] == _SLASH
        name, at = read_name(page, tag + 1 + is_end, size, _CLASSES, _ENDS_TAG_NAME)
        kind = look_up(_TAGS, name)
        at, url, url_end, is_speck = _attributes(page, at, kind)
        if kind & _BREAKS:
            to = put(text, to, LF)
        if kind & _ANCHOR:
            link, link_end = url, url_end
        elif kind & _TARGET:
            link_to = _note_url(page, url, url_end, links, link_to)
        elif kind & _IMAGE:
            if link:
                link_to, link = _note_url(page, link, link_end, links, link_to), 0
            image_to = _note_url(page, url, url_end, images, image_to)
            to = to if is_speck else put(text, to, SPACE)
    return to, link_to, image_to, has_split_word
