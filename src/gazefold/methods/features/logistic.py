"""Class-balanced L2 logistic regression, with C selected by inner cross-validation."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from gazefold.core.splits import make_inner_splits
from gazefold.core.target import compute_class_weights
from gazefold.stats.logistic import compute_log_loss, fit_logistic

# Inverse regularization strengths. The default applies if there are too few participants for inner splits.
C_GRID = np.logspace(-2.5, 0.5, 7)
_DEFAULT_C = 0.1
_INNER_FOLD_COUNT = 5
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 500


def fit_logistic_cv(
    x: np.ndarray, labels: np.ndarray, families: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Return the coefficients and intercept for standardized `x`, at the C with minimal inner log loss."""
    if not x.shape[1]:
        return np.zeros(0), 0.0
    selected_c = _DEFAULT_C
    if splits := make_inner_splits(labels, families, _INNER_FOLD_COUNT, seed):
        log_odds = compute_regularization_path(x, labels, [train_rows for train_rows, _ in splits])
        fold_losses = [
            compute_class_weights(labels[rows]) @ compute_log_loss(log_odds[rows, fold], labels[rows, None])
            for fold, (_, rows) in enumerate(splits)
        ]
        selected_c = C_GRID[np.sum(fold_losses, axis=0).argmin()]
    # This equals scikit-learn's `LogisticRegression`, whose import takes longer than all fits of a run.
    coefficients = fit_logistic(
        np.column_stack([np.ones(len(x)), x]),
        labels,
        compute_class_weights(labels) / len(x),
        precision=np.r_[0, np.ones(x.shape[1])] / (selected_c * len(x)),
        gradient_tolerance=_TOLERANCE,
    )
    return coefficients[1:], float(coefficients[0])


def compute_regularization_path(
    x: np.ndarray, labels: np.ndarray, training_rows: Sequence[np.ndarray]
) -> np.ndarray:
    """Return log odds of shape (row count, training set count, `len(C_GRID)`).

    A permutation test repeats the selection of C a thousand times. All fits therefore run as one batched
    Nesterov descent, in a basis that diagonalizes a common upper bound of their Hessians.
    """
    weights = np.zeros((len(x), len(training_rows)))
    for fold, rows in enumerate(training_rows):
        weights[rows, fold] = compute_class_weights(labels[rows])
    max_weights = weights.max(axis=1) + 1e-9
    centered = x - np.average(x, axis=0, weights=max_weights)
    scaled = centered * np.sqrt(max_weights)[:, None]
    if x.shape[1] > len(x):
        eigenvalues, eigenvectors = np.linalg.eigh(scaled @ scaled.T)
        rotated = eigenvectors * np.sqrt(eigenvalues.clip(0) / max_weights[:, None])
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(scaled.T @ scaled)
        rotated = centered @ eigenvectors
    design = np.column_stack([np.ones(len(x)), rotated])
    weights = np.repeat(weights, len(C_GRID), axis=1)
    penalty = np.r_[0, np.ones(len(eigenvalues))][:, None] / np.tile(C_GRID, len(training_rows))
    curvature = np.r_[max_weights.sum(), eigenvalues.clip(0)][:, None] / 4 + penalty

    coefficients = lookahead = np.zeros_like(penalty)
    steps_since_restart = np.zeros(penalty.shape[1])
    for _ in range(_MAX_ITERATIONS):
        gradient = design.T @ (weights * (expit(design @ lookahead) - labels[:, None])) + penalty * lookahead
        step = gradient / curvature
        displacement = lookahead - step - coefficients
        coefficients = lookahead - step
        if np.einsum("ij,ij->j", gradient, step).max() < _TOLERANCE**2:
            break
        is_overshoot = np.einsum("ij,ij->j", gradient, displacement) > 0
        steps_since_restart = np.where(is_overshoot, 0, steps_since_restart + 1)
        lookahead = coefficients + steps_since_restart / (steps_since_restart + 3) * displacement
    return (design @ coefficients).reshape(len(x), len(training_rows), len(C_GRID))
