"""The result types of one method, by kind of target."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import polars as pl
from pydantic import BaseModel, JsonValue, field_serializer
lazy from sklearn.metrics import confusion_matrix

from gazefold.core.result import Result, Statistic
from gazefold.core.target import Target, TargetKind
from gazefold.stats.bootstrap import Estimate
from gazefold.stats.metrics import ConfusionCounts, RocCurve, compute_confusion_counts, compute_roc_curve
from gazefold.stats.point_metrics import PointMetrics


class FoldMetrics(PointMetrics):
    """Metrics on the test participants of one fold of one repeat."""

    repeat: int
    """The index of the repeat, from 0."""
    fold: int
    """The index of the fold, from 0."""


class ParticipantPrediction(Result):
    """A pooled held-out prediction. `spread` is its standard deviation over repeats."""

    participant: str
    """The participant's ID."""
    label: int
    """1 for the positive class, and 0 for the comparison class."""
    probability: float
    """The probability of the positive class, averaged over repeats."""
    spread: float | None
    """The standard deviation of the probability over repeats."""


class FoldSummary(Result):
    """The mean and standard deviation of a metric over folds."""

    mean: Statistic
    """The mean over all folds and repeats."""
    deviation: Statistic
    """The standard deviation over all folds and repeats."""


class ClassPrediction(Result):
    """A pooled held-out prediction among three or more classes."""

    participant: str
    """The participant's ID."""
    label: int
    """The index of the participant's class in the study's `classes`."""
    probabilities: list[float]
    """The probability of each class, averaged over repeats."""
    spread: float | None
    """The mean standard deviation of the probabilities over repeats."""


class OutcomePrediction(Result):
    """A pooled held-out prediction of a continuous outcome."""

    participant: str
    """The participant's ID."""
    outcome: float
    """The value in the sheet."""
    prediction: float
    """The predicted value, averaged over repeats."""
    spread: float | None
    """The standard deviation of the prediction over repeats."""


class MethodResult(Result):
    """The performance and description of one method, for any kind of target."""

    metrics: dict[str, Estimate]
    """Participant-level metrics, such as `roc_auc` or `r`, with bootstrap intervals."""
    description: str
    """The method's sentences for a methods section."""
    references: tuple[str, ...]
    """The publications to cite for the method."""
    settings: dict[str, JsonValue]
    """The method's settings, with the defaults filled in."""
    folds: Sequence[object]
    """The metrics of each repeat and fold."""
    fold_summary: dict[str, FoldSummary]
    """The mean and standard deviation of each metric over folds."""
    participants: Sequence[object]
    """The pooled held-out predictions."""
    unscored: dict[str, str]
    """The reason for each participant whom the method could not score."""
    section: str | None
    """Identifies the type of `details`."""
    details: BaseModel | None
    """The value of `Method.summarize`."""

    @classmethod
    def from_predictions(cls, predictions: pl.DataFrame, target: Target, **fields: Any) -> Self:
        """Build the result from the table of `pool_participants`, and the `fields` that it does not give."""
        return cls(participants=predictions.to_dicts(), **fields)

    @field_serializer("details")
    def _serialize_details(self, details: BaseModel | None) -> Any:
        return {} if details is None else details


class BinaryMethodResult(MethodResult):
    """The result of a method on two classes."""

    confusion: ConfusionCounts
    """The confusion matrix of the pooled predictions, at a threshold of 0.5."""
    roc: RocCurve
    """The ROC curve of the pooled predictions."""
    folds: list[FoldMetrics]
    """The metrics of each repeat and fold."""
    participants: list[ParticipantPrediction]
    """The pooled held-out predictions."""

    @classmethod
    def from_predictions(cls, predictions: pl.DataFrame, target: Target, **fields: Any) -> Self:
        labels, probabilities = target.get_values(predictions), target.get_scores(predictions)
        return super().from_predictions(
            predictions,
            target,
            confusion=compute_confusion_counts(labels, probabilities),
            roc=compute_roc_curve(labels, probabilities),
            **fields,
        )


class MulticlassMethodResult(MethodResult):
    """The result of a method on three or more classes."""

    confusion: list[list[int]]
    """Counts of participants: a row for each true class, and a column for each most probable class."""
    participants: list[ClassPrediction]
    """The pooled held-out predictions."""

    @classmethod
    def from_predictions(cls, predictions: pl.DataFrame, target: Target, **fields: Any) -> Self:
        labels, predicted = target.get_values(predictions), target.get_scores(predictions).argmax(axis=1)
        return super().from_predictions(
            predictions.select(
                "participant", "label", "spread", probabilities=pl.concat_list(target.score_columns)
            ),
            target,
            confusion=confusion_matrix(labels, predicted, labels=range(len(target.class_names))),
            **fields,
        )


class ContinuousMethodResult(MethodResult):
    """The result of a method on a continuous outcome."""

    participants: list[OutcomePrediction]
    """The pooled held-out predictions."""


type AnyMethodResult = BinaryMethodResult | MulticlassMethodResult | ContinuousMethodResult

RESULT_TYPES: Mapping[TargetKind, type[AnyMethodResult]] = {
    "binary": BinaryMethodResult,
    "multiclass": MulticlassMethodResult,
    "continuous": ContinuousMethodResult,
}
