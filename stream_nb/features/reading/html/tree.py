"""Give each node its parent, closing elements where a browser would.

Where this is simpler than the standard's tree construction, an element ends early rather than
late, so that text is shown rather than hidden.
"""

from stream_nb.compiled import Ints
from stream_nb.features.reading.html.nodes import (
    ANCHOR,
    BLOCK,
    CELL,
    ELEMENT,
    END_TAG,
    FLAGS,
    FORMATTING,
    FRAME,
    HEADING,
    IGNORED,
    IN_TABLE,
    ITEM,
    KEY,
    KIND,
    LIST,
    OUTER,
    PARAGRAPH,
    PARENT,
    ROW,
    SECTION,
    STATE,
    TABLE,
    TEXT,
    VOID,
)
from stream_nb.features.scanning import helper, scanner

_REACH = 64
"""How many open elements a tag searches, which keeps deep nesting linear."""
_GRID = TABLE | SECTION | ROW
_TABLE_PART = SECTION | ROW | CELL


@helper
def _nearest(nodes: Ints, top: int, key: int, wanted: int, barrier: int) -> int:
    """The innermost open element with the key or a wanted flag, or 0 if a barrier comes first."""
    for _ in range(_REACH):
        if not top or nodes[top, KEY] == key or nodes[top, FLAGS] & wanted:
            return top
        if nodes[top, FLAGS] & barrier:
            break
        top = nodes[top, OUTER]
    return 0


@helper
def _close(nodes: Ints, top: int, wanted: int, barrier: int) -> int:
    found = _nearest(nodes, top, -1, wanted, barrier)
    return nodes[found, OUTER] if found else top


@helper
def _close_implied(nodes: Ints, top: int, flags: int) -> int:
    """The innermost element that is still open after this start tag."""
    if flags & _TABLE_PART:
        holders = TABLE | (SECTION if flags & (ROW | CELL) else 0) | (ROW if flags & CELL else 0)
        return _nearest(nodes, top, -1, holders, 0) or top
    if flags & TABLE:
        top = _close(nodes, top, TABLE, CELL)
    if flags & ITEM:
        top = _close(nodes, top, ITEM, LIST | CELL)
    if flags & ANCHOR and flags & FORMATTING:
        top = _close(nodes, top, ANCHOR, BLOCK)
    if flags & HEADING and nodes[top, FLAGS] & HEADING:
        top = nodes[top, OUTER]
    return _close(nodes, top, PARAGRAPH, BLOCK) if flags & BLOCK and not flags & VOID else top


@helper
def _ended_by(nodes: Ints, top: int, row: int) -> int:
    """The element that an end tag closes, or 0."""
    flags = nodes[row, FLAGS]
    if flags & FRAME:
        return 0
    barrier = BLOCK
    if flags & (TABLE | _TABLE_PART):
        barrier = TABLE
    elif flags & (BLOCK | FORMATTING):
        barrier = TABLE | CELL
    return _nearest(nodes, top, nodes[row, KEY], flags & HEADING, barrier)


@helper
def _holder(nodes: Ints, top: int) -> int:
    """What is in a table but in no cell is moved out in front of it."""
    if not nodes[top, FLAGS] & _GRID:
        return top
    table = _nearest(nodes, top, -1, TABLE, 0)
    return nodes[table, PARENT] if table else 0


@scanner
def build_tree(nodes: Ints, count: int) -> None:
    """Set PARENT, and OUTER: the element that was open before. An end tag's parent is its own."""
    top = nodes[0, PARENT] = nodes[0, OUTER] = nodes[0, STATE] = 0
    for row in range(1, count):
        kind, flags = nodes[row, KIND], nodes[row, FLAGS]
        if kind == TEXT:
            nodes[row, PARENT] = _holder(nodes, top)
        elif kind == END_TAG:
            ended = _ended_by(nodes, top, row)
            nodes[row, PARENT] = ended
            top = nodes[ended, OUTER] if ended else top
        elif kind == ELEMENT and flags & _TABLE_PART and not nodes[top, STATE] & IN_TABLE:
            nodes[row, KIND] = IGNORED
        elif kind == ELEMENT:
            top = _close_implied(nodes, top, flags)
            nodes[row, PARENT] = top if flags & _TABLE_PART else _holder(nodes, top)
            nodes[row, OUTER] = top
            nodes[row, STATE] = IN_TABLE if flags & TABLE else nodes[top, STATE]
            top = top if flags & VOID else row
