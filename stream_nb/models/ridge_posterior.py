"""The posterior of Bayesian ridge regression, with both precisions set by the evidence.

The iteration is MacKay's (1992), with the start and stopping rule of scikit-learn's BayesianRidge.
Nothing here is state, so it may use LAPACK.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.compiled import Floats, kernel

_EPSILON = float(np.finfo(np.float64).eps)


class Hyperpriors(NamedTuple):
    """Alpha is the precision of the noise and lambda that of the coefficients."""

    alpha_1: float
    alpha_2: float
    lambda_1: float
    lambda_2: float
    alpha_init: float | None
    lambda_init: float | None
    max_iter: int
    tol: float
    fit_intercept: bool


class Posterior(NamedTuple):
    coefficients: Floats
    centre: Floats
    """The features' means, and then the target's."""
    spread: Floats
    """Times its transpose, the covariance of the coefficients."""
    noise_variance: float

    def predict(self, centred: Floats) -> Floats:
        """The mean and standard deviation for each row, from which the centre has been taken."""
        answers = np.empty((len(centred), 2))
        with np.errstate(over="ignore", invalid="ignore"):
            answers[:, 0] = centred @ self.coefficients + self.centre[-1]
            spread = centred @ self.spread
            answers[:, 1] = np.sqrt(np.vecdot(spread, spread) + self.noise_variance)
        return answers if np.isfinite(answers).all() else np.nan_to_num(answers)


def fit(weight: float, means: Floats, covariances: Floats, given: Hyperpriors) -> Posterior:
    """The target is the last of the means and covariances."""
    if weight <= 0:
        return Posterior(means[:-1], means, covariances[:-1, :-1], 1.0)
    rows, centre = np.zeros_like(covariances), means
    _equivalent_rows(covariances * weight, covariances.diagonal() * weight, rows)
    if not given.fit_intercept:
        rows, centre = np.vstack([rows, np.sqrt(weight) * means]), np.zeros_like(means)
    left, singular, right = np.linalg.svd(rows[:, :-1], full_matrices=False)
    projected = rows[:, -1] @ left
    unexplained = np.square(rows[:, -1] - left @ projected).sum()
    start = given.alpha_init or 1 / (covariances[-1, -1] + _EPSILON), given.lambda_init or 1.0
    alpha, lambda_ = _precisions(
        weight, singular, projected, right, unexplained, start, given[:4], given.max_iter, given.tol
    )
    damped = np.square(singular) + lambda_ / alpha
    coefficients = (singular / damped * projected) @ right
    return Posterior(coefficients, centre, right.T / np.sqrt(damped) / np.sqrt(alpha), 1 / alpha)


@kernel
def _precisions(
    weight: float,
    singular: Floats,
    projected: Floats,
    right: Floats,
    unexplained: float,
    start: tuple[float, float],
    priors: tuple[float, float, float, float],
    max_iter: int,
    tol: float,
) -> tuple[float, float]:
    """Alpha and lambda. It always starts anew, as where it stops depends on where it starts."""
    (alpha, lambda_), (alpha_1, alpha_2, lambda_1, lambda_2) = start, priors
    size = len(singular)
    shares, moved = np.zeros(size), np.zeros(size)
    for step in range(max_iter):
        errors, determined, length, ratio = unexplained, 0.0, 0.0, lambda_ / alpha
        for axis in range(size):
            damped = singular[axis] ** 2 + ratio
            share = singular[axis] / damped * projected[axis]
            errors += (ratio / damped * projected[axis]) ** 2
            determined += singular[axis] ** 2 / damped
            length += share**2
            change, shares[axis] = share - shares[axis], share
            for feature in range(size):
                moved[feature] += change * right[axis, feature]
        lambda_ = (determined + 2 * lambda_1) / (length + 2 * lambda_2)
        # Weights that sum to less than the number of features would make the precision negative.
        alpha = (max(weight - determined, 0.0) + 2 * alpha_1) / (errors + 2 * alpha_2)
        distance = 0.0
        for feature in range(size):
            distance, moved[feature] = distance + abs(moved[feature]), 0.0
        if step and distance < tol:
            break
    return alpha, lambda_


@kernel
def _equivalent_rows(products: Floats, left: Floats, rows: Floats) -> None:
    """Write a square R with RᵀR = products, by Cholesky's method. `left` starts as the diagonal.

    The pivot is the column with the largest share left, so small columns stay accurate.
    """
    size = len(rows)
    for step in range(size):
        # What is left of an exact dependence between columns is rounding, and must not be fitted.
        pivot, most = -1, 16 * size * _EPSILON
        for column in range(size):
            if left[column] > 0 and left[column] / products[column, column] > most:
                pivot, most = column, left[column] / products[column, column]
        if pivot < 0:
            return
        row, length = rows[step], np.sqrt(left[pivot])
        for earlier in range(step):
            factor = rows[earlier, pivot]
            for column in range(size):
                row[column] += factor * rows[earlier, column]
        for column in range(size):
            row[column] = (products[pivot, column] - row[column]) / length
            left[column] -= row[column] ** 2
        left[pivot] = 0.0
