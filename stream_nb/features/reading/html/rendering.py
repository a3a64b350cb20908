"""The text, links and images that can be seen."""

from stream_nb.compiled import Bytes, Ints
from stream_nb.features.reading.html import nodes as html
from stream_nb.features.reading.html.nodes import (
    BACKGROUND,
    BREAKS,
    COLOR,
    FLAGS,
    KIND,
    LINK,
    PARENT,
    SIZE,
    START,
    STATE,
    STOP,
    UNDISPLAYED,
)
from stream_nb.features.scanning import (
    EMPTY_KEY,
    LF,
    LOWER,
    SPACE,
    copy,
    helper,
    mix,
    scanner,
    skip_space,
    slot_of,
)
from stream_nb.features.signals import Signal

MAX_URLS = 32
"""Of links, and of images."""
MAX_URL_BYTES = 128
_SMALLEST_FONT = 4 * html.PIXEL
_LEAST_CONTRAST = 24
_PREVIEW_LETTERS = 300
_UNSEEN = UNDISPLAYED | html.OUT_OF_SIGHT | html.INVISIBLE
_HIDDEN_TEXT, _MUCH_HIDDEN_TEXT = int(Signal.HIDDEN_TEXT), int(Signal.MUCH_HIDDEN_TEXT)
_SOURCE_CODE = html.RAW_TEXT | html.UNSHOWN
_SPLIT_WORD = int(Signal.SPLIT_WORD)


@helper
def _is_legible(nodes: Ints, element: int) -> bool:
    ink, paper = nodes[element, COLOR], nodes[element, BACKGROUND]
    if nodes[element, STATE] & _UNSEEN or nodes[element, SIZE] < _SMALLEST_FONT:
        return False
    if not ink & paper & html.OPAQUE:
        return bool(ink != html.TRANSPARENT)
    contrast = 0
    for shift in (0, 8, 16):
        contrast = max(contrast, abs((ink >> shift & 0xFF) - (paper >> shift & 0xFF)))
    return contrast >= _LEAST_CONTRAST


@helper
def _is_letter(byte: int) -> bool:
    return bool(ord("a") <= LOWER[byte] <= ord("z"))


@helper
def _count_letters(data: Bytes, start: int, stop: int) -> int:
    """Letters of most scripts count. The blanks and joiners that pad a preview line do not."""
    count = 0
    for at in range(start, min(stop, start + 8 * _PREVIEW_LETTERS)):
        byte = data[at]
        count += _is_letter(byte) or (0xCE <= byte <= 0xED and byte != 0xE2)
    return count


@helper
def _add_url(data: Bytes, nodes: Ints, row: int, seen: Ints, out: Bytes, to: int) -> int:
    """Write an attribute's URL as a line, unless it has been written. Browsers skip line breaks."""
    stop = nodes[row, STOP]
    start = skip_space(data, nodes[row, START], stop)
    nodes[row, STOP] = nodes[row, START]
    key, end = mix(EMPTY_KEY, nodes[row, FLAGS]), to
    for at in range(start, min(stop, start + MAX_URL_BYTES)):
        if data[at] > SPACE:
            out[end] = data[at]
            end += 1
    for at in range(to, end - 3, 4):
        key = mix(key, out[at] | out[at + 1] << 8 | out[at + 2] << 16 | out[at + 3] << 24)
    for at in range(max(to, end - 3), end):
        key = mix(key, out[at])
    slot = slot_of(seen, key | 1)
    if end == to or seen[slot, 0]:
        return to
    seen[slot, 0], out[end] = key | 1, LF
    return end + 1


@helper
def _separate(text: Bytes, to: int, blank: int) -> int:
    if not to or to == len(text):
        return to
    if text[to - 1] != SPACE and text[to - 1] != LF:
        text[to] = blank
        return to + 1
    text[to - 1] = LF if blank == LF else text[to - 1]
    return to


@scanner
def render(
    data: Bytes, nodes: Ints, count: int, seen: Ints, text: Bytes, links: Bytes, images: Bytes
) -> tuple[int, int, int, int]:
    """Return the sizes of `text`, `links` and `images`, and signals."""
    for slot in range(len(seen)):
        seen[slot, 0] = 0
    to = link_size = image_size = link_count = image_count = hidden = signals = 0
    for row in range(1, count):
        kind, flags, link = nodes[row, KIND], nodes[row, FLAGS], 0
        if kind == html.TEXT:
            parent, stop = nodes[row, PARENT], nodes[row, STOP]
            start = skip_space(data, nodes[row, START], stop)
            has_room = not nodes[parent, STATE] & UNDISPLAYED and nodes[parent, SIZE] > html.PIXEL
            if start > nodes[row, START] and has_room:
                to = _separate(text, to, SPACE)
            if start == stop or nodes[parent, FLAGS] & _SOURCE_CODE == _SOURCE_CODE:
                continue
            if not _is_legible(nodes, parent):
                hidden += _count_letters(data, start, stop)
                continue
            if to and _is_letter(text[to - 1]) and _is_letter(data[start]):
                signals |= _SPLIT_WORD
            to, link = copy(data, start, stop, text, to), nodes[parent, LINK]
        elif kind == html.END_TAG:
            ended = nodes[row, PARENT]
            # A stray </p> or </br> makes an element of its own.
            makes_one = flags & html.BLOCK and flags & (html.PARAGRAPH | html.VOID)
            if nodes[ended, STATE] & (BREAKS | UNDISPLAYED) == BREAKS if ended else makes_one:
                to = _separate(text, to, LF)
        elif kind == html.ELEMENT:
            state = nodes[row, STATE]
            if state & (BREAKS | UNDISPLAYED) == BREAKS:
                to = _separate(text, to, LF)
            if flags & html.ANCHOR and not flags & html.FORMATTING and not state & _UNSEEN:
                link = nodes[row, LINK]
            if flags & html.IMAGE and not state & _UNSEEN:
                if not state & html.SPECK:
                    to, link = _separate(text, to, SPACE), nodes[row, LINK]
                for attribute in range(row + 1, nodes[row, STOP]):
                    if nodes[attribute, FLAGS] == html.SOURCE and image_count < MAX_URLS:
                        size = _add_url(data, nodes, attribute, seen, images, image_size)
                        image_size, image_count = size, image_count + int(size > image_size)
        if link and link_count < MAX_URLS:
            size = _add_url(data, nodes, link, seen, links, link_size)
            link_size, link_count = size, link_count + int(size > link_size)
    signals |= _HIDDEN_TEXT if hidden else 0
    signals |= _MUCH_HIDDEN_TEXT if hidden > _PREVIEW_LETTERS else 0
    return to, link_size, image_size, signals
