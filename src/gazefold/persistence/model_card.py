"""The model card: cross-validated performance as aggregates, without participant IDs.

These classes are the schema of the card in model files and review databases. A change to them, or to the
`Conclusion` and `SubgroupMetrics` that they share with the audit, needs a migration.
"""

import math
from itertools import pairwise
from typing import Literal, NotRequired, TypedDict

import numpy as np
from pydantic import ConfigDict, Field, JsonValue

from gazefold.analyses.audit.result import Conclusion
from gazefold.core.result import Result, Statistic, create_optional_field
from gazefold.core.sex import normalize_sex
from gazefold.core.target import DECISION_THRESHOLD, Target, TargetKind, create_target
from gazefold.evaluation.performance import SubgroupMetrics
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.stats.bootstrap import Estimate

# Fixed a priori: thresholds tuned on the held-out scores would bias their sensitivity and specificity.
_OPERATING_THRESHOLDS = {"more sensitive": 0.3, "balanced": DECISION_THRESHOLD, "more specific": 0.7}
_SCORE_BAND_EDGES = (0.0, 0.2, 0.35, DECISION_THRESHOLD, 0.65, 0.8, 1.0)

type InputKind = Literal["gaze", "scanpath images", "faces", "measures"]


class TrainingCohort(Result):
    """Size of the training cohort, and its summary by group, which is stored as provenance only."""

    participants: int
    """The number of training participants."""
    class_sizes: list[int]
    """The size of each class, indexed by label."""
    groups: list[JsonValue]
    """The demographics and data quality of each group."""


class SubgroupPerformance(SubgroupMetrics):
    """Held-out performance among the participants whose sheet `column` has one `value`."""

    # It is built from the audit's result, whose other fields are not part of the stored format.
    model_config = ConfigDict(extra="ignore")

    column: str
    """The column that defines the subgroup."""
    value: str
    """The subgroup's value, or the name of its range."""


class RangePerformance(SubgroupPerformance):
    """Held-out performance for `low` <= `column` < `high`. None is an unbounded end."""

    low: float | None
    """The lower limit, inclusive."""
    high: float | None
    """The upper limit, exclusive."""

    def __contains__(self, value: float) -> bool:
        lower_bound = -math.inf if self.low is None else self.low
        return lower_bound <= value < (math.inf if self.high is None else self.high)


class OperatingPoint(Result):
    """Held-out sensitivity and specificity at a fixed threshold."""

    name: str
    """The name that the review app shows."""
    threshold: float
    """The lowest probability that counts as a positive result."""
    sensitivity: Statistic
    """The proportion of cases at or above the threshold."""
    specificity: Statistic
    """The proportion of controls below the threshold."""


class ScoreBand(Result):
    """Number of held-out participants with a score from `low` to `high`, and of correct classifications."""

    low: float
    """The lower limit of the scores."""
    high: float
    """The upper limit of the scores."""
    participants: int
    """The number of participants with such a score."""
    correct_count: int = Field(alias="right")
    """How many of them were classified correctly."""


class ModelCard(Result):
    """Provenance and cross-validated performance of a saved model.

    Attributes
    ----------
    method, description : str
        Name of the method, with its variant, and its description for a methods section.
    study : str
        Name of the training study.
    classes : list of str
        Class names, indexed by label.
    input_kind : {"gaze", "scanpath images", "faces", "measures"}
        Kind of data that the model scores.
    cohort : TrainingCohort
    evaluation : dict
        Cross-validation settings, stored as provenance only.
    metrics : dict of str to Estimate
    conclusion : {"adds", "not-shown-to-add", "inseparable", "not-above-chance", "unchecked"}
        The audit's conclusion.
    verdict : list of str
        The sentences that state and explain the conclusion.
    subgroups : list of SubgroupPerformance
    operating_points : list of OperatingPoint
    score_bands : list of ScoreBand
    versions : dict of str to str
        Package versions at training time.
    """

    method: str
    description: str
    study: str
    classes: list[str]
    input_kind: InputKind = Field(alias="takes")
    cohort: TrainingCohort
    evaluation: dict[str, JsonValue]
    metrics: dict[str, Estimate]
    conclusion: Conclusion
    verdict: list[str]
    subgroups: list[RangePerformance | SubgroupPerformance]
    operating_points: list[OperatingPoint]
    score_bands: list[ScoreBand]
    versions: dict[str, str]
    outcome: str | None = create_optional_field()
    """The name of a continuous target. `classes` is then empty."""
    error_bound: float | None = create_optional_field()
    """The 95th percentile of the absolute held-out errors of a continuous target."""
    has_participant_data: bool | None = create_optional_field()
    """True if the model file contains the features of individual training participants."""

    @property
    def target(self) -> Target:
        """The variable that the model predicts."""
        return create_target(self.classes, self.outcome)

    @property
    def target_kind(self) -> TargetKind:
        """The kind of `target`. Only a binary model has operating points and score bands."""
        return self.target.kind

    @property
    def score_titles(self) -> list[str]:
        """The display name of each of the target's `score_columns`."""
        if self.outcome:
            return [f"Predicted {self.outcome}"]
        return ["Score"] if self.target_kind == "binary" else self.classes

    def select_subgroups(self, age: float | None, sex: str | None) -> list[SubgroupPerformance]:
        """Select the subgroups that contain a participant of this `age` and `sex`."""

        def contains_participant(subgroup: SubgroupPerformance) -> bool:
            if subgroup.column == "age":
                return age is not None and isinstance(subgroup, RangePerformance) and age in subgroup
            return subgroup.column == "sex" and normalize_sex(subgroup.value) == normalize_sex(sex or "")

        return list(filter(contains_participant, self.subgroups))

    def validate_sex(self, sex: str) -> None:
        """Raise InputError unless `sex` is a word for female or male, or a value of the training sheet."""
        sheet_values = (
            normalize_sex(subgroup.value) for subgroup in self.subgroups if subgroup.column == "sex"
        )
        expected = dict.fromkeys(["female", "male", *sheet_values])
        if normalize_sex(sex) not in expected:
            raise InputError(f'--sex is "{sex}"; expected {format_quoted_list(expected)}.')

    def get_score_band(self, probability: float) -> ScoreBand:
        """Return the score band that contains `probability`."""
        return [band for band in self.score_bands if band.low <= probability][-1]


class ModelCardDict(TypedDict):
    """A `ModelCard` in JSON types, under its stored keys."""

    method: str
    description: str
    study: str
    classes: list[str]
    outcome: NotRequired[str]
    error_bound: NotRequired[float]
    has_participant_data: NotRequired[bool]
    takes: InputKind
    cohort: dict[str, JsonValue]
    evaluation: dict[str, JsonValue]
    metrics: dict[str, dict[str, float | None]]
    conclusion: Conclusion
    verdict: list[str]
    subgroups: list[dict[str, JsonValue]]
    operating_points: list[dict[str, JsonValue]]
    score_bands: list[dict[str, float]]
    versions: dict[str, str]


def compute_operating_points(labels: np.ndarray, probabilities: np.ndarray) -> list[OperatingPoint]:
    return [
        OperatingPoint(
            name=name,
            threshold=threshold,
            sensitivity=np.mean(probabilities[labels == 1] >= threshold),
            specificity=np.mean(probabilities[labels == 0] < threshold),
        )
        for name, threshold in _OPERATING_THRESHOLDS.items()
    ]


def compute_score_bands(labels: np.ndarray, probabilities: np.ndarray) -> list[ScoreBand]:
    is_correct = (probabilities >= DECISION_THRESHOLD) == labels
    band_indices = np.searchsorted(_SCORE_BAND_EDGES[1:-1], probabilities, side="right")
    return [
        ScoreBand(
            low=low,
            high=high,
            participants=np.sum(band_indices == index),
            correct_count=is_correct[band_indices == index].sum(),
        )
        for index, (low, high) in enumerate(pairwise(_SCORE_BAND_EDGES))
    ]
