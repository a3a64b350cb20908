"""The kernel that turns the tokens of mails into weighted features.

Each feature is written first and kept only if it is wanted and new, because a branch on either
could not be predicted. What a key stands for never changes.
"""

from typing import Any

import numpy as np

from stream_nb.compiled import Bytes, Ints, Keys, inlined, kernel
from stream_nb.features.hashed import HASH_BITS, HASH_MASK, MAX_KEYS
from stream_nb.features.mail_vocabulary import AUTHOR, CALENDAR, ORIGIN, SLOTS, SUBJECT, TRACE
from stream_nb.features.tokens import (
    DIGITS_MASK,
    KIND_MASK,
    START_SHIFT,
    STOP_MASK,
    STOP_SHIFT,
    Hashes,
)
from stream_nb.features.tokens_characters import SYMBOL

HEADERS, TEXT, LINKS, IMAGES, ATTACHMENTS, MARKUP, SIGNALS = range(7)
SECTIONS = 7

# For explanations, a feature's origin packs its form and its first and last token.
PHRASE, SUBJECT_PHRASE, STEM = range(3)
FORM_SHIFT, TOKEN_BITS = 60, 30
STEM_LETTERS = 4

_typed: Any = np.int64  # numba compiles a kernel again for each plain literal that it is passed.

# Each part of a mail has a budget of its own, so that none can push out another. Together they
# stay under MAX_KEYS.
_TEXT_TOKENS = 800
_SUBJECT_TOKENS = 64
_HEADER_WORDS = _typed(40)
_LINK_WORDS = _typed(8)
_ORIGIN_FEATURES = 160  # For From, and again for the other headers of origin.
_HEADER_FEATURES = 500
_SECTION_FEATURES = 120

# Weights, in sixteenths.
_SUBJECT_WEIGHT = _typed(40)
_ORIGIN_WEIGHT = _typed(12)
_HEADER_WEIGHT = 8
_ALL_HEADERS_WEIGHT = 2000
_LINK_WEIGHT = _typed(12)
_STRUCTURE_WEIGHT = 20
# From 3 down to 1/5. A reader decides by the opening, and padding goes at the end.
_TEXT_WEIGHTS = 1 + 47 * 40 // (40 + np.arange(_TEXT_TOKENS))

_U = np.uint64
_GOLDEN = _U(0x9E3779B97F4A7C15)
_SEEN_BITS = 18
_LINE_FEED, _DOT, _COLON, _SEMICOLON = b"\n.:;"


@inlined
def _mix(hashed: Any, other: Any) -> Any:
    """A hash of both, in this order."""
    product = _U(hashed) * _GOLDEN
    return (product ^ product >> _U(29)) + _U(other) * _U(0xBF58476D1CE4E5B9)


@inlined
def _role(roles: Hashes, hashed: Any) -> Any:
    slot = hashed % _U(SLOTS)
    return roles[slot, 1] * _U(roles[slot, 0] == hashed)


@inlined
def _origin(form: int, first: int, last: int) -> int:
    return form << FORM_SHIFT | first << TOKEN_BITS | last


@inlined
def _emit(out: Any, count: int, hashed: Any, weight: int, origin: int, is_wanted: Any) -> Any:
    """Returns the new count. `seen` has a bit per value of a key's last bits."""
    keys, origins, seen = out
    key = np.int64(hashed * _GOLDEN >> _U(64 - HASH_BITS))
    keys[_U(count)] = key | weight << HASH_BITS
    origins[_U(count)] = origin
    word, bit = _U(key >> 6 & (1 << _SEEN_BITS - 6) - 1), key & 63
    before = seen[word]
    seen[word] = before | np.int64(is_wanted) << bit
    return count + (is_wanted & ~before >> bit)


@inlined
def _span(place: Any) -> tuple[Any, Any]:
    return np.int64(place >> _U(START_SHIFT)), np.int64(place >> _U(STOP_SHIFT) & _U(STOP_MASK))


@inlined
def _byte(text: Bytes, at: int) -> Any:
    """Outside the text, its last byte."""
    return np.int64(text[min(_U(at), _U(len(text) - 1))])


@inlined
def _find(source: Any, first: int, stop: int, symbol: int) -> int:
    """The first of these tokens that is this ASCII symbol, or `stop`."""
    text, _, places, _ = source
    while first < stop and text[places[_U(first)] >> _U(START_SHIFT)] != symbol:
        first += 1
    return first


@kernel
def _prose(source: Any, first: int, stop: int, form: int, weight: int, out: Any, count: int) -> int:
    """Every token, its pair with the one before, and the stems of long words."""
    text, hashes, places, _ = source
    before, before_at = _U(0), -1
    for at in range(first, stop):
        start, end = _span(places[_U(at)])
        lead, hashed = np.int64(text[_U(start)]), hashes[_U(at)]
        if lead == _LINE_FEED:
            continue
        opening = lead | _byte(text, start + 1) << 8
        stem = _U(opening | _byte(text, start + 2) << 16 | _byte(text, start + 3) << 24)
        stem_bytes = STEM_LETTERS
        if lead < 0x80:
            stem |= _U(0x20202020)  # Lower case.
            is_year = (opening == 0x3931) | (opening == 0x3032)  # Begins with 19 or 20.
            if is_year & (end - start == 4) & (hashed & _U(DIGITS_MASK) == 4):
                hashed = _U(4)
        else:
            stem_bytes *= 3 if lead >= 0xE0 else 2
            for following in range(start + STEM_LETTERS, min(end, start + stem_bytes)):
                stem = _mix(stem, text[_U(following)])
        own = weight or _TEXT_WEIGHTS[_U(at - first)]
        count = _emit(out, count, hashed + _U(form), own, _origin(form, at, at), True)
        pair, origin = _mix(before, hashed) + _U(form), _origin(form, before_at, at)
        count = _emit(out, count, pair, own, origin, before_at >= 0)
        is_long = end - start > stem_bytes
        count = _emit(out, count, _mix(stem, STEM), own, _origin(STEM, at, at), is_long)
        before, before_at = hashed, at
    return count


@kernel
def _field(
    source: Any, first: int, stop: int, name: Any, words: int, weight: int, out: Any, count: int
) -> int:
    """The first words of a header or URL and their pairs, without dates and serial numbers."""
    text, hashes, places, roles = source
    before, before_at = _U(0), -1
    for at in range(first, stop):
        place, hashed = places[_U(at)], hashes[_U(at)]
        if place & _U(KIND_MASK) == SYMBOL or _role(roles, hashed) == CALENDAR:
            continue
        digits = np.int64(hashed & _U(DIGITS_MASK))
        if digits:
            start, end = _span(place)
            is_number = digits == end - start
            is_dotted = (_byte(text, start - 1) == _DOT) | (_byte(text, end) == _DOT)
            # Only the form of a number counts, unless it is part of an address or a version.
            if (digits > 3) | is_number & (not is_dotted):
                hashed = _mix(min(max(end - start, 2), 16), is_number)
        word = _mix(name, hashed)
        count = _emit(out, count, word, weight, _origin(PHRASE, at, at), True)
        pair, origin = _mix(before, hashed), _origin(PHRASE, before_at, at)
        count = _emit(out, count, pair, weight, origin, before_at >= 0)
        before, before_at = word, at
        words -= 1
        if words == 0:
            break
    return count


@kernel
def _headers(source: Any, first: int, stop: int, out: Any, count: int) -> int:
    _, hashes, _, roles = source
    begin = count
    subject_tokens = author_features = origin_features = other_features = 0
    while first < stop:
        end = _find(source, first, stop, _LINE_FEED)
        colon = _find(source, first, end, _COLON)
        name = _U(0)
        for at in range(first, colon):
            name += hashes[_U(at)]
        role, value, before = _role(roles, name), colon + 1, count
        is_usable = first < colon < end and _role(roles, hashes[colon - 1]) != CALENDAR
        if is_usable and role == SUBJECT:
            last = min(end, value + _SUBJECT_TOKENS - subject_tokens)
            subject_tokens += last - value
            for form in (PHRASE, SUBJECT_PHRASE):
                count = _prose(source, value, last, form, _SUBJECT_WEIGHT, out, count)
        elif is_usable and role in (AUTHOR, ORIGIN):
            is_author = role == AUTHOR
            if (author_features if is_author else origin_features) < _ORIGIN_FEATURES:
                count = _field(source, value, end, name, _HEADER_WORDS, _ORIGIN_WEIGHT, out, count)
                author_features += (count - before) * is_author
                origin_features += (count - before) * (not is_author)
        elif is_usable and other_features < _HEADER_FEATURES:
            last = _find(source, value, end, _SEMICOLON) if role == TRACE else end
            count = _field(source, value, last, name, _HEADER_WORDS, _typed(0), out, count)
            other_features += count - before
        first = end + 1
    # The other headers get their weight last: however many, they cannot drown the text.
    keys, weight = out[0], min(_HEADER_WEIGHT, _ALL_HEADERS_WEIGHT // max(other_features, 1))
    for at in range(begin, count):
        keys[_U(at)] |= (weight << HASH_BITS) * (keys[_U(at)] <= HASH_MASK)
    return count


@kernel
def _lines(source: Any, first: int, stop: int, section: int, out: Any, count: int) -> int:
    """URLs and attachment types word by word. A tag or a signal is one feature."""
    hashes, full = source[1], count + _SECTION_FEATURES
    while first < stop and count < full:
        end, hashed = _find(source, first, stop, _LINE_FEED), _U(section)
        if section <= ATTACHMENTS:
            count = _field(source, first, end, hashed, _LINK_WORDS, _LINK_WEIGHT, out, count)
        else:
            for at in range(first, end):
                hashed = _mix(hashed, hashes[_U(at)])
            origin = _origin(PHRASE, first, end - 1)
            count = _emit(out, count, hashed, _STRUCTURE_WEIGHT, origin, first < end)
        first = end + 1
    return count


@kernel
def mail_keys(
    text: Bytes,
    text_bounds: Ints,
    hashes: Hashes,
    places: Hashes,
    token_bounds: Ints,
    roles: Hashes,
) -> tuple[Keys, Ints, Ints]:
    """From the `Tokens` of each mail's sections: keys, bounds, and the last mail's origins."""
    bounds = np.zeros(len(text_bounds) // SECTIONS + 1, np.int64)
    keys = np.empty(5 * len(hashes) + 1, np.uint32)  # A word of the subject makes the most.
    origins = np.empty(MAX_KEYS, np.int64)
    seen = np.empty(1 << _SEEN_BITS - 6, np.int64)
    for mail in range(len(bounds) - 1):
        for word in range(len(seen)):
            seen[word] = 0
        out, count = (keys[bounds[mail] :], origins, seen), _typed(0)
        for section in range(SECTIONS):
            row = mail * SECTIONS + section
            first, stop = token_bounds[row], token_bounds[row + 1]
            if first == stop:
                continue
            source = (text[text_bounds[row] : text_bounds[row + 1]], hashes, places, roles)
            if section == HEADERS:
                count = _headers(source, first, stop, out, count)
            elif section == TEXT:
                stop = min(stop, first + _TEXT_TOKENS)
                count = _prose(source, first, stop, _typed(PHRASE), _typed(0), out, count)
            else:
                count = _lines(source, first, stop, section, out, count)
        bounds[mail + 1] = bounds[mail] + count
    return keys[: bounds[-1]], bounds, origins
