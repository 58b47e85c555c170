"""Standardized effect sizes, and the sample size that detects them with 80% power."""

import math
from bisect import bisect_left

import numpy as np
from scipy import special

from gazefold.stats.bootstrap import Interval
from gazefold.stats.contrasts import ContrastTest, compute_critical_t
from gazefold.stats.significance import ALPHA

TARGET_POWER = 0.8
MAX_SAMPLE_SIZE = 100_000


def standardize_contrast(test: ContrastTest, deviation: float, residual_df: float) -> Interval:
    """Divide a contrast by `deviation`. The interval includes the sampling error of both."""
    value = test.estimate / deviation
    error = math.sqrt((test.standard_error / deviation) ** 2 + value**2 / (2 * residual_df))
    margin = float(compute_critical_t(test.df)) * error
    return Interval(value=value, low=value - margin, high=value + margin)


def standardize_slope(test: ContrastTest, classical_error: float, residual_df: float) -> Interval:
    """Convert a slope with the least-squares standard error `classical_error` to a partial correlation."""
    scale = classical_error * math.sqrt(residual_df)
    low, value, high = np.tanh(math.asinh(test.estimate / scale) + np.array([-1, 0, 1]) * test.margin / scale)
    return Interval(value=value, low=low, high=high)


def compute_correlation_sample_size(correlation: float) -> int | None:
    """Return the participants that a correlation needs for `TARGET_POWER`, by Fisher's approximation."""
    deviate = special.ndtri(1 - ALPHA / 2) + special.ndtri(TARGET_POWER)
    z = max(math.atanh(min(abs(correlation), 0.999)), 1e-9)
    size = math.ceil((deviate / z) ** 2 + 3)
    return size if size <= MAX_SAMPLE_SIZE else None


def compute_sample_size(effect_size: float, group_count: int = 1) -> int | None:
    """Return the participants per group that a two-sided t test needs for `TARGET_POWER`.

    Parameters
    ----------
    effect_size : float
        A contrast with weights of ±1 over the groups, or a mean, in standard deviations.
    group_count : int, default 1
        Number of equal groups in the contrast: 1 for a one-sample or paired test.

    Returns
    -------
    int or None
        None if more than `MAX_SAMPLE_SIZE` are needed.
    """

    def has_power(size: int) -> bool:
        df, noncentrality = group_count * (size - 1), abs(effect_size) * math.sqrt(size / group_count)
        critical = compute_critical_t(df)
        # A probability that underflows is NaN.
        lower, upper = np.nan_to_num(special.nctdtr(df, noncentrality, [-critical, critical]))
        return bool(1 - upper + lower >= TARGET_POWER)

    size = bisect_left(range(MAX_SAMPLE_SIZE + 1), True, lo=3, key=has_power)
    return size if size <= MAX_SAMPLE_SIZE else None
