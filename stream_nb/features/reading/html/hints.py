"""Which elements could hide text. All others are spared the cascade.

Dark ink can be read on any light paper. So while styles keep to those and to a legible size,
their exact values do not matter.
"""

import re
from functools import lru_cache

from stream_nb.features.reading.html.css_values import TRANSPARENT
from stream_nb.features.reading.html.declarations import (
    INLINE_BOX,
    Style,
    attribute_color,
    read_style,
)
from stream_nb.features.reading.html.looks import (
    LEAST_CONTRAST,
    LINK_INK,
    SMALLEST_FONT,
    Look,
    contrasts,
)
from stream_nb.features.reading.html.survey import STYLING

_DARK = 0x9F
_LIGHT = _DARK + LEAST_CONTRAST
_NEED_A_PARTNER = ("position", "overflow", "wallpaper")
_ANY_STYLING = {f"[{name}]" for name in STYLING}
_MAX_SELECTORS = 12
# There are too many colours to remember each.
_ORDINARY_COLOR = re.compile(
    rb" ?(?:color: ?#(?=(?:..){0,2}[0-9])[0-9a-fA-F]{6}"
    rb"|background(?:-color)?: ?#(?:[c-fC-F][0-9a-fA-F]){3})"
)
_QUOTABLE = re.compile(r"[\w #%:.,()!+-]{1,80}", re.ASCII)
_MAX_KNOWN, _MAX_KNOWN_BYTES = 8192, 256
_MAX_COMPARED = 128
_PAPER = bytes([STYLING.index("bgcolor")])
_INKS = tuple(bytes([STYLING.index(name)]) for name in ("color", "text"))
_SPELLED_OUT = re.compile(rb"&(?!quot;)|\\|/\*")
_known_harmless: set[bytes] = set()


def is_ordinary(look: Look) -> bool:
    """Whether text is legible, and stays so under any harmless style."""
    return look[0] and _are_ordinary(look[2], look[3])


def suspect_selectors(styling: bytes | None, earlier: set[str]) -> set[str]:
    """Selectors for at least those elements whose attributes are not harmless."""
    if styling is None:
        return set(_ANY_STYLING)
    unknown = set(styling.replace(b"&quot;", b"'").split(b";")) - _known_harmless
    selectors = {_selector(it) for it in unknown if not _ORDINARY_COLOR.fullmatch(it)} - {
        ""
    } | earlier
    return selectors if len(selectors) <= _MAX_SELECTORS else set(_ANY_STYLING)


def without_harmless_papers(styling: bytes) -> bytes:
    """Drop each `bgcolor` on which every ink of the page can be read. No sheet may set an ink."""
    if _PAPER not in styling:
        return styling
    pieces = set(styling.split(b";"))
    papers = [piece for piece in pieces - _known_harmless if piece.startswith(_PAPER)]
    if not papers or len(pieces) > _MAX_COMPARED or _SPELLED_OUT.search(styling):
        return styling
    inks = {0, LINK_INK, *map(_ink_of, pieces)} - {-1}
    for piece in papers:
        paper = attribute_color(piece[1:].decode(errors="replace")[:40])
        if not _are_ordinary(0, paper) and all(contrasts(ink, paper) for ink in inks):
            pieces.remove(piece)
    return b";".join(pieces)


def _ink_of(piece: bytes) -> int:
    """The colour that a piece gives to text, or -1."""
    if piece.startswith(_INKS):
        return max(-1, attribute_color(piece[1:].decode(errors="replace")[:40]))
    if b"olor" not in piece.lower():
        return -1
    style = read_style(piece.decode(errors="replace"))
    return max(-1, int(style.get("important", style).get("ink", -1)))


def may_matter(block: str) -> bool:
    """Whether a rule's declarations are not harmless."""
    pieces = block.encode(errors="replace").split(b";")
    for piece in pieces:
        if (
            piece not in _known_harmless
            and not _ORDINARY_COLOR.fullmatch(piece)
            and _selector(piece)
        ):
            return True
    return False


def _selector(piece: bytes) -> str:
    """For a declaration or an attribute's value. It is empty if that is harmless."""
    number = piece[0] if piece and piece[0] < len(STYLING) else 0
    name, value = STYLING[number], piece[bool(number) :].decode(errors="replace").strip()
    if len(piece) > _MAX_KNOWN_BYTES or "&" in value or "\\" in value or "/*" in value:
        return f"[{name}]"
    if name == "style":
        harms = not _is_harmless(read_style(value))
    elif name == "bgcolor":
        harms = not _are_ordinary(0, attribute_color(value[:40]))
    else:
        harms = name == "hidden" or not _are_ordinary(attribute_color(value[:40]), TRANSPARENT)
    if harms:
        return f'[{name}*="{value}"]' if _QUOTABLE.fullmatch(value) else f"[{name}]"
    if len(_known_harmless) >= _MAX_KNOWN:
        _known_harmless.clear()
    _known_harmless.add(piece)
    return ""


@lru_cache(maxsize=1024)
def _are_ordinary(ink: int, paper: int) -> bool:
    is_dark = ink < 0 or min(ink.to_bytes(3)) <= _DARK
    return is_dark and (paper < 0 or min(paper.to_bytes(3)) >= _LIGHT)


def _is_harmless(style: Style) -> bool:
    """Whether an ordinary look stays ordinary, and lines break where they did."""
    for name, value in style.items():
        if name == "ink":
            harms = value == TRANSPARENT or not _are_ordinary(value, TRANSPARENT)
        elif name == "paper":
            harms = not _are_ordinary(0, value)
        elif name == "size":
            harms = value[0] < (1 if value[1] else SMALLEST_FONT)
        elif name == "display":
            harms = value != INLINE_BOX
        elif name == "important":
            harms = not _is_harmless(value)
        else:
            harms = value and name not in _NEED_A_PARTNER
        if harms:
            return False
    return True
