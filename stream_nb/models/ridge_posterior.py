"""The posterior of Bayesian ridge regression, with both precisions set by the evidence.

The iteration is MacKay's (1992), with the start and stopping rule of scikit-learn's BayesianRidge.
Nothing here is state, so it may use LAPACK.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.compiled import Floats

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

    def predict(self, table: Floats) -> Floats:
        """The mean and standard deviation for each row."""
        centred = table - self.centre[:-1]
        with np.errstate(over="ignore", invalid="ignore"):
            means = centred @ self.coefficients + self.centre[-1]
            variances = np.square(centred @ self.spread).sum(axis=1) + self.noise_variance
        answers: Floats = np.column_stack([means, np.sqrt(variances)])
        return np.nan_to_num(answers, copy=False)


def fit(weight: float, means: Floats, covariances: Floats, given: Hyperpriors) -> Posterior:
    """The target is the last of the means and covariances."""
    if weight <= 0:
        return Posterior(means[:-1], means, covariances[:-1, :-1], 1.0)
    rows = _equivalent_rows(covariances * weight)
    centre = means
    if not given.fit_intercept:
        rows, centre = np.vstack([rows, np.sqrt(weight) * means]), np.zeros_like(means)
    left, singular, right = np.linalg.svd(rows[:, :-1], full_matrices=False)
    eigenvalues, projected = np.square(singular), rows[:, -1] @ left
    unexplained = np.square(rows[:, -1] - left @ projected).sum()

    alpha = 1 / (covariances[-1, -1] + _EPSILON) if given.alpha_init is None else given.alpha_init
    lambda_ = 1.0 if given.lambda_init is None else given.lambda_init
    previous = None
    for _ in range(given.max_iter):
        damped = eigenvalues + lambda_ / alpha
        coefficients = (singular / damped * projected) @ right
        errors = unexplained + np.square(lambda_ / alpha / damped * projected).sum()
        determined = (eigenvalues / damped).sum()
        lambda_ = (determined + 2 * given.lambda_1) / (
            coefficients @ coefficients + 2 * given.lambda_2
        )
        # Weights that sum to less than the number of features would make the precision negative.
        alpha = (max(weight - determined, 0.0) + 2 * given.alpha_1) / (errors + 2 * given.alpha_2)
        if previous is not None and np.abs(previous - coefficients).sum() < given.tol:
            break
        previous = coefficients
    damped = eigenvalues + lambda_ / alpha
    coefficients = (singular / damped * projected) @ right
    return Posterior(coefficients, centre, right.T / np.sqrt(damped) / np.sqrt(alpha), 1 / alpha)


def _equivalent_rows(products: Floats) -> Floats:
    """A square R with RᵀR = products. Scaling the columns first keeps small ones accurate."""
    scales = np.sqrt(np.maximum(products.diagonal(), 0.0))
    divisors = np.where(scales > 0, scales, 1.0)
    eigenvalues, vectors = np.linalg.eigh(products / divisors / divisors[:, None])
    # What is left of an exact dependence between columns is rounding, and must not be fitted.
    eigenvalues[eigenvalues < len(scales) * _EPSILON * eigenvalues[-1]] = 0.0
    rows: Floats = np.sqrt(eigenvalues)[:, None] * vectors.T * scales
    return rows
