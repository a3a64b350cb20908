"""CSS words, numbers, lengths and colours."""

import string

import webcolors

from stream_nb.compiled import Bytes
from stream_nb.features.reading.html.nodes import OPAQUE, PIXEL, TRANSPARENT, UNKNOWN_COLOR
from stream_nb.features.scanning import (
    byte_classes,
    helper,
    hex_digit,
    key_of,
    look_up,
    read_name,
    until,
    vocabulary,
)

NOT_WORD, WORD, NUMERIC, STRUCTURE = 1, 2, 4, 8
_WORD_BYTES = f"{string.ascii_letters}{string.digits}-_".encode() + bytes(range(128, 256))
CSS_CLASSES = byte_classes(
    {
        NOT_WORD: bytes(range(256)).translate(None, _WORD_BYTES),
        WORD: _WORD_BYTES + b"#.+",
        NUMERIC: b"0123456789.-+",
        STRUCTURE: b";{}()\"'!",
    }
)
_HASH, _DOT, _MINUS, _PLUS, _PERCENT, _OPEN, _CLOSE, _QUOTE, _APOSTROPHE = b"#.-+%()\"'"

_RELATIVE = -1
_UNITS = vocabulary(
    {
        "px": PIXEL,
        "pt": PIXEL * 4 // 3,
        "pc rem": 16 * PIXEL,
        "in": 96 * PIXEL,
        "cm": 38 * PIXEL,
        "mm": 4 * PIXEL,
        "vw vh vmin vmax": 8 * PIXEL,
        "em ex ch": _RELATIVE,
    }
)
_COLORS = vocabulary(
    {name: OPAQUE | int(webcolors.name_to_hex(name)[1:], 16) for name in webcolors.names()},
    {"transparent": TRANSPARENT, "window canvas": OPAQUE | 0xFFFFFF},
    {"windowtext canvastext": OPAQUE, "currentcolor": UNKNOWN_COLOR},
)
_RGB, _RGBA, _HSL, _HSLA = map(key_of, ("rgb", "rgba", "hsl", "hsla"))
FAINT = 0.1
"""Less opacity than this cannot be read."""


@helper
def next_mark(data: Bytes, at: int, stop: int) -> int:
    """The next of `;{}!` outside strings and parentheses, or `stop`."""
    depth = 0
    while True:
        at = until(data, at, stop, CSS_CLASSES, STRUCTURE)
        if at >= stop:
            break
        byte = data[at]
        if byte in (_QUOTE, _APOSTROPHE):
            at += 1
            while at < stop and data[at] != byte:
                at += 1
        elif byte in (_OPEN, _CLOSE):
            depth = depth + 1 if byte == _OPEN else max(depth - 1, 0)
        elif not depth:
            return at
        at += 1
    return stop


@helper
def next_word(data: Bytes, at: int, stop: int) -> int:
    return until(data, at, stop, CSS_CLASSES, WORD)


@helper
def read_word(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    return read_name(data, at, stop, CSS_CLASSES, NOT_WORD)


@helper
def read_number(data: Bytes, at: int, stop: int) -> tuple[float, int]:
    """The number at `at` and its end, which is `at` itself if there is none."""
    sign, value, scale, first = 1.0, 0.0, 0.0, at
    if at < stop and (data[at] == _MINUS or data[at] == _PLUS):
        sign, at = -1.0 if data[at] == _MINUS else 1.0, at + 1
    start = at
    while at < stop:
        digit = hex_digit(data[at])
        if data[at] == _DOT and not scale:
            scale = 1.0
        elif digit >= 10:
            break
        elif scale:
            scale = max(scale * 0.1, 1e-9)
            value += digit * scale
        else:
            value = min(value * 10 + digit, 1e5)
        at += 1
    return sign * value, at if at > start else first


@helper
def read_length(data: Bytes, at: int, stop: int) -> tuple[float, bool, int]:
    """A length, or a factor of the font size; whether it is the latter; and its end."""
    value, end = read_number(data, at, stop)
    if end == at:
        return 0.0, False, at
    if end < stop and data[end] == _PERCENT:
        return value / 100, True, end + 1
    key, end = read_word(data, end, stop)
    unit = look_up(_UNITS, key)
    return value if unit == _RELATIVE else value * (unit or PIXEL), unit == _RELATIVE, end


@helper
def hex_color(data: Bytes, at: int, stop: int) -> int:
    """The colour of 3, 4, 6 or 8 hexadecimal digits, or 0."""
    digits, value = stop - at, 0
    if digits not in (3, 4, 6, 8):
        return 0
    for position in range(at, stop):
        digit = hex_digit(data[position])
        if digit == 16:
            return 0
        value = value << 8 | digit * 17 if digits < 6 else value << 4 | digit
    if digits in (3, 6):
        return OPAQUE | value
    return _with_alpha(value >> 8, (value & 0xFF) / 255)


@helper
def _with_alpha(rgb: int, alpha: float) -> int:
    if alpha < FAINT:
        return TRANSPARENT
    return OPAQUE | rgb if alpha > 1 - FAINT else UNKNOWN_COLOR


@helper
def _function_color(data: Bytes, at: int, stop: int, is_hsl: bool) -> int:
    """Of hsl(), only greys are worked out: text is hidden on white or black."""
    rgb, alpha, saturation, level = 0, 1.0, 0.0, 0.0
    for place in range(4):
        start = until(data, at, stop, CSS_CLASSES, NUMERIC)
        value, at = read_number(data, start, stop)
        if at == start:
            if place < 3:
                return UNKNOWN_COLOR
            break
        is_percent = at < stop and data[at] == _PERCENT
        if place == 3:
            alpha = value / 100 if is_percent else value
        else:
            saturation, level = level, value
            rgb = rgb << 8 | min(max(int(value * 2.55 + 0.5 if is_percent else value), 0), 255)
    if is_hsl:
        if saturation > 5 and 3 < level < 97 and alpha >= FAINT:
            return UNKNOWN_COLOR
        rgb = (rgb & 0xFF) * 0x010101
    return _with_alpha(rgb, alpha)


@helper
def read_color(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The colour at `at`, or 0, and the end of that word or function."""
    is_hex = data[at] == _HASH
    key, end = read_word(data, at + is_hex, stop)
    if is_hex:
        return hex_color(data, at + 1, end), end
    if end < stop and data[end] == _OPEN:
        arguments = end
        while end < stop and data[end] != _CLOSE:
            end += 1
        if key in (_RGB, _RGBA, _HSL, _HSLA):
            return _function_color(data, arguments, end, key in (_HSL, _HSLA)), end
        return UNKNOWN_COLOR, end
    return look_up(_COLORS, key), max(end, at + 1)
