"""HTML source to rows of tags, attributes and text, by the rules of the HTML standard."""

from stream_nb.compiled import Bytes, Ints
from stream_nb.features.reading.html.escapes import AMPERSAND, unescape_css, unescape_html
from stream_nb.features.reading.html.nodes import (
    ATTRIBUTE,
    ATTRIBUTES,
    CLASSES,
    CSS,
    ELEMENT,
    END_TAG,
    FLAGS,
    FOREIGN,
    ID,
    IGNORED,
    KEY,
    KIND,
    NAME,
    NAME_START,
    RAW_TEXT,
    SHEET,
    START,
    STOP,
    STYLE,
    TAGS,
    TEXT,
    VOID,
)
from stream_nb.features.scanning import (
    LF,
    LOWER,
    SPACE,
    byte_classes,
    find,
    helper,
    look_up,
    mix,
    read_name,
    scanner,
    slot_of,
    until,
)
from stream_nb.features.signals import Signal

MAX_SHAPES = 63
_SPARE_ROWS = 1024
_ESCAPED_LETTER = int(Signal.ESCAPED_LETTER)
_LESS, _GREATER, _SLASH, _BANG, _QUESTION, _DASH, _EQUALS, _QUOTE, _APOSTROPHE = b"<>/!?-=\"'"
_BLANK, _NOT_BLANK, _ENDS_TAG, _ENDS_NAME, _ASSIGNS, _LETTER = (1 << bit for bit in range(6))
_BLANKS = b" \t\n\r\f"
_CLASSES = byte_classes(
    {
        _BLANK: _BLANKS,
        _NOT_BLANK: bytes(range(256)).translate(None, _BLANKS),
        _ENDS_TAG: b">",
        _ENDS_NAME: _BLANKS + b"/>",
        _ASSIGNS: b"=",
        _LETTER: bytes(b for b in range(128) if chr(b).isalpha()),
    }
)


@helper
def _add(nodes: Ints, row: int, kind: int, flags: int, key: int, start: int, stop: int) -> int:
    nodes[row, KIND], nodes[row, FLAGS], nodes[row, KEY] = kind, flags, key
    nodes[row, START], nodes[row, STOP] = start, stop
    return row + 1


@helper
def _comment_end(data: Bytes, at: int) -> int:
    """The end of what starts with `<!`, `<?`, or `</` and no letter."""
    size = len(data)
    end = find(data, _GREATER, at, size)
    if at + 3 < size and data[at + 1] == _BANG and data[at + 2] == data[at + 3] == _DASH:
        while end < size:
            dashes = end - 1 - int(data[end - 1] == _BANG and end > at + 6)
            if data[dashes] == data[dashes - 1] == _DASH:
                break
            end = find(data, _GREATER, end + 1, size)
    return end + 1


@helper
def _raw_text_end(data: Bytes, at: int, key: int) -> int:
    size = len(data)
    while True:
        at = find(data, _LESS, at, size)
        if at >= size - 1:
            break
        if data[at + 1] == _SLASH:
            name, _ = read_name(data, at + 2, min(size, at + 12), _CLASSES, _ENDS_NAME)
            if name == key:
                return at
        at += 1
    return size


@helper
def _value(data: Bytes, at: int) -> tuple[int, int, int]:
    """The span of the value after an attribute's name, and where the tag goes on."""
    size = len(data)
    at = until(data, at, size, _CLASSES, _NOT_BLANK)
    if at == size or data[at] != _EQUALS:
        return at, at, at
    at = until(data, at + 1, size, _CLASSES, _NOT_BLANK)
    if at < size and (data[at] == _QUOTE or data[at] == _APOSTROPHE):
        stop = find(data, data[at], at + 1, size)
        return at + 1, stop, min(stop + 1, size)
    stop = until(data, at, size, _CLASSES, _BLANK | _ENDS_TAG)
    return at, stop, stop


@helper
def _add_names(data: Bytes, at: int, stop: int, role: int, nodes: Ints, row: int) -> int:
    while True:
        at = until(data, at, stop, _CLASSES, _NOT_BLANK)
        if at >= stop or row >= len(nodes) - 4:
            break
        key, at = read_name(data, at, stop, _CLASSES, _BLANK)
        row = _add(nodes, row, NAME, role, mix(key, role), at, at)
    return row


@helper
def _attributes(data: Bytes, at: int, nodes: Ints, row: int) -> tuple[int, int, int]:
    """Add a tag's attributes. Return the position of its `>`, the next row and a key of names."""
    size = len(data)
    roles = shape = 0
    while at < size and data[at] != _GREATER:
        if _CLASSES[data[at]] & _ENDS_NAME:
            at += 1
            continue
        name = at
        key, at = read_name(data, at, size, _CLASSES, _ENDS_NAME | _ASSIGNS)
        start, stop, at = _value(data, max(at, name + 1))
        role = look_up(ATTRIBUTES, key)
        if row >= len(nodes) - 4 or (role and roles >> role & 1):
            continue  # Of two attributes with one name, the first counts.
        if role:
            roles |= 1 << role
            stop, _ = unescape_html(data, start, stop, True)
            stop = unescape_css(data, start, stop) if role == CSS else stop
        nodes[row, NAME_START] = name
        row = _add(nodes, row, ATTRIBUTE, role, mix(key, ATTRIBUTE << 8), start, stop)
        shape = mix(shape >> 3, key)
        if role in (CLASSES, ID):
            row = _add_names(data, start, stop, role, nodes, row)
    return at, row, shape


@helper
def _write_shape(data: Bytes, nodes: Ints, element: int, out: Bytes, to: int) -> int:
    """Write a line of the tag's and its attributes' names, if it fits."""
    end = to
    for row in range(element, nodes[element, STOP]):
        if nodes[row, KIND] != NAME:
            at = nodes[row, START if row == element else NAME_START]
            stop = until(data, at, min(len(data), at + 24), _CLASSES, _ENDS_NAME | _ASSIGNS)
            if end + stop - at >= len(out):
                return to
            for position in range(at, stop):
                out[end] = LOWER[data[position]] if SPACE < data[position] < 127 else _QUESTION
                end += 1
            out[end] = SPACE
            end += 1
    out[end - 1] = LF
    return end


@scanner
def tokenize(data: Bytes, at: int, nodes: Ints, shapes: Ints, markup: Bytes) -> tuple[int, ...]:
    """Fill `nodes` until they or the data run out. Escapes in `data` are undone in place.

    Return where it stopped, the number of rows, the size of `markup`, signals, and whether there
    is a style sheet.
    """
    size = len(data)
    for slot in range(len(shapes)):
        shapes[slot, 0] = 0
    row = _add(nodes, 0, ELEMENT, 0, 0, 0, 1)
    markup_size = shape_count = signals = has_sheet = foreign = 0
    ampersand = -1
    while at < size and row < len(nodes) - _SPARE_ROWS:
        start = at
        while True:
            at = find(data, _LESS, at, size)
            if at >= size - 1:
                break
            after = data[at + 1]
            if _CLASSES[after] & _LETTER or after in (_SLASH, _BANG, _QUESTION):
                break
            at += 1
        at = size if at >= size - 1 else at
        if at > start:
            stop = at
            ampersand = find(data, AMPERSAND, start, size) if ampersand < start else ampersand
            if ampersand < stop:
                stop, has_letter = unescape_html(data, ampersand, stop, False)
                signals |= _ESCAPED_LETTER if has_letter else 0
            row = _add(nodes, row, TEXT, 0, 0, start, stop)
        if at == size:
            break
        closes = data[at + 1] == _SLASH
        start = at + 1 + closes
        if start == size or not _CLASSES[data[start]] & _LETTER:
            at = _comment_end(data, at)
            continue
        key, at = read_name(data, start, size, _CLASSES, _ENDS_NAME)
        flags, element = look_up(TAGS, key), row
        at, row, shape = _attributes(data, at, nodes, element + 1)
        if flags & FOREIGN:
            foreign = int(not closes)
        if (foreign or flags & FOREIGN) and at < size and data[at - 1] == _SLASH:
            flags = flags & ~RAW_TEXT | VOID  # Only SVG and MathML have self-closing tags.
        at += 1
        if closes or at > size:
            row = _add(nodes, element, END_TAG if closes else IGNORED, flags, key, start, start)
            continue
        _add(nodes, element, ELEMENT, flags, key, start, row)
        shape = mix(shape, key) | 1
        slot = slot_of(shapes, shape)
        if shape_count < MAX_SHAPES and not shapes[slot, 0]:
            shapes[slot, 0], shape_count = shape, shape_count + 1
            markup_size = _write_shape(data, nodes, element, markup, markup_size)
        if flags & RAW_TEXT:
            start, at = at, _raw_text_end(data, at, key)
            if flags & STYLE:
                row = _add(nodes, row, SHEET, 0, element, start, unescape_css(data, start, at))
                has_sheet = 1
            else:
                row = _add(nodes, row, TEXT, 0, 0, start, at)
    return at, row, markup_size, signals, has_sheet
