"""ln and exp from + - * / alone, so that every CPU gives the same bits. libm does not.

numba's cache does not notice an edit here in the kernels of other files. The results are part of
each learner's version and are pinned by tests, so they never change.
"""

import math

from stream_nb.compiled import kernel

LN_2 = 0.6931471805599453
# ln 2 in two parts. The first ends in zero bits, so its product with an exponent is exact.
_LN_2_HIGH = 0.6931471803691238
_LN_2_LOW = 1.9082149292705877e-10
_SQRT_HALF = 0.7071067811865476


@kernel
def ln(x: float) -> float:
    """The natural logarithm of a positive, finite number, to about 1e-15."""
    mantissa, exponent = math.frexp(x)
    if mantissa < _SQRT_HALF:
        mantissa *= 2.0
        exponent -= 1
    # ln m = 2 artanh((m - 1) / (m + 1)), whose series is short for m near 1.
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 0.0
    for odd in range(21, 0, -2):
        series = series * square + 1.0 / odd
    return 2.0 * ratio * series + exponent * LN_2


@kernel
def exp(x: float) -> float:
    """e to the power of x, to about 1e-15. Below -700 it is 0, and above 700 it stops growing."""
    if x < -700.0:
        return 0.0
    x = min(x, 700.0)
    exponent = math.floor(x / LN_2 + 0.5)
    rest = x - exponent * _LN_2_HIGH - exponent * _LN_2_LOW
    series = 1.0
    for term in range(13, 0, -1):
        series = 1.0 + series * (rest * (1.0 / term))
    return math.ldexp(series, exponent)
