"""Confidence limits that hold in small samples, where a bootstrap interval is too narrow or collapses."""

import math
from statistics import NormalDist

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.special import betaincinv

from gazefold.stats.bootstrap import TAIL_PROBABILITY, Estimate

type Limits = tuple[float, float]

UNDEFINED_LIMITS = (math.nan, math.nan)


def compute_mean_limits(*strata: np.ndarray) -> Limits:
    """Return 95% limits for the unweighted average of the means of `strata`, whose values lie in [0, 1].

    Each stratum receives one more observation at the unfavorable end, and the mean under uniform Dirichlet
    weights is matched by a beta distribution. For one binary stratum, these are the Clopper–Pearson limits.
    """
    if not all(map(len, strata)):
        return UNDEFINED_LIMITS

    def compute_limit(extreme: float, quantile: float) -> float:
        samples = [np.append(values, extreme) for values in strata]
        mean = float(np.mean([values.mean() for values in samples]))
        variance = sum(values.var() / (len(values) + 1) for values in samples) / len(samples) ** 2
        if variance < 1e-15:
            return mean
        concentration = mean * (1 - mean) / variance - 1
        return float(betaincinv(mean * concentration, (1 - mean) * concentration, quantile))

    return compute_limit(0, TAIL_PROBABILITY), compute_limit(1, 1 - TAIL_PROBABILITY)


def compute_auc_limits(auc: float, negative_count: float, positive_count: float) -> Limits:
    """Return 95% score limits for a ROC-AUC, with a continuity correction of half a pair.

    The variance is Hanley and McNeil's, with both class sizes replaced by their mean in the numerator. It
    is evaluated at the limit, so a perfect ROC-AUC keeps an open interval. Counts may be effective sizes.
    """
    if not (pair_count := negative_count * positive_count) or math.isnan(auc):
        return UNDEFINED_LIMITS
    mean_count, deviate = (negative_count + positive_count) / 2, NormalDist().inv_cdf(1 - TAIL_PROBABILITY)

    def compute_lower_limit(value: float) -> float:
        if (corrected := value - 0.5 / pair_count) <= 0:
            return 0.0

        def compute_excess(limit: float) -> float:
            factor = 1 + (mean_count - 1) * ((1 - limit) / (2 - limit) + limit / (1 + limit))
            return corrected - limit - deviate * math.sqrt(limit * (1 - limit) * factor / pair_count)

        return brentq(compute_excess, 0, corrected)

    return compute_lower_limit(auc), 1 - compute_lower_limit(1 - auc)


def compute_effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size, which is 0 if every weight is 0."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def widen_estimate(estimate: Estimate, limits: Limits) -> Estimate:
    """Extend `low` and `high` to include `limits`. Undefined limits have no effect."""
    low, high = np.fmin(estimate.low, limits[0]), np.fmax(estimate.high, limits[1])
    return estimate.model_copy(update={"low": float(low), "high": float(high)})
