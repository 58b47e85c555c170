"""The stratified cluster bootstrap (GLCF-Net paper, §2.4.3), vectorized as a matrix of counts."""

import math
from collections.abc import Callable, Iterator, Mapping
from statistics import NormalDist

import numpy as np

from gazefold.core.result import Result, Statistic
from gazefold.core.splits import count_family_members

RESAMPLE_COUNT = 10_000
TAIL_PROBABILITY = 0.025
# In cross-validation the test participants are also training data, which at most doubles the variance.
CROSS_VALIDATION_VARIANCE_INFLATION = 2.0
_MIN_BLOCK_SIZE = 250
_CELLS_PER_BLOCK = 1 << 17

# Maps weights of shape (resample, participant) to named arrays with one value for each resample.
type WeightedStatistic = Callable[[np.ndarray], Mapping[str, np.ndarray]]


class Interval(Result):
    """A point estimate and its 95% confidence interval."""

    value: Statistic
    """The point estimate."""
    low: Statistic
    """The lower limit of the 95% confidence interval."""
    high: Statistic
    """The upper limit of the 95% confidence interval."""


class Estimate(Interval):
    """A bootstrap estimate. `paper_low` and `paper_high` are the percentiles without variance inflation."""

    paper_low: Statistic
    """The 2.5th percentile of the bootstrap distribution."""
    paper_high: Statistic
    """The 97.5th percentile of the bootstrap distribution."""


def draw_resample_counts(strata: np.ndarray, families: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yield blocks of shape (resample, participant) that count the draws of each participant.

    The sampling unit is the family. Families are stratified by the set of strata of their members.
    """
    rng = np.random.default_rng(seed)
    member_counts, family_indices = count_family_members(strata, families)
    family_strata = (member_counts > 0) @ (1 << np.arange(member_counts.shape[1]))
    stratum_members = [np.flatnonzero(family_strata == stratum) for stratum in np.unique(family_strata)]
    block_size = max(_MIN_BLOCK_SIZE, _CELLS_PER_BLOCK // len(strata))
    for start in range(0, RESAMPLE_COUNT, block_size):
        size = min(block_size, RESAMPLE_COUNT - start)
        draws = np.hstack([rng.choice(members, (size, len(members))) for members in stratum_members])
        cells = draws * size + np.arange(size)[:, None]
        counts = np.bincount(cells.ravel(), minlength=cells.size).reshape(-1, size)
        # In column-major order, a statistic selects participants without strided reads.
        yield counts[family_indices].astype(float).T


def bootstrap_statistic(
    statistic: WeightedStatistic,
    strata: np.ndarray,
    families: np.ndarray,
    seed: int,
    *,
    variance_inflation: float = CROSS_VALIDATION_VARIANCE_INFLATION,
) -> dict[str, Estimate]:
    """Estimate named statistics with 95% percentile intervals.

    Parameters
    ----------
    statistic : callable
        Maps weights of shape (resample, participant) to named arrays of shape (resample,).
    strata, families : numpy.ndarray of int
        Stratum and family code of each participant.
    seed : int
        Seed of the resampling.
    variance_inflation : float, default 2.0
        `low` and `high` are the percentiles at the normal deviate 1.96 × √`variance_inflation`. Use 1.0
        for predictions of a model that was trained on other participants.

    Returns
    -------
    dict of str to Estimate
    """
    blocks = [statistic(counts) for counts in draw_resample_counts(strata, families, seed)]
    tail = NormalDist().cdf(math.sqrt(variance_inflation) * NormalDist().inv_cdf(TAIL_PROBABILITY))
    quantiles = [tail, 1 - tail, TAIL_PROBABILITY, 1 - TAIL_PROBABILITY]
    estimates = {}
    for name, (value,) in statistic(np.ones((1, len(strata)))).items():
        values = np.concatenate([block[name] for block in blocks])
        values = values[np.isfinite(values)]
        low, high, paper_low, paper_high = np.quantile(values, quantiles) if len(values) else [np.nan] * 4
        estimates[name] = Estimate(
            value=value, low=low, high=high, paper_low=paper_low, paper_high=paper_high
        )
    return estimates
