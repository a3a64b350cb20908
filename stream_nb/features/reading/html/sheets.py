"""The rules of `<style>` elements, for a wide screen that nobody hovers over."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeAlias

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from stream_nb.features.reading.html.css_values import NORMAL_SIZE, lengths
from stream_nb.features.reading.html.declarations import STRING, Style, read_style, without_noise

Rule: TypeAlias = tuple[int, int, str]
"""Specificity, place and declarations, so that rules sort as they cascade."""

MAX_SHEET_BYTES = 2**20
MAX_MATCHING = 2**27
"""The visits to elements that selectors could take. Both limits are for all HTML of a mail."""

_PIECE = re.compile(rf"""((?:[^{{}}"']+|{STRING}|["'])*+)(?:\{{([^{{}}]*)\}}|([{{}}])|\Z)""")
_SELECTOR = re.compile(r"(?:[^,(\[]+|\([^()]*\)|\[[^\[\]]*\]|[^,])++")
_LONE_NAME = re.compile(r"[.#]?[\w-]+")
_NEVER = re.compile(
    r"::|:(?:hover|active|focus|visited)(?!\))|:(?:before|after|has)|\([^)]*\(", re.IGNORECASE
)
_SEARCHES_ANCESTORS = re.compile(r"(?<![>+~,\s])\s++(?![>+~])")
_SEARCHES_SIBLINGS = re.compile(r"~(?!=)|:nth|-of-type", re.IGNORECASE)
_SPECIFIC = re.compile(r"(#)|([.\[]|:(?!not|is|where))|(?<![^\s>+~(])[a-zA-Z]")
_MEDIA_TEST = re.compile(r"\((m..)-(?:device-)?width\s*:([^()]*)\)|[^\s(]+|\(")
_SCREEN_WIDTH = 1024
_CALL, _MATCH = 1024, 64  # What these cost, in visits.


class Sheets:
    """A lone class, id or tag is looked up by name. Lexbor matches any other selector."""

    def __init__(self) -> None:
        self.by_name: dict[str, list[Rule]] = {}
        self._selectors: list[tuple[str, Rule]] = []
        self._styles: dict[str, Style] = {}
        self._count = 0
        self._room = MAX_SHEET_BYTES
        self._matching = MAX_MATCHING

    def clear(self) -> None:
        """Forget the rules, but not the work that they took."""
        self.by_name, self._selectors = {}, []

    def add(self, tree: LexborHTMLParser) -> None:
        for element in tree.tags("style"):
            if _applies(element.attributes.get("media") or ""):
                css = without_noise(element.text()[: 4 * self._room])[: self._room]
                self._room -= len(css)
                for selectors, block in _rules(css):
                    self._add_rule(selectors, block)

    def style(self, block: str) -> Style:
        """Most rules apply to nothing, so their declarations are read on first use."""
        style = self._styles.get(block)
        if style is None:
            style = self._styles[block] = read_style(block)
        return style

    def _add_rule(self, selectors: str, block: str) -> None:
        for spaced in _SELECTOR.findall(selectors) if "," in selectors else (selectors,):
            selector = spaced.strip()
            self._count += 1
            if _LONE_NAME.fullmatch(selector):
                weight = 1 << 20 if selector[0] == "#" else 1 << 10 if selector[0] == "." else 1
                self.by_name.setdefault(selector.lower(), []).append((weight, self._count, block))
            elif len(selector) <= 256 and not _NEVER.search(selector) and self.style(block):
                found = _SPECIFIC.findall(selector)
                weight = sum(1 << 20 if id_ else 1 << 10 if other else 1 for id_, other in found)
                self._selectors.append((selector, (weight, self._count, block)))

    def matches(self, tree: LexborHTMLParser) -> dict[int, list[Rule]]:
        """The rules that lexbor finds for each element, by its `mem_id`."""
        found: dict[int, list[Rule]] = {}
        if not self._selectors or self._matching <= 0:
            return found
        elements, depth = _extent(tree)
        for selector, rule in self._selectors:
            if self._matching <= 0:
                break
            self._matching -= _CALL
            cost = elements * (len(selector) + _tries(selector, elements, depth))
            if cost > self._matching:
                continue
            self._matching -= cost
            with suppress(SelectolaxError):
                for element in tree.css(selector):
                    found.setdefault(element.mem_id, []).append(rule)
                    self._matching -= _MATCH
        return found


def _extent(tree: LexborHTMLParser) -> tuple[int, int]:
    """How many elements there are, and how deep they nest."""
    depths: dict[int, int] = {}
    for element in tree.css("*"):
        parent = element.parent
        depths[element.mem_id] = depths.get(parent.mem_id if parent else 0, 0) + 1
    return len(depths), max(depths.values(), default=0)


def _tries(selector: str, siblings: int, depth: int) -> int:
    """Lexbor backtracks, so for one element it may try every choice of ancestors and siblings."""
    steps = len(_SEARCHES_ANCESTORS.findall(selector))
    choices = depth**steps if "(" in selector else math.comb(depth + steps, steps)
    return int(choices * siblings ** len(_SEARCHES_SIBLINGS.findall(selector)))


def _rules(css: str) -> Iterator[tuple[str, str]]:
    skipped = 0  # How many blocks deep inside one that does not apply.
    for piece in _PIECE.finditer(css.replace("<!--", " ").replace("-->", " ")):
        before, block, brace = piece.groups()
        prelude = before.rpartition(";")[2].strip()
        if block is not None:
            if not skipped and not prelude.startswith("@"):
                yield prelude, block
        elif brace == "}":
            skipped = max(skipped - 1, 0)
        elif skipped or not (
            prelude.lower().startswith(("@supports", "@layer"))
            or (prelude.lower().startswith("@media") and _applies(prelude[6:]))
        ):
            skipped += 1


def _applies(media: str) -> bool:
    return any(
        all(map(_holds, _MEDIA_TEST.finditer(query))) for query in media[:512].lower().split(",")
    )


def _holds(test: re.Match[str]) -> bool:
    if not test[1]:
        return test[0] in ("all", "screen", "only", "and")
    widths = [size * NORMAL_SIZE if is_factor else size for size, is_factor in lengths(test[2])]
    return any(it <= _SCREEN_WIDTH if test[1] == "min" else it >= _SCREEN_WIDTH for it in widths)
