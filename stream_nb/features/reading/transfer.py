"""Transfer encodings, decoded as far as a mail client would get with damaged ones."""

import binascii
import re
import string

import numpy as np

from stream_nb.compiled import Bytes
from stream_nb.features.scanning import CR, LF, SPACE, TAB, copy, find, hex_digit, scanner

_EQUALS = ord("=")
_SKIPPED = 64
_SEXTETS = np.full(256, _SKIPPED, np.uint8)
_SEXTETS[list(f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode())] = (
    np.arange(64)
)
_UUENCODED_LINE = re.compile(rb"^[!-M][ -`]{2,60}", re.MULTILINE)
_MAX_UUENCODED_BYTES = 2**20


def decode_transfer(encoding: bytes, data: bytes, start: int, stop: int) -> bytes:
    """`data[start:stop]` without its encoding. An unknown encoding leaves it as it is."""
    if encoding == b"base64":
        decode = _base64
    elif encoding == b"quoted-printable":
        decode = _quoted_printable
    elif b"uue" in encoding:
        return _uudecode(data[start : min(stop, start + _MAX_UUENCODED_BYTES)])
    else:
        return data[start:stop]
    out = np.empty(stop - start, np.uint8)
    return out[: decode(data, start, stop, out)].tobytes()


def _uudecode(data: bytes) -> bytes:
    lines = _UUENCODED_LINE.findall(data)
    # A line's first character counts its bytes, and a2b_uu refuses anything beyond them.
    return b"".join(binascii.a2b_uu(line[: 1 + ((line[0] - 32) * 4 + 2) // 3]) for line in lines)


@scanner
def _base64(data: bytes, at: int, stop: int, out: Bytes) -> int:
    """Foreign bytes are skipped, padding may be missing, and more data may follow it."""
    to = bits = count = 0
    while at < stop:
        while count == 0 and at + 4 <= stop:
            a, b = _SEXTETS[data[np.uint64(at)]], _SEXTETS[data[np.uint64(at + 1)]]
            c, d = _SEXTETS[data[np.uint64(at + 2)]], _SEXTETS[data[np.uint64(at + 3)]]
            if (a | b | c | d) & _SKIPPED:
                break
            out[np.uint64(to)] = a << 2 | b >> 4
            out[np.uint64(to + 1)] = b << 4 | c >> 2
            out[np.uint64(to + 2)] = c << 6 | d
            at, to = at + 4, to + 3
        if at == stop:
            break
        byte = data[at]
        at += 1
        if byte == _EQUALS:
            count = 0
        elif _SEXTETS[byte] != _SKIPPED:
            bits, count = (bits << 6 | _SEXTETS[byte]) & 0xFFFF, count + 6
            if count >= 8:
                count -= 8
                out[to] = bits >> count
                to += 1
    return to


@scanner
def _quoted_printable(data: bytes, at: int, stop: int, out: Bytes) -> int:
    """A stray `=` stays, and blanks may follow the one that joins two lines."""
    to = 0
    while at < stop:
        if data[at] != _EQUALS:
            sign = find(data, _EQUALS, at, stop)
            to, at = copy(data, at, sign, out, to), sign
            if at == stop:
                break
        at += 1
        if at + 2 <= stop and hex_digit(data[at]) | hex_digit(data[at + 1]) < 16:
            out[to] = hex_digit(data[at]) << 4 | hex_digit(data[at + 1])
            at, to = at + 2, to + 1
            continue
        end = at
        while end < stop and (data[end] == SPACE or data[end] == TAB or data[end] == CR):
            end += 1
        if end == stop or data[end] == LF:
            at = end + 1
        else:
            out[to] = _EQUALS
            to += 1
    return to
