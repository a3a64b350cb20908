"""Weighted sums of numbers and of their products, with no rounding at all.

A sum is a long fixed-point number, held as signed digits of 26 bits. So the order of the messages
does not matter, subtracting one leaves no trace, and the variance of 1e9 ± 0.001 loses nothing to
cancellation. Digits may run over between carries.
"""

import math
from typing import TypeAlias

import numpy as np

from stream_nb.compiled import Floats, Ints, inlined, kernel
from stream_nb.models.likelihood import FRACTION_BITS

_BITS = 26
_MASK = 2**_BITS - 1
_HALF = 2 ** (_BITS - 1)
_LOW_BITS = 16 * _BITS
"""Numbers have this many bits after the point. Those under about 1e-109 count as 0."""

# The digits that weights, numbers up to 1e100 and their products need, with room for 2**52 of them.
WEIGHT_DIGITS = 7
SUM_DIGITS = 35
PRODUCT_DIGITS = 64

# A cell of moments: the additions since the last carry, and the sums of w, w·x and w·x².
LOAD = 0
_WEIGHT = 1
_SUM = _WEIGHT + WEIGHT_DIGITS
_SQUARE = _SUM + SUM_DIGITS
MOMENT_DIGITS = _SQUARE + PRODUCT_DIGITS
_MAX_LOAD = 256
"""An addition raises a digit by less than 2**54, so this many fit in 63 bits."""

_Three: TypeAlias = tuple[int, int, int, int]
"""The place of the lowest digit, and three digits."""
_Four: TypeAlias = tuple[int, int, int, int, int]


@inlined
def _digits(bits: int) -> _Three:
    """Of the float that has these bits."""
    position = (bits >> 52 & 0x7FF) - 1075 + _LOW_BITS
    mantissa = (bits & 2**52 - 1 | 2**52) * (position >= 0)
    place, shift = divmod(max(position, 0), _BITS)
    upper, sign = mantissa >> _BITS - shift, bits >> 63 | 1
    lowest = mantissa << shift & _MASK
    return place, sign * lowest, sign * (upper & _MASK), sign * (upper >> _BITS)


@inlined
def _times(number: _Three, factor: int, factor_place: int) -> _Four:
    place, low, middle, high = number
    first = low * factor
    second = middle * factor + (first >> _BITS)
    third = high * factor + (second >> _BITS)
    return place + factor_place, first & _MASK, second & _MASK, third & _MASK, third >> _BITS


@inlined
def _add_number(sums: Ints, origin: int, number: _Four) -> None:
    for step in range(4):
        sums[np.uint64(origin + number[0] + step)] += number[1 + step]


@inlined
def _add_product(sums: Ints, origin: int, left: _Four, right: _Three) -> None:
    place, a, b, c, d = left
    other_place, x, y, z = right
    at = origin + place + other_place
    sums[np.uint64(at)] += a * x
    sums[np.uint64(at + 1)] += a * y + b * x
    sums[np.uint64(at + 2)] += a * z + b * y + c * x
    sums[np.uint64(at + 3)] += b * z + c * y + d * x
    sums[np.uint64(at + 4)] += c * z + d * y
    sums[np.uint64(at + 5)] += d * z


@inlined
def _weight_of(weights: Floats, message: int) -> int:
    return int((weights[message] if len(weights) else 1.0) * 2.0**FRACTION_BITS)


@inlined
def _weight_digit(weight: int, place: int) -> int:
    return (abs(weight) >> _BITS * place & _MASK) * (1 if weight > 0 else -1)


@kernel
def _span(digits: Ints) -> tuple[int, int]:
    """The bounds of the digits that are not 0."""
    low, high = 0, len(digits)
    while high > 0 and digits[high - 1] == 0:
        high -= 1
    while low < high and digits[low] == 0:
        low += 1
    return low, high


@kernel
def _carry(digits: Ints) -> tuple[int, int]:
    """Bring each digit into [-2**25, 2**25), the one such form of a sum. Returns their bounds."""
    low, high = _span(digits)
    at, carry = low, 0
    while at < len(digits) and (at < high or carry):
        carry += digits[at] + _HALF
        digits[at] = (carry & _MASK) - _HALF
        carry >>= _BITS
        at += 1
    return low, at


@kernel
def _value(digits: Ints, low_bits: int) -> float:
    low, high = _span(digits)
    low = max(low, high - 4)
    value = 0.0
    for at in range(high - 1, low - 1, -1):
        value = value * 2.0**_BITS + digits[at]
    return math.ldexp(value, low * _BITS - low_bits)


@kernel
def _covariance(weight: Ints, left: Ints, right: Ints, product: Ints, scratch: Ints) -> float:
    """(Σw · Σwxy - Σwx · Σwy) / (Σw)², from carried sums. Only the result is rounded."""
    scratch[:] = 0
    for one, other, sign in ((weight, product, 1), (left, right, -1)):
        low, high = _span(one)
        other_low, other_high = _span(other)
        for at in range(low, high):
            for other_at in range(other_low, other_high):
                scratch[np.uint64(at + other_at)] += sign * one[at] * other[np.uint64(other_at)]
    _carry(scratch)
    total = _value(weight, FRACTION_BITS)
    return _value(scratch, 2 * (FRACTION_BITS + _LOW_BITS)) / total / total


@kernel
def _carry_moments(cell: Ints) -> None:
    cell[LOAD] = 0
    _carry(cell[_WEIGHT:_SUM])
    _carry(cell[_SUM:_SQUARE])
    _carry(cell[_SQUARE:])


@kernel
def add_moments(
    cells: Ints, rows: Ints, values: Floats, ends: Ints, columns: Ints, weights: Floats, sign: int
) -> None:
    """Plane 0 gets what each weight lacks of 1, so the sum of all planes is unweighted."""
    sums, bits, start = cells.reshape(-1), values.view(np.int64), 0
    for message, end in enumerate(ends):
        first = start if len(rows) == len(values) else 0
        own_rows, own_bits = rows[first : first + end - start], bits[start:end]
        weight = _weight_of(weights, message)
        for plane, amount in ((1 + columns[message], weight), (0, 2**FRACTION_BITS - weight)):
            for place in range(3):
                factor = sign * _weight_digit(amount, place)
                for at in range(end - start if factor else 0):
                    cell = (plane * cells.shape[1] + own_rows[at]) * MOMENT_DIGITS
                    sums[np.uint64(cell + _WEIGHT + place)] += factor
                    sums[np.uint64(cell + LOAD)] += 1
                    if own_bits[at]:
                        number = _digits(own_bits[at])
                        weighted = _times(number, factor, place)
                        _add_number(sums, cell + _SUM, weighted)
                        _add_product(sums, cell + _SQUARE, weighted, number)
                    if sums[np.uint64(cell + LOAD)] > _MAX_LOAD:
                        _carry_moments(sums[cell : cell + MOMENT_DIGITS])
                        sums[cell + LOAD] = 1
        start = end


@kernel
def read_moments(cells: Ints, rows: Ints, moments: Floats, is_fresh: bool) -> None:
    """Carry these rows, and write the weight, mean and variance of their cells that have changed.

    `moments[row, 0]` is of all classes together, without weights. `is_fresh` takes all cells.
    """
    scratch = np.empty(2 * SUM_DIGITS + 2, np.int64)
    pooled = np.empty(MOMENT_DIGITS, np.int64)
    for row in rows:
        pooled[:] = 0
        for plane in range(moments.shape[1] - 1, -1, -1):
            cell = cells[plane, row]
            has_changed = is_fresh or cell[LOAD] != 0
            if has_changed:
                _carry_moments(cell)
            for at in range(MOMENT_DIGITS):
                pooled[at] += cell[at]
            if plane == 0:
                cell = pooled
                _carry_moments(cell)
            elif not has_changed:
                continue
            weight, total = cell[_WEIGHT:_SUM], cell[_SUM:_SQUARE]
            amount = _value(weight, FRACTION_BITS)
            moments[row, plane, 0] = amount
            moments[row, plane, 1] = moments[row, plane, 2] = 0.0
            if amount > 0:
                moments[row, plane, 1] = _value(total, FRACTION_BITS + _LOW_BITS) / amount
                variance = _covariance(weight, total, total, cell[_SQUARE:], scratch)
                moments[row, plane, 2] = max(variance, 0.0)


@kernel
def add_products(
    weight: Ints,
    sums: Ints,
    products: Ints,
    loads: Ints,
    rows: Ints,
    values: Floats,
    ends: Ints,
    targets: Floats,
    weights: Floats,
    sign: int,
) -> None:
    """Add Σw, Σw·x and Σw·x·xᵀ, with each target in row 0 of x.

    The rows i ≥ j share `products[i · (i + 1) / 2 + j]`. `loads[i]` counts their additions.
    """
    flat_sums, flat_products = sums.reshape(-1), products.reshape(-1)
    bits, target_bits, start = values.view(np.int64), targets.view(np.int64), 0
    found = np.empty((len(sums) + 1, 5), np.int64)
    for message, end in enumerate(ends):
        shift = 0 if len(rows) == len(values) else start
        if end - start >= len(found):
            found = np.empty((end - start + 1, 5), np.int64)
        size = 0
        for at in range(start - 1, end):
            row, own = (0, target_bits[message]) if at < start else (rows[at - shift], bits[at])
            if own:
                found[size, 0] = row
                found[size, 1], found[size, 2], found[size, 3], found[size, 4] = _digits(own)
                size += 1
        for place in range(3):
            factor = sign * _weight_digit(_weight_of(weights, message), place)
            weight[place] += factor
            for one in range(size if factor else 0):
                row = found[one, 0]
                number = (found[one, 1], found[one, 2], found[one, 3], found[one, 4])
                weighted = _times(number, factor, place)
                _add_number(flat_sums, row * SUM_DIGITS, weighted)
                for other in range(one + 1):
                    low, high = min(row, found[other, 0]), max(row, found[other, 0])
                    number = (found[other, 1], found[other, 2], found[other, 3], found[other, 4])
                    pair = (high * (high + 1) >> 1) + low
                    _add_product(flat_products, pair * PRODUCT_DIGITS, weighted, number)
                loads[row] += 1
            for row in found[: size if factor else 0, 0]:
                if loads[row] > _MAX_LOAD:
                    _carry_row(sums, products, loads, row)
        _carry(weight)
        start = end


@kernel
def _carry_row(sums: Ints, products: Ints, loads: Ints, row: int) -> None:
    loads[row] = 0
    _carry(sums[row])
    for pair in range(row * (row + 1) >> 1, (row + 1) * (row + 2) >> 1):
        _carry(products[pair])


@kernel
def read_products(
    weight: Ints, sums: Ints, products: Ints, loads: Ints, rows: Ints
) -> tuple[float, Floats, Floats]:
    """Carry these rows, and return the weight, and their means and covariances."""
    means, covariances = np.zeros(len(rows)), np.zeros((len(rows), len(rows)))
    scratch = np.empty(2 * SUM_DIGITS + 2, np.int64)
    total = _value(weight, FRACTION_BITS)
    for row in rows:
        if loads[row]:
            _carry_row(sums, products, loads, row)
    for one in range(len(rows) if total > 0 else 0):
        means[one] = _value(sums[rows[one]], FRACTION_BITS + _LOW_BITS) / total
        for other in range(one + 1):
            low, high = min(rows[one], rows[other]), max(rows[one], rows[other])
            product = products[(high * (high + 1) >> 1) + low]
            covariance = _covariance(weight, sums[low], sums[high], product, scratch)
            covariances[one, other] = covariances[other, one] = covariance
    return total, means, covariances
