"""The metrics of each kind of target, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from gazefold.core.target import BinaryTarget, MulticlassTarget, Target, TargetKind
from gazefold.stats.bootstrap import CROSS_VALIDATION_VARIANCE_INFLATION, Estimate, bootstrap_statistic
from gazefold.stats.metrics import compute_metric_limits, compute_weighted_auc, compute_weighted_metrics
from gazefold.stats.regression_metrics import (
    compute_correlation_limits,
    compute_regression_limits,
    compute_weighted_correlation,
    compute_weighted_regression_metrics,
)
from gazefold.stats.small_sample import Limits, compute_auc_limits, compute_mean_limits, widen_estimate


@dataclass(frozen=True)
class Scorer[TargetT: Target](ABC):
    """Evaluates predictions of the participants whose true `values` it holds.

    `scores` are as `Target.get_scores` returns them, and `weights` have the shape (resample, participant).
    """

    target: TargetT
    values: np.ndarray

    @property
    def strata(self) -> np.ndarray:
        """The strata of the bootstrap."""
        return self.values

    @abstractmethod
    def compute_metrics(self, scores: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Compute every metric for each row of `weights`."""

    @abstractmethod
    def compute_limits(self, scores: np.ndarray) -> dict[str, Limits]:
        """Compute the small-sample limits of every metric."""

    def compute_primary(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Compute the target's primary metric for each row of `weights`."""
        return np.mean(self.compute_contrast_metrics(scores, weights), axis=0)

    def compute_primary_limits(self, scores: np.ndarray) -> Limits:
        """Compute the small-sample limits of the primary metric."""
        return self.compute_limits(scores)[self.target.primary_metric]

    def compute_point_metrics(self, scores: np.ndarray) -> dict[str, float]:
        """Compute every metric without an interval."""
        metrics = self.compute_metrics(scores, np.ones((1, len(scores))))
        return {name: values.item() for name, values in metrics.items()}

    def compute_point_primary(self, scores: np.ndarray) -> float:
        """Compute the primary metric without an interval."""
        return self.compute_primary(scores, np.ones((1, len(scores)))).item()

    def estimate_primary(
        self, scores: Mapping[str, np.ndarray], families: np.ndarray, seed: int
    ) -> dict[str, Estimate]:
        """Bootstrap the primary metric of each array of cross-validated `scores`, on shared resamples."""

        def compute_all(weights: np.ndarray) -> dict[str, np.ndarray]:
            return {name: self.compute_primary(values, weights) for name, values in scores.items()}

        return {
            name: widen_estimate(estimate, self.compute_primary_limits(scores[name]))
            for name, estimate in bootstrap_statistic(compute_all, self.strata, families, seed).items()
        }

    def compute_contrast_metrics(self, scores: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Compute the primary metric of each contrast, for each row of `weights`."""
        aucs = []
        for contrast, probability in zip(
            self.target.split_values(self.values), self.target.split_scores(scores), strict=True
        ):
            # The label -1 omits the other classes without copying `weights`.
            labels = np.full(len(probability), -1)
            labels[contrast.rows] = contrast.values
            aucs.append(compute_weighted_auc(labels, probability, weights))
        return aucs


class _BinaryScorer(Scorer[Target]):
    def compute_metrics(self, scores: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        return compute_weighted_metrics(self.values, scores, weights)

    def compute_limits(self, scores: np.ndarray) -> dict[str, Limits]:
        return compute_metric_limits(self.values, scores)


class _MulticlassScorer(Scorer[MulticlassTarget]):
    def compute_metrics(self, scores: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        is_member = self.values[:, None] == np.arange(scores.shape[1])
        correct_counts = weights @ (is_member * (scores.argmax(axis=1) == self.values)[:, None])
        with np.errstate(invalid="ignore"):
            recalls = correct_counts / (weights @ is_member)
        pairwise_aucs = self.compute_contrast_metrics(scores, weights)
        rest_aucs = [
            compute_weighted_auc(labels, probability, weights)
            for labels, probability in zip(is_member.T, scores.T, strict=True)
        ]
        return {
            "roc_auc": np.mean(pairwise_aucs, axis=0),
            **dict(zip(self.target.pairwise_metrics, pairwise_aucs, strict=True)),
            "roc_auc_ovr": np.mean(rest_aucs, axis=0),
            "accuracy": correct_counts.sum(axis=1) / weights.sum(axis=1),
            "balanced_accuracy": recalls.mean(axis=1),
        }

    def compute_limits(self, scores: np.ndarray) -> dict[str, Limits]:
        metrics, sizes = self.compute_point_metrics(scores), self.target.count_classes(self.values)
        is_correct = scores.argmax(axis=1) == self.values
        # A macro average is treated as one ROC-AUC of two classes that share the participants equally.
        half_count = len(self.values) / 2
        return {
            **{name: compute_auc_limits(metrics[name], half_count, half_count) for name in _MACRO_AUCS},
            **{
                name: compute_auc_limits(metrics[name], sizes[lower], sizes[upper])
                for name, (lower, upper) in zip(self.target.pairwise_metrics, self.target.pairs, strict=True)
            },
            "accuracy": compute_mean_limits(is_correct),
            "balanced_accuracy": compute_mean_limits(
                *(is_correct[self.values == label] for label in range(len(sizes)))
            ),
        }


class _ContinuousScorer(Scorer[Target]):
    @property
    def strata(self) -> np.ndarray:
        """One stratum: the distribution of the outcome is part of the sampling error of its metrics."""
        return np.zeros(len(self.values), int)

    def compute_metrics(self, scores: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        return compute_weighted_regression_metrics(self.values, scores, weights)

    def compute_limits(self, scores: np.ndarray) -> dict[str, Limits]:
        return compute_regression_limits(self.values, scores)

    def compute_contrast_metrics(self, scores: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        return [compute_weighted_correlation(self.values, scores, weights)]

    def compute_primary_limits(self, scores: np.ndarray) -> Limits:
        return compute_correlation_limits(self.compute_point_primary(scores), len(scores))


_MACRO_AUCS = ("roc_auc", "roc_auc_ovr")
_SCORER_TYPES: dict[TargetKind, type[Scorer]] = {
    "binary": _BinaryScorer,
    "multiclass": _MulticlassScorer,
    "continuous": _ContinuousScorer,
}


def create_scorer(target: Target, values: np.ndarray) -> Scorer:
    """Return the scorer of `target` for participants with the true `values`."""
    return _SCORER_TYPES[target.kind](target, values)


def estimate_metrics(
    values: np.ndarray,
    scores: np.ndarray,
    families: np.ndarray,
    seed: int,
    *,
    target: Target = BinaryTarget(),  # noqa: B008
    variance_inflation: float = CROSS_VALIDATION_VARIANCE_INFLATION,
) -> dict[str, Estimate]:
    """Bootstrap every metric of `target`, and widen it to its small-sample limits."""
    scorer = create_scorer(target, values)
    statistic, limits = partial(scorer.compute_metrics, scores), scorer.compute_limits(scores)
    estimates = bootstrap_statistic(
        statistic, scorer.strata, families, seed, variance_inflation=variance_inflation
    )
    return {name: widen_estimate(estimate, limits[name]) for name, estimate in estimates.items()}
