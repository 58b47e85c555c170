"""Sheet columns that predict the label almost perfectly, such as a score recorded only for cases."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl

from gazefold.analyses.audit.result import LabelLeakage
from gazefold.core.cohort import Cohort
from gazefold.core.target import Contrast, compute_class_weights
from gazefold.stats.metrics import compute_roc_auc

# For a numeric column's ROC-AUC or rank correlation, and the balanced accuracy of a categorical one.
_LEAKAGE_THRESHOLD = 0.95
_MIN_CLASS_SIZE = 5
# A column with smaller levels could match the label by chance.
_MIN_PARTICIPANTS_PER_LEVEL = 5


def find_label_leakage(cohort: Cohort) -> list[LabelLeakage]:
    """Check the covariates, the sheet columns without a role in the study file, and the measures."""
    contrasts = cohort.target.split_values(cohort.target.get_values(cohort.participants))
    sheet_columns = [*cohort.covariates.drop("participant"), *_iter_unassigned_columns(cohort)]
    findings = []
    for is_measure, columns in ((None, sheet_columns), (True, _list_measure_columns(cohort))):
        for column in columns:
            mechanisms = (_find_mechanism(column.filter(contrast.rows), contrast) for contrast in contrasts)
            if mechanism := next(filter(None, mechanisms), None):
                findings.append(LabelLeakage(column=column.name, mechanism=mechanism, is_measure=is_measure))
    return findings


def _find_mechanism(column: pl.Series, contrast: Contrast) -> Literal["filled", "values"] | None:
    values, is_observed = contrast.values, column.is_not_null().to_numpy()
    if not contrast.target.class_names:
        return "values" if _is_correlated(column.drop_nulls(), values[is_observed]) else None
    if _has_small_class(values):
        return None
    if _compute_best_balanced_accuracy(is_observed, values) >= _LEAKAGE_THRESHOLD:
        return "filled"
    return "values" if _is_predictive(column.drop_nulls(), values[is_observed]) else None


def _list_measure_columns(cohort: Cohort) -> list[pl.Series]:
    if (measures := cohort.recordings.measures) is None:
        return []
    means, ids = (
        measures.drop("visit").group_by("participant").mean(),
        cohort.participants.select("participant"),
    )
    return ids.join(means, on="participant", how="left", maintain_order="left").get_columns()[1:]


def _is_correlated(column: pl.Series, outcomes: np.ndarray) -> bool:
    if not column.dtype.is_numeric() or len(column) < 2 * _MIN_CLASS_SIZE:
        return False
    correlation = pl.select(pl.corr(pl.lit(column), pl.lit(pl.Series(outcomes)), method="spearman")).item()
    return abs(correlation) >= _LEAKAGE_THRESHOLD


def _iter_unassigned_columns(cohort: Cohort) -> Iterator[pl.Series]:
    """Yield each participant's first non-missing value, as a number if the whole column is numeric."""
    for header, values in cohort.other_columns.items():
        text = pl.Series(map(values.get, cohort.participant_ids), dtype=pl.String).str.to_lowercase()
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        yield (numbers if numbers.count() == text.count() else text).alias(header)


def _has_small_class(labels: np.ndarray) -> bool:
    return bool(np.bincount(labels, minlength=2).min() < _MIN_CLASS_SIZE)


def _is_predictive(column: pl.Series, labels: np.ndarray) -> bool:
    if _has_small_class(labels):
        return False
    if (
        column.dtype.is_numeric()
        and abs(compute_roc_auc(labels, column.to_numpy()) - 0.5) >= _LEAKAGE_THRESHOLD - 0.5
    ):
        return True
    if column.n_unique() * _MIN_PARTICIPANTS_PER_LEVEL > len(column):
        return False
    return _compute_best_balanced_accuracy(column.rank("dense").to_numpy(), labels) >= _LEAKAGE_THRESHOLD


def _compute_best_balanced_accuracy(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return the balanced accuracy of predicting each level's weighted majority class."""
    contingency = np.zeros((int(codes.max()) + 1, 2))
    np.add.at(contingency, (codes.astype(int), labels), compute_class_weights(labels))
    return float(contingency.max(axis=1).sum() / contingency.sum())
