"""One variable of a network, and the checks that its table must pass."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from stream_nb.bayesnet.errors import NetworkError, listed
from stream_nb.compiled import Floats

MAX_CELLS = 2**25
"""Probabilities in all the tables of a network together."""
ROW_TOLERANCE = 1e-5
OTHER_ROWS = ...
"""As the key of a row: every combination of parents that has no row of its own."""


class Variable(NamedTuple):
    """`table` has a row of probabilities for each combination of the parents' states.

    It is either a list or array of rows, in which the last parent changes fastest, or a mapping
    to rows from the parents' states, as tuples or nested one level per parent.
    """

    states: Sequence[str]
    parents: Sequence[str] = ()
    table: Any = None


def as_variable(name: object, given: Variable | Mapping[str, Any]) -> Variable:
    """Check all that does not depend on the other variables."""
    if not isinstance(name, str) or not name:
        raise NetworkError(f"a variable's name must be text and not empty: {name!r}")
    if isinstance(given, Mapping):
        if strays := [str(key) for key in given if key not in Variable._fields]:
            raise NetworkError(f"{name!r} has {listed(strays)}: expected states, parents, table")
        given = Variable(**{"states": (), **given})
    if not isinstance(given, Variable):
        raise NetworkError(f"{name!r} must be given by its states, parents and table")
    for what, names in (("states", given.states), ("parents", given.parents)):
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
            raise NetworkError(f"the {what} of {name!r} must be a list of strings")
    if not given.states:
        raise NetworkError(f"{name!r} has no states")
    if len(set(given.states)) < len(given.states):
        repeated = Counter(given.states).most_common(1)[0][0]
        raise NetworkError(f"{name!r} has the state {repeated!r} twice")
    return Variable(tuple(given.states), tuple(given.parents), given.table)


def check_size(variables: Mapping[str, Variable]) -> None:
    """Refuse tables that are too large, from their shapes alone."""
    cells = {
        name: math.prod(len(variables[member].states) for member in (*variable.parents, name))
        for name, variable in variables.items()
    }
    if sum(cells.values()) > MAX_CELLS:
        raise NetworkError(
            f"the tables would hold {sum(cells.values()):,} probabilities, and the limit is "
            f"{MAX_CELLS:,}: the largest is that of {max(cells, key=cells.__getitem__)!r}"
        )


def named_rows(
    variables: Mapping[str, Variable], name: str
) -> Iterator[tuple[tuple[str, ...], list[float]]]:
    """Each row of a checked table, after the states of the parents that it is for."""
    states, parents, table = variables[name]
    combinations = product(*(variables[parent].states for parent in parents))
    return zip(combinations, table.reshape(-1, len(states)).tolist(), strict=True)


class TableReader:
    """Turns the tables that a user gave into checked arrays."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self._variables = variables
        self.codes = {
            name: {state: code for code, state in enumerate(variable.states)}
            for name, variable in variables.items()
        }

    def fill(self, name: str, table: Floats) -> None:
        """Write the variable's probabilities into `table`, whose rows then sum to one."""
        given = self._variables[name].table
        if given is None:
            raise NetworkError(f"{name!r} has no table of probabilities")
        rows = table.reshape(-1, table.shape[-1])
        if isinstance(given, Mapping):
            self._fill_by_states(name, given, rows)
        else:
            numbers = _numbers(name, given)
            if numbers.shape not in (table.shape, rows.shape, (table.size,)):
                raise NetworkError(
                    f"the table of {name!r} needs {len(rows)} rows of {rows.shape[1]} "
                    f"probabilities, but its shape is {numbers.shape}"
                )
            rows[:] = numbers.reshape(rows.shape)
        self._normalise(name, rows)

    def _fill_by_states(self, name: str, given: Mapping[Any, Any], rows: Floats) -> None:
        by_index: dict[Any, Any] = {}
        for states, row in _keyed_rows(given, len(self._variables[name].parents)):
            index = OTHER_ROWS if states == (OTHER_ROWS,) else self._row_index(name, states)
            if index in by_index:
                raise NetworkError(f"{self._row_name(name, index)} is given twice")
            if not hasattr(row, "__len__") or len(row) != rows.shape[1]:
                raise NetworkError(
                    f"{self._row_name(name, index)} needs {rows.shape[1]} probabilities"
                )
            by_index[index] = row
        if OTHER_ROWS in by_index:
            rows[:] = _numbers(name, [by_index.pop(OTHER_ROWS)], axes=2)
        elif len(by_index) < len(rows):
            absent = next(index for index in range(len(rows)) if index not in by_index)
            raise NetworkError(f"{self._row_name(name, absent)} is missing")
        if by_index:
            rows[list(by_index)] = _numbers(name, list(by_index.values()), axes=2)

    def _row_index(self, name: str, states: tuple[Any, ...]) -> int:
        parents = self._variables[name].parents
        if len(states) != len(parents):
            raise NetworkError(
                f"the row ({listed(map(str, states))}) of {name!r} must name a state "
                f"for each of its parents ({listed(parents)})"
            )
        index = 0
        for parent, state in zip(parents, states, strict=True):
            codes = self.codes[parent]
            if state not in codes:
                raise NetworkError(
                    f"unknown state {state!r} of {parent!r} in the table of {name!r}"
                )
            index = index * len(codes) + codes[state]
        return index

    def _normalise(self, name: str, rows: Floats) -> None:
        # Written so that NaN fails the comparison.
        if not (in_range := (rows >= 0) & (rows <= 1 + ROW_TOLERANCE)).all():
            index, state = np.argwhere(~in_range)[0]
            raise NetworkError(
                f"{self._row_name(name, index)} holds {rows[index, state]:g}, "
                "which is not a probability"
            )
        sums = rows.sum(axis=1)
        index = (errors := np.abs(sums - 1)).argmax()
        rounding = 1e-12
        if errors[index] > ROW_TOLERANCE + rounding:
            raise NetworkError(f"{self._row_name(name, index)} sums to {sums[index]:.7g}, not 1")
        # Rows that are off by rounding alone stay, so that saving and loading changes no bit.
        if errors[index] > rounding:
            rows /= sums[:, None]

    def _row_name(self, name: str, index: Any) -> str:
        if index is OTHER_ROWS:
            return f"the default row of {name!r}"
        given = []
        for parent in reversed(self._variables[name].parents):
            states = self._variables[parent].states
            index, code = divmod(index, len(states))
            given.append(f"{parent}={states[code]}")
        return f"the row of {name!r}" + (f" given {listed(reversed(given))}" if given else "")


def _keyed_rows(given: Mapping[Any, Any], depth: int) -> Iterator[tuple[tuple[Any, ...], Any]]:
    for key, value in given.items():
        states = key if isinstance(key, tuple) else (key,)
        if depth > 1 and isinstance(value, Mapping):
            yield from (((*states, *rest), row) for rest, row in _keyed_rows(value, depth - 1))
        else:
            yield states, value


def _numbers(name: str, given: Any, axes: int | None = None) -> Floats:
    try:
        numbers = np.asarray(given, dtype=np.float64)
        if axes in (None, numbers.ndim):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise NetworkError(f"the table of {name!r} must be rows of numbers, all of one length")
