"""Weighting and calibration of base scores by a regression on their held-out values."""

import numpy as np
lazy from scipy.optimize import lsq_linear

from gazefold.core.target import compute_class_weights
from gazefold.stats.logistic import fit_logistic

# Gaussian priors: a slope for the mean of the base scores, and a non-negative offset for each of them.
_SLOPE_PRIOR_MEAN, _SLOPE_PRIOR_SD, _MIN_SLOPE = 3.0, 3.0, 0.1
_OFFSET_PRIOR_SD = 0.7
# Converts these priors from log odds to standard deviations of an outcome, whose prior slope is then 1.
_LINEAR_PRIOR_SCALE = 1 / _SLOPE_PRIOR_MEAN


def fit_meta_learner(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return weights, shrunk toward equality, and an intercept that convert `scores` to log odds.

    `scores` has a column per base score, which is higher for class 1 and has a standard deviation near 0.5.
    """
    score_count = scores.shape[1]
    coefficients = fit_logistic(
        np.column_stack([np.ones(len(labels)), scores.mean(axis=1), scores]),
        labels,
        compute_class_weights(labels),
        precision=1 / np.r_[1, _SLOPE_PRIOR_SD, np.full(score_count, _OFFSET_PRIOR_SD)] ** 2,
        prior_mean=np.r_[0, _SLOPE_PRIOR_MEAN, np.zeros(score_count)],
        bounds=[(None, None), (_MIN_SLOPE, None), *[(0, None)] * score_count],
    )
    return coefficients[1] / score_count + coefficients[2:], float(coefficients[0])


def fit_linear_meta_learner(scores: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return weights, shrunk toward equality, and an intercept that convert `scores` to the outcome."""
    score_count, scale = scores.shape[1], outcomes.std() or 1.0
    centered = scores - scores.mean(axis=0)
    prior_mean, prior_sd, minimum = (
        _LINEAR_PRIOR_SCALE * np.r_[slope, np.full(score_count, offset)]
        for slope, offset in ((_SLOPE_PRIOR_MEAN, 0), (_SLOPE_PRIOR_SD, _OFFSET_PRIOR_SD), (_MIN_SLOPE, 0))
    )
    # The priors enter the least-squares problem as additional observations.
    coefficients = lsq_linear(
        np.vstack([np.column_stack([centered.mean(axis=1), centered]), np.diag(1 / prior_sd)]),
        np.r_[(outcomes - outcomes.mean()) / scale, prior_mean / prior_sd],
        bounds=(minimum, np.inf),
        method="bvls",
    ).x
    weights = scale * (coefficients[0] / score_count + coefficients[1:])
    return weights, float(outcomes.mean() - scores.mean(axis=0) @ weights)
