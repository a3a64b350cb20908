"""Rows with columns of numbers, categories, booleans and text."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from stream_nb.features import cells
from stream_nb.features.categories import column_key
from stream_nb.features.keyed import (
    BOOLEAN_GROUP,
    COUNT,
    GROUP,
    MAX_COUNT,
    MAX_NUMBER,
    NUMBER,
    ONLY_GROUP,
    TAG,
    WORD,
    Features,
    KeyedFeaturizer,
    concatenate,
    named_key,
)
from stream_nb.features.numbers import checked_number
from stream_nb.features.words import count_words, mail_bytes, text_bytes, word_names

ColumnType: TypeAlias = Literal["gaussian", "categorical", "boolean", "text", "ignore"]

_LETTERS = {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0}
_TEXT_SPACES = 2
_TEXT_LENGTH = 40


def type_of(value: object) -> ColumnType:
    """What a value in an undeclared column is taken for."""
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, bytes):
        return "text"
    if not isinstance(value, str):
        return "gaussian"
    word = value.strip()
    if word.count(" ") >= _TEXT_SPACES or len(word) > _TEXT_LENGTH:
        return "text"
    if word.lower() in ("true", "false"):
        return "boolean"
    is_number = word[-1:] in "0123456789." and cells.as_number(word) is not None
    return "gaussian" if is_number else "categorical"


class _Cell(NamedTuple):
    key: int
    value: float
    group: int
    name: str


class _Text(NamedTuple):
    column: str
    text: bytes

    @property
    def group(self) -> int:
        return named_key(GROUP, self.column, within=ONLY_GROUP)


class MixedFeaturizer(KeyedFeaturizer):
    """A message that is a text or a mail stands for a row with just the text column."""

    grouped = True

    def __init__(self, columns: Mapping[str, ColumnType]) -> None:
        self.ranges = {
            WORD: (0.0, MAX_COUNT),
            COUNT: (1.0, 1.0),
            NUMBER: (-MAX_NUMBER, MAX_NUMBER),
        }
        text_columns = (name for name, kind in columns.items() if kind == "text")
        self._text_column = min(text_columns, default="text")
        self._columns = {self._text_column: "text", **columns}

    def extract(self, messages: Any) -> Features:
        rows = cells.as_rows(messages) if cells.is_table(messages) else messages
        found: list[_Cell] = []
        texts: list[_Text] = []
        ends, text_rows = [], []
        for number, row in enumerate(rows):
            for cell in self._read(row):
                if isinstance(cell, _Cell):
                    found.append(cell)
                else:
                    texts.append(cell)
                    text_rows.append(number)
            ends.append(len(found))
        batch = Features(
            np.array([cell.key for cell in found], np.int64),
            np.array([cell.value for cell in found], np.float64),
            np.array(ends, np.int64),
            np.array([cell.group for cell in found], np.int64),
        )
        return _with_words(batch, texts, text_rows) if texts else batch

    def names(self, message: Any) -> dict[int, str]:
        names = {}
        for cell in self._read(message):
            if isinstance(cell, _Cell):
                names[cell.key] = cell.name
                continue
            for key, word in word_names(cell.text).items():
                names[key ^ cell.group & ~TAG] = f"{cell.column}:{word}"
        return names

    def _read(self, message: Any) -> Iterator[_Cell | _Text]:
        if isinstance(message, str | bytes):
            message = {self._text_column: message}
        for given, value in cells.as_rows([message])[0].items():
            name = cells.as_name(given)
            kind = self._columns.get(name) or type_of(value)
            if kind == "gaussian":
                number = checked_number(name, value, -MAX_NUMBER, MAX_NUMBER)
                if not math.isnan(number):
                    yield _Cell(named_key(NUMBER, name), number, ONLY_GROUP, name)
            elif kind == "text" and isinstance(value, bytes):
                yield _Text(name, mail_bytes(value))
            elif kind != "ignore" and (spelled := cells.as_category(name, value)) is not None:
                if kind == "text":
                    yield _Text(name, text_bytes([spelled])[0])
                elif kind == "categorical":
                    yield _category(name, spelled, column_key(name))
                elif (truth := _truth(name, spelled)) is not None:
                    yield _category(name, truth, named_key(BOOLEAN_GROUP, name))


def _category(name: str, category: str, group: int) -> _Cell:
    return _Cell(named_key(COUNT, category, group), 1.0, group, f"{name}={category}")


def _truth(name: str, spelled: str) -> str | None:
    number = _LETTERS.get(spelled.lower(), cells.as_number(spelled))
    if number is not None and math.isnan(number):
        return None
    if number not in (0, 1):
        raise cells.refusal(name, "is declared boolean, but is neither true nor false")
    return "true" if number else "false"


def _with_words(batch: Features, texts: list[_Text], text_rows: list[int]) -> Features:
    """Adds each text's words to its row. A word has another key in each column."""
    words = count_words([text.text for text in texts])
    sizes = np.diff(words.ends, prepend=0)
    groups = np.repeat([text.group for text in texts], sizes)
    words = words._replace(keys=words.keys ^ groups & ~TAG, groups=groups)
    keys, values, ends, groups = concatenate([batch, words])
    numbers = np.arange(len(batch.ends))
    rows = np.repeat(np.concatenate([numbers, text_rows]), np.diff(ends, prepend=0))
    order = rows.argsort(kind="stable")
    ends = rows[order].searchsorted(numbers, side="right")
    return Features(keys[order], values[order], ends, groups[order])
