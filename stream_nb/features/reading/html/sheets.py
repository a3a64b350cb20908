"""Style sheets to rules, for a wide screen that nobody hovers over."""

from stream_nb.compiled import Bytes, Ints
from stream_nb.features.reading.html.css_values import (
    CSS_CLASSES,
    NUMERIC,
    next_mark,
    next_word,
    read_length,
    read_word,
)
from stream_nb.features.reading.html.nodes import (
    ATTRIBUTE,
    CLASSES,
    FLAGS,
    ID,
    KEY,
    KIND,
    MEDIA,
    PIXEL,
    SHEET,
    START,
    STOP,
)
from stream_nb.features.scanning import (
    EMPTY_KEY,
    helper,
    key_of,
    look_up,
    mix,
    scanner,
    skip_space,
    vocabulary,
)

# A rule's columns. Its block is a span of the source at first, and later of the declarations.
FIRST_STEP, LAST_STEP, SPECIFICITY, BLOCK_START, BLOCK_STOP, NEXT_RULE = range(6)
RULE_COLUMNS = 6
# A step of a selector is a key, and where the step before it has to match.
SAME, CHILD, DESCENDANT = range(3)
ANY = EMPTY_KEY

_AT, _OPEN, _CLOSE, _SEMICOLON, _COMMA, _GREATER, _DOT, _HASH, _STAR = b"@{};,>.#*"
_BRACKET, _END_BRACKET, _EQUALS, _LESS, _DASH, _BANG = b"[]=<-!"
_MEDIA, _SUPPORTS, _CLASS, _ID = map(key_of, ("media", "supports", "class", "id"))
_HOLDS, _AT_LEAST, _AT_MOST = 1, 2, 3
_MEDIA_WORDS = vocabulary(
    {
        "all screen only and": _HOLDS,
        "min-width min-device-width": _AT_LEAST,
        "max-width max-device-width": _AT_MOST,
    }
)
_SCREEN_WIDTH = 1024 * PIXEL


@helper
def _media_applies(data: Bytes, at: int, stop: int) -> bool:
    holds, test = True, 0
    while True:
        word = next_word(data, at, stop)
        if word >= stop:
            break
        for position in range(at, word):
            if data[position] == _COMMA:
                if holds:
                    return True
                holds = True
        if test > _HOLDS and CSS_CLASSES[data[word]] & NUMERIC:
            width, is_relative, at = read_length(data, word, stop)
            width *= 16 * PIXEL if is_relative else 1
            holds &= width <= _SCREEN_WIDTH if test == _AT_LEAST else width >= _SCREEN_WIDTH
        else:
            key, at = read_word(data, word, stop)
            test = look_up(_MEDIA_WORDS, key)
            holds &= test != 0
        at = max(at, word + 1)
    return holds


@helper
def _simple_selector(data: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """Its key, specificity and end. The key is 0 for a kind that is not supported."""
    byte = data[at]
    if byte == _STAR:
        return ANY, 0, at + 1
    start = at + int(byte in (_DOT, _HASH, _BRACKET))
    key, end = read_word(data, start, stop)
    if end == start:
        return 0, 0, stop
    if byte != _BRACKET:
        if start == at:
            return key, 1, end
        return mix(key, CLASSES if byte == _DOT else ID), 1 << (4 if byte == _DOT else 8), end
    close = end
    while close < stop and data[close] != _END_BRACKET:
        close += 1
    if close == end:
        return mix(key, ATTRIBUTE << 8), 1 << 4, close + 1
    if key not in (_CLASS, _ID):
        return 0, 0, stop
    value, _ = read_word(data, next_word(data, end, close), close)
    return mix(value, CLASSES if key == _CLASS else ID), 1 << 4, close + 1


@helper
def _selector(data: Bytes, at: int, stop: int, steps: Ints, step: int) -> tuple[int, int]:
    """Add a selector's steps. Return the next free step and the specificity, or -1."""
    first, specificity, relation = step, 0, SAME
    while True:
        word = skip_space(data, at, stop)
        if word >= stop:
            break
        if data[word] == _GREATER:
            relation, at = CHILD, word + 1
            continue
        relation = DESCENDANT if word > at and relation == SAME else relation
        key, weight, at = _simple_selector(data, word, stop)
        if not key or step == len(steps):
            return first, -1
        steps[step, 0], steps[step, 1] = key, relation
        step, specificity, relation = step + 1, min(specificity + weight, 0xFFF), SAME
    return step, specificity if step > first else -1


@helper
def _block_end(data: Bytes, at: int, stop: int) -> int:
    depth = 1
    while True:
        at = next_mark(data, at, stop)
        if at >= stop:
            break
        depth += int(data[at] == _OPEN) - int(data[at] == _CLOSE)
        if not depth:
            break
        at += 1
    return at


@helper
def _sheet(
    data: Bytes, at: int, stop: int, rules: Ints, count: int, steps: Ints, step: int
) -> tuple[int, int]:
    while True:
        at = skip_space(data, at, stop)
        if at >= stop:
            break
        if data[at] in (_LESS, _BANG, _DASH, _GREATER):
            at += 1  # Old mail wraps its sheets in <!-- and -->.
            continue
        brace = next_mark(data, at, stop)
        if brace == stop or data[brace] != _OPEN:
            at = brace + 1
            continue
        if data[at] == _AT:
            key, word_end = read_word(data, at + 1, brace)
            enters = key == _SUPPORTS or (key == _MEDIA and _media_applies(data, word_end, brace))
            at = 1 + (brace if enters else _block_end(data, brace + 1, stop))
            continue
        end = _block_end(data, brace + 1, stop)
        while at < brace and count < len(rules):
            comma = at
            while comma < brace and data[comma] != _COMMA:
                comma += 1
            rules[count, FIRST_STEP] = step
            step, specificity = _selector(data, at, comma, steps, step)
            rules[count, LAST_STEP], rules[count, SPECIFICITY] = step - 1, specificity
            rules[count, BLOCK_START], rules[count, BLOCK_STOP] = brace + 1, end
            count, at = count + int(specificity >= 0), comma + 1
        at = end + 1
    return count, step


@scanner
def read_sheets(data: Bytes, nodes: Ints, node_count: int, rules: Ints, steps: Ints) -> int:
    """Fill `rules` and `steps` from every sheet, and return the number of rules."""
    count = step = 0
    for row in range(node_count):
        if nodes[row, KIND] != SHEET:
            continue
        applies = True
        for attribute in range(nodes[row, KEY] + 1, row):
            if nodes[attribute, FLAGS] == MEDIA:
                applies = _media_applies(data, nodes[attribute, START], nodes[attribute, STOP])
        if applies:
            count, step = _sheet(
                data, nodes[row, START], nodes[row, STOP], rules, count, steps, step
            )
    return count
