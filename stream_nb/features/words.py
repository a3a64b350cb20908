"""Texts and raw mails as counts of hashed words."""

from collections.abc import Iterable, Sequence

import numpy as np

from stream_nb.compiled import Bytes, Floats, Ints, Keys, kernel
from stream_nb.features.folding import fold
from stream_nb.features.keyed import TAG_BITS, Features
from stream_nb.features.reading import read_mail
from stream_nb.features.tokens import split_words

HASH_BITS = 22
"""Bounds the vocabulary of an endless stream."""
MAIL_TEXT_BYTES = 2**16

_LONG_NUMBER = 5
_MIX = np.uint64(0x9E3779B97F4A7C15)
_NO_SPANS: Ints = np.empty((0, 2), np.int64)


def text_bytes(texts: Iterable[str]) -> list[bytes]:
    """What is split into words. A message that is no `str` raises `TypeError`."""
    is_ascii = str.isascii
    return [t.encode() if is_ascii(t) else fold(t).encode(errors="replace") for t in texts]


def mail_bytes(mail: bytes) -> bytes:
    view = read_mail(mail, MAIL_TEXT_BYTES)
    return b"\n".join((view.headers, view.text, view.links, view.attachments))


def count_words(texts: Sequence[bytes], spans: Ints = _NO_SPANS) -> Features:
    """Each distinct word of each text, and how often it occurs."""
    text = np.frombuffer(b"".join(texts), np.uint8)
    return Features(*_count(text, *split_words(texts), spans))


def word_names(text: bytes) -> dict[int, str]:
    """The first spelling of each of `count_words`' keys."""
    spans = np.empty((2 * len(text), 2), np.int64)
    keys = count_words([text], spans).keys.tolist()
    return {
        key: f"({stop} digits)" if start < 0 else text[start:stop].decode(errors="replace").lower()
        for key, (start, stop) in zip(keys, spans[: len(keys)].tolist(), strict=True)
    }


@kernel
def _count(
    text: Bytes, words: Keys, word_ends: Ints, starts: Ints, stops: Ints, spans: Ints
) -> tuple[Ints, Floats, Ints]:
    """Writes where each key was first seen to `spans`, unless that is empty."""
    keys = np.empty(2 * len(words), np.int64)
    counts = np.empty(2 * len(words), np.float64)
    ends = np.empty(len(word_ends), np.int64)
    places = np.empty(16, np.int32)
    size = first = 0
    for row in range(len(ends)):
        last, begin, slots = word_ends[row], size, 16
        while slots < min(4 * (last - first), 2 << HASH_BITS):
            slots *= 2
        if slots > len(places):
            places = np.empty(slots, np.int32)
        places[:slots] = -1
        for word in range(first, last):
            start, stop = starts[word], stops[word]
            hashed, extra, extra_span = np.uint64(words[word]), np.uint64(0), (0, 0)
            if word > first and stops[word - 1] == start:
                # Only characters of scripts without spaces touch. Pairs stand in for their words.
                extra = np.uint64(words[word - 1]) << np.uint64(32) | hashed
                extra_span = (starts[word - 1], stop)
            elif (text[start] <= 0x39) & (stop - start >= _LONG_NUMBER):
                # Phone and order numbers seldom recur, but their length does.
                digits = 0
                for at in range(start, stop):
                    digits += text[at] <= 0x39
                if digits == stop - start:
                    extra, extra_span = np.uint64(digits), (-1, digits)
            for is_extra in range(1 + (extra != 0)):
                if is_extra:
                    hashed = extra * _MIX >> np.uint64(32)
                    start, stop = extra_span
                bucket = np.int64(hashed) >> 32 - HASH_BITS
                key, slot = bucket << TAG_BITS, bucket & slots - 1
                # A step of its own, so that words made to share a slot do not form one long run.
                step = (bucket * np.int64(_MIX) >> 40) | 1
                while places[slot] >= 0 and keys[begin + places[slot]] != key:
                    slot = slot + step & slots - 1
                if places[slot] >= 0:
                    counts[begin + places[slot]] += 1
                    continue
                places[slot], keys[size], counts[size] = size - begin, key, 1
                if len(spans):
                    spans[size, 0], spans[size, 1] = start, stop
                size += 1
        ends[row], first = size, last
    return keys[:size], counts[:size], ends
