"""Whether an element's text can be seen, from its style and from what it inherits."""

from typing import TypeAlias

from stream_nb.features.reading.html.css_values import NORMAL_SIZE, TRANSPARENT, UNKNOWN_COLOR
from stream_nb.features.reading.html.declarations import (
    BLOCK,
    INHERIT,
    INLINE_BOX,
    NONE,
    Style,
)

Look: TypeAlias = tuple[bool, int, int, int, float]
"""Whether text is legible, the bits below, the colours of ink and paper, and the font size."""

UNDISPLAYED, OUT_OF_SIGHT, INVISIBLE = 1, 2, 4
PAGE: Look = True, 0, 0x000000, 0xFFFFFF, NORMAL_SIZE
LINK_INK = 0x0000EE

SMALLEST_FONT = 4
LEAST_CONTRAST = 24
_HIDE_ANYTHING = frozenset(
    ("opacity", "scale", "zoom", "filter", "clip-path", "content-visibility")
)
_HIDE_ANYTHING |= {"margin", "margin-left", "margin-top"}
_HIDE_A_BOX = frozenset(("text-indent", "transform"))
_HIDE_IF_POSITIONED = frozenset(("left", "top", "right", "bottom", "inset", "clip"))
_HIDE_IF_CUT_OFF = frozenset(("height", "max-height", "width", "max-width"))
_USUAL = frozenset(("display", "ink", "paper", "size", "width", "max-width", "height"))


def restyled(look: Look, style: Style, breaks: bool) -> tuple[Look, bool]:
    """An element's look, and whether it breaks the line. The arguments are as without a style."""
    _, state, ink, paper, size = look
    if "important" in style:
        style = style | style["important"]
    display = style.get("display")
    if display == NONE:
        state |= UNDISPLAYED
    elif display is not None and display != INLINE_BOX:
        breaks = display == BLOCK
    if (new := style.get("ink", INHERIT)) != INHERIT:
        ink = new
    if (new := style.get("paper", INHERIT)) != INHERIT and new != TRANSPARENT:
        paper = new
    if "size" in style:
        amount, is_factor = style["size"]
        size = min(size * amount, 1e6) if is_factor else amount
    if not _USUAL.issuperset(style):
        paper = UNKNOWN_COLOR if style.get("wallpaper") else paper
        if _is_out_of_sight(style, breaks or display == INLINE_BOX):
            state |= OUT_OF_SIGHT
        if "visibility" in style:
            state = state & ~INVISIBLE | INVISIBLE * style["visibility"]
    if state or size < SMALLEST_FONT:
        is_legible = False
    elif ink < 0 or paper < 0:
        is_legible = ink != TRANSPARENT
    else:
        is_legible = contrasts(ink, paper)
    return (is_legible, state, ink, paper, size), breaks


def contrasts(ink: int, paper: int) -> bool:
    return (
        abs((ink >> 16) - (paper >> 16)) >= LEAST_CONTRAST
        or abs((ink >> 8 & 0xFF) - (paper >> 8 & 0xFF)) >= LEAST_CONTRAST
        or abs((ink & 0xFF) - (paper & 0xFF)) >= LEAST_CONTRAST
    )


def _is_out_of_sight(style: Style, has_box: bool) -> bool:
    hiding = {name for name, hides in style.items() if hides}
    if "position" in hiding:
        has_box = True
        if hiding & _HIDE_IF_POSITIONED:
            return True
    if has_box and (hiding & _HIDE_A_BOX or ("overflow" in hiding and hiding & _HIDE_IF_CUT_OFF)):
        return True
    return not hiding.isdisjoint(_HIDE_ANYTHING)
