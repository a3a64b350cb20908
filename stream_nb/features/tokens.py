"""Splits UTF-8 text into tokens and hashes them. A token's hash never changes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiled import Bytes, Ints, Keys, inlined, kernel
from stream_nb.features.tokens_characters import KINDS, LAST_LISTED, LETTER, MARK, SPACE, SYMBOL

Hashes: TypeAlias = NDArray[np.uint64]

_U = np.uint64
_GOLDEN = _U(0x9E3779B97F4A7C15)


def _byte_hashes() -> Hashes:
    """A random number for each byte (SplitMix64), the same for both cases of a letter."""
    lower_case = np.frombuffer(bytes(range(256)).lower(), np.uint8)
    state = (lower_case + _U(1)) * _GOLDEN
    state = (state ^ state >> _U(30)) * _U(0xBF58476D1CE4E5B9)
    state = (state ^ state >> _U(27)) * _U(0x94D049BB133111EB)
    hashes: Hashes = state ^ state >> _U(31)
    return hashes


BYTE_HASHES = _byte_hashes()


class Words(NamedTuple):
    """The words of several texts, in order and with repeats."""

    keys: Keys
    ends: Ints
    """For each text, the number of words in it and before it."""
    starts: Ints
    """For each word, where it begins in the joined texts."""
    stops: Ints


def split_words(texts: Sequence[bytes]) -> Words:
    """The words of UTF-8 texts, without regard to ASCII case. Punctuation is dropped."""
    text, bounds = join(texts)
    return Words(*_split_words(text, bounds, KINDS))


def pair_keys(left: Keys, right: Keys) -> Keys:
    """The key of each word in `left` followed by its counterpart in `right`."""
    mixed = (left.astype(_U) << _U(32) | right) * _GOLDEN
    mixed = (mixed ^ mixed >> _U(32)) * _GOLDEN
    return (mixed >> _U(32)).astype(np.uint32)


def join(texts: Sequence[bytes]) -> tuple[Bytes, Ints]:
    """One buffer, and the bounds of the texts in it."""
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.fromiter(map(len, texts), np.int64, len(texts)).cumsum(out=bounds[1:])
    return np.frombuffer(b"".join(texts), np.uint8), bounds


@inlined
def key_of(hashed: Any) -> Any:
    """32 well-mixed bits of a 64-bit hash."""
    return np.uint32((hashed ^ hashed >> _U(32)) * _GOLDEN >> _U(32))


@kernel
def scan(
    text: Bytes, start: int, stop: int, kinds: Bytes, hashes: Hashes, places: Hashes, room: int
) -> int:
    """Write the hash and place of up to `room` tokens, and return their number.

    A place is `start << 34 | stop << 2 | kind`, counted from `start`. Both arrays need one
    spare element. ASCII takes no branch, since the ends of words cannot be predicted.
    """
    at, end, limit = _U(start), _U(stop), _U(room)
    count = hashed = began = _U(0)
    previous = _U(SPACE)
    while at < end and count < limit:
        byte = text[at]
        kind = _U(kinds[byte])
        value = BYTE_HASHES[byte]
        size = _U(1)
        if byte >= 0x80:
            size = min(_U(1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)), end - at)
            code = _U(byte) & _U(0x7F) >> size
            for following in range(at + _U(1), at + size):
                code = code << _U(6) | _U(text[following] & 0x3F)
            kind = _U(kinds[min(code, _U(LAST_LISTED))])
            value = (code + _U(1)) * _GOLDEN
            value = (value ^ value >> _U(29)) * _GOLDEN
            if kind == MARK:
                hashed = hashed * _U(5) + value
                at += size
                continue
        offset = at - _U(start)
        hashes[count] = hashed
        places[count] = began | offset << _U(2) | previous
        # All ones inside a word, and zero where a token begins.
        goes_on = _U(0) - _U((kind == LETTER) & (previous == LETTER))
        count += _U(previous != SPACE) & ~goes_on
        hashed = (hashed & goes_on) * _U(5) + value
        began = began & goes_on | offset << _U(34) & ~goes_on
        previous = kind
        at += size
    if previous != SPACE and count < limit:
        hashes[count] = hashed
        places[count] = began | (at - _U(start)) << _U(2) | previous
        count += _U(1)
    return int(count)


@kernel
def _split_words(text: Bytes, bounds: Ints, kinds: Bytes) -> tuple[Keys, Ints, Ints, Ints]:
    longest = 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    hashes = np.empty(longest + 1, np.uint64)
    places = np.empty(longest + 1, np.uint64)
    # Pages that are never written cost nothing.
    keys = np.empty(len(text) + 1, np.uint32)
    starts = np.empty(len(text) + 1, np.int64)
    stops = np.empty(len(text) + 1, np.int64)
    ends = np.empty(len(bounds) - 1, np.int64)
    count = 0
    for row in range(len(ends)):
        for token in range(
            scan(text, bounds[row], bounds[row + 1], kinds, hashes, places, longest)
        ):
            place = np.int64(places[token])
            keys[count] = key_of(hashes[token])
            starts[count] = bounds[row] + (place >> 34)
            stops[count] = bounds[row] + (place >> 2 & 0xFFFFFFFF)
            count += place & 3 != SYMBOL
        ends[row] = count
    return keys[:count], ends, starts[:count], stops[:count]
