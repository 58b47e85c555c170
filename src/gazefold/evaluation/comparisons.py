"""Paired comparisons of methods on the participants that both scored (GLCF-Net paper, Table 8)."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gazefold.core.cohort import Cohort
from gazefold.core.result import Result
from gazefold.core.target import DECISION_THRESHOLD
from gazefold.evaluation.performance import get_family_codes
from gazefold.stats.bootstrap import Estimate, bootstrap_statistic
from gazefold.stats.metrics import compute_weighted_auc
from gazefold.stats.significance import adjust_holm, compute_mcnemar_p
from gazefold.stats.target_metrics import create_scorer


class PairedCounts(Result):
    """Numbers of participants that both, one or neither of two methods classified correctly."""

    both_right: int
    """Both methods are correct."""
    only_first: int
    """Only the first method is correct."""
    only_second: int
    """Only the second method is correct."""
    both_wrong: int
    """Neither method is correct."""


class PairedDifference(Result):
    """Differences of the first method minus the second. `p` is from the exact McNemar test."""

    auc_difference: Estimate
    """The difference in ROC-AUC, first method minus second."""
    accuracy_difference: Estimate
    """The difference in accuracy, first method minus second."""
    counts: PairedCounts
    """The paired counts of correct and incorrect classifications."""
    p: float
    """The p value of the exact McNemar test."""


class MethodComparison(PairedDifference):
    """The paired difference of two named methods, with `p` adjusted over all comparisons."""

    first: str
    """The name of the first method."""
    second: str
    """The name of the second method."""
    p_holm: float
    """`p` with Holm's adjustment over all comparisons."""


class MetricComparison(Result):
    """The paired difference of two methods on three or more classes, or on a continuous outcome."""

    first: str
    """The name of the first method."""
    second: str
    """The name of the second method."""
    metric: str
    """The metric that is compared: `roc_auc` or `r`."""
    difference: Estimate
    """The first method's value minus the second's."""


def compare_pair(
    labels: np.ndarray, first: np.ndarray, second: np.ndarray, families: np.ndarray, seed: int
) -> PairedDifference:
    """Compare two arrays of probabilities for the same participants."""
    first_correct, second_correct = ((values >= DECISION_THRESHOLD) == labels for values in (first, second))
    correct_difference = first_correct.astype(float) - second_correct

    def compute_differences(weights: np.ndarray) -> dict[str, np.ndarray]:
        first_auc, second_auc = (compute_weighted_auc(labels, values, weights) for values in (first, second))
        return {
            "roc_auc": first_auc - second_auc,
            "accuracy": weights @ correct_difference / weights.sum(axis=1),
        }

    differences = bootstrap_statistic(compute_differences, labels, families, seed)
    counts = PairedCounts(
        both_right=(first_correct & second_correct).sum(),
        only_first=(first_correct & ~second_correct).sum(),
        only_second=(~first_correct & second_correct).sum(),
        both_wrong=(~first_correct & ~second_correct).sum(),
    )
    return PairedDifference(
        auc_difference=differences["roc_auc"],
        accuracy_difference=differences["accuracy"],
        counts=counts,
        p=compute_mcnemar_p(counts.only_first, counts.only_second),
    )


def compare_methods(
    predictions: Mapping[str, pl.DataFrame], cohort: Cohort, seed: int
) -> list[MethodComparison] | list[MetricComparison]:
    """Compare the first method in `predictions` with each other one. The order never depends on a score."""
    first_name, *other_names = predictions
    if cohort.target.kind != "binary":
        comparisons = (
            _compare_primary_metric(predictions, first_name, name, cohort, seed) for name in other_names
        )
        return [comparison for comparison in comparisons if comparison]
    differences = {}
    for name in other_names:
        paired = predictions[first_name].join(predictions[name], on="participant", maintain_order="left")
        if paired["label"].n_unique() == len(cohort.classes):
            labels, first, second = (
                paired[column].to_numpy() for column in ("label", "probability", "probability_right")
            )
            differences[name] = compare_pair(labels, first, second, get_family_codes(paired, cohort), seed)
    adjusted_p_values = adjust_holm([difference.p for difference in differences.values()])
    return [
        MethodComparison(first=first_name, second=name, p_holm=p_holm, **dict(difference))
        for (name, difference), p_holm in zip(differences.items(), adjusted_p_values, strict=True)
    ]


def _compare_primary_metric(
    predictions: Mapping[str, pl.DataFrame], first_name: str, second_name: str, cohort: Cohort, seed: int
) -> MetricComparison | None:
    """Return None if the methods share too few participants. Both tables are in the cohort's order."""
    target, tables = cohort.target, (predictions[first_name], predictions[second_name])
    first, second = (
        table.join(other, on="participant", how="semi", maintain_order="left")
        for table, other in (tables, tables[::-1])
    )
    values = target.get_values(first)
    if first.height < 2 or target.find_missing_classes(values):
        return None
    scorer, first_scores, second_scores = (
        create_scorer(target, values),
        *map(target.get_scores, (first, second)),
    )

    def compute_difference(weights: np.ndarray) -> dict[str, np.ndarray]:
        first_values = scorer.compute_primary(first_scores, weights)
        return {"difference": first_values - scorer.compute_primary(second_scores, weights)}

    estimates = bootstrap_statistic(compute_difference, scorer.strata, get_family_codes(first, cohort), seed)
    return MetricComparison(first=first_name, second=second_name, metric=target.primary_metric, **estimates)
