"""Line charts as inline SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 480, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 458, 12, 272
_COLOURS = ("#2a78d6", "#e0622c", "#1b9e77", "#9160c9", "#c9a000", "#d64f91", "#6b7785", "#17a2b8")


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    is_log: bool = False
    is_share: bool = False

    def place(self, value: float) -> float:
        """From 0 to 1. What lies outside is drawn on the edge."""
        value = min(max(value, self.low), self.high)
        if self.high <= self.low:
            return 0.5
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        if self.is_log:
            steps = (1,) if self.high > 1000 * self.low else (1, 2, 5)
            values = [step * 10.0**power for power in range(-9, 12) for step in steps]
        else:
            span = (self.high - self.low) or 1.0
            unit = 10 ** math.floor(math.log10(span / 6))
            step = next(unit * size for size in (1, 2, 5, 10) if span / (unit * size) <= 6)
            values = [step * (math.ceil(self.low / step) + count) for count in range(8)]
        slack = abs(self.high) * 1e-9
        return [
            (value, f"{100 * value:g}%" if self.is_share else f"{value:,.10g}")
            for value in values
            if self.low * (1 - 1e-9) <= value <= self.high + slack
        ]


class Line(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    has_dots: bool = False


def chart(
    title: str, caption: str, x: Axis, y: Axis, lines: Sequence[Line], *, diagonal: bool = False
) -> str:
    def across(value: float) -> str:
        return f"{_LEFT + x.place(value) * (_RIGHT - _LEFT):.1f}"

    def up(value: float) -> str:
        return f"{_BOTTOM - y.place(value) * (_BOTTOM - _TOP):.1f}"

    shapes = []
    for value, text in x.ticks():
        shapes.append(f'<path class="grid" d="M{across(value)} {_TOP}V{_BOTTOM}"/>')
        shapes.append(f'<text x="{across(value)}" y="{_BOTTOM + 18}">{text}</text>')
    for value, text in y.ticks():
        shapes.append(f'<path class="grid" d="M{_LEFT} {up(value)}H{_RIGHT}"/>')
        shapes.append(f'<text class="end" x="{_LEFT - 6}" y="{up(value)}" dy="4">{text}</text>')
    shapes.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 8}">{escape(x.title)}</text>')
    turn = f"translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    shapes.append(f'<text transform="{turn}">{escape(y.title)}</text>')
    if diagonal:
        shapes.append(f'<path class="ideal" d="M{_LEFT} {_BOTTOM}L{_RIGHT} {_TOP}"/>')
    legend = []
    for number, line in enumerate(lines):
        colour = _COLOURS[number % len(_COLOURS)]
        places = [(across(along), up(height)) for along, height in line.points]
        # Thousands of points fall on the same pixels.
        path = " ".join(dict.fromkeys(f"{along},{height}" for along, height in places))
        shapes.append(f'<polyline points="{path}" stroke="{colour}"/>')
        if line.has_dots:
            shapes += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in places]
        legend.append(f'<span><i style="background:{colour}"></i>{escape(line.name)}</span>')
    return (
        f"<figure><h3>{escape(title)}</h3>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">'
        f'{"".join(shapes)}</svg><p class="legend">{"".join(legend)}</p>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
