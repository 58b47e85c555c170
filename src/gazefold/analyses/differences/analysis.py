"""Group differences in features, adjusted for age, sex, site and the declared confounders."""

from collections.abc import Sequence

import numpy as np
import polars as pl
lazy from scipy import linalg

from gazefold.core.cohort import Cohort
from gazefold.core.result import Result, Statistic
from gazefold.core.splits import encode_families
from gazefold.report.section import Section
from gazefold.stats.group_tests import GroupEffect, fit_group_effect
from gazefold.stats.significance import ALPHA, adjust_holm

_MIN_COVARIATE_COVERAGE = 0.8


class FeatureDifference(GroupEffect):
    """The group effect on one feature, with `p` adjusted over all features."""

    feature: str
    """The feature's name, as in `features.csv`."""
    p_holm: Statistic
    """`p` with Holm's adjustment over all features."""


class GroupDifferences(Result):
    """The covariates in the model, and the features in order of increasing p value."""

    adjusted_for: list[str]
    """The covariates in the linear model."""
    not_adjusted_for: list[str] = []
    """Covariates that vary, but are too often missing or cannot be separated from the group."""
    features: list[FeatureDifference]
    """The group effect on each feature."""


def compute_group_differences(features: pl.DataFrame, cohort: Cohort) -> GroupDifferences:
    """Estimate the standardized difference between the classes for each feature.

    Age, sex, site and the columns in `[audit] confounds` are covariates, each if at least 80% of the
    participants have a value and the group effect stays identifiable.

    Parameters
    ----------
    features : polars.DataFrame
        A `participant` column and one numeric column for each feature.
    cohort : Cohort
        Supplies labels, covariates and families.

    Returns
    -------
    GroupDifferences
        It has no features unless the target is binary.
    """
    if cohort.target.kind != "binary":
        return GroupDifferences(adjusted_for=[], features=[])
    ids = features.select("participant")
    participants = ids.join(cohort.participants, on="participant", maintain_order="left")
    declared = ids.join(cohort.covariates, on="participant", maintain_order="left")
    candidates = [
        column
        for column in (
            *participants.select("age", "sex", "site"),
            *declared.select(*dict.fromkeys(cohort.resolved_study.audit.confounds)),
        )
        if column.drop_nulls().n_unique() > 1
    ]
    design, covariate_names = _build_design_matrix(participants["label"].to_numpy(), candidates)
    families = encode_families(participants)
    effects = {
        column.name: effect
        for column in features.drop("participant").get_columns()
        if (effect := fit_group_effect(column.cast(pl.Float64).to_numpy(), design, families))
    }
    adjusted_p_values = adjust_holm([effect.p for effect in effects.values()])
    differences = [
        FeatureDifference(feature=name, p_holm=p_holm, **dict(effect))
        for (name, effect), p_holm in zip(effects.items(), adjusted_p_values, strict=True)
    ]
    return GroupDifferences(
        adjusted_for=covariate_names,
        not_adjusted_for=[column.name for column in candidates if column.name not in covariate_names],
        features=sorted(differences, key=lambda row: row.p),
    )


def build_differences_section(differences: GroupDifferences, cohort: Cohort) -> Section:
    """Build the report section, which is empty if no feature could be tested."""
    context = {"differences": differences, "target": cohort.target, "alpha": ALPHA}
    return Section(__package__, "section.html", context)


def _build_design_matrix(labels: np.ndarray, candidates: Sequence[pl.Series]) -> tuple[np.ndarray, list[str]]:
    """Return the group indicator beside an orthonormal basis of the covariates, and the covariates' names."""
    basis, covariate_names = np.ones((len(labels), 1)), []
    for column in candidates:
        if column.count() < _MIN_COVARIATE_COVERAGE * len(column):
            continue
        if column.dtype.is_numeric():
            values = column.cast(pl.Float64).fill_null(strategy="mean").to_numpy()
            values = (values - values.mean()) / values.std()
        else:
            values = column.to_dummies().to_numpy()
        # A basis has full rank even if one covariate is nested in another.
        extended_basis = linalg.orth(np.column_stack([basis, values]))
        rank = np.linalg.matrix_rank(np.column_stack([labels, extended_basis]))
        if extended_basis.shape[1] < rank < len(labels) - 1:
            basis = extended_basis
            covariate_names.append(column.name)
    return np.column_stack([labels, basis]), covariate_names
