"""Performance of one method: its metrics by subgroup and by fold."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gazefold._utils.formatting import join_phrases
from gazefold.core.cohort import Cohort
from gazefold.core.result import Result, create_optional_field
from gazefold.core.splits import encode_families
from gazefold.core.target import Target
from gazefold.evaluation.method_results import FoldSummary, MethodResult
from gazefold.evaluation.pooling import pool_samples
from gazefold.stats.bootstrap import Estimate
from gazefold.stats.target_metrics import create_scorer

_MIN_CLASS_SIZE = 2


class SubgroupMetrics(Result):
    """Counts and metrics for a subset of the participants. Those of another kind of target are omitted."""

    participants: int
    """The number of participants in the subgroup."""
    positives: int | None = create_optional_field()
    """How many of them belong to the positive class."""
    sensitivity: Estimate | None = create_optional_field()
    """The sensitivity at a threshold of 0.5."""
    specificity: Estimate | None = create_optional_field()
    """The specificity at a threshold of 0.5."""
    roc_auc: Estimate | None = create_optional_field()
    """The area under the ROC curve, or its macro average for three or more classes."""
    balanced_accuracy: Estimate | None = create_optional_field()
    """The mean proportion of each class that is classified correctly, for three or more classes."""
    r: Estimate | None = create_optional_field()
    """The correlation of the predictions with a continuous outcome."""
    r2: Estimate | None = create_optional_field()
    """The proportion of a continuous outcome's variance that the predictions explain."""
    mae: Estimate | None = create_optional_field()
    """The mean absolute error, in the unit of a continuous outcome."""


def build_metrics_table(results: Mapping[str, MethodResult]) -> pl.DataFrame:
    """Build a table with one row of point estimates for each method."""
    return pl.DataFrame(
        {"method": name, "participants": len(result.participants)}
        | {metric: estimate.value for metric, estimate in result.metrics.items()}
        for name, result in results.items()
    )


def get_family_codes(rows: pl.DataFrame, cohort: Cohort) -> np.ndarray:
    """Return the family code of each row of a table with a `participant` column."""
    ids = rows.select("participant")
    return encode_families(ids.join(cohort.participants, on="participant", maintain_order="left"))


def compute_fold_metrics(samples: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    """Compute one row of metrics for each repeat and fold. Folds share training data, so rows correlate."""
    target = cohort.target
    pooled = pool_samples(samples, "repeat", "fold", target=target).join(
        cohort.participants, on="participant", maintain_order="left"
    )
    rows = [
        {"repeat": repeat, "fold": fold}
        | create_scorer(target, target.get_values(predictions)).compute_point_metrics(
            target.get_scores(predictions)
        )
        for (repeat, fold), predictions in pooled.group_by("repeat", "fold", maintain_order=True)
    ]
    return pl.DataFrame(rows).fill_nan(None)


def summarize_folds(fold_metrics: pl.DataFrame) -> dict[str, FoldSummary]:
    """Summarize each metric column of `compute_fold_metrics`."""
    columns = fold_metrics.drop("repeat", "fold").get_columns()
    return {column.name: FoldSummary(mean=column.mean(), deviation=column.std()) for column in columns}


def describe_shortfall(target: Target, values: np.ndarray) -> str | None:
    """Complete "predictions for ..." if the participants with `values` are too few to evaluate."""
    if not target.class_names:
        if len(values) >= 2 * _MIN_CLASS_SIZE and np.ptp(values):
            return None
        return (
            f"{len(values)} participants, too few to validate it. "
            f"The minimum is {2 * _MIN_CLASS_SIZE}, with unequal outcomes."
        )
    counts = target.count_classes(values)
    if min(counts) >= _MIN_CLASS_SIZE:
        return None
    sizes = [f"{count} {name}" for count, name in zip(counts, target.class_names, strict=True)]
    return (
        f"{join_phrases(sizes[::-1])} participants, too few to validate it. "
        f"The minimum is {_MIN_CLASS_SIZE} in each class."
    )
