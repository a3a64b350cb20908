"""A quick look at HTML before lexbor parses it: how much is safe, and what could hide text.

The standard's parser is quadratic in nesting and in a tag's attributes, and it copies every
unclosed formatting element into each later paragraph. A stretch ends before that can add up.
Whatever looks like a tag counts, in a comment or in another tag too, so that none can be masked.
"""

import threading
from typing import NamedTuple

import numpy as np

from stream_nb.compiled import Bytes, Ints
from stream_nb.features.reading.html.rendering import SPECIAL
from stream_nb.features.scanning import (
    LF,
    SPACE,
    byte_classes,
    copy,
    find,
    helper,
    hot,
    look_up,
    mix,
    put,
    read_name,
    scanner,
    slot_of,
    until,
    vocabulary,
)

MAX_STYLING_BYTES = 65536
STRETCH_WORK = 2**19
"""Work is counted in nodes that the parser could have to make, or in what takes as long."""
MAX_ATTRIBUTES = 1000
MAX_SHAPES = 63
MAX_MARKUP_BYTES = 1024
STYLING = ("style", "color", "bgcolor", "text", "hidden")
"""In `Stretch.styling`, the value of any but the first follows a byte with its place here."""

_LESS, _GREATER, _EQUALS, _QUOTE, _APOSTROPHE, _SLASH, _SEMICOLON = b"<>=\"'/;"
_BLANKS = b" \t\n\r\f"
_ENDS_TAG_NAME, _ENDS_NAME, _ENDS_VALUE, _NOT_BLANK, _STARTS_NAME, _LETTER = 1, 2, 4, 8, 16, 32
_CLASSES = byte_classes(
    {
        _ENDS_TAG_NAME: _BLANKS + b"/>",
        _ENDS_NAME: _BLANKS + b"/>=",
        _ENDS_VALUE: _BLANKS + b">",
        _NOT_BLANK: bytes(range(256)).translate(None, _BLANKS),
        _STARTS_NAME: bytes(range(256)).translate(None, _BLANKS + b"/"),
        _LETTER: bytes(byte for byte in range(128) if chr(byte).isalpha()),
    }
)
_COPIED = vocabulary({"a b big code em font i nobr s small strike strong tt u html body": 1})
_SPECIAL = vocabulary({name: 1 << bit for bit, name in enumerate(SPECIAL)})
_SHEET = 1 << SPECIAL.index("style")
_STYLING = vocabulary({name: number for number, name in enumerate(STYLING, 1)})


class Stretch(NamedTuple):
    start: int
    stop: int
    end: int
    """Where the next one starts. A tag with too many attributes is left out in between."""
    work: int
    special: int
    """A bit for each of `SPECIAL` that it may have."""
    markup: bytes
    """The lines of `MailView.markup`."""
    styling: bytes | None
    """The values of the styling attributes, with `;` after each. None if there are too many."""

    @property
    def has_sheet(self) -> bool:
        return bool(self.special & _SHEET)


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.arrays = (
            np.empty((128, 2), np.int64),
            np.empty(MAX_MARKUP_BYTES, np.uint8),
            np.empty(MAX_STYLING_BYTES, np.uint8),
        )


_buffers = _Buffers()


def survey(source: bytes, start: int, goal: int) -> Stretch:
    """The stretch from `start` to the first tag after `goal`, if that is safe."""
    seen, markup, styling = _buffers.arrays
    stop, end, work, special, markup_size, size = _survey(
        source, start, goal, seen, markup, styling
    )
    values = styling[:size].tobytes() if size < MAX_STYLING_BYTES else None
    return Stretch(start, stop, end, work, special, markup[:markup_size].tobytes().lower(), values)


@hot
def _value(source: bytes, at: int) -> tuple[int, int, int]:
    """The span of the value that follows an attribute's name, and where the attribute ends."""
    size = len(source)
    at = until(source, at, size, _CLASSES, _NOT_BLANK)
    if at >= size or source[at] != _EQUALS:
        return at, at, at
    at = until(source, at + 1, size, _CLASSES, _NOT_BLANK)
    if at < size and (source[at] == _QUOTE or source[at] == _APOSTROPHE):
        stop = find(source, int(np.int64(source[at])), at + 1, size)
        return at + 1, stop, stop + 1
    stop = until(source, at, size, _CLASSES, _ENDS_VALUE)
    return at, stop, stop


@helper
def _attributes(
    source: bytes, at: int, shape: int, markup: Bytes, line: int, styling: Bytes, to: int
) -> tuple[int, int, int, int, int]:
    """Note a tag's attributes. Return their count and key, and the ends in all three buffers."""
    size, count = len(source), 0
    while True:
        at = until(source, at, size, _CLASSES, _STARTS_NAME)
        if at >= size or source[at] == _GREATER:
            return count, shape, min(at + 1, size), line, to
        key, name_end = read_name(source, at, size, _CLASSES, _ENDS_NAME)
        if name_end == at:  # A name may start with "=".
            name_end = until(source, at + 1, size, _CLASSES, _ENDS_NAME)
        line = copy(source, at, name_end, markup, put(markup, line, SPACE))
        start, stop, at = _value(source, name_end)
        count, shape, number = count + 1, mix(shape, key), look_up(_STYLING, key)
        if number:
            to = put(styling, to, number - 1) if number > 1 else to
            to = put(styling, copy(source, start, stop, styling, to), _SEMICOLON)


@scanner
def _survey(
    source: bytes, start: int, goal: int, seen: Ints, markup: Bytes, styling: Bytes
) -> tuple[int, int, int, int, int, int]:
    for slot in range(len(seen)):
        seen[slot, 0] = 0
    size, at, tag_end = len(source), start, start
    tags = copied = work = special = shapes = lines = to = 0
    while True:
        at = find(source, _LESS, at, size)
        if at + 1 >= size:
            return size, size, work, special, lines, to
        is_start = _CLASSES[source[at + 1]] & _LETTER
        if work > STRETCH_WORK or (is_start and at >= tag_end and at > goal):
            return at, at, work, special, lines, to
        at, tags = at + 1, tags + 1
        work += 4 + copied + tags // 32
        if not is_start:
            continue
        key, name_end = read_name(source, at, size, _CLASSES, _ENDS_TAG_NAME)
        line = copy(source, at, name_end, markup, lines)
        count, shape, end, line, to = _attributes(source, name_end, key, markup, line, styling, to)
        work += (end - at) // 64
        if count > MAX_ATTRIBUTES:
            return at - 1, end, work, special, lines, to
        work += count * count // 32
        copied += look_up(_COPIED, key) * (1 + count + (end - at) // 256)
        special |= look_up(_SPECIAL, key)
        slot = slot_of(seen, shape | 1)
        if not seen[slot, 0] and at > tag_end and shapes < MAX_SHAPES and line < len(markup):
            seen[slot, 0], lines, shapes = shape | 1, put(markup, line, LF), shapes + 1
        tag_end = max(tag_end, end)
