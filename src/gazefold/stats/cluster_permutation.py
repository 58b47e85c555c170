"""Cluster-mass permutation tests of time courses, as matrix products over blocks of permutations.

`values` has the shape (unit, bin), with NaN where a unit has no data. The units must be independent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from scipy.linalg import null_space, orth

from gazefold.stats.contrasts import compute_critical_t
from gazefold.stats.group_tests import MIN_GROUP_SIZE

_PERMUTATIONS_PER_BLOCK = 1000
# Relative differences below this are rounding error.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ClusterTest:
    """The t value of each bin, and each cluster's first bin, the bin after its last, mass and p value."""

    t: np.ndarray
    clusters: list[tuple[int, int, float, float]]


@dataclass(frozen=True)
class EffectiveScores:
    """The least-squares estimate of a contrast in each bin, and each row's contribution to it.

    Residuals vary less than errors, which inflates the t value of the contributions. Multiplying it by
    `t_scales` corrects that.
    """

    contributions: np.ndarray
    estimates: np.ndarray
    t_scales: np.ndarray


def compute_sign_flip_test(
    values: np.ndarray, permutation_count: int, seed: int, t_scales: np.ndarray | float = 1.0
) -> ClusterTest:
    """Test the mean of each bin against zero with one-sample t values, by flipping each unit's sign.

    `t_scales` multiplies the observed t values only.
    """
    counts, filled = np.isfinite(values).sum(axis=0)[:, None], np.nan_to_num(values).T
    squares, rng = (filled**2).sum(axis=1, keepdims=True), np.random.default_rng(seed)
    scales = np.where(counts >= MIN_GROUP_SIZE, counts - 1, np.nan) ** 0.5

    def compute_t(signs: np.ndarray) -> np.ndarray:
        sums = filled @ signs
        return scales * sums / np.sqrt(np.maximum(counts * squares - sums**2, _TOLERANCE * squares))

    def draw_signs(count: int) -> np.ndarray:
        return rng.integers(0, 2, (len(values), count), dtype=np.int8) * 2.0 - 1

    return _test_clusters(
        compute_t, np.ones(len(values)), draw_signs, counts - 1, permutation_count, t_scales
    )


def compute_label_permutation_test(
    values: np.ndarray, is_first_group: np.ndarray, permutation_count: int, seed: int
) -> ClusterTest:
    """Test the first group against the second with Welch's t values, by permuting the units' groups."""
    is_observed, filled = np.isfinite(values).T, np.nan_to_num(values).T
    counts = is_observed.sum(axis=1, keepdims=True)
    centered = is_observed * (filled - filled.sum(axis=1, keepdims=True) / np.maximum(counts, 1))
    moments = np.stack([is_observed, centered, centered**2])
    totals, rng = moments.sum(axis=2, keepdims=True), np.random.default_rng(seed)
    min_variances = _TOLERANCE**2 * (filled**2).mean(axis=1, keepdims=True)

    def summarize_group(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
        mean = total / np.where(count >= MIN_GROUP_SIZE, count, np.nan)
        return mean, (squares - total * mean) / (count * (count - 1))

    def compute_t(indicators: np.ndarray) -> np.ndarray:
        first = moments @ indicators
        first_mean, first_variance = summarize_group(*first)
        second_mean, second_variance = summarize_group(*(totals - first))
        variance = np.maximum(
            first_variance + second_variance, min_variances + _TOLERANCE * totals[2] / counts
        )
        return (first_mean - second_mean) / np.sqrt(variance)

    def draw_indicators(count: int) -> np.ndarray:
        return rng.permuted(np.tile(is_first_group.astype(float), (count, 1)), axis=1).T

    return _test_clusters(
        compute_t, is_first_group.astype(float), draw_indicators, counts - 2, permutation_count
    )


def compute_effective_scores(values: np.ndarray, design: np.ndarray, contrast: np.ndarray) -> EffectiveScores:
    """Split the least-squares estimate of a contrast in each bin into the contributions of the rows.

    A contribution is the row's least-squares weight times its residual under the null hypothesis. Its sign is
    symmetric under that hypothesis, whatever the row's variance, so `compute_sign_flip_test` applies. It is
    NaN for a missing value, and throughout a bin whose rows do not determine the contrast.
    """
    scores, estimates = np.full(values.shape, np.nan), np.full(values.shape[1], np.nan)
    t_scales = np.ones(values.shape[1])
    null_design = design @ null_space(contrast[None])
    patterns, pattern_indices = np.unique(np.isfinite(values), axis=1, return_inverse=True)
    for index, rows in enumerate(patterns.T):
        if rows.sum() < design.shape[1] + 2:
            continue
        weights = contrast @ np.linalg.pinv(design[rows])
        if np.allclose(weights @ design[rows], contrast):
            cells = np.ix_(rows, pattern_indices == index)
            basis = orth(null_design[rows]) if null_design.size else null_design[rows]
            residuals = values[cells] - basis @ (basis.T @ values[cells])
            residuals[abs(residuals) < _TOLERANCE * abs(values[cells]).max(axis=0)] = 0
            scores[cells] = weights[:, None] * residuals
            estimates[pattern_indices == index] = weights @ values[cells]
            leverage = np.average((basis**2).sum(axis=1), weights=weights**2)
            t_scales[pattern_indices == index] = np.sqrt(1 - leverage)
    return EffectiveScores(scores, estimates, t_scales)


def _test_clusters(
    compute_t: Callable[[np.ndarray], np.ndarray],
    observed: np.ndarray,
    draw_permutations: Callable[[int], np.ndarray],
    dfs: np.ndarray,
    permutation_count: int,
    t_scales: np.ndarray | float = 1.0,
) -> ClusterTest:
    """Compare each observed cluster with the largest absolute mass of every permutation."""
    thresholds = compute_critical_t(np.maximum(dfs, 1))
    with np.errstate(divide="ignore", invalid="ignore"):  # a bin without variance or without data has no t
        t = compute_t(observed[:, None]) * np.reshape(t_scales, (-1, 1))
        null_masses = np.concatenate(
            [
                _find_largest_masses(
                    compute_t(draw_permutations(min(_PERMUTATIONS_PER_BLOCK, permutation_count - start))),
                    thresholds,
                )
                for start in range(0, permutation_count, _PERMUTATIONS_PER_BLOCK)
            ]
        )
    signs = np.where(abs(t) > thresholds, np.sign(t), 0).ravel()
    edges = np.flatnonzero(np.diff(signs, prepend=0, append=0)).tolist()
    clusters = []
    for start, stop in pairwise(edges):
        if signs[start]:
            mass = float(t[start:stop].sum())
            exceedance_count = int(np.count_nonzero(null_masses >= abs(mass) * (1 - _TOLERANCE)))
            clusters.append((start, stop, mass, (1 + exceedance_count) / (1 + permutation_count)))
    return ClusterTest(t.ravel(), clusters)


def _find_largest_masses(t: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the largest absolute sum of adjacent suprathreshold t values of one sign, for each column."""
    running, largest = np.zeros((2, t.shape[1]))
    for row in np.where(abs(t) > thresholds, t, 0):
        running = row + running * (running * row > 0)
        np.maximum(largest, abs(running), out=largest)
    return largest
