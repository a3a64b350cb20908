"""Hand lexbor a page in stretches, so that it parses no more than is read, and never for long.

The HTML standard's parser is quadratic in nesting and in a tag's attributes, and it copies every
unclosed formatting element into each later paragraph. A stretch ends before that can add up.
"""

import html
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from stream_nb.features.reading.html.declarations import PRESENTATION
from stream_nb.features.scanning import (
    byte_classes,
    find,
    helper,
    look_up,
    read_name,
    scanner,
    until,
    vocabulary,
)

Span: TypeAlias = tuple[int, int, int]
"""Where a stretch starts and stops, and where the next one starts."""

STRETCH_BYTES = 49152
STRETCH_WORK = 2**19
"""Work is counted in nodes that the parser could have to make, or in what takes as long."""
MAX_ATTRIBUTES = 1000
_MAX_REOPENED = 48
_KEPT_ATTRIBUTES = PRESENTATION | {"style", "class", "id", "href"}
_OPTIONS = int(LexborDocumentOptions.WO_EVENTS)
_END_MARK = b"<!---->"

_LESS, _GREATER, _EQUALS, _QUOTE, _APOSTROPHE, _SLASH = b"<>=\"'/"
_BLANKS = b" \t\n\r\f"
_ENDS_TAG_NAME, _ENDS_NAME, _ENDS_VALUE, _NOT_BLANK, _LETTER = 1, 2, 4, 8, 16
_CLASSES = byte_classes(
    {
        _ENDS_TAG_NAME: _BLANKS + b"/>",
        _ENDS_NAME: _BLANKS + b"/>=",
        _ENDS_VALUE: _BLANKS + b">",
        _NOT_BLANK: bytes(range(256)).translate(None, _BLANKS),
        _LETTER: bytes(byte for byte in range(128) if chr(byte).isalpha()),
    }
)
_COPIED = vocabulary({"a b big code em font i nobr s small strike strong tt u html body": 1})


@helper
def _count_attributes(source: bytes, at: int) -> tuple[int, int]:
    """How many a tag has from `at` on, and where it ends."""
    size, count = len(source), 0
    while True:
        at = until(source, at, size, _CLASSES, _NOT_BLANK)
        if at >= size or source[at] == _GREATER:
            return count, min(at + 1, size)
        at += 1
        if source[at - 1] == _SLASH:
            continue
        count += 1
        at = until(
            source, until(source, at, size, _CLASSES, _ENDS_NAME), size, _CLASSES, _NOT_BLANK
        )
        if at < size and source[at] == _EQUALS:
            at = until(source, at + 1, size, _CLASSES, _NOT_BLANK)
            if at < size and (source[at] == _QUOTE or source[at] == _APOSTROPHE):
                at = find(source, np.int64(source[at]), at + 1, size) + 1
            else:
                at = until(source, at, size, _CLASSES, _ENDS_VALUE)


@scanner
def measure_stretch(source: bytes, start: int) -> tuple[int, int, int]:
    """Where the stretch from `start` ends, where the next one starts, and its work at worst.

    Whatever looks like a tag counts, in a comment or in another tag too, so none can be masked.
    """
    size, at, tag_end = len(source), start, start
    tags = copied = work = 0
    while True:
        at = find(source, _LESS, at, size)
        if at + 1 >= size:
            return size, size, work
        is_start = _CLASSES[source[at + 1]] & _LETTER
        if work > STRETCH_WORK or (is_start and at >= tag_end and at - start > STRETCH_BYTES):
            return at, at, work
        tags += 1
        work += 4 + copied + tags // 32
        if is_start:
            key, name_end = read_name(source, at + 1, size, _CLASSES, _ENDS_TAG_NAME)
            attributes, end = _count_attributes(source, name_end)
            work += (end - at) // 64
            if attributes > MAX_ATTRIBUTES:
                return at, end, work
            work += attributes * attributes // 32
            copied += look_up(_COPIED, key) * (1 + attributes + (end - at) // 256)
            tag_end = max(tag_end, end)
        at += 1


def trees(source: bytes, spans: Iterable[Span]) -> Iterator[tuple[LexborHTMLParser, int]]:
    """Each stretch, inside the elements that were open at the end of the one before."""
    opening = b""
    for start, stop, end in spans:
        stretch = opening + source[start:stop] + _END_MARK * (stop < len(source))
        tree = LexborHTMLParser(stretch, options=_OPTIONS)
        if tree.body is None:  # Mail clients drop a <frameset>, and show the text after it.
            tree = LexborHTMLParser(b"<body>" + stretch, options=_OPTIONS)
        yield tree, end
        if stop < len(source):
            opening = _still_open(tree)


def _still_open(tree: LexborHTMLParser) -> bytes:
    """The end mark is the last node, so its ancestors are open. It may have ended a comment."""
    tags: list[str] = []
    node = tree.root
    while node is not None and node.is_element_node:
        kept = [item for item in node.attributes.items() if item[0] in _KEPT_ATTRIBUTES]
        if kept or node.tag != "div":
            values = (f' {name}="{html.escape((value or "")[:512])}"' for name, value in kept)
            tags.append(f"<{node.tag:.40}{''.join(values)}>")
        node = node.last_child
    if len(tags) > _MAX_REOPENED:
        del tags[_MAX_REOPENED // 2 : -_MAX_REOPENED // 2]
    in_comment = node is not None and node.is_comment_node and bool(node.comment_content)
    return ("".join(tags) + "<!-- " * in_comment).encode()
