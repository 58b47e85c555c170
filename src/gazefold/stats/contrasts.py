"""Tests of contrasts in a linear model of participant means, robust to unequal variances and to families.

The covariance is the CR2 sandwich estimator, with Satterthwaite's degrees of freedom for one contrast and the
approximate Hotelling test for several. Without covariates or relatives this is exactly the one-sample, the
paired or Welch's t test.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from gazefold.exceptions import format_quoted_list
from gazefold.stats.significance import ALPHA

# Relative to the scale of the data, a smaller variance or eigenvalue is rounding error.
_TOLERANCE = 1e-10


class EstimationError(Exception):
    """The data do not determine a result. The message gives the reason as a sentence for the report."""


@dataclass(frozen=True)
class ContrastTest:
    """A t test of one contrast, or an F test of `numerator_df` contrasts, which has no estimate."""

    statistic: float
    df: float
    numerator_df: int = 1
    estimate: float = math.nan
    standard_error: float = math.nan

    @property
    def p(self) -> float:
        """The two-sided p value."""
        f = self.statistic**2 if self.numerator_df == 1 else self.statistic
        return float(special.fdtrc(self.numerator_df, self.df, f))

    @property
    def margin(self) -> float:
        """The half-width of the 95% confidence interval."""
        return float(compute_critical_t(self.df) * self.standard_error)


def compute_critical_t(df: np.ndarray | float) -> np.ndarray:
    """Return the two-sided critical value of Student's t at `ALPHA`."""
    return special.stdtrit(df, 1 - ALPHA / 2)


def require_full_rank(design: np.ndarray, variable_names: Sequence[str]) -> None:
    """Raise an `EstimationError` unless `design` has full column rank and two residual degrees of freedom."""
    if len(design) < design.shape[1] + 2:
        raise EstimationError(
            f"There are too few participants: {len(design)} for a model with {design.shape[1]} parameters."
        )
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise EstimationError(
            f"The model is singular: the effects of {format_quoted_list(variable_names, conjunction='and')} "
            "cannot be separated, because one of these variables is determined by the others."
        )


def compute_robust_test(
    responses: np.ndarray,
    design: np.ndarray,
    hypothesis: np.ndarray,
    families: np.ndarray,
    variance_groups: np.ndarray,
) -> ContrastTest:
    """Test that `hypothesis @ coefficients` is zero in every column of `responses`.

    Parameters
    ----------
    responses : numpy.ndarray of shape (participant, response)
        Each participant's mean, or contrasts between their conditions.
    design : numpy.ndarray of shape (participant, coefficient)
        Design matrix of full column rank.
    hypothesis : numpy.ndarray of shape (contrast, coefficient)
        Linearly independent contrasts of the coefficients.
    families, variance_groups : numpy.ndarray of shape (participant,)
        Integer codes from 0. The degrees of freedom assume one residual variance in each variance group.

    Raises
    ------
    EstimationError
        If the residuals have no variance, or there are too few participants for the number of contrasts.
    """
    basis = np.linalg.qr(design)[0]
    weights = hypothesis @ np.linalg.pinv(design)
    residuals = responses - basis @ (basis.T @ responses)
    estimates = (weights @ responses).ravel()
    weights = _correct_for_leverage(weights, basis, families)
    scores = sum_by_code(np.einsum("cn,nr->ncr", weights, residuals).reshape(len(design), -1), families)
    covariance = scores.T @ scores
    if np.linalg.eigvalsh(covariance)[0] <= _TOLERANCE**1.5 * np.mean(responses**2) * np.sum(weights**2):
        raise EstimationError("The model is singular: the measure does not vary enough between participants.")
    variances = np.bincount(variance_groups, (residuals**2).sum(axis=1)) / np.bincount(
        variance_groups, 1 - (basis**2).sum(axis=1)
    )
    df = _compute_wishart_df(weights, basis, variances[variance_groups], families, responses.shape[1])
    if (count := len(estimates)) == 1:
        standard_error = math.sqrt(covariance.item())
        return ContrastTest(estimates.item() / standard_error, df, 1, estimates.item(), standard_error)
    if (denominator_df := df - count + 1) < 1:
        raise EstimationError(f"There are too few participants to test {count} contrasts together.")
    wald = estimates @ np.linalg.solve(covariance, estimates)
    return ContrastTest(wald * denominator_df / (df * count), denominator_df, count)


def sum_by_code(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Sum the rows of `values` that have the same integer code. Row `i` of the result is code `i`."""
    sums = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(sums, codes, values)
    return sums


def _compute_inverse_root(matrices: np.ndarray) -> np.ndarray:
    """Return the pseudo-inverse square root of each symmetric matrix."""
    values, vectors = np.linalg.eigh(matrices)
    scales = np.where(values > _TOLERANCE, values, np.inf) ** -0.5
    return (vectors * scales[..., None, :]) @ vectors.swapaxes(-1, -2)


def _correct_for_leverage(weights: np.ndarray, basis: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Multiply each family's weights by (I − H)^(−1/2), where H is its block of the hat matrix."""
    corrected, order = np.empty_like(weights), np.argsort(families, kind="stable")
    sizes = np.bincount(families)[families[order]]
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        roots = _compute_inverse_root(np.eye(size) - basis[rows] @ basis[rows].swapaxes(1, 2))
        corrected[:, rows] = np.einsum("cfi,fij->cfj", weights[:, rows], roots)
    return corrected


def _compute_wishart_df(
    weights: np.ndarray, basis: np.ndarray, variances: np.ndarray, families: np.ndarray, response_count: int
) -> float:
    """Match the total variance of the standardized sandwich estimator to that of a Wishart matrix.

    The covariance between the scores of families f and g is `factors[f] @ core @ factors[g].T`, plus
    `diagonal[f]` if f is g. This low-rank form avoids a matrix of all pairs of participants.
    """
    variances = variances / variances.mean()
    scaled_basis, identity = basis * variances[:, None], np.eye(basis.shape[1])
    core = np.block([[basis.T @ scaled_basis, -identity], [-identity, 0 * identity]])
    factors = sum_by_code(np.einsum("cn,nk->nck", weights, np.hstack([basis, scaled_basis])), families)
    diagonal = sum_by_code(np.einsum("cn,dn,n->ncd", weights, weights, variances), families)
    low_rank_diagonal = factors @ core @ factors.swapaxes(1, 2)
    whitening = np.linalg.inv(np.linalg.cholesky((diagonal + low_rank_diagonal).sum(axis=0)))
    factors = whitening @ factors
    diagonal, low_rank_diagonal = (whitening @ part @ whitening.T for part in (diagonal, low_rank_diagonal))

    def sum_variances(blocks: np.ndarray) -> float:
        return np.einsum("fcd,fdc->", blocks, blocks) + response_count * np.einsum(
            "fcc,fdd->", blocks, blocks
        )

    products = np.einsum("fca,fdb->cdab", factors, factors)
    transformed = core @ products @ core
    all_pairs = np.einsum("cdab,dcab->", products, transformed) + response_count * np.sum(
        products * transformed
    )
    total = all_pairs - sum_variances(low_rank_diagonal) + sum_variances(diagonal + low_rank_diagonal)
    return float(len(weights) * (len(weights) * response_count + 1) / total)
