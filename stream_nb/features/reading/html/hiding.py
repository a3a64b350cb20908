"""Take what cannot be seen out of lexbor's tree."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from stream_nb.features.reading.html.declarations import (
    PRESENTATION,
    Style,
    merged,
    presentation,
    read_style,
)
from stream_nb.features.reading.html.hints import is_ordinary
from stream_nb.features.reading.html.looks import (
    INVISIBLE,
    LINK_INK,
    OUT_OF_SIGHT,
    PAGE,
    UNDISPLAYED,
    Look,
    restyled,
)
from stream_nb.features.reading.html.rendering import BLOCKS, NOT_SHOWN, take_out
from stream_nb.features.reading.html.sheets import Rule, Sheets

MAX_STEPS = 2**17
"""The elements that are styled and the rules that apply to them, in all HTML of a mail."""

_BREAK, _UNWRAP = "break", "unwrap"
_GONE = UNDISPLAYED | OUT_OF_SIGHT
_LINK: Style = {"ink": LINK_INK}
# Letters of most scripts count. The blanks and joiners that pad a preview line do not.
_NOT_LETTERS = re.sub(rb"[A-Za-z\xce-\xe1\xe3-\xed]", b"", bytes(range(256)))


class Hiding:
    """Styles the suspects, their ancestors, and what is inside them until it looks ordinary."""

    def __init__(self, sheets: Sheets) -> None:
        self._sheets, self._steps = sheets, MAX_STEPS
        self._matches: dict[int, list[Rule]] = {}
        self._looks: dict[int, Look] = {}
        self.letters = 0
        """How many have been taken out."""

    def prune(self, tree: LexborHTMLParser, selectors: set[str]) -> None:
        """`selectors` find the elements whose attributes are suspect."""
        if self._steps <= 0 or not (selectors or self._sheets.has_suspects):
            return
        self._matches, suspects = self._sheets.matches(tree)
        self._looks = {}
        if selectors:
            suspects += tree.css(",".join(selectors))
        edits: list[tuple[LexborNode, str]] = []
        visited: set[int] = set()
        for suspect in suspects:
            if suspect.mem_id in visited or self._steps <= 0:
                continue
            # Colours hide nothing but text, and most dark cells are borders.
            if self._has_text(suspect) or self._may_vanish(suspect):
                self._visit(suspect, visited, edits)
        for node, edit in edits:
            _apply(node, edit)

    def _visit(
        self, top: LexborNode, visited: set[int], edits: list[tuple[LexborNode, str]]
    ) -> None:
        outer = self._look(top.parent)
        waiting = [] if outer[1] & _GONE else [(top, outer)]
        while waiting and self._steps > 0:
            element, outer = waiting.pop()
            tag, number = element.tag or "", element.mem_id
            if number in visited or tag in NOT_SHOWN:
                continue
            visited.add(number)
            look, breaks = outer, tag in BLOCKS
            if style := self._style(element, tag):
                look, breaks = restyled(outer, style, breaks)
            self._looks[number] = look
            if look[1] & _GONE or (look[1] & INVISIBLE and tag in ("img", "area")):
                self._count(element.text())
                edits.append((element, "\n" if breaks and not look[1] & UNDISPLAYED else ""))
                continue
            if breaks != (tag in BLOCKS) and tag != "img":
                edits.append((element, _BREAK if breaks else _UNWRAP))
            if is_ordinary(look):
                continue
            for child in element.iter(include_text=not look[0]):
                text = child.text_content
                if text is None:
                    if look[1] or self._has_text(child):
                        waiting.append((child, look))
                elif look[4] <= 1 or not text.isspace():
                    self._count(text)
                    # A blank still parts two words, unless it takes no room.
                    edits.append((child, " " if text[:1].isspace() and look[4] > 1 else ""))

    def _has_text(self, element: LexborNode) -> bool:
        text = element.text_lexbor()
        self._steps -= len(text) >> 10
        return bool(text.strip(" \t\r\n\xa0"))

    def _may_vanish(self, element: LexborNode) -> bool:
        return self._sheets.has_suspects or "style" in element.attrs or "hidden" in element.attrs

    def _count(self, text: str) -> None:
        self.letters += len(text.encode().translate(None, _NOT_LETTERS))

    def _look(self, element: LexborNode | None) -> Look:
        unknown = []
        while element is not None and element.mem_id not in self._looks:
            unknown.append(element)
            element = element.parent
        look = PAGE if element is None else self._looks[element.mem_id]
        for element in reversed(unknown):
            tag = element.tag or ""
            if style := self._style(element, tag):
                look, _ = restyled(look, style, tag in BLOCKS)
            self._looks[element.mem_id] = look
        return look

    def _style(self, element: LexborNode, tag: str) -> Style | None:
        self._steps -= 1
        attributes, by_name = element.attributes, self._sheets.by_name
        if not (attributes or by_name or self._matches):
            return None
        styles = [] if PRESENTATION.isdisjoint(attributes) else [presentation(tag, attributes)]
        if tag == "a" and "href" in attributes:
            styles.append(_LINK)
        if by_name or self._matches:
            rules = [*self._matches.get(element.mem_id, ()), *by_name.get(tag, ())]
            if classes := attributes.get("class"):
                for name in set(classes[:4096].lower().split()):
                    rules += by_name.get("." + name, ())
            if own := attributes.get("id"):
                rules += by_name.get("#" + own[:4096].lower(), ())
            self._steps -= len(rules)
            styles += [self._sheets.style(block) for _, _, block in sorted(rules)]
        if css := attributes.get("style"):
            self._steps -= len(css) >> 7
            styles.append(read_style(css))
        return merged(styles) if len(styles) > 1 else styles[0] if styles else None


def _apply(node: LexborNode, edit: str) -> None:
    """Any edit but those two is the text that takes the node's place."""
    if node.tag == "html":  # The root has to stay.
        for child in node.iter() if edit not in (_BREAK, _UNWRAP) else ():
            child.decompose(recursive=False)
    elif edit == _BREAK:
        node.insert_before("\n")
        node.insert_after("\n")
    elif edit == _UNWRAP:
        node.insert_before(node.parser.create_node("wbr"))
        node.insert_after(node.parser.create_node("wbr"))
        node.unwrap(delete_empty=True)
    elif edit:
        node.replace_with(edit)
    else:
        take_out(node)
