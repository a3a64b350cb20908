"""Run the HTML kernels over a part."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.features.reading.html.cascade import cascade
from stream_nb.features.reading.html.declarations import PROPERTIES, read_declarations
from stream_nb.features.reading.html.nodes import COLUMNS
from stream_nb.features.reading.html.rendering import MAX_URL_BYTES, MAX_URLS, render
from stream_nb.features.reading.html.sheets import RULE_COLUMNS, read_sheets
from stream_nb.features.reading.html.tokenizer import MAX_SHAPES, tokenize
from stream_nb.features.reading.html.tree import build_tree

MAX_NODES = 2**18
"""A longer part is read in stretches, each with only its own styles, so memory stays fixed."""
MAX_MARKUP_BYTES = 1024


class Page(NamedTuple):
    """The fields of `MailView` that come from HTML."""

    links: bytes
    images: bytes
    markup: bytes

    @staticmethod
    def join(pages: Sequence["Page"]) -> "Page":
        if len(pages) == 1:
            return pages[0]
        links, images, markup = (
            list(dict.fromkeys(b"".join(field).splitlines(keepends=True)))
            for field in zip(*pages, strict=True)
        )
        kept = links[:MAX_URLS], images[:MAX_URLS], markup[:MAX_SHAPES]
        return Page(*map(b"".join, kept))


class _Tables:
    """Only the rows that are written take up memory."""

    def __init__(self) -> None:
        self.nodes = np.empty((MAX_NODES, COLUMNS), np.int64)
        self.rules = np.empty((MAX_NODES, RULE_COLUMNS), np.int64)
        self.steps = np.empty((MAX_NODES, 2), np.int64)
        self.declarations = np.empty(4 * MAX_NODES, np.int64)
        self.heads, self.winners = np.zeros(1024, np.int64), np.zeros(PROPERTIES, np.int64)
        self.seen = np.empty((4 * MAX_URLS, 2), np.int64)
        self.markup = np.empty(MAX_MARKUP_BYTES, np.uint8)
        self.links, self.images = np.empty((2, MAX_URLS * (MAX_URL_BYTES + 1)), np.uint8)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.tables = _Tables()


_thread = _PerThread()


def read_html(source: bytes) -> tuple[bytes, Page, int]:
    """The visible text of UTF-8 HTML, its URLs and markup, and signals."""
    tables = _thread.tables
    nodes, rules, steps, declarations = (
        tables.nodes,
        tables.rules,
        tables.steps,
        tables.declarations,
    )
    data = np.frombuffer(bytearray(source), np.uint8)
    texts: list[bytes] = []
    pages: list[Page] = []
    at = signals = 0
    while at < len(data) or not pages:
        start = at
        at, count, markup_size, escapes, has_sheet = tokenize(
            data, at, nodes, tables.seen, tables.markup
        )
        build_tree(nodes, count)
        rule_count = read_sheets(data, nodes, count, rules, steps) if has_sheet else 0
        read_declarations(data, nodes, count, rules, rule_count, declarations)
        cascade(nodes, count, rules, rule_count, steps, declarations, tables.heads, tables.winners)
        text = np.empty(at - start, np.uint8)
        size, link_size, image_size, tricks = render(
            data, nodes, count, tables.seen, text, tables.links, tables.images
        )
        signals |= escapes | tricks
        texts.append(text[:size].tobytes())
        links, images = tables.links[:link_size], tables.images[:image_size]
        pages.append(Page(links.tobytes(), images.tobytes(), tables.markup[:markup_size].tobytes()))
    return b"".join(texts), Page.join(pages), signals
