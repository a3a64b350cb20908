"""A network's graph as flat arrays, which is how the kernels read it."""

import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from stream_nb.bayesnet.errors import NetworkError, listed
from stream_nb.compiled import Ints

MAX_PARENTS = 30
HIDDEN = -1
"""Stands for the state of a variable that was not observed."""


class Layout(NamedTuple):
    """Variables are numbers. A family is a variable's parents and then the variable itself."""

    sizes: Ints
    """Each variable's number of states."""
    family_start: Ints
    family: Ints
    strides: Ints
    """Beside `family`: how far one state of that member moves in the family's table."""
    table_start: Ints
    """Where each table lies in the one array that holds them all."""
    order: Ints
    """Parents before children."""

    def members(self, variable: int) -> list[int]:
        start, end = self.family_start[variable : variable + 2]
        members: list[int] = self.family[start:end].tolist()
        return members

    def table(self, tables: np.ndarray, variable: int) -> np.ndarray:
        """A view of one table, with an axis per member of the family."""
        start, end = self.table_start[variable : variable + 2]
        return tables[start:end].reshape(self.sizes[self.members(variable)])


def parents_first(structure: Mapping[str, Sequence[str]]) -> list[str]:
    """The variables of `{variable: parents}` in topological order, or what is wrong with it."""
    for name, parents in structure.items():
        if len(parents) > MAX_PARENTS:
            raise NetworkError(f"{name!r} has {len(parents)} parents: the limit is {MAX_PARENTS}")
        for parent in parents:
            if parent not in structure:
                raise NetworkError(f"unknown variable {parent!r} among the parents of {name!r}")
            if parents.count(parent) > 1:
                raise NetworkError(f"{parent!r} is listed twice among the parents of {name!r}")
    try:
        return list(TopologicalSorter(structure).static_order())
    except CycleError as error:
        cycle = listed(error.args[1], most=30).replace(", ", " -> ")
        raise NetworkError(f"the network has a cycle: {cycle}") from None


def lay_out(structure: Mapping[str, Sequence[str]], sizes: Sequence[int]) -> Layout:
    """Number the variables in the order of `structure`."""
    number = {name: index for index, name in enumerate(structure)}
    order = [number[name] for name in parents_first(structure)]
    family: list[int] = []
    strides: list[int] = []
    family_start, table_start = [0], [0]
    for name, parents in structure.items():
        members = [number[member] for member in (*parents, name)]
        shape = [sizes[member] for member in members]
        family += members
        strides += [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        family_start.append(len(family))
        table_start.append(table_start[-1] + math.prod(shape))
    parts = (sizes, family_start, family, strides, table_start, order)
    return Layout(*(np.array(part, dtype=np.int64) for part in parts))
