"""Each element's colours, font size and visibility, from its rules and its parent."""

from stream_nb.compiled import Ints
from stream_nb.features.reading.html import declarations as css
from stream_nb.features.reading.html import nodes as html
from stream_nb.features.reading.html.declarations import HIDES, PROPERTY_SHIFT, SHOWS
from stream_nb.features.reading.html.nodes import (
    BACKGROUND,
    COLOR,
    FLAGS,
    KEY,
    KIND,
    LINK,
    PARENT,
    SIZE,
    START,
    STATE,
    STOP,
)
from stream_nb.features.reading.html.sheets import (
    ANY,
    BLOCK_START,
    BLOCK_STOP,
    DESCENDANT,
    FIRST_STEP,
    LAST_STEP,
    NEXT_RULE,
    SAME,
    SPECIFICITY,
)
from stream_nb.features.scanning import helper, scanner

_VALUE = (1 << PROPERTY_SHIFT) - 1
# A rank orders declarations: by specificity, then by the order of rules, in 18 bits.
_ORDER_BITS = 18
_FROM_RULE, _FROM_STYLE = 1 << 31, 1 << 32
_WORK_PER_NODE = 64
"""Matching stops for good after this many steps a node, which keeps it linear."""
_WHITE, _BLACK, _LINK_BLUE = (html.OPAQUE | rgb for rgb in (0xFFFFFF, 0, 0x0000EE))


@helper
def _apply(declarations: Ints, start: int, stop: int, rank: int, winners: Ints) -> None:
    for at in range(start, stop):
        declaration = declarations[at]
        name = declaration >> PROPERTY_SHIFT & 31
        ranked = declaration & css.IMPORTANT | rank << PROPERTY_SHIFT
        if ranked >= winners[name] & ~_VALUE:
            winners[name] = ranked | declaration & _VALUE


@helper
def _has_key(nodes: Ints, element: int, key: int) -> bool:
    for row in range(element, nodes[element, STOP]):
        if nodes[row, KEY] == key:
            return True
    return key == ANY


@helper
def _matches(
    nodes: Ints, element: int, steps: Ints, first: int, step: int, work: int
) -> tuple[bool, int]:
    """Match from the right. A compound after a descendant combinator tries each ancestor."""
    retry_step = retry_element = -1
    while element and work > 0:
        work -= nodes[element, STOP] - element
        if not _has_key(nodes, element, steps[step, 0]):
            if retry_step < 0:
                break
            step = retry_step
            retry_element = nodes[retry_element, PARENT]
            element = retry_element
            continue
        if step == first:
            return True, work
        relation, step = steps[step, 1], step - 1
        if relation != SAME:
            element = nodes[element, PARENT]
        if relation == DESCENDANT:
            retry_step, retry_element = step, element
    return False, work


@helper
def _apply_rules(
    nodes: Ints,
    element: int,
    rules: Ints,
    steps: Ints,
    heads: Ints,
    declarations: Ints,
    winners: Ints,
    work: int,
) -> int:
    for row in range(element, nodes[element, STOP] + 1):
        key = nodes[row, KEY] if row < nodes[element, STOP] else ANY
        rule = heads[key >> 20 & (len(heads) - 1)] - 1
        while rule >= 0 and work > 0:
            first, last = rules[rule, FIRST_STEP], rules[rule, LAST_STEP]
            work -= 1
            if steps[last, 0] == key:
                matched, work = _matches(nodes, element, steps, first, last, work)
                if matched:
                    start, stop = rules[rule, BLOCK_START], rules[rule, BLOCK_STOP]
                    rank = _FROM_RULE | rules[rule, SPECIFICITY] << _ORDER_BITS | rule
                    _apply(declarations, start, stop, rank, winners)
                    work -= stop - start
            rule = rules[rule, NEXT_RULE] - 1
    return work


@helper
def _is_out_of_sight(style: Ints, has_box: bool) -> bool:
    is_small = HIDES in (
        style[css.HEIGHT],
        style[css.MAX_HEIGHT],
        style[css.WIDTH],
        style[css.MAX_WIDTH],
    )
    is_moved = style[css.POSITION] == HIDES and HIDES in (style[css.OFFSET], style[css.CLIP])
    is_cut_off = is_small and style[css.OVERFLOW] == HIDES
    return bool(
        is_moved
        or (has_box and (is_cut_off or HIDES in (style[css.INDENT], style[css.TRANSFORM])))
        or HIDES in (style[css.OPACITY], style[css.MARGIN], style[css.CLIP_PATH])
        or HIDES in (style[css.FILTER], style[css.SCALE], style[css.CONTENT])
    )


@helper
def _restyle(nodes: Ints, row: int, style: Ints) -> None:
    """Change what an element has inherited, by the values that won the cascade."""
    state, display = nodes[row, STATE], style[css.DISPLAY]
    if display == HIDES:
        state |= html.UNDISPLAYED
    elif display and display != css.INLINE_BOX:
        state = state & ~html.BREAKS | (html.BREAKS if display == SHOWS else 0)
    has_box = state & html.BREAKS or display == css.INLINE_BOX or style[css.POSITION] == HIDES
    if _is_out_of_sight(style, has_box != 0):
        state |= html.OUT_OF_SIGHT
    if style[css.VISIBILITY]:
        state = state & ~html.INVISIBLE | (html.INVISIBLE if style[css.VISIBILITY] == HIDES else 0)
    if HIDES in (style[css.WIDTH], style[css.HEIGHT]):
        state |= html.SPECK
    nodes[row, STATE] = state
    ink = style[css.INK]
    if ink:
        nodes[row, COLOR] = nodes[nodes[row, PARENT], COLOR] if ink == css.INHERIT else ink
    if style[css.WALLPAPER] == SHOWS:
        nodes[row, BACKGROUND] = html.UNKNOWN_COLOR
    elif style[css.PAPER] & (html.OPAQUE | html.UNKNOWN_COLOR):
        nodes[row, BACKGROUND] = style[css.PAPER]
    size = style[css.FONT_SIZE]
    if size:
        amount = size & (css.ABSOLUTE - 1)
        scaled = nodes[row, SIZE] * amount >> 8
        nodes[row, SIZE] = amount if size & css.ABSOLUTE else min(scaled, css.ABSOLUTE)


@helper
def _inherit(nodes: Ints, row: int) -> None:
    parent, flags = nodes[row, PARENT], nodes[row, FLAGS]
    for column in (COLOR, BACKGROUND, SIZE, LINK):
        nodes[row, column] = nodes[parent, column]
    state = nodes[parent, STATE] & (html.UNDISPLAYED | html.OUT_OF_SIGHT | html.INVISIBLE)
    state |= html.UNDISPLAYED if flags & html.UNSHOWN else 0
    nodes[row, STATE] = state | (html.BREAKS if flags & html.BLOCK else 0)


@scanner
def cascade(
    nodes: Ints,
    node_count: int,
    rules: Ints,
    rule_count: int,
    steps: Ints,
    declarations: Ints,
    heads: Ints,
    winners: Ints,
) -> None:
    """Set COLOR, BACKGROUND, SIZE, STATE, and LINK: the row of the URL that a click follows.

    `heads` is room to index the rules by their last key. `winners` is all zero, before and after.
    """
    for bucket in range(len(heads) if rule_count else 0):
        heads[bucket] = 0
    work = 0
    for rule in range(rule_count):
        if rules[rule, BLOCK_START] < rules[rule, BLOCK_STOP]:
            bucket = steps[rules[rule, LAST_STEP], 0] >> 20 & (len(heads) - 1)
            rules[rule, NEXT_RULE], heads[bucket] = heads[bucket], rule + 1
            work = _WORK_PER_NODE * (node_count + rule_count + 64)
    nodes[0, COLOR], nodes[0, BACKGROUND], nodes[0, SIZE] = _BLACK, _WHITE, css.NORMAL_SIZE
    nodes[0, STATE] = nodes[0, LINK] = 0
    for row in range(1, node_count):
        if nodes[row, KIND] != html.ELEMENT:
            continue
        _inherit(nodes, row)
        flags = nodes[row, FLAGS]
        if flags & html.NEEDS_OPEN:
            winners[css.DISPLAY] = HIDES
        for attribute in range(row + 1, nodes[row, STOP]):
            role = nodes[attribute, FLAGS]
            if role == html.TARGET and flags & html.ANCHOR:
                nodes[row, LINK] = attribute
                if flags & html.FORMATTING:
                    nodes[row, COLOR] = _LINK_BLUE
            elif role == html.CSS or role >= html.HIDDEN:
                start, stop = nodes[attribute, START], nodes[attribute, STOP]
                _apply(declarations, start, stop, _FROM_STYLE if role == html.CSS else 1, winners)
        if work > 0:
            work = _apply_rules(nodes, row, rules, steps, heads, declarations, winners, work)
        declared = 0
        for name in range(css.PROPERTIES):
            winners[name] &= _VALUE
            declared |= winners[name]
        if declared:
            _restyle(nodes, row, winners)
            for name in range(css.PROPERTIES):
                winners[name] = 0
