"""Hand lexbor a page in stretches, so that it parses no more than is read, and never for long."""

import html
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from stream_nb.features.reading.html.declarations import PRESENTATION
from stream_nb.features.reading.html.survey import Stretch

_MAX_REOPENED = 48
_KEPT_ATTRIBUTES = PRESENTATION | {"style", "class", "id", "href"}
_OPTIONS = int(LexborDocumentOptions.WO_EVENTS)
_END_MARK = b"<!---->"


def trees(
    source: bytes, stretches: Iterable[Stretch]
) -> Iterator[tuple[LexborHTMLParser, Stretch]]:
    """Each stretch, inside the elements that were open at the end of the one before."""
    # A mail is shown inside a body, where a <frameset> cannot take the place of the text.
    start = b"<!DOCTYPE html><body>" if b"<!doctype html" in source[:256].lower() else b"<body>"
    opening = b""
    for stretch in stretches:
        has_more = stretch.stop < len(source)
        page = b"".join(
            (start, opening, source[stretch.start : stretch.stop], _END_MARK * has_more)
        )
        tree = LexborHTMLParser(page, options=_OPTIONS)
        if has_more:
            opening = _still_open(tree)
        yield tree, stretch


def _still_open(tree: LexborHTMLParser) -> bytes:
    """The end mark is the last node, so its ancestors are open. It may have ended a comment."""
    tags: list[str] = []
    node = tree.root
    while node is not None and node.is_element_node:
        kept = [item for item in node.attributes.items() if item[0] in _KEPT_ATTRIBUTES]
        if kept or node.tag != "div":
            values = (f' {name}="{html.escape((value or "")[:512])}"' for name, value in kept)
            tags.append(f"<{node.tag:.40}{''.join(values)}>")
        node = node.last_child
    if len(tags) > _MAX_REOPENED:
        del tags[_MAX_REOPENED // 2 : -_MAX_REOPENED // 2]
    if tree.root and tree.root.next:  # A comment after </html> is outside the root.
        node = tree.root.parent and tree.root.parent.last_child
    in_comment = node is not None and node.is_comment_node and bool(node.comment_content)
    return ("".join(tags) + "<!-- " * in_comment).encode()
