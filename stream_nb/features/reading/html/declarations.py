"""CSS declarations and presentational attributes, reduced to what can hide text.

A style maps `display`, `ink`, `paper` and `size` to their values. Any other property is there
as 1 if its value could hide something, and as 0 if not. `!important` ones are under `important`.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeAlias

from stream_nb.features.reading.html.css_values import (
    FAINT,
    NORMAL_SIZE,
    TRANSPARENT,
    UNKNOWN_COLOR,
    color,
    lengths,
)

Style: TypeAlias = dict[str, Any]

NONE, BLOCK, INLINE, INLINE_BOX = range(4)
INHERIT = -3
PRESENTATION = frozenset(("hidden", "color", "text", "bgcolor", "background", "size"))
"""The attributes that stand for declarations."""

STRING = r""""[^"\n]*"|'[^'\n]*'"""
_NOISE = re.compile(
    rf"({STRING})|/\*.*?(?:\*/|\Z)|\\([0-9a-f]{{1,6}})\s?|\\(?=[g-z-])", re.DOTALL | re.IGNORECASE
)
_DECLARATION = re.compile(rf"""(?:[^;"'(]+|{STRING}|\([^()]*\)|[^;])++""")
_WORD = re.compile(r"[#\w-]+(?:\([^)]*\)?)?")
_FUNCTION = re.compile(r"([a-z3]+)\(([^)]*)")
_INHERITS = ("inherit", "unset", "currentcolor")
_DISPLAYS = {
    "none": NONE,
    **dict.fromkeys(("block", "flex", "grid", "list-item", "flow-root", "table", "revert"), BLOCK),
    **{f"table-{part}": BLOCK for part in ("row", "cell", "caption")},
    **{f"table-{part}-group": BLOCK for part in ("row", "header", "footer")},
    **dict.fromkeys(("inline", "contents", "initial", "unset", "inherit"), INLINE),
    **{f"inline-{box}": INLINE_BOX for box in ("block", "flex", "grid", "table")},
}
_SWITCHES = dict.fromkeys(("hidden", "collapse", "absolute", "fixed", "relative"), 1)
_SWITCHES |= dict.fromkeys(("visible", "static", "sticky", "initial", "auto"), 0)
_HAVE_PAPER = ("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th")
_NO_ROOM, _FAR = 2, 900
_MAX_CACHED, _MAX_VALUE = 512, 256


def without_noise(css: str) -> str:
    """Without comments, and with escaped letters spelled out."""
    return _NOISE.sub(_unescaped, css) if "/*" in css or "\\" in css else css


def _unescaped(noise: re.Match[str]) -> str:
    if noise[2]:
        letter = chr(min(int(noise[2], 16), 127)).lower()
        return letter if letter.isalpha() or letter == "-" else noise[0]
    return noise[1] or " " * noise[0].startswith("/")


def _ink(value: str) -> int | None:
    return INHERIT if value in _INHERITS else color(value)


def _background(value: str) -> int:
    """The shorthand's colour, which is unknown if it has an image."""
    colors = [found for word in _WORD.findall(value) if (found := color(word)) is not None]
    return UNKNOWN_COLOR if UNKNOWN_COLOR in colors else [TRANSPARENT, *colors][-1]


def _font_size(value: str, largest: float = float("inf")) -> tuple[float, bool]:
    if value in _INHERITS:
        return 1, True
    sizes = [] if "(" in value else lengths(value)
    return next((size for size in sizes if 0 <= size[0] < largest), (NORMAL_SIZE, False))


def _is_tiny(value: str) -> bool:
    sizes = [] if "(" in value else lengths(value)
    return bool(sizes) and 0 <= sizes[0][0] <= (0 if sizes[0][1] else _NO_ROOM)


def _is_faint(value: str) -> bool:
    return "(" not in value and any(abs(amount) < FAINT for amount, _ in lengths(value)[:1])


def _is_far(value: str, farthest: float = 5 * _FAR) -> bool:
    pixels = (size * NORMAL_SIZE if is_factor else size for size, is_factor in lengths(value))
    return any(not -_FAR < offset < farthest for offset in pixels)


def _is_pulled_away(value: str) -> bool:
    return "-" in value and _is_far(value, float("inf"))


def _is_clipped(value: str) -> bool:
    """rect(top, right, bottom, left) leaves nothing if its right edge is at the left."""
    return any(0 <= right <= _NO_ROOM for right, _ in lengths(value)[1:2])


def _function_hides(value: str) -> bool:
    return any(
        (name.startswith("translate") and _is_far(arguments))
        or (name.startswith(("scale", "opacity", "circle")) and _is_faint(arguments))
        or (
            name == "inset"
            and any(size >= (0.5 if share else 50) for size, share in lengths(arguments)[:1])
        )
        for name, arguments in _FUNCTION.findall(value)
    )


# For each property, its name in a style and what reads its value. None is a value to pass over.
_PROPERTIES: dict[str, tuple[str, Callable[[str], object]]] = {
    "display": ("display", _DISPLAYS.get),
    **dict.fromkeys(("color", "-webkit-text-fill-color"), ("ink", _ink)),
    "background-color": ("paper", _ink),
    "background": ("paper", _background),
    "background-image": ("wallpaper", lambda value: "(" in value),
    "font-size": ("size", _font_size),
    "font": ("size", partial(_font_size, largest=100)),  # Larger numbers are weights.
    **{name: (name, _SWITCHES.get) for name in ("visibility", "content-visibility", "position")},
    **{name: (name, _is_tiny) for name in ("height", "max-height", "width", "max-width")},
    **{name: (name, _is_faint) for name in ("opacity", "scale", "zoom")},
    **{name: (name, _function_hides) for name in ("clip-path", "transform", "filter")},
    **{f"overflow{axis}": ("overflow", "visible".__ne__) for axis in ("", "-x", "-y")},
    **{name: (name, _is_far) for name in ("left", "top", "right", "bottom", "inset")},
    **{f"margin{side}": (f"margin{side}", _is_pulled_away) for side in ("", "-left", "-top")},
    "text-indent": ("text-indent", _is_pulled_away),
    "clip": ("clip", _is_clipped),
}


def _read_declaration(declaration: str) -> Style:
    name, _, value = declaration.partition(":")
    known = _PROPERTIES.get(name.strip())
    if not known:
        return {}
    value, is_important, _ = value.partition("!")
    value = value.strip()[:_MAX_VALUE]
    found = known[1](value) if value else None
    if found is None:
        return {}
    return {"important": {known[0]: found}} if is_important else {known[0]: found}


_usual_declaration = lru_cache(maxsize=4096)(_read_declaration)


def merged(styles: list[Style]) -> Style:
    """One style in which the later ones win."""
    total: Style = {}
    important: Style = {}
    for style in styles:
        total |= style
        if "important" in style:
            important |= style["important"]
    if important:
        total["important"] = important
    return total


def _read_style(css: str) -> Style:
    css = without_noise(css).lower()
    is_simple = "(" not in css and '"' not in css and "'" not in css
    declarations = css.split(";") if is_simple else _DECLARATION.findall(css)
    read = _usual_declaration if len(css) <= _MAX_CACHED else _read_declaration
    return merged(list(map(read, declarations)))


_usual_style = lru_cache(maxsize=4096)(_read_style)


def read_style(css: str) -> Style:
    """The declarations of a `style` attribute or of a rule. The result must not be changed."""
    return _usual_style(css) if len(css) <= _MAX_CACHED else _read_style(css)


def presentation(tag: str, attributes: Mapping[str, str | None]) -> Style:
    """The declarations that attributes such as `bgcolor` stand for."""
    style: Style = {"display": NONE} if "hidden" in attributes else {}
    if tag == "font":
        if ink := attributes.get("color"):
            style["ink"] = attribute_color(ink[:40])
        if attributes.get("size"):
            style["size"] = NORMAL_SIZE, False
    elif tag in _HAVE_PAPER:
        if paper := attributes.get("bgcolor"):
            style["paper"] = attribute_color(paper[:40])
        if attributes.get("background"):
            style["wallpaper"] = 1
        if tag == "body" and (ink := attributes.get("text")):
            style["ink"] = attribute_color(ink[:40])
    return style


@lru_cache(maxsize=1024)
def attribute_color(value: str) -> int:
    value = value.strip().lower()
    found = color(value if value.startswith("#") or color(value) is not None else "#" + value)
    return UNKNOWN_COLOR if found is None or found < 0 else found
