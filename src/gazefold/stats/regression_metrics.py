"""Metrics of a continuous prediction, vectorized over rows of participant weights."""

import math

import numpy as np
lazy from scipy.special import stdtrit

from gazefold.stats.bootstrap import TAIL_PROBABILITY
from gazefold.stats.small_sample import UNDEFINED_LIMITS, Limits

# A variance below this fraction of the second moment is a rounding error.
_RELATIVE_TOLERANCE = 1e-12


def compute_weighted_correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute Pearson's r for each row of `weights`: NaN for a constant `x`, and 0 for a constant `y`."""
    x, y = x - x.mean(), y - y.mean()
    x_mean, y_mean, xx, yy, xy = _average_rows(weights, x, y, x * x, y * y, x * y)
    x_variance, y_variance = xx - x_mean**2, yy - y_mean**2
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (xy - x_mean * y_mean) / np.sqrt(x_variance * y_variance)
    correlation = np.where(y_variance > _RELATIVE_TOLERANCE * yy, correlation.clip(-1, 1), 0)
    return np.where(x_variance > _RELATIVE_TOLERANCE * xx, correlation, np.nan)


def compute_weighted_regression_metrics(
    outcomes: np.ndarray, predictions: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute r, the coefficient of determination and the mean absolute error for each row of `weights`."""
    errors, centered = predictions - outcomes, outcomes - outcomes.mean()
    mean, second_moment, mse, mae = _average_rows(weights, centered, centered**2, errors**2, abs(errors))
    variance = second_moment - mean**2
    return {
        "r": compute_weighted_correlation(outcomes, predictions, weights),
        "r2": 1 - mse / np.where(variance > _RELATIVE_TOLERANCE * second_moment, variance, np.nan),
        "mae": mae,
    }


def compute_correlation_limits(correlation: float, count: float) -> Limits:
    """Return 95% limits from Fisher's transformation. Fewer than 4 participants exclude no value."""
    if math.isnan(correlation):
        return UNDEFINED_LIMITS
    if count <= 3:
        return -1.0, 1.0
    center = math.atanh(correlation * (1 - _RELATIVE_TOLERANCE))
    margin = stdtrit(count - 2, 1 - TAIL_PROBABILITY) / math.sqrt(count - 3)
    return math.tanh(center - margin), math.tanh(center + margin)


def compute_regression_limits(outcomes: np.ndarray, predictions: np.ndarray) -> dict[str, Limits]:
    """Compute small-sample 95% limits for independent participants.

    Those of R² and the MAE are t intervals of a logarithm by the delta method, because errors are skewed.
    """
    count, errors = len(outcomes), abs(predictions - outcomes)
    (correlation,) = compute_weighted_correlation(outcomes, predictions, np.ones((1, count)))
    limits = {"r": compute_correlation_limits(correlation, count)} | dict.fromkeys(
        ("r2", "mae"), UNDEFINED_LIMITS
    )
    if count < 3 or not errors.any() or not np.ptp(outcomes):
        return limits

    def compute_ratio_limits(numerator: np.ndarray, denominator: np.ndarray) -> Limits:
        influence = numerator / numerator.mean() - denominator / denominator.mean()
        factor = math.exp(stdtrit(count - 1, 1 - TAIL_PROBABILITY) * influence.std(ddof=1) / math.sqrt(count))
        ratio = numerator.mean() / denominator.mean()
        return ratio / factor, ratio * factor

    low, high = compute_ratio_limits(errors**2, (outcomes - outcomes.mean()) ** 2)
    return limits | {"r2": (1 - high, 1 - low), "mae": compute_ratio_limits(errors, np.ones(count))}


def _average_rows(weights: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each column, of shape (column, row of `weights`)."""
    return (weights @ np.column_stack(columns)).T / weights.sum(axis=1)
