"""The HTML parts of one mail to the fields of its `MailView`."""

import re
from collections.abc import Iterator
from itertools import chain

from selectolax.lexbor import LexborHTMLParser

from stream_nb.features.reading.charsets import whole_characters
from stream_nb.features.reading.html.hiding import Hiding
from stream_nb.features.reading.html.hints import suspect_selectors, without_harmless_papers
from stream_nb.features.reading.html.rendering import Rendering, url_lines
from stream_nb.features.reading.html.sheets import Sheets
from stream_nb.features.reading.html.stretches import trees
from stream_nb.features.reading.html.survey import MAX_SHAPES, STRETCH_WORK, Stretch, survey
from stream_nb.features.reading.text import fit_text
from stream_nb.features.signals import Signal

STRETCH_BYTES = 49152
"""Later ones grow. Shorter ones save less than their trees cost."""
MAX_WORK = 8 * STRETCH_WORK
"""Of the parser, for all HTML of a mail."""

_PREVIEW_LETTERS = 300
_HIDDEN_TEXT, _MUCH_HIDDEN_TEXT = int(Signal.HIDDEN_TEXT), int(Signal.MUCH_HIDDEN_TEXT)
_SPLIT_WORD, _ESCAPED_LETTER = int(Signal.SPLIT_WORD), int(Signal.ESCAPED_LETTER)

_ESCAPE = re.compile(
    rb"&#(?:0*+(?:6[5-9]|[78]\d|9[07-9]|1[01]\d|12[0-2])(?!\d)"
    rb"|[xX]0*+(?:[46][1-9a-fA-F]|[57][\daA])(?![\da-fA-F]))"
)
_SHEET = re.compile(rb"<[sS][tT][yY][lL][eE]")
_MARKUP = re.compile(rb"<(?:[a-zA-Z/!][^<>]*+>)?")


class HtmlReader:
    """Its limits hold for all parts together, so that many parts cost no more than one."""

    def __init__(self, budget: int) -> None:
        self._budget, self._work = budget, MAX_WORK
        self._sheets, self._rendering = Sheets(), Rendering()
        self._hiding = Hiding(self._sheets)
        self._markup: list[bytes] = []

    def read(self, source: bytes) -> tuple[bytes, int]:
        """The fitted text of a part in UTF-8, and signals. It stops when the budget is full."""
        texts: list[bytes] = []
        selectors: set[str] = set()
        done = size = fitted_size = special = 0
        for tree, stretch in self._styled_trees(source):
            # The elements that are still open from earlier stretches stay suspect.
            is_whole = stretch.end - stretch.start == len(source)
            styling = stretch.styling
            if styling and is_whole and not self._sheets.has_ink:
                styling = without_harmless_papers(styling)
            selectors, special = suspect_selectors(styling, selectors), special | stretch.special
            self._hiding.prune(tree, selectors)
            texts.append(self._rendering.text(tree, special))
            self._markup.append(stretch.markup)
            done, size = stretch.end, size + len(texts[-1])
            if done < len(source) and size > max(2 * fitted_size, self._budget):
                fitted_size = size
                if fit_text(b"".join(texts), self._budget)[2]:
                    done = len(source)
                    break
        texts += _without_tags(source, done)
        text, signals, _ = fit_text(b"".join(texts), self._budget)
        signals |= _SPLIT_WORD if self._rendering.has_split_word else 0
        signals |= _HIDDEN_TEXT if self._hiding.letters else 0
        signals |= _MUCH_HIDDEN_TEXT if self._hiding.letters > _PREVIEW_LETTERS else 0
        return text, signals | (_ESCAPED_LETTER if _ESCAPE.search(source) else 0)

    def lines(self) -> tuple[bytes, bytes, bytes]:
        """The links, images and markup of `MailView`."""
        markup = whole_characters(b"".join(self._markup))
        if len(self._markup) > 1:
            markup = b"".join(list(dict.fromkeys(markup.splitlines(keepends=True)))[:MAX_SHAPES])
        return url_lines(self._rendering.links), url_lines(self._rendering.images), markup

    def _stretches(self, source: bytes) -> Iterator[Stretch]:
        start = 0
        while start < len(source) and self._work > 0:
            stretch = survey(source, start, start + max(STRETCH_BYTES, start // 2))
            self._work -= stretch.work + 256
            yield stretch
            start = stretch.end

    def _styled_trees(self, source: bytes) -> Iterator[tuple[LexborHTMLParser, Stretch]]:
        """The trees, one by one. The sheets are read first, wherever they are."""
        self._sheets.clear()
        later = self._stretches(source)
        first = next(later, None)
        if not first:
            return
        stretches = [first]
        has_late_sheet = _SHEET.search(source, first.end)
        if has_late_sheet:
            stretches += later
            for tree, _ in trees(source, stretches):
                self._sheets.add(tree)
        for tree, stretch in trees(source, chain(stretches, later)):
            if stretch.has_sheet and not has_late_sheet:
                self._sheets.add(tree)
            yield tree, stretch


def _without_tags(source: bytes, at: int) -> Iterator[bytes]:
    """The text past the limit of work, where nothing counts as hidden."""
    while at < len(source):
        stop = source.find(b"<", at + STRETCH_BYTES)
        stop = len(source) if stop < 0 else stop
        yield LexborHTMLParser(b"<body>" + _MARKUP.sub(b" ", source[at:stop])).text().encode()
        at = stop
