"""Plans for variable elimination, and a cache of them."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.bayesnet.errors import QueryTooLarge
from stream_nb.bayesnet.layout import HIDDEN, Layout
from stream_nb.bayesnet.ordering import greedy_order
from stream_nb.bayesnet.program import write_program
from stream_nb.bayesnet.relevance import relevant
from stream_nb.compiled import Floats, Ints

MEMORY_LIMIT = 2**30
_CELL_BYTES = 9
"""A float, and at most an eighth as much again for the program that fills it."""
_ANSWER_BYTES = 250
"""A cell of the answer ends as a float, a tuple and an entry in a dictionary."""
_MAX_ATTEMPTS = 16
_SEARCH_VARIABLES = 16_000
"""Over all further attempts, so that a huge network is refused quickly."""
_PRODUCTS_PER_VARIABLE = 400
"""What an attempt at an order costs, in multiplications of the elimination itself."""


class Plan(NamedTuple):
    """Answers every query with the same targets and the same observed variables."""

    program: Ints
    work: Floats


def check_answer_size(sizes: Sequence[int], memory_limit: int) -> None:
    if math.prod(sizes) * _ANSWER_BYTES > memory_limit:
        raise QueryTooLarge(
            f"the joint table of these {len(sizes)} variables would pass the memory limit of "
            f"{memory_limit / 2**20:,.4g} MiB: ask for fewer at a time, or draw whole samples"
        )


def make_plan(
    layout: Layout,
    has_zero: NDArray[np.bool_],
    targets: Sequence[int],
    observed: Sequence[int],
    memory_limit: int,
) -> Plan:
    """The plan takes the evidence in the order of `observed`. Raises `QueryTooLarge`."""
    wanted = np.array(targets, dtype=np.int64)
    columns = np.full(len(layout.sizes), HIDDEN)
    columns[list(observed)] = np.arange(len(observed))
    kept = relevant(layout, wanted, columns, has_zero)
    max_cells = memory_limit / _CELL_BYTES
    best, least_products = None, math.inf
    for attempt in range(min(_MAX_ATTEMPTS, 2 + _SEARCH_VARIABLES // (len(kept) + 1))):
        order, cells, products = greedy_order(layout, kept, wanted, columns, attempt, max_cells)
        if cells <= max_cells and products < least_products:
            best, least_products = order, products
        # A better order is worth looking for while the search has cost less than using this one.
        if least_products < (attempt + 1) * len(kept) * _PRODUCTS_PER_VARIABLE + 1:
            break
    if best is None:
        raise QueryTooLarge(
            f"elimination would pass the memory limit of {memory_limit / 2**20:,.4g} MiB: "
            "use a sampler (the method 'weighting' or 'gibbs'), or raise the limit"
        )
    program, length = write_program(layout, kept, wanted, columns, best)
    return Plan(program, np.zeros(length))


class PlanCache(dict[Hashable, Plan]):
    """Starts again when it is full, since planning is cheap and a hit must cost nothing."""

    MAX_BYTES = 64 * 2**20
    _ENTRY_BYTES = 1000

    def __init__(self) -> None:
        self._bytes = 0

    def keep(self, key: tuple[Hashable, ...], plan: Plan) -> Plan:
        size = plan.program.nbytes + plan.work.nbytes + 64 * len(key) + self._ENTRY_BYTES
        if size <= self.MAX_BYTES:
            if self._bytes + size > self.MAX_BYTES:
                self.clear()
                self._bytes = 0
            self[key] = plan
            self._bytes += size
        return plan
