"""The Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stream_nb.bayesnet.errors import NetworkError
from stream_nb.bayesnet.variables import OTHER_ROWS, Variable, named_rows

# Possessive throughout, and an open comment runs to the end: no input makes these backtrack.
_COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
_SPACE = rf"(?:\s++|{_COMMENT})*+"
_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_BARE = r'(?:[^\s{}(),;|"/]++|/(?![/*]))++'

_GAP = re.compile(_SPACE)
_KEYWORD = re.compile(rf"{_SPACE}([A-Za-z]++|\S|\Z)")
_NAME_OR_MARK = re.compile(rf"{_SPACE}({_QUOTED}|{_BARE}|\S|\Z)")
_SIZE = re.compile(rf"{_SPACE}(?i:discrete){_SPACE}(?:\[\s*+(\d{{1,9}})\s*+\])?{_SPACE}\{{")
_PROPERTY = re.compile(r'(?:"[^"\n]*+"|[^;])*+;')
_NUMBERS = re.compile(rf"((?:[^;/{{}}()]++|{_COMMENT})*+);")
_COMMENTS = re.compile(_COMMENT)
_PLAIN_NAME = re.compile(_BARE)
_MARKS = frozenset(["", *'{}(),;|"'])


def parse(text: str) -> dict[str, Variable]:
    """The variables as the text gives them, for `Network` to check."""
    return _Parser(text).variables()


def lines(variables: Mapping[str, Variable]) -> Iterator[str]:
    def names(*parts: str) -> str:
        return ", ".join(map(_quote, parts))

    yield "network unknown {\n}"
    for name, (states, _, _) in variables.items():
        yield f"variable {names(name)} {{"
        yield f"  type discrete [ {len(states)} ] {{ {names(*states)} }};\n}}"
    for name, (_, parents, _) in variables.items():
        yield f"probability ( {names(name)}{f' | {names(*parents)}' if parents else ''} ) {{"
        for given, row in named_rows(variables, name):
            yield f"  {f'({names(*given)})' if given else 'table'} {', '.join(map(repr, row))};"
        yield "}"


def _quote(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._start = self._end = 0
        self._states: dict[str, list[str]] = {}
        self._tables: dict[str, tuple[list[str], dict[Any, list[float]], int]] = {}

    def variables(self) -> dict[str, Variable]:
        while keyword := self._keyword("network", "variable", "probability", ";", ""):
            if keyword == "network":
                self._names("{")
                while self._statement() != "}":
                    pass
            elif keyword == "variable":
                self._variable()
            elif keyword == "probability":
                self._probability()
        variables = {name: Variable(states) for name, states in self._states.items()}
        for name, (parents, rows, start) in self._tables.items():
            self._start = start
            if name not in variables:
                raise self._error(f"unknown variable {name!r}: it has a table but is not declared")
            states = self._states[name]
            table: Any = rows
            if "table" in rows:
                if len(rows) > 1 or len(rows["table"]) % max(len(states), 1):
                    raise self._error(
                        f"the 'table' of {name!r} must stand alone and hold "
                        f"{len(states)} probabilities for each combination of its parents"
                    )
                # A flat table counts through the variable's own states slowest.
                table = np.array(rows["table"]).reshape(len(states) or 1, -1).T
            variables[name] = Variable(states, parents, table)
        return variables

    def _variable(self) -> None:
        name = " ".join(self._names("{")[0])
        if name in self._states:
            raise self._error(f"the variable {name!r} is declared twice")
        self._states[name] = []
        while self._statement("type") != "}":
            size = self._take(_SIZE, f"'discrete [ N ] {{' in {name!r}")[1]
            self._states[name] = states = self._list("}", int(size or 0))
            if size and int(size) != len(states):
                raise self._error(f"{name!r} declares {size} states but lists {len(states)}")

    def _probability(self) -> None:
        self._keyword("(")
        start, groups = self._start, self._names(")", separators=",|")
        # The oldest files put neither a bar nor commas between the names.
        family = [name for group in groups for name in self._declared(group)]
        if not family:
            raise self._error("a probability block names no variable")
        name, *parents = family
        if name in self._tables:
            raise self._error(f"{name!r} has two probability blocks")
        rows: dict[Any, list[float]] = {}
        self._tables[name] = (parents, rows, start)
        self._keyword("{")
        while (keyword := self._statement("(", "table", "default")) != "}":
            key: Any = OTHER_ROWS if keyword == "default" else keyword
            if keyword == "(":
                key = tuple(self._list(")", len(parents)))
            if key in rows:
                raise self._error(f"this row of {name!r} is given twice")
            rows[key] = self._numbers()

    def _declared(self, words: list[str]) -> list[str]:
        return [name] if (name := " ".join(words)) in self._states else words

    def _numbers(self) -> list[float]:
        text = self._take(_NUMBERS, "probabilities that end in ';'")[1]
        if "/" in text:
            text = _COMMENTS.sub(" ", text)
        try:
            return list(map(float, text.replace(",", " ").split()))
        except ValueError as error:
            raise self._error(f"expected probabilities that end in ';': {error!s:.90}") from None

    def _list(self, closer: str, expected: int) -> list[str]:
        """Commas part the names, or spaces do where there is no comma and more than one is due."""
        groups = self._names(closer, separators=",")
        if len(groups) == 1 and expected != 1:
            return groups[0]
        return [" ".join(words) for words in groups if words]

    def _names(self, closer: str, separators: str = "") -> list[list[str]]:
        """The words up to `closer`, in a group per separator."""
        groups: list[list[str]] = [[]]
        while (word := self._take(_NAME_OR_MARK, "a name")[1]) != closer:
            if word not in _MARKS:
                groups[-1].append(re.sub(r'\\(["\\])', r"\1", word[1:-1]) if '"' in word else word)
            elif word and word in separators:
                groups.append([])
            else:
                raise self._unexpected(word, f"a name or {closer!r}")
        return groups

    def _statement(self, *keywords: str) -> str:
        """The keyword of a block's next statement, past any properties, or its closing brace."""
        while (keyword := self._keyword(*keywords, "property", "}", ";")) in ("property", ";"):
            if keyword == "property":
                self._take(_PROPERTY, "a property that ends in ';'")
        return keyword

    def _keyword(self, *keywords: str) -> str:
        word = self._take(_KEYWORD, "a keyword")[1]
        if word.lower() not in keywords:
            choices = [repr(keyword) for keyword in keywords if keyword not in ("", ";")]
            raise self._unexpected(word, " or ".join(choices))
        return word.lower()

    def _take(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        self._start = self._end
        if (match := pattern.match(self._text, self._end)) is None:
            raise self._error(f"expected {what}")
        self._end = match.end()
        return match

    def _unexpected(self, word: str, what: str) -> NetworkError:
        found = repr(word[:40]) if word else "the end of the file"
        return self._error(f"expected {what}, but found {found}")

    def _error(self, problem: str) -> NetworkError:
        gap = _GAP.match(self._text, self._start)
        line = self._text.count("\n", 0, gap.end() if gap else self._start) + 1
        return NetworkError(f"line {line}: {problem}")
