"""The baseline model: Gaussian process regression with a sum of explicit-feature kernels.

    K = Σ_i v_i Φ_i Φ_iᵀ + σ² I

The variances v_i and σ² maximize a penalized marginal likelihood of the training rows, so no inner
cross-validation is needed, and the variance of an uninformative term converges to zero. A fold is a row of
weights that is 0 for its test rows, so all folds share the kernels and are fitted in one batch.
"""

from collections.abc import Sequence

import numpy as np

from gazefold.analyses.audit.kernel_terms import LINEAR_PENALTY, KernelTerm

_ITERATION_COUNT = 20
_MAX_TUNING_ROWS = 200
_MIN_NOISE_VARIANCE = 0.05
_MIN_TERM_VARIANCE = 1e-4
# The prior variance of the intercept, which is nearly flat for a standardized target.
_INTERCEPT_VARIANCE = 100.0


def predict_by_fold(
    terms: Sequence[KernelTerm], target: np.ndarray, fold_weights: np.ndarray, seed: int
) -> np.ndarray:
    """Fit a standardized `target` once for each row of `fold_weights`, and return the fitted values.

    The result has the shape of `fold_weights`, (folds, participants), and a weighted mean of 0 in each row.
    A participant with weight 0 is held out of that fit.
    """
    fitted = np.zeros(fold_weights.shape)
    if not terms:
        return fitted
    fold_variances = _fit_variances(terms, target, fold_weights, seed)
    for fold, (weights, variances) in enumerate(zip(fold_weights, fold_variances, strict=True)):
        features, is_train = _scale_features(terms, variances[:-1]), weights > 0
        # Weighted centering is equivalent to fitting an intercept.
        features -= weights @ features / weights.sum()
        sqrt_weights = np.sqrt(weights[is_train])
        design, response = sqrt_weights[:, None] * features[is_train], sqrt_weights * target[is_train]
        ridge = variances[-1] * np.eye(min(design.shape))
        if design.shape[1] < len(design):
            coefficients = np.linalg.solve(design.T @ design + ridge, design.T @ response)
        else:
            coefficients = design.T @ np.linalg.solve(design @ design.T + ridge, response)
        fitted[fold] = features @ coefficients
    return fitted


def compute_loo_residuals(terms: Sequence[KernelTerm], values: np.ndarray, seed: int) -> np.ndarray:
    """Return the leave-one-out residuals of regressing standardized `values` on the terms."""
    target = (values - values.mean()) / (values.std() or 1)
    if not terms:
        return target
    (variances,) = _fit_variances(terms, target, np.ones((1, len(values))), seed)
    features = _scale_features(terms, variances[:-1])
    if features.shape[1] < len(features):
        projection = np.linalg.solve(
            features.T @ features + variances[-1] * np.eye(features.shape[1]), features.T
        )
        return (target - features @ (projection @ target)) / (1 - np.einsum("ij,ji->i", features, projection))
    precision = np.linalg.inv(features @ features.T + variances[-1] * np.eye(len(values)))
    return precision @ target / precision.diagonal()


def _scale_features(terms: Sequence[KernelTerm], variances: np.ndarray) -> np.ndarray:
    """Concatenate the retained terms' features, scaled by their standard deviations."""
    retained_features = [
        np.sqrt(variance + _MIN_TERM_VARIANCE) * term.features
        for variance, term in zip(variances.tolist(), terms, strict=True)
        if variance > _MIN_TERM_VARIANCE or term.penalty_factor == LINEAR_PENALTY
    ]
    return np.hstack([np.zeros((len(terms[0].features), 0)), *retained_features])


def _fit_variances(
    terms: Sequence[KernelTerm], target: np.ndarray, fold_weights: np.ndarray, seed: int
) -> np.ndarray:
    """Return a row for each fold, with the variance of each term and then that of the noise."""
    rows = np.arange(len(target))
    if len(rows) > _MAX_TUNING_ROWS:
        # Weighted sampling keeps a minority class represented in the subsample of a large study.
        keys = np.random.default_rng(seed).exponential(size=len(rows)) / (fold_weights.max(axis=0) + 1e-9)
        rows = np.sort(np.argsort(keys)[:_MAX_TUNING_ROWS])
        target, fold_weights = target[rows], (fold_weights[:, rows] > 0).astype(float)
    fold_count, row_count = fold_weights.shape
    kernels = np.empty((len(terms), row_count, row_count))
    for kernel, term in zip(kernels, terms, strict=True):
        features = term.features[rows]
        np.matmul(features, features.T, out=kernel)
    flat_kernels = kernels.reshape(len(terms), -1)
    # The inverse square root of a kernel's effective rank: the relative deviation of its fit to pure noise.
    null_deviation = np.linalg.norm(flat_kernels, axis=1) / (np.trace(kernels, axis1=1, axis2=2) + 1e-12)
    evidence_threshold = 1 + null_deviation * np.array([term.penalty_factor for term in terms])

    sqrt_weights, is_train = np.sqrt(fold_weights), fold_weights > 0
    pair_weights = sqrt_weights[:, :, None] * sqrt_weights[:, None, :]
    response = (sqrt_weights * target)[:, :, None]
    variances, noise = np.full((fold_count, len(terms)), 0.5 / len(terms)), np.full(fold_count, 0.5)
    diagonal = np.s_[:, *np.diag_indices(row_count)]
    for _ in range(_ITERATION_COUNT):  # MacKay's fixed-point update
        covariance = (
            (variances @ flat_kernels).reshape(pair_weights.shape) + _INTERCEPT_VARIANCE
        ) * pair_weights
        covariance[diagonal] += noise[:, None]
        precision = np.linalg.inv(covariance)
        dual = precision @ response
        observed_fit = (dual * dual.mT * pair_weights).reshape(fold_count, -1) @ flat_kernels.T
        expected_fit = (precision * pair_weights).reshape(fold_count, -1) @ flat_kernels.T
        variances *= observed_fit.clip(0) / (evidence_threshold * expected_fit + 1e-12)
        noise *= (dual**2).sum(axis=(1, 2)) / ((precision[diagonal] * is_train).sum(axis=1) + 1e-12)
        noise = noise.clip(_MIN_NOISE_VARIANCE)
    return np.column_stack([variances, noise])
