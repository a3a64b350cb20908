"""Samplers that draw parents before children: direct, rejection and likelihood weighting."""

import math

import numpy as np

from stream_nb.bayesnet.draws import draw_forward
from stream_nb.bayesnet.question import Estimate, Question, with_error_floor
from stream_nb.compiled import Floats, Ints

MIN_EFFECTIVE_SAMPLES = 20
"""Below this the standard error is itself a guess."""
_CHUNK = 2**17


def next_seed(seeds: np.random.PCG64) -> np.uint64:
    return np.uint64(seeds.random_raw())


def draw_states(question: Question, count: int, seeds: np.random.PCG64) -> tuple[Ints, Floats]:
    """A row of every variable's state per sample, with the evidence fixed, and its log-weight."""
    layout, tables, _, kept, _, states = question
    variables = np.arange(len(states))
    places = np.column_stack([variables, variables, np.ones_like(variables)])
    return draw_forward(layout, tables, kept, states, False, next_seed(seeds), places, count)


def sample_forward(question: Question, count: int, seed: int, *, rejects: bool) -> Estimate:
    """Rejection sampling is likelihood weighting in which each weight is 0 or 1."""
    layout, tables, _, kept, targets, states = question
    sizes = layout.sizes[targets].tolist()
    places = np.zeros((len(targets), 3), np.int64)
    places[:, 0] = targets
    places[:, 2] = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    seeds = np.random.PCG64(seed)
    sums, squares = np.zeros((2, question.cells))
    peak = -np.finfo(float).max
    for done in range(0, count, _CHUNK):
        chunk = min(_CHUNK, count - done)
        cells, log_weights = draw_forward(
            layout, tables, kept, states, rejects, next_seed(seeds), places, chunk
        )
        # Weights are kept relative to the largest so far.
        previous, peak = peak, max(peak, log_weights.max())
        shrink, weights = math.exp(previous - peak), np.exp(log_weights - peak)
        sums = sums * shrink + np.bincount(cells[:, 0], weights, len(sums))
        squares = squares * shrink**2 + np.bincount(cells[:, 0], weights**2, len(sums))

    total, total_squares = sums.sum(), squares.sum()
    effective = float(total**2 / total_squares) if total else 0.0
    if effective < MIN_EFFECTIVE_SAMPLES:
        doubt = (
            f"{count:,} samples are worth only {effective:.3g} given this evidence, and an answer "
            f"needs {MIN_EFFECTIVE_SAMPLES}: draw more, or use the method "
            f"{'weighting' if rejects else 'gibbs'!r} or 'elimination'"
        )
        return Estimate(sums, sums, effective, doubt)
    shares = sums / total
    # The delta method's variance of a ratio of sums.
    spread = squares * (1 - shares) ** 2 + (total_squares - squares) * shares**2
    errors = with_error_floor(shares, np.sqrt(spread) / total, effective)
    return Estimate(shares, errors, effective)
