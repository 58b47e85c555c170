"""Tests for differences between groups, with one observation for each participant."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
lazy from scipy import linalg, special, stats
lazy from statsmodels.regression.linear_model import OLS

from gazefold.core.result import Result, Statistic
from gazefold.stats.bootstrap import Interval
lazy from gazefold.stats.contrasts import compute_critical_t

MIN_GROUP_SIZE = 3
_MIN_RESIDUAL_SUM_OF_SQUARES = 1e-9

RankTestName = Literal["Mann–Whitney", "Kruskal–Wallis"]


class RankTest(Result):
    """A two-sided rank test. `statistic` is U for the first sample, or H."""

    test: RankTestName
    statistic: Statistic
    p: Statistic


class GroupEffect(Result):
    """A standardized mean difference. `means` and `deviations` are unadjusted and indexed by label."""

    means: list[float]
    """The mean of each class."""
    deviations: list[float]
    """The standard deviation of each class."""
    effect: Interval
    """The adjusted difference between the classes, in residual standard deviations."""
    p: Statistic
    """The p value of that difference."""


class AnovaTerm(Result):
    """The F test of one factor."""

    factor: str
    """Name of the factor."""
    f: float
    """The F statistic."""
    df: tuple[int, int]
    """The numerator and denominator degrees of freedom."""
    p: float
    """The p value of the F statistic."""


def select_rank_test(group_count: int) -> RankTestName:
    """Return the name of the default rank test for `group_count` groups."""
    return "Mann–Whitney" if group_count == 2 else "Kruskal–Wallis"


def compare_groups(samples: Sequence[np.ndarray], test: RankTestName | None = None) -> RankTest:
    """Compare two or more independent samples. `test` defaults to `select_rank_test(len(samples))`."""
    test = test or select_rank_test(len(samples))
    result = (stats.mannwhitneyu if test == "Mann–Whitney" else stats.kruskal)(*samples)
    return RankTest(test=test, statistic=result.statistic, p=result.pvalue)


def fit_group_effect(values: np.ndarray, design: np.ndarray, families: np.ndarray) -> GroupEffect | None:
    """Estimate a covariate-adjusted group difference in residual standard deviations (Cohen's d).

    Parameters
    ----------
    values : numpy.ndarray of shape (participant,)
        Dependent variable. Rows with a non-finite value are dropped.
    design : numpy.ndarray of shape (participant, term)
        Column 0 is the 0/1 group indicator. The others are the intercept and covariates.
    families : numpy.ndarray of shape (participant,)
        Family codes. Standard errors are cluster-robust if a code is repeated.

    Returns
    -------
    GroupEffect or None
        None if a group has fewer than `MIN_GROUP_SIZE` values or the effect is not identifiable.
    """
    is_finite = np.isfinite(values)
    values, design, families = values[is_finite], design[is_finite], families[is_finite]
    if len(values) and not is_finite.all():  # a covariate's level may have lost all its rows
        design = np.column_stack([design[:, 0], linalg.orth(design[:, 1:], rcond=1e-9)])
    groups = [values[design[:, 0] == label] for label in (0, 1)]
    rank = np.linalg.matrix_rank(design) if len(values) else 0
    if min(map(len, groups)) < MIN_GROUP_SIZE or rank < design.shape[1] or len(values) <= rank + 1:
        return None
    if not any(np.ptp(group) for group in groups):
        return None
    # Importing statsmodels, and with it pandas, would take a tenth of a run.
    weights = np.linalg.pinv(design)
    coefficients = weights @ values
    residuals, df = values - design @ coefficients, len(values) - rank
    residual_deviation = np.sqrt(residuals @ residuals / df)
    standard_error = residual_deviation * np.linalg.norm(weights[0])
    family_codes, family_indices = np.unique(families, return_inverse=True)
    if (family_count := len(family_codes)) < len(families):
        if family_count == 1:
            return None
        correction = family_count / (family_count - 1) * (len(values) - 1) / df
        standard_error = np.sqrt(correction) * np.linalg.norm(
            np.bincount(family_indices, weights[0] * residuals)
        )
        df = family_count - 1
    if not standard_error:
        return None
    effect, margin = np.array([coefficients[0], compute_critical_t(df) * standard_error]) / residual_deviation
    return GroupEffect(
        means=[group.mean() for group in groups],
        deviations=[group.std(ddof=1) for group in groups],
        effect=Interval(value=effect, low=effect - margin, high=effect + margin),
        p=2 * special.stdtr(df, -abs(coefficients[0]) / standard_error),
    )


def compute_anova(values: np.ndarray, factors: Mapping[str, np.ndarray]) -> list[AnovaTerm]:
    """Compute a type II ANOVA of main effects from each factor's level for each observation.

    A factor that is aliased with the others is omitted. The result is empty if the residuals are zero.
    """
    indicators = {name: levels[:, None] == np.unique(levels) for name, levels in factors.items()}

    def build_model(excluded_factor: str | None = None) -> OLS:
        columns = [matrix for name, matrix in indicators.items() if name != excluded_factor]
        # An orthonormal basis has full rank even if factors are aliased.
        return OLS(values, linalg.orth(np.column_stack([np.ones(len(values)), *columns])))

    full_fit = build_model().fit()
    terms = []
    for factor in factors:
        reduced_fit = build_model(factor).fit()
        if full_fit.ssr > _MIN_RESIDUAL_SUM_OF_SQUARES and reduced_fit.df_resid > full_fit.df_resid:
            f, p, numerator_df = full_fit.compare_f_test(reduced_fit)
            df = round(numerator_df), round(full_fit.df_resid)
            terms.append(AnovaTerm(factor=factor, f=max(f, 0), df=df, p=p))
    return terms
