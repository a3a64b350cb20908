"""Smoothed counts of features: what the multinomial, Bernoulli and complement models add up."""

from abc import abstractmethod

import numpy as np

from stream_nb.compiled import Floats, Ints, inlined, kernel
from stream_nb.features.keyed import Features
from stream_nb.models.feature_index import PARENT
from stream_nb.models.likelihood import FRACTION, FRACTION_BITS, Likelihood

_LEAST_ALPHA = 1e-100
"""Stands for no smoothing, and still ranks the classes when the counts rule out every one."""
_FRACTION_MASK = 2**FRACTION_BITS - 1


class Counts(Likelihood):
    """A cell is the weighted count of a feature or, in a group's row, of all its features.

    A group has at least `least` features, also if fewer have been seen.
    """

    depth = 2

    def __init__(self, alpha: float, least: int, max_named: int) -> None:
        self.alpha = max(alpha, _LEAST_ALPHA)
        self.least = least
        super().__init__(max_named)

    def score(self, batch: Features, class_weights: Floats, scores: Floats) -> None:
        rows = self.index.find(batch, self.least)
        self._weigh(rows, class_weights)
        _sum_weights(self.log_weights, rows, batch.values, batch.ends, scores)

    def amounts(self, rows: Ints) -> Floats:
        """The counts of these rows, with a row for each plane."""
        cells = self.cells[: self._planes(self.class_count)].take(rows, axis=1)
        return cells[:, :, 0] + cells[:, :, 1] * FRACTION

    @abstractmethod
    def _weigh(self, rows: Ints, class_weights: Floats) -> None:
        """Bring these rows of `log_weights` up to date, and stamp them with the version."""

    def _count(
        self, rows: Ints, batch: Features, columns: Ints, weights: Floats, sign: int
    ) -> None:
        _, values, ends, _ = batch
        planes = self.class_planes
        _add(self.cells, self.index.entries, planes, rows, values, ends, columns, weights, sign)

    def _forget_derived(self) -> None:
        rows = self.cells.shape[1]
        self.log_weights: Floats = np.zeros((rows, self.class_planes * self.class_count))
        """What one occurrence of a feature adds to each class's score."""
        self.stamps: Ints = np.zeros(rows, np.int64)


@inlined
def _split(amount: float) -> tuple[int, int]:
    whole = np.int64(amount)
    return int(whole), int((amount - whole) * 2.0**FRACTION_BITS + 0.5)


@inlined
def _add_to(cells: Ints, plane: int, row: int, whole: int, fraction: int) -> None:
    fraction += cells[plane, row, 1]
    cells[plane, row, 0] += whole + (fraction >> FRACTION_BITS)
    cells[plane, row, 1] = fraction & _FRACTION_MASK


@kernel
def add_class_weights(
    totals: Ints, amounts: Floats, columns: Ints, weights: Floats, sign: int
) -> None:
    """`totals[column, 0]` is a cell like any other, and `amounts` has them as floats."""
    for message, column in enumerate(columns):
        whole, fraction = _split(weights[message] if len(weights) else 1.0)
        _add_to(totals, column, 0, sign * whole, sign * fraction)
        amounts[column] = totals[column, 0, 0] + totals[column, 0, 1] * FRACTION


@kernel
def _add(
    cells: Ints,
    entries: Ints,
    class_planes: int,
    rows: Ints,
    values: Floats,
    ends: Ints,
    columns: Ints,
    weights: Floats,
    sign: int,
) -> None:
    """A missing value counts 1 in its class's second plane."""
    start = 0
    for message, end in enumerate(ends):
        first = start if len(rows) == len(values) else 0
        plane = columns[message] * class_planes
        weight = weights[message] if len(weights) else 1.0
        own_rows, own_values = rows[first : first + end - start], values[start:end]
        for at in range(end - start):
            row, value, target = np.uint64(own_rows[at]), own_values[at], np.uint64(plane)
            if np.isnan(value):
                value, target = 1.0, np.uint64(plane + class_planes - 1)
            whole, fraction = _split(value * weight)
            _add_to(cells, target, row, sign * whole, sign * fraction)
            _add_to(cells, target, np.uint64(entries[row, PARENT]), sign * whole, sign * fraction)
        start = end


@kernel
def _sum_weights(log_weights: Floats, rows: Ints, values: Floats, ends: Ints, out: Floats) -> None:
    """A missing value adds the weights in the second half of its row."""
    classes = out.shape[1]
    start = 0
    for message, end in enumerate(ends):
        first = start if len(rows) == len(values) else 0
        own_rows, own_values = rows[first : first + end - start], values[start:end]
        for at in range(end - start):
            row, value, half = np.uint64(own_rows[at]), own_values[at], 0
            if np.isnan(value):
                value, half = 1.0, log_weights.shape[1] - classes
            for column in range(classes):
                out[message, column] += value * log_weights[row, np.uint64(half + column)]
        start = end
