"""Undo, in place, HTML's character references and CSS's escapes and comments."""

import string
from html.entities import html5

import numpy as np

from stream_nb.compiled import Bytes
from stream_nb.features.scanning import (
    EMPTY_KEY,
    SPACE,
    byte_classes,
    copy,
    find,
    helper,
    hex_digit,
    look_up,
    mix,
    vocabulary,
)

AMPERSAND, _HASH, _SEMICOLON, _EQUALS, _SLASH, _STAR, _BACKSLASH = b"&#;=/*\\"
_QUOTE, _APOSTROPHE, _OPEN, _CLOSE = b"\"'()"
_LETTER, _DIGIT = 1, 2
_CLASSES = byte_classes({_LETTER: string.ascii_letters.encode(), _DIGIT: string.digits.encode()})
_ENTITIES = vocabulary({name: ord(text[0]) for name, text in html5.items()})
_MAX_ENTITY_BYTES = max(map(len, html5))
# Numbers from 128 to 159 mean what they do in Windows-1252.
_WINDOWS = np.array([ord(c) for c in bytes(range(128, 160)).decode("cp1252", "replace")])


@helper
def _put(code: int, out: Bytes, to: int) -> int:
    if code == 0 or code > 0x10FFFF or 0xD800 <= code < 0xE000:
        code = SPACE
    size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    for at in range(to + size - 1, to, -1):
        out[at] = 0x80 | code & 0x3F
        code >>= 6
    out[to] = code if size == 1 else 0xF00 >> size | code
    return to + size


@helper
def _number(data: Bytes, at: int, stop: int, base: int) -> tuple[int, int]:
    code = 0
    while at < stop and hex_digit(data[at]) < base:
        code = min(code * base + hex_digit(data[at]), 0x110000)
        at += 1
    return code, at


@helper
def _reference(data: Bytes, at: int, stop: int, in_attribute: bool) -> tuple[int, int]:
    """The character that the reference after an `&` means, and its end. No reference ends at 0."""
    if at + 1 < stop and data[at] == _HASH:
        is_hex = data[at + 1] | 0x20 == ord("x")
        digits = at + 1 + is_hex
        code, end = _number(data, digits, stop, 16 if is_hex else 10)
        if end == digits:
            return 0, 0
        code = _WINDOWS[code - 128] if 128 <= code < 160 else code
        return code, end + int(end < stop and data[end] == _SEMICOLON)
    key, code, end = EMPTY_KEY, 0, 0
    for position in range(at, min(stop, at + _MAX_ENTITY_BYTES)):
        key = mix(key, data[position])
        found = look_up(_ENTITIES, key)
        if found:
            code, end = found, position + 1
        if not _CLASSES[data[position]]:
            break
    # In a URL, `&copy=1` is a parameter.
    is_open = in_attribute and 0 < end < stop and data[end - 1] != _SEMICOLON
    return code, 0 if is_open and (data[end] == _EQUALS or _CLASSES[data[end]]) else end


@helper
def unescape_html(data: Bytes, at: int, stop: int, in_attribute: bool) -> tuple[int, bool]:
    """The new end of the span, and whether an ASCII letter was written as a reference."""
    at = find(data, AMPERSAND, at, stop)
    to = at
    has_letter = False
    while at < stop:
        code, end = _reference(data, at + 1, stop, in_attribute)
        if not end:
            code, end = AMPERSAND, at + 1
        has_letter |= code < 128 and _CLASSES[code] == _LETTER
        at = find(data, AMPERSAND, end, stop)
        to = copy(data, end, at, data, _put(code, data, to))
    return to, has_letter


@helper
def unescape_css(data: Bytes, at: int, stop: int) -> int:
    """The new end of the span. An escaped character that is no letter loses its meaning."""
    if find(data, _STAR, at, stop) == stop and find(data, _BACKSLASH, at, stop) == stop:
        return stop
    to, closer = at, 0
    while at < stop:
        byte = int(np.int64(data[at]))
        at += 1
        if byte == _BACKSLASH and at < stop:
            code, end = _number(data, at, min(stop, at + 6), 16)
            if end == at:
                code, at = data[at], at + 1
            else:
                at = end + int(end < stop and data[end] <= SPACE)
            byte = code if code < 128 and (_CLASSES[code] or code == ord("-")) else ord("_")
        elif closer:
            closer = 0 if byte == closer else closer
        elif byte in (_QUOTE, _APOSTROPHE):
            closer = byte
        elif byte == _OPEN and to and data[to - 1] | 0x20 == ord("l"):
            closer = _CLOSE  # The rest of url(...) has no comments.
        elif byte == _SLASH and at < stop and data[at] == _STAR:
            at += 2
            while at < stop and not (data[at] == _SLASH and data[at - 1] == _STAR):
                at += 1
            byte, at = SPACE, at + 1
        data[to] = byte
        to += 1
    return to
