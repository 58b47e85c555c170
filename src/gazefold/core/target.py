"""The variable that methods predict: two classes, three or more classes, or a continuous outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
lazy from scipy.special import expit, softmax

from gazefold._utils.formatting import METRIC_TITLES, join_phrases

type TargetKind = Literal["binary", "multiclass", "continuous"]

ALL_TARGET_KINDS: tuple[TargetKind, ...] = ("binary", "multiclass", "continuous")
# A probability at or above this value is classified as positive.
DECISION_THRESHOLD = 0.5
_MAX_OUTCOME_STRATA, _MIN_STRATUM_SIZE = 10, 5
_MIN_PROBABILITY = 1e-9


def compute_class_weights(labels: np.ndarray) -> np.ndarray:
    """Return sample weights with mean 1 that give every class the same total weight."""
    # scikit-learn's `compute_sample_weight` spends 200 times as long, in input validation, on every fit.
    class_sizes = np.bincount(labels)
    return len(labels) / (np.count_nonzero(class_sizes) * class_sizes[labels])


class Contrast(NamedTuple):
    """One dimension of a target: a pair of classes, or the outcome. Linear models fit each separately."""

    target: BinaryTarget | ContinuousTarget
    # The mask of the participants who take part, and their values in `target`.
    rows: np.ndarray
    values: np.ndarray


class Target(Protocol):
    """The operations of splitting, training and evaluation that depend on the type of target.

    Attributes
    ----------
    kind : {"binary", "multiclass", "continuous"}
    column : str
        The column of `Cohort.participants` that holds the values.
    headline_metrics : tuple of str
        The metrics of summary tables. The audit tests the first, which is `chance_level` without an effect.
    class_names : tuple of str
        The name of each label. A continuous target has none.
    """

    kind: ClassVar[TargetKind]
    column: ClassVar[str] = "label"
    headline_metrics: ClassVar[tuple[str, ...]]
    chance_level: ClassVar[float] = 0.5

    @property
    def class_names(self) -> tuple[str, ...]: ...

    @property
    def score_columns(self) -> tuple[str, ...]:
        """The columns of a table of predictions."""

    @property
    def metric_titles(self) -> Mapping[str, str]:
        """The display name of each metric, in the order of reports."""

    @property
    def contrast_names(self) -> Sequence[tuple[str, ...]]:
        """For each contrast, the names of its lower and its upper end."""

    @property
    def description(self) -> str:
        """A noun phrase for messages."""

    @property
    def primary_metric(self) -> str:
        """The metric that the audit tests."""
        return self.headline_metrics[0]

    def get_values(self, participants: pl.DataFrame) -> np.ndarray:
        """Return the target value of each row."""
        return participants[self.column].to_numpy()

    def get_scores(self, predictions: pl.DataFrame) -> np.ndarray:
        """Return the prediction of each row: a number, or a row of class probabilities."""
        return predictions[self.score_columns[0]].to_numpy()

    def tabulate_scores(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Return `scores` by column name. It is the inverse of `get_scores`."""
        return dict(zip(self.score_columns, np.atleast_2d(scores.T), strict=True))

    def compute_strata(self, values: np.ndarray) -> np.ndarray:
        """Return each value's stratum for the assignment of folds, as an integer from 0."""
        return values

    def get_strata(self, participants: pl.DataFrame) -> np.ndarray:
        """Return each row's stratum for the assignment of folds."""
        return self.compute_strata(self.get_values(participants))

    def compute_groups(self, values: np.ndarray) -> np.ndarray:
        """Return the class of each value, or 0 and 1 for the lower and the upper half of an outcome."""
        return values

    def compute_weights(self, values: np.ndarray) -> np.ndarray:
        """Return training weights with mean 1, which balance any classes."""
        return compute_class_weights(values)

    def count_classes(self, values: np.ndarray) -> list[int]:
        """Count each label, in the order of `class_names`. Missing labels are ignored."""
        return [int((values == label).sum()) for label in range(len(self.class_names))]

    def find_missing_classes(self, values: np.ndarray) -> list[str]:
        """Return the names of the classes that do not occur in `values`."""
        counts = zip(self.class_names, self.count_classes(values), strict=True)
        return [name for name, count in counts if not count]

    def split_values(self, values: np.ndarray) -> list[Contrast]:
        """Return the contrasts of `values`."""

    def split_scores(self, scores: np.ndarray) -> list[np.ndarray]:
        """Return every participant's score on each contrast: a probability, or the predicted outcome."""
        return [scores]

    def combine_linear_scores(self, linear_scores: Sequence[np.ndarray]) -> np.ndarray:
        """Convert each contrast's log odds, or the predicted outcome, to scores."""


@dataclass(frozen=True)
class BinaryTarget(Target):
    """A two-class target, stored as 0 or 1 in the `label` column.

    Parameters
    ----------
    class_names : tuple of str, default ("negative", "positive")
        Names of label 0 and label 1.
    """

    class_names: tuple[str, ...] = ("negative", "positive")

    kind = "binary"
    headline_metrics = ("roc_auc", "sensitivity", "specificity")
    score_columns = ("probability",)
    metric_titles = METRIC_TITLES
    description = "two classes"

    @property
    def negative_class(self) -> str:
        """Name of label 0."""
        return self.class_names[0]

    @property
    def positive_class(self) -> str:
        """Name of label 1."""
        return self.class_names[1]

    @property
    def contrast_names(self) -> list[tuple[str, ...]]:
        return [self.class_names]

    def encode_response(self, values: np.ndarray) -> np.ndarray:
        """Return -1 or 1, which has mean 0 and variance 1 under class weights."""
        return 2.0 * values - 1

    def split_values(self, values: np.ndarray) -> list[Contrast]:
        return [Contrast(self, np.ones(len(values), bool), values)]

    def combine_linear_scores(self, linear_scores: Sequence[np.ndarray]) -> np.ndarray:
        return expit(linear_scores[0])


@dataclass(frozen=True)
class MulticlassTarget(Target):
    """Three or more classes, stored as indices in the `label` column. Each pair of classes is a contrast.

    Parameters
    ----------
    class_names : tuple of str
    """

    class_names: tuple[str, ...] = ()

    kind = "multiclass"
    headline_metrics = ("roc_auc", "balanced_accuracy")

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The two labels of each contrast."""
        return list(combinations(range(len(self.class_names)), 2))

    @property
    def contrast_names(self) -> list[tuple[str, ...]]:
        return [(self.class_names[lower], self.class_names[upper]) for lower, upper in self.pairs]

    @property
    def pairwise_metrics(self) -> list[str]:
        """The name of each contrast's ROC-AUC."""
        return [f"roc_auc:{lower} vs {upper}" for lower, upper in self.contrast_names]

    @property
    def score_columns(self) -> tuple[str, ...]:
        return tuple(f"probability_{name}" for name in self.class_names)

    @property
    def metric_titles(self) -> dict[str, str]:
        pairwise_titles = (f"ROC-AUC, {lower} against {upper}" for lower, upper in self.contrast_names)
        return {
            "roc_auc": "Macro ROC-AUC",
            **dict(zip(self.pairwise_metrics, pairwise_titles, strict=True)),
            "roc_auc_ovr": "Macro ROC-AUC, each class against the rest",
            **{name: METRIC_TITLES[name] for name in ("accuracy", "balanced_accuracy")},
        }

    @property
    def description(self) -> str:
        return f"the {len(self.class_names)} classes {join_phrases(self.class_names)}"

    def get_scores(self, predictions: pl.DataFrame) -> np.ndarray:
        return predictions.select(self.score_columns).to_numpy()

    def split_values(self, values: np.ndarray) -> list[Contrast]:
        contrasts = []
        for pair, names in zip(self.pairs, self.contrast_names, strict=True):
            rows = np.isin(values, pair)
            contrasts.append(Contrast(BinaryTarget(names), rows, (values[rows] == pair[1]).astype(int)))
        return contrasts

    def split_scores(self, scores: np.ndarray) -> list[np.ndarray]:
        """Return the probability of each pair's upper class, given that the class is one of the two."""
        scores = scores.clip(_MIN_PROBABILITY)
        return [scores[:, upper] / (scores[:, lower] + scores[:, upper]) for lower, upper in self.pairs]

    def combine_linear_scores(self, linear_scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return the probabilities whose pairwise log odds are nearest to the given ones in least squares."""
        identity = np.eye(len(self.class_names))
        incidence = np.array([identity[upper] - identity[lower] for lower, upper in self.pairs])
        return softmax(np.column_stack(linear_scores) @ incidence / len(identity), axis=1)


@dataclass(frozen=True)
class ContinuousTarget(Target):
    """A number, such as a severity score, stored in the `outcome` column.

    Parameters
    ----------
    name : str, default "outcome"
        The header of the sheet's column.
    """

    name: str = "outcome"

    kind = "continuous"
    column = "outcome"
    headline_metrics = ("r", "r2", "mae")
    chance_level = 0.0
    class_names = ()
    score_columns = ("prediction",)

    @property
    def metric_titles(self) -> dict[str, str]:
        return {"r": "Pearson r", "r2": "R²", "mae": "MAE"}

    @property
    def contrast_names(self) -> list[tuple[str, ...]]:
        return [(f"lower {self.name}", f"higher {self.name}")]

    @property
    def description(self) -> str:
        return f'the continuous outcome "{self.name}"'

    def compute_strata(self, values: np.ndarray) -> np.ndarray:
        """Return quantile bins. Folds with unequal means would bias the pooled correlation downward."""
        count = int(np.clip(len(values) // _MIN_STRATUM_SIZE, 1, _MAX_OUTCOME_STRATA))
        return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)

    def compute_groups(self, values: np.ndarray) -> np.ndarray:
        median = np.median(values)
        return (values > median if values.max() > median else values >= median).astype(int)

    def compute_weights(self, values: np.ndarray) -> np.ndarray:
        return np.ones(len(values))

    def encode_response(self, values: np.ndarray) -> np.ndarray:
        """Return z-scores."""
        return (values - values.mean()) / (values.std() or 1)

    def split_values(self, values: np.ndarray) -> list[Contrast]:
        return [Contrast(self, np.ones(len(values), bool), values)]

    def combine_linear_scores(self, linear_scores: Sequence[np.ndarray]) -> np.ndarray:
        return linear_scores[0]


def create_target(class_names: Sequence[str], outcome: str | None = None) -> Target:
    """Return the continuous target named `outcome` if there is one, and otherwise that of `class_names`."""
    if outcome:
        return ContinuousTarget(outcome)
    return (MulticlassTarget if len(class_names) > 2 else BinaryTarget)(tuple(class_names))
