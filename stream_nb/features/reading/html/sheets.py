"""The rules of `<style>` elements, for a wide screen that nobody hovers over."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeAlias

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from stream_nb.features.reading.html.css_values import NORMAL_SIZE, lengths
from stream_nb.features.reading.html.declarations import STRING, Style, read_style, without_noise
from stream_nb.features.reading.html.hints import may_matter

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
_MAX_NAMES = 64
_CHEAP = MAX_MATCHING >> 10
_CALL, _MATCH = 1024, 64  # What these cost, in visits.


class Sheets:
    """A lone class, id or tag is looked up by name. Lexbor matches any other selector."""

    def __init__(self) -> None:
        self.by_name: dict[str, list[Rule]] = {}
        self._suspects: set[str] = set()
        self._selectors: list[tuple[str, Rule, bool]] = []
        self._styles: dict[str, Style] = {}
        self._count = 0
        self.has_suspects = self.has_ink = False
        self._room = MAX_SHEET_BYTES
        self._matching = MAX_MATCHING

    def clear(self) -> None:
        """Forget the rules, but not the work that they took."""
        self.by_name, self._suspects, self._selectors = {}, set(), []

    def add(self, tree: LexborHTMLParser) -> None:
        for element in tree.tags("style"):
            if _applies(element.attributes.get("media") or ""):
                css = without_noise(element.text()[: 4 * self._room])[: self._room]
                self._room -= len(css)
                self.has_ink |= "color" in css.lower()
                for selectors, block in _rules(css):
                    self._add_rule(selectors, block)

    def style(self, block: str) -> Style:
        """Most rules apply to nothing, so their declarations are read on first use."""
        style = self._styles.get(block)
        if style is None:
            style = self._styles[block] = read_style(block)
        return style

    def _add_rule(self, selectors: str, block: str) -> None:
        is_suspect = may_matter(block)
        self.has_suspects |= is_suspect
        for spaced in _SELECTOR.findall(selectors) if "," in selectors else (selectors,):
            selector = spaced.strip()
            self._count += 1
            if _LONE_NAME.fullmatch(selector):
                weight = 1 << 20 if selector[0] == "#" else 1 << 10 if selector[0] == "." else 1
                self.by_name.setdefault(selector.lower(), []).append((weight, self._count, block))
                if is_suspect:
                    self._suspects.add(selector.lower())
            elif len(selector) <= 256 and not _NEVER.search(selector) and self.style(block):
                found = _SPECIFIC.findall(selector)
                weight = sum(1 << 20 if id_ else 1 << 10 if other else 1 for id_, other in found)
                self._selectors.append((selector, (weight, self._count, block), is_suspect))

    def matches(self, tree: LexborHTMLParser) -> tuple[dict[int, list[Rule]], list[LexborNode]]:
        """The rules that lexbor finds for each `mem_id`, and the elements that rules could hide."""
        found: dict[int, list[Rule]] = {}
        suspects = self._named_suspects(tree) if self._suspects else []
        if not self._selectors or self._matching <= 0:
            return found, suspects
        elements = tree.css("*")
        depth = count = len(elements)  # The depth is measured only if this bound is too rough.
        for selector, rule, is_suspect in self._selectors:
            if self._matching <= 0:
                break
            self._matching -= _CALL
            cost = _cost(selector, count, depth)
            if cost > _CHEAP and elements:
                depth, elements = _depth(elements), []
                cost = _cost(selector, count, depth)
            if cost > self._matching:
                continue
            with suppress(SelectolaxError):
                matched = tree.css(selector)
                self._matching -= cost + _MATCH * len(matched)
                suspects += matched if is_suspect else ()
                for element in matched:
                    found.setdefault(element.mem_id, []).append(rule)
        return found, suspects

    def _named_suspects(self, tree: LexborHTMLParser) -> list[LexborNode]:
        if len(self._suspects) <= _MAX_NAMES:
            with suppress(SelectolaxError):
                forms = {".": '[class~="{}" i]', "#": '[id="{}" i]'}
                return tree.css(
                    ",".join(
                        forms[it[0]].format(it[1:]) if it[0] in forms else it
                        for it in self._suspects
                    )
                )
        return tree.css("*")


def _depth(elements: list[LexborNode]) -> int:
    depths: dict[int, int] = {}
    for element in elements:
        parent = element.parent
        depths[element.mem_id] = depths.get(parent.mem_id if parent else 0, 0) + 1
    return max(depths.values(), default=0)


def _cost(selector: str, elements: int, depth: int) -> int:
    """Lexbor backtracks, so for one element it may try every choice of ancestors and siblings."""
    steps = len(_SEARCHES_ANCESTORS.findall(selector))
    choices = depth**steps if "(" in selector else math.comb(depth + steps, steps)
    choices *= elements ** len(_SEARCHES_SIBLINGS.findall(selector))
    return int(elements * (len(selector) + choices))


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
