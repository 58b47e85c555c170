"""Weighted logistic regression with a Gaussian prior and optional bounds on each coefficient.

scikit-learn's estimator supports neither a prior mean, a penalty per coefficient nor bounds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import brentq, minimize

# Prior precisions of the intercept and the standardized slope. They keep both finite under separation.
_UNIVARIATE_PRECISION = np.array([1e-6, 0.01])


def compute_log_loss(log_odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Compute the elementwise negative log-likelihood of binary `labels`."""
    return np.logaddexp(0, log_odds) - labels * log_odds


def fit_logistic(
    design: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | float,
    precision: np.ndarray,
    prior_mean: np.ndarray | None = None,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    gradient_tolerance: float | None = None,
) -> np.ndarray:
    """Compute the maximum a posteriori coefficients.

    Parameters
    ----------
    design : ndarray of shape (sample_count, coefficient_count)
        Design matrix, including any intercept column.
    labels : ndarray of shape (sample_count,)
        0 or 1.
    weights : ndarray of shape (sample_count,) or float
        Sample weights.
    precision : ndarray of shape (coefficient_count,)
        Inverse variance of each coefficient's prior.
    prior_mean : ndarray of shape (coefficient_count,), default zeros
        Mean of each coefficient's prior.
    bounds : sequence of (float or None, float or None), optional
        Lower and upper bound of each coefficient.
    gradient_tolerance : float, optional
        Stop when no partial derivative is larger. This selects L-BFGS, which suits many coefficients.

    Returns
    -------
    ndarray of shape (coefficient_count,)
        The coefficients.
    """
    mean = np.zeros(design.shape[1]) if prior_mean is None else prior_mean

    def compute_objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, prior_gradient = design @ coefficients, precision * (coefficients - mean)
        loss = (
            np.sum(weights * compute_log_loss(log_odds, labels)) + prior_gradient @ (coefficients - mean) / 2
        )
        return loss, design.T @ (weights * (expit(log_odds) - labels)) + prior_gradient

    if gradient_tolerance is not None:
        options = {"gtol": gradient_tolerance, "ftol": 0.0}
        return minimize(compute_objective, mean, (), "L-BFGS-B", True, bounds=bounds, options=options).x
    options = {} if bounds is None else {"ftol": 1e-12}  # SciPy selects L-BFGS-B with bounds, else BFGS
    return minimize(compute_objective, mean, jac=True, bounds=bounds, options=options).x


def fit_univariate_logistic(
    labels: np.ndarray, x: np.ndarray, weights: np.ndarray | float = 1.0
) -> tuple[float, float]:
    """Return the intercept and slope of a weakly regularized logistic regression of `labels` on `x`."""
    scale = x.std() if np.ptp(x) else 1
    design = np.column_stack([np.ones(len(x)), (x - x.mean()) / scale])
    intercept, slope = fit_logistic(design, labels, weights, _UNIVARIATE_PRECISION)
    return float(intercept - slope * x.mean() / scale), float(slope / scale)


def fit_logistic_intercept(labels: np.ndarray, offset: np.ndarray, weights: np.ndarray) -> float:
    """Return the intercept of a logistic regression in which `offset` has a fixed slope of 1.

    It is NaN unless `labels` contains both classes.
    """
    if not np.ptp(labels):
        return np.nan
    bound = np.abs(offset).max() + 50
    return brentq(lambda intercept: weights @ (expit(offset + intercept) - labels), -bound, bound)
