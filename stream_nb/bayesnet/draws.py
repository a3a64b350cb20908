"""The samplers' kernels. They have their own generator, so a seed means the same everywhere."""

import math
from typing import NamedTuple

import numpy as np

from stream_nb.bayesnet.layout import HIDDEN, Layout
from stream_nb.compiled import Floats, Ints, inlined, kernel


class Blocks(NamedTuple):
    """Groups of variables that a Gibbs sweep redraws together. Each `_start` indexes by block."""

    member_start: Ints
    members: Ints
    option_start: Ints
    options: Ints
    """The joint states that a block may take, one after another."""
    blanket_start: Ints
    blanket: Ints
    """The variables whose tables mention a member: the members and their children."""
    shift_start: Ints
    shifts: Ints
    """For each table of the blanket and each option, what the members add to the table's index."""


@inlined
def _uniform(counter: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next counter, and a number in [0, 1)."""
    counter += np.uint64(0x9E3779B97F4A7C15)
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return counter, np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@inlined
def _pick(weights: Floats, start: int, count: int, threshold: float) -> int:
    """The first of `count` weights at which their sum passes the threshold. Never a zero."""
    chosen = 0
    for option in range(count):
        if weights[start + option] > 0 and threshold >= 0:
            chosen = option
        threshold -= weights[start + option]
    return chosen


@kernel
def draw_forward(
    layout: Layout,
    tables: Floats,
    kept: Ints,
    evidence: Ints,
    rejects: bool,
    seed: np.uint64,
    places: Ints,
    count: int,
) -> tuple[Ints, Floats]:
    """Draw the kept variables, parents first. Returns a row and a log-weight per sample.

    An observed variable weighs the sample by its likelihood or, if `rejects`, is drawn too and
    zeroes the weight when it differs. A row of `places` is (variable, column, multiplier): the
    variable's state times the multiplier is added to that column of the result.
    """
    sizes, family_start, family, strides, table_start, _ = layout
    width = 1
    for place in range(len(places)):
        width = max(width, places[place, 1] + 1)
    drawn, log_weights = np.zeros((count, width), np.int64), np.zeros(count)
    states = evidence.copy()
    for sample in range(count):
        weight = 1.0
        for variable in kept:
            row = table_start[variable]
            for at in range(family_start[variable], family_start[variable + 1] - 1):
                row += states[family[at]] * strides[at]
            if evidence[variable] == HIDDEN or rejects:
                seed, uniform = _uniform(seed)
                state = _pick(tables, row, sizes[variable], uniform)
                if evidence[variable] == HIDDEN:
                    states[variable] = state
                elif state != evidence[variable]:
                    weight = 0.0
                    break
            else:
                likelihood = tables[row + evidence[variable]]
                if weight * likelihood < 1e-200:
                    log_weights[sample] += math.log(weight) + math.log(likelihood)
                    weight = 1.0
                else:
                    weight *= likelihood
        log_weights[sample] += math.log(weight)
        for place in range(len(places) if weight else 0):
            drawn[sample, places[place, 1]] += states[places[place, 0]] * places[place, 2]
    return drawn, log_weights


@kernel
def run_chain(
    layout: Layout,
    log_tables: Floats,
    blocks: Blocks,
    targets: Ints,
    states: Ints,
    seed: np.uint64,
    burn_in: int,
    sweeps: int,
    answers: Floats,
    visits: Floats,
) -> None:
    """Count the targets' joint states in `answers`, and each block's options in `visits`."""
    sizes, family_start, family, strides, table_start, _ = layout
    member_start, members, option_start, options, blanket_start, blanket = blocks[:6]
    weights = np.zeros(len(visits))
    for sweep in range(-burn_in, sweeps):
        first_visit = 0
        for block in range(len(member_start) - 1):
            first, width = member_start[block], member_start[block + 1] - member_start[block]
            count = (option_start[block + 1] - option_start[block]) // width
            for at in range(first, first + width):
                states[members[at]] = 0
            for option in range(count):
                weights[option] = 0.0
            shift = blocks.shift_start[block]
            for position in range(blanket_start[block], blanket_start[block + 1]):
                variable = blanket[position]
                entry = table_start[variable]
                for at in range(family_start[variable], family_start[variable + 1]):
                    entry += states[family[at]] * strides[at]
                for option in range(count):
                    weights[option] += log_tables[entry + blocks.shifts[shift + option]]
                shift += count
            peak, total = -math.inf, 0.0
            for option in range(count):
                peak = max(peak, weights[option])
            for option in range(count):
                weights[option] = math.exp(weights[option] - peak)
                total += weights[option]
            seed, uniform = _uniform(seed)
            chosen = _pick(weights, 0, count, uniform * total)
            for at in range(width):
                states[members[first + at]] = options[option_start[block] + chosen * width + at]
            visits[first_visit + chosen] += sweep >= 0
            first_visit += count
        cell = 0
        for target in targets:
            cell = cell * sizes[target] + states[target]
        answers[cell] += sweep >= 0
