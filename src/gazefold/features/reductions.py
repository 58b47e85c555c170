"""Means, medians and variances that ignore missing values. Each is NaN where it is undefined.

On one participant's few hundred values, they take a fraction of the time of NumPy's or Polars' own.
"""

import numpy as np


def compute_finite_mean(values: np.ndarray) -> float:
    finite_values = values[np.isfinite(values)]
    return finite_values.sum() / len(finite_values) if len(finite_values) else np.nan


def compute_finite_median(values: np.ndarray) -> float:
    ordered = np.sort(values[np.isfinite(values)])
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2 if len(ordered) else np.nan


def compute_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return one mean for each integer code in `groups`, from 0."""
    is_finite = np.isfinite(values)
    counts = np.bincount(groups, is_finite)
    return np.bincount(groups, np.where(is_finite, values, 0)) / np.where(counts, counts, np.nan)


def compute_group_variances(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's unbiased variance."""
    counts = np.bincount(groups, np.isfinite(values))
    squares = (values - compute_group_means(values, groups)[groups]) ** 2
    return compute_group_means(squares, groups) * counts / np.where(counts > 1, counts - 1, np.nan)


def compute_group_medians(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(values)
    counts = np.bincount(groups, is_finite).astype(int)
    ordered = np.append(values[is_finite][np.lexsort((values[is_finite], groups[is_finite]))], np.nan)
    starts = counts.cumsum() - counts
    return np.where(counts, (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2, np.nan)
