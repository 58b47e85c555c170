"""Split-half reliability and the intraclass correlation."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy import special

from gazefold.stats.bootstrap import TAIL_PROBABILITY, Interval
from gazefold.stats.contrasts import ContrastTest, EstimationError

MIN_PARTICIPANT_COUNT = 5
SPLIT_COUNT = 200
_MAX_CURVE_POINTS = 12


@dataclass(frozen=True)
class Reliability:
    """A coefficient, the test that it is zero, and the number of participants that it rests on."""

    coefficient: Interval
    test: ContrastTest
    participant_count: int


def compute_icc(scores: np.ndarray) -> Reliability:
    """Compute ICC(2,1), the absolute agreement of one visit, from scores of shape (participant, visit)."""
    n, k = scores.shape
    _require_participants(n, "a score at both visits")
    centered = scores - scores.mean()
    rows, columns = centered.mean(axis=1, keepdims=True), centered.mean(axis=0)
    between, visits = k * np.sum(rows**2) / (n - 1), n * np.sum(columns**2) / (k - 1)
    error = np.sum((centered - rows - columns) ** 2) / ((n - 1) * (k - 1))
    if min(between, error) <= 1e-20 * np.mean(scores**2):
        raise EstimationError("The scores do not vary between participants, or are repeated at each visit.")
    icc = (between - error) / (between + (k - 1) * error + k * (visits - error) / n)
    visit_part, error_part = k * icc * visits, (n * (1 + (k - 1) * icc) - k * icc) * error
    df = (k - 1) * (n - 1) * (visit_part + error_part) ** 2 / ((n - 1) * visit_part**2 + error_part**2)
    ratios = special.fdtri(n - 1, df, [1 - TAIL_PROBABILITY, TAIL_PROBABILITY])
    low, high = (
        n * (between - ratios * error) / (ratios * (k * visits + (k * n - k - n) * error) + n * between)
    )
    return Reliability(
        Interval(value=icc, low=low, high=high), ContrastTest(between / error, (n - 1) * (k - 1), n - 1), n
    )


def apply_spearman_brown(reliability: float, length_ratio: float) -> float:
    """Predict the reliability of a test that is `length_ratio` times as long."""
    return length_ratio * reliability / (1 + (length_ratio - 1) * abs(reliability))


def compute_split_half(
    values: np.ndarray, weights: np.ndarray, seed: int
) -> tuple[Reliability, dict[int, Reliability]]:
    """Correlate the weighted means of disjoint sets of trials, averaged over `SPLIT_COUNT` random splits.

    All participants share each split's order of the items, so that differences between items add no noise.

    Parameters
    ----------
    values, weights : numpy.ndarray of shape (participant, item)
        The weight is 0 where a participant has no value for an item.
    seed : int
        Seed of the splits.

    Returns
    -------
    split_half : Reliability
        The correlation between halves, with the Spearman–Brown correction to the full length.
    curve : dict of int to Reliability
        The correlation between two sets of trials, by the number of trials in each.
    """
    has_halves = np.count_nonzero(weights, axis=1) >= 2
    _require_participants(has_halves.sum(), "two trials or more")
    weights = weights[has_halves]
    moments = np.stack([np.where(weights > 0, values[has_halves], 0) * weights, weights])
    trial_counts, rng = np.count_nonzero(weights, axis=1), np.random.default_rng(seed)
    max_size = max(1, np.sort(trial_counts)[-max(MIN_PARTICIPANT_COUNT, len(weights) // 2)] // 2)
    sizes = np.unique(np.linspace(1, max_size, _MAX_CURVE_POINTS).round().astype(int))
    # Row 0 is the split into halves. A participant with too few trials for a size is masked.
    first_counts = np.vstack([trial_counts // 2, np.minimum(sizes[:, None], trial_counts // 2)])
    second_starts = np.vstack([trial_counts // 2, trial_counts - first_counts[1:]])
    is_included = np.vstack([trial_counts > 0, 2 * sizes[:, None] <= trial_counts])
    rows, correlations = np.arange(len(weights)), []
    for _ in range(SPLIT_COUNT):
        order = np.argsort(np.where(weights > 0, rng.random(weights.shape[1]), np.inf), axis=1)
        sums = np.take_along_axis(moments, order[None], axis=2).cumsum(axis=2)
        first, second = (
            sums[:, rows, first_counts - 1],
            sums[:, None, :, -1] - sums[:, rows, second_starts - 1],
        )
        correlations.append(
            _compute_row_correlations(first[0] / first[1], second[0] / second[1], is_included)
        )
    means = np.ma.masked_invalid(correlations).mean(axis=0).filled(np.nan)
    if not abs(means[0]) < 1 - 1e-12:
        raise EstimationError("The measure does not vary between participants, or between their trials.")
    halves, *points = map(_describe_correlation, means, is_included.sum(axis=1).tolist(), strict=True)
    corrected = Interval(**{name: apply_spearman_brown(value, 2) for name, value in halves.coefficient})
    return Reliability(corrected, halves.test, halves.participant_count), dict(
        zip(sizes.tolist(), points, strict=True)
    )


def _require_participants(count: int, requirement: str) -> None:
    if count < MIN_PARTICIPANT_COUNT:
        raise EstimationError(
            f"There are too few participants with {requirement}: {count}; "
            f"at least {MIN_PARTICIPANT_COUNT} are required."
        )


def _compute_row_correlations(first: np.ndarray, second: np.ndarray, is_included: np.ndarray) -> np.ndarray:
    x, y = (
        (part - part.mean(axis=1, where=is_included, keepdims=True)) * is_included for part in (first, second)
    )
    scale = np.sqrt(np.sum(x**2, axis=1) * np.sum(y**2, axis=1))
    return np.sum(x * y, axis=1) / np.where(scale > 1e-20 * np.sum(first**2, axis=1), scale, np.nan)


def _describe_correlation(correlation: float, count: int) -> Reliability:
    """Add Fisher's interval and the t test."""
    correlation = float(np.clip(correlation, -1 + 1e-12, 1 - 1e-12))
    margin = NormalDist().inv_cdf(1 - TAIL_PROBABILITY) / math.sqrt(count - 3)
    low, high = np.tanh(np.arctanh(correlation) + np.array([-margin, margin]))
    t = correlation * math.sqrt((count - 2) / (1 - correlation**2))
    return Reliability(Interval(value=correlation, low=low, high=high), ContrastTest(t, count - 2), count)
