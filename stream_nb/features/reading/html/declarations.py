"""CSS declarations and presentational attributes, reduced to what can hide text."""

from stream_nb.compiled import Bytes, Ints
from stream_nb.features.reading.html import nodes as html
from stream_nb.features.reading.html.css_values import (
    CSS_CLASSES,
    FAINT,
    NUMERIC,
    hex_color,
    next_mark,
    next_word,
    read_color,
    read_length,
    read_number,
    read_word,
)
from stream_nb.features.reading.html.nodes import (
    FLAGS,
    KIND,
    PIXEL,
    START,
    STOP,
    TRANSPARENT,
    UNKNOWN_COLOR,
)
from stream_nb.features.reading.html.sheets import BLOCK_START, BLOCK_STOP
from stream_nb.features.scanning import (
    helper,
    key_of,
    look_up,
    scanner,
    skip_space,
    until,
    vocabulary,
)

# The properties. From VISIBILITY on, the value is HIDES or SHOWS.
(
    DISPLAY,
    INK,
    PAPER,
    WALLPAPER,
    FONT_SIZE,
    VISIBILITY,
    OPACITY,
    HEIGHT,
    MAX_HEIGHT,
    WIDTH,
    MAX_WIDTH,
    OVERFLOW,
    POSITION,
    OFFSET,
    MARGIN,
    INDENT,
    CLIP,
    CLIP_PATH,
    TRANSFORM,
    FILTER,
    SCALE,
    CONTENT,
) = range(1, 23)
PROPERTIES = 23
_BACKGROUND, _FONT = 23, 24

HIDES, SHOWS, INLINE, INLINE_BOX, INHERIT = range(1, 6)
# A font size is a length with ABSOLUTE, or 256ths of the parent's with RELATIVE.
ABSOLUTE, RELATIVE = 1 << 20, 1 << 21
NORMAL_SIZE = 16 * PIXEL
# A declaration is one number: IMPORTANT, its property above PROPERTY_SHIFT, and its value.
IMPORTANT, PROPERTY_SHIFT = 1 << 62, 27

_NAMES = vocabulary(
    {
        "display": DISPLAY,
        "color -webkit-text-fill-color": INK,
        "background-color": PAPER,
        "background-image": WALLPAPER,
        "background": _BACKGROUND,
        "font-size": FONT_SIZE,
        "font": _FONT,
        "visibility": VISIBILITY,
        "opacity": OPACITY,
        "height": HEIGHT,
        "max-height": MAX_HEIGHT,
        "width": WIDTH,
        "max-width": MAX_WIDTH,
        "overflow overflow-x overflow-y": OVERFLOW,
        "position": POSITION,
        "left top right bottom inset": OFFSET,
        "margin margin-left margin-top": MARGIN,
        "text-indent": INDENT,
        "clip": CLIP,
        "clip-path": CLIP_PATH,
        "transform": TRANSFORM,
        "filter": FILTER,
        "scale zoom": SCALE,
        "content-visibility": CONTENT,
    }
)
_DISPLAYS = vocabulary(
    {
        "none": HIDES,
        "block flex grid list-item flow-root table table-row table-cell table-row-group "
        "table-header-group table-footer-group table-caption revert": SHOWS,
        "inline contents initial unset inherit": INLINE,
        "inline-block inline-flex inline-grid inline-table": INLINE_BOX,
    }
)
_SWITCHES = vocabulary(
    {
        "hidden collapse clip scroll auto absolute fixed relative": HIDES,
        "visible static sticky initial": SHOWS,
    }
)
_SHRINKS, _MOVES, _INSETS = 1, 2, 3
_FUNCTIONS = vocabulary(
    {
        "scale scalex scaley scale3d opacity circle": _SHRINKS,
        "translate translatex translatey translate3d": _MOVES,
        "inset": _INSETS,
    }
)
_INHERITS = vocabulary({"inherit unset currentcolor": 1})
_AUTO = key_of("auto")
_COLON, _SEMICOLON, _BANG, _PERCENT, _OPEN = b":;!%("
_NO_ROOM = 2 * PIXEL
_FAR = 900 * PIXEL


@helper
def _font_size(data: Bytes, at: int, stop: int, in_shorthand: bool) -> int:
    while True:
        at = next_word(data, at, stop)
        if at >= stop:
            break
        size, is_relative, end = read_length(data, at, stop)
        is_weight = in_shorthand and size >= 100 * PIXEL
        if end > at and size >= 0 and not is_weight:
            scaled = min(int(size * 256 if is_relative else size), ABSOLUTE - 1)
            return (RELATIVE if is_relative else ABSOLUTE) | scaled
        key, end = read_word(data, at, stop)
        if look_up(_INHERITS, key):
            return RELATIVE | 256
        if not in_shorthand:
            break
        at = max(end, at + 1)
    return ABSOLUTE | NORMAL_SIZE


@helper
def _is_far(data: Bytes, at: int, stop: int, either_way: bool) -> bool:
    while True:
        at = until(data, at, stop, CSS_CLASSES, NUMERIC)
        if at >= stop:
            break
        length, is_relative, end = read_length(data, at, stop)
        length *= NORMAL_SIZE if is_relative else 1
        if length <= -_FAR or (either_way and length >= 5 * _FAR):
            return True
        at = max(end, at + 1)
    return False


@helper
def _function_hides(data: Bytes, at: int, stop: int) -> bool:
    key, at = read_word(data, at, stop)
    effect = look_up(_FUNCTIONS, key)
    start = next_word(data, at, stop)
    value, end = read_number(data, start, stop)
    if effect == _MOVES:
        return _is_far(data, at, stop, True)
    if effect == _SHRINKS:
        return end > start and abs(value) < FAINT
    return effect == _INSETS and value >= 50


@helper
def _hides(data: Bytes, at: int, stop: int, name: int) -> bool:
    if name in (OFFSET, MARGIN, INDENT):
        return _is_far(data, at, stop, name == OFFSET)
    if name in (CLIP_PATH, TRANSFORM, FILTER):
        return _function_hides(data, at, stop)
    if name == CLIP:
        # rect(top, right, bottom, left) leaves nothing if its right edge is at the left.
        _, at = read_word(data, at, stop)
        _, _, at = read_length(data, next_word(data, at, stop), stop)
        at = next_word(data, at, stop)
    size, is_relative, end = read_length(data, at, stop)
    if name in (OPACITY, SCALE):
        return end > at and (size if is_relative else size / PIXEL) < FAINT
    return end > at and 0 <= size <= (0 if is_relative else _NO_ROOM)


@helper
def _value(data: Bytes, at: int, stop: int, name: int) -> int:
    """A property's value, or 0 for one that a browser would pass over."""
    if name in (FONT_SIZE, _FONT):
        return _font_size(data, at, stop, name == _FONT)
    if name > VISIBILITY and name not in (OVERFLOW, POSITION, CONTENT):
        return HIDES if _hides(data, at, stop, name) else SHOWS
    key, end = read_word(data, at, stop)
    if name in (INK, PAPER):
        if look_up(_INHERITS, key):
            return INHERIT
        return read_color(data, at, stop)[0] or UNKNOWN_COLOR
    if name == WALLPAPER:
        return SHOWS if end < stop and data[end] == _OPEN else HIDES
    if skip_space(data, end, stop) < stop and name != OVERFLOW:
        return 0
    if name == DISPLAY:
        return look_up(_DISPLAYS, key)
    return SHOWS if key == _AUTO and name != OVERFLOW else look_up(_SWITCHES, key)


@helper
def _background(data: Bytes, at: int, stop: int) -> int:
    """The shorthand's colour, which is unknown if it has an image."""
    found = TRANSPARENT
    while True:
        at = next_word(data, at, stop)
        if at >= stop or found == UNKNOWN_COLOR:
            break
        color, at = read_color(data, at, stop)
        found = color or found
    return found


@helper
def _block(data: Bytes, at: int, stop: int, out: Ints, to: int) -> int:
    while at < stop and to < len(out):
        key, at = read_word(data, skip_space(data, at, stop), stop)
        name, colon = look_up(_NAMES, key), skip_space(data, at, stop)
        at = next_mark(data, colon, stop)
        value_end = at
        while at < stop and data[at] == _BANG:
            at = next_mark(data, at + 1, stop)
        important, at = IMPORTANT if at > value_end else 0, at + 1
        if not name or colon == stop or data[colon] != _COLON:
            continue
        start = skip_space(data, colon + 1, value_end)
        if start == value_end:
            continue
        if name == _BACKGROUND:
            name, value = PAPER, _background(data, start, value_end)
        else:
            value = _value(data, start, value_end, name)
        if value:
            out[to] = important | (FONT_SIZE if name == _FONT else name) << PROPERTY_SHIFT | value
            to += 1
    return to


@helper
def _presentation(data: Bytes, at: int, stop: int, role: int, tag: int) -> int:
    """The declaration that an attribute such as `bgcolor` stands for, or 0."""
    if role == html.HIDDEN:
        return DISPLAY << PROPERTY_SHIFT | HIDES
    if role == html.OPEN and tag & html.NEEDS_OPEN:
        return DISPLAY << PROPERTY_SHIFT | SHOWS
    at = skip_space(data, at, stop)
    if at == stop:
        return 0
    if role == html.FONT_SIZE and tag & html.FONT:
        return FONT_SIZE << PROPERTY_SHIFT | ABSOLUTE | NORMAL_SIZE
    if role == html.EXTENT and tag & html.IMAGE:
        return WIDTH << PROPERTY_SHIFT | (HIDES if _hides(data, at, stop, WIDTH) else SHOWS)
    has_paper = tag & (html.FRAME | html.TABLE | html.SECTION | html.ROW | html.CELL)
    if role == html.WALLPAPER and has_paper:
        return WALLPAPER << PROPERTY_SHIFT | SHOWS
    is_ink = (role == html.INK and tag & html.FONT) or (role == html.BODY_INK and tag & html.FRAME)
    if not (is_ink or (role == html.PAPER and has_paper)):
        return 0
    color = read_color(data, at, stop)[0] or hex_color(data, at, stop)
    color = color if color & html.OPAQUE else UNKNOWN_COLOR
    return (INK if is_ink else PAPER) << PROPERTY_SHIFT | color


@scanner
def read_declarations(
    data: Bytes, nodes: Ints, node_count: int, rules: Ints, rule_count: int, out: Ints
) -> None:
    """Turn the spans of rules and of styling attributes into spans of `out`.

    The spans of other attributes become empty, except those of URLs.
    """
    to = tag = first = 0
    block = -1
    for row in range(node_count):
        role = nodes[row, FLAGS]
        if nodes[row, KIND] == html.ELEMENT:
            tag = role
        if nodes[row, KIND] != html.ATTRIBUTE or role in (html.TARGET, html.SOURCE):
            continue
        start, stop, nodes[row, START] = nodes[row, START], nodes[row, STOP], to
        if role == html.CSS:
            to = _block(data, start, stop, out, to)
        elif role >= html.HIDDEN and to < len(out):
            out[to] = _presentation(data, start, stop, role, tag)
            to += out[to] != 0
        nodes[row, STOP] = to
    for rule in range(rule_count):
        if rules[rule, BLOCK_START] != block:  # The selectors of a list share their block.
            first, block = to, rules[rule, BLOCK_START]
            to = _block(data, block, rules[rule, BLOCK_STOP], out, to)
        rules[rule, BLOCK_START], rules[rule, BLOCK_STOP] = first, to
