"""Ridge regression, with the penalty selected by inner cross-validation."""

import numpy as np
lazy from sklearn.linear_model import Ridge

from gazefold.core.splits import assign_folds

# The default applies if there are too few families for inner folds.
_PENALTY_GRID = np.logspace(-1, 4, 11)
_DEFAULT_PENALTY = 10.0
_INNER_FOLD_COUNT = 5


def fit_ridge_cv(
    x: np.ndarray, outcomes: np.ndarray, families: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Return the coefficients and intercept for standardized `x`, at the minimal inner squared error."""
    if not x.shape[1]:
        return np.zeros(0), float(outcomes.mean())
    penalty = _DEFAULT_PENALTY
    if len(np.unique(families)) >= _INNER_FOLD_COUNT:
        folds = assign_folds(np.zeros(len(x), int), families, _INNER_FOLD_COUNT, seed)
        errors = [_compute_path_errors(x, outcomes, folds == fold) for fold in range(_INNER_FOLD_COUNT)]
        penalty = _PENALTY_GRID[np.sum(errors, axis=0).argmin()]
    model = Ridge(penalty).fit(x, outcomes)
    return model.coef_, float(model.intercept_)


def _compute_path_errors(x: np.ndarray, outcomes: np.ndarray, is_held_out: np.ndarray) -> np.ndarray:
    """Return the held-out sum of squared errors for each penalty, from one decomposition."""
    x, outcomes = x - x[~is_held_out].mean(axis=0), outcomes - outcomes[~is_held_out].mean()
    left, singular_values, right = np.linalg.svd(x[~is_held_out], full_matrices=False)
    shrinkage = singular_values[:, None] / (singular_values[:, None] ** 2 + _PENALTY_GRID)
    predictions = x[is_held_out] @ right.T @ (shrinkage * (outcomes[~is_held_out] @ left)[:, None])
    return ((predictions - outcomes[is_held_out, None]) ** 2).sum(axis=0)
