"""CSS lengths and colours."""

import colorsys
import re

import webcolors

NORMAL_SIZE = 16.0
FAINT = 0.1
"""Less opacity than this cannot be read."""
TRANSPARENT, UNKNOWN_COLOR = -1, -2
"""Any other colour is its RGB number."""

_LENGTH = re.compile(r"([-+]?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20}))(%|[a-z]*)", re.ASCII)
_PIXELS = {"pt": 4 / 3, "pc": 16, "rem": 16, "in": 96, "cm": 38, "mm": 4}
_PIXELS |= dict.fromkeys(("vw", "vh", "vmin", "vmax"), 8)
_FONT_SIZES = {"em": 1, "ex": 1, "ch": 1, "%": 0.01}
_NAMED = {name: int(webcolors.name_to_hex(name)[1:], 16) for name in webcolors.names()}
_NAMED |= {"transparent": TRANSPARENT, "window": 0xFFFFFF, "canvas": 0xFFFFFF}
_NAMED |= {"windowtext": 0, "canvastext": 0}
_HEX = re.compile(r"#(?:[0-9a-f]{6}(?:[0-9a-f]{2})?|[0-9a-f]{3,4})")


def lengths(value: str) -> list[tuple[float, bool]]:
    """Each number as pixels or as a factor of the font size, and whether it is the latter."""
    return [
        (float(number) * (_FONT_SIZES.get(unit) or _PIXELS.get(unit, 1)), unit in _FONT_SIZES)
        for number, unit in _LENGTH.findall(value)
    ]


def color(value: str) -> int | None:
    """The colour of one lower-case word or function. Any other function's is unknown."""
    if _HEX.fullmatch(value):
        if len(value) == 7:
            return int(value[1:], 16)
        digits = value[1:] if len(value) > 5 else "".join(2 * digit for digit in value[1:])
        return _with_alpha(int(digits[:6], 16), int(digits[6:] or "ff", 16) / 255)
    name, is_function, arguments = value.partition("(")
    if not is_function:
        return _NAMED.get(value)
    numbers = lengths(arguments)
    if name not in ("rgb", "rgba", "hsl", "hsla") or len(numbers) < 3 or "(" in arguments:
        return UNKNOWN_COLOR
    full = 255 if name.startswith("rgb") else 100
    first, second, third = (min(max(n if share else n / full, 0), 1) for n, share in numbers[:3])
    if name.startswith("hsl"):
        first, second, third = colorsys.hls_to_rgb(numbers[0][0] / 360 % 1, third, second)
    rgb = round(255 * first) << 16 | round(255 * second) << 8 | round(255 * third)
    return _with_alpha(rgb, numbers[3][0] if len(numbers) > 3 else 1)


def _with_alpha(rgb: int, alpha: float) -> int:
    if alpha < FAINT:
        return TRANSPARENT
    return rgb if alpha > 1 - FAINT else UNKNOWN_COLOR
