"""Proposes a tree-augmented Naive Bayes structure from labelled rows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from stream_nb.bayesnet.errors import NetworkError
from stream_nb.compiled import Floats, Ints

MAX_COLUMNS = 1000
MAX_VALUES = 100
"""A column with more is an id, a text or a measurement, and its table would never fill."""
_ROUNDING = 1e-6


class Proposal(NamedTuple):
    structure: dict[str, list[str]]
    """Each variable's parents: the class, and at most one other."""
    information: dict[str, float]
    """What a variable's second parent tells about it once the class is known, in bits."""
    left_out: list[str]
    """The columns with too many values."""


def tree_augmented(
    examples: Iterable[tuple[Mapping[str, str], str]], class_variable: str
) -> Proposal:
    """Chow and Liu's tree over the columns of (row, label) pairs, conditioned on the class.

    A pair of columns is judged on the rows that have both. An edge must gain more log-likelihood
    than it adds parameters, so columns that look independent stay unjoined.
    """
    labels, columns = _encode(examples)
    if class_variable in columns:
        raise NetworkError(f"a column is named {class_variable!r}, as the class is: rename one")
    names = [name for name, codes in columns.items() if codes is not None]
    if not names:
        raise NetworkError(f"there is no labelled column with at most {MAX_VALUES} values")
    codes = [codes for codes in columns.values() if codes is not None]
    gains, bits = np.zeros((2, len(names), len(names)))
    for first in range(len(names)):
        given = labels * (codes[first].max() + 1) + codes[first]
        for second in range(first):
            shape = (labels.max() + 1, codes[first].max() + 1, codes[second].max() + 1)
            counts = np.bincount(given * shape[2] + codes[second], minlength=np.prod(shape))
            # Code 0 is a missing value.
            gains[first, second], bits[first, second] = _gain(counts.reshape(shape)[:, 1:, 1:])
    # A family is counted only when all of it is there, so the fullest columns become the roots.
    parents = _spanning_forest(gains + gains.T, np.array([np.count_nonzero(c) for c in codes]))
    structure = {name: [class_variable] for name in names}
    information = {}
    for child, parent in parents.items():
        structure[names[child]].append(names[parent])
        information[names[child]] = float(bits[max(child, parent), min(child, parent)])
    return Proposal(structure, information, [name for name in columns if columns[name] is None])


def _encode(
    examples: Iterable[tuple[Mapping[str, str], str]],
) -> tuple[Ints, dict[str, np.ndarray | None]]:
    """The labels as numbers, and each column's values as bytes, or `None` if it has too many."""
    classes: dict[str, int] = {}
    labels: list[int] = []
    columns: dict[str, tuple[dict[str, int], bytearray]] = {}
    for row, label in examples:
        for name, value in row.items():
            if name not in columns:
                if len(columns) == MAX_COLUMNS:
                    raise NetworkError(f"the rows have more than {MAX_COLUMNS:,} columns")
                columns[name] = ({}, bytearray())
            values, codes = columns[name]
            if len(values) <= MAX_VALUES:
                codes += bytes(len(labels) - len(codes))
                codes.append(values.setdefault(value, len(values) + 1))
        labels.append(classes.setdefault(label, len(classes)))
        if len(classes) > MAX_VALUES:
            raise NetworkError(f"the label has more than {MAX_VALUES} values: is it the class?")
    return np.array(labels, dtype=np.int64), {
        name: np.frombuffer(codes.ljust(len(labels), b"\0"), np.uint8)
        if len(values) <= MAX_VALUES
        else None
        for name, (values, codes) in columns.items()
    }


def _gain(counts: Ints) -> tuple[float, float]:
    """From counts by (class, value, value): an edge's worth, and its information in bits."""
    firsts, seconds = counts.sum(axis=2), counts.sum(axis=1)
    label, first, second = np.nonzero(counts)
    together = counts[label, first, second]
    expected = firsts[label, first] * (seconds[label, second] / firsts.sum(axis=1)[label])
    likelihood = float(together @ np.log(together / expected))
    free = [np.maximum(np.count_nonzero(part, axis=1) - 1, 0) for part in (firsts, seconds)]
    return likelihood - free[0] @ free[1], likelihood / max(together.sum(), 1) / np.log(2)


def _spanning_forest(gains: Floats, fullness: Ints) -> dict[int, int]:
    """Prim's algorithm over the edges of positive gain. Returns each child's parent."""
    parents = {}
    best, via = np.zeros(len(gains)), np.zeros(len(gains), np.int64)
    is_waiting = np.ones(len(gains), bool)
    while is_waiting.any():
        joined = int((best * is_waiting).argmax())
        if is_waiting[joined] and best[joined] > _ROUNDING:
            parents[joined] = int(via[joined])
        else:
            joined = int((fullness * is_waiting).argmax())
        is_waiting[joined] = False
        is_better = gains[joined] > best
        best[is_better], via[is_better] = gains[joined, is_better], joined
    return parents
