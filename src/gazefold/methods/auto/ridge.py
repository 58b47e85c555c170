"""An average of kernel ridge classifiers: one per view, and one on the mean of the views' kernels.

Their leave-one-family-out scores have a closed form, and the average reduces to one linear model.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gazefold.core.target import BinaryTarget, ContinuousTarget

# A noise-to-signal ratio for a view of unit variance, and so independent of the sample size.
_RIDGE_PENALTY = 0.3
_INTERCEPT_VARIANCE = 10.0
# The weight of the classifier on all views. The classifiers on single views share the remainder equally.
_JOINT_WEIGHT = 0.5


class RidgeEnsemble(NamedTuple):
    """A linear model of a standardized response, with coefficients by view name."""

    coefficients: dict[str, np.ndarray]
    intercept: float
    held_out_scores: np.ndarray


def fit_ridge_ensemble(
    views: Mapping[str, np.ndarray],
    labels: np.ndarray,
    families: np.ndarray,
    target: BinaryTarget | ContinuousTarget = BinaryTarget(),  # noqa: B008
) -> RidgeEnsemble:
    """Fit on `views`, each a centered matrix with one row per participant."""
    kernels = {name: (view @ view.T).astype(float) for name, view in views.items()}
    variances = {
        name: variance for name, kernel in kernels.items() if (variance := kernel.diagonal().mean()) > 1e-12
    }
    coefficients = {name: np.zeros(view.shape[1]) for name, view in views.items()}
    if not variances:
        return RidgeEnsemble(coefficients, 0.0, np.zeros(len(labels)))
    view_count = len(variances)
    normalized_kernels = [kernels[name] / variance for name, variance in variances.items()]
    response, sample_weights = target.encode_response(labels), target.compute_weights(labels)
    base_fits = (
        _fit_kernel_ridge(kernel, response, sample_weights, families)
        for kernel in (*normalized_kernels, np.mean(normalized_kernels, axis=0))
    )
    duals, held_out_scores = map(np.array, zip(*base_fits, strict=True))
    weights = np.r_[np.full(view_count, (1 - _JOINT_WEIGHT) / view_count), _JOINT_WEIGHT]
    for index, (name, variance) in enumerate(variances.items()):
        dual = weights[index] * duals[index] + weights[-1] * duals[-1] / view_count
        coefficients[name] = (dual.astype(views[name].dtype) @ views[name]) / variance
    intercept = float(_INTERCEPT_VARIANCE * weights @ duals.sum(axis=1))
    return RidgeEnsemble(coefficients, intercept, weights @ held_out_scores)


def _fit_kernel_ridge(
    kernel: np.ndarray, response: np.ndarray, weights: np.ndarray, families: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the dual coefficients and the leave-one-family-out scores."""
    inverse = np.linalg.inv(kernel + _INTERCEPT_VARIANCE + np.diag(_RIDGE_PENALTY / weights))
    dual = inverse @ response
    residuals = dual / inverse.diagonal()
    for family in np.flatnonzero(np.bincount(families) > 1):
        rows = np.flatnonzero(families == family)
        residuals[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], dual[rows])
    return dual, response - residuals
