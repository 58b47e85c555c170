"""Result types of the audit. Aliases are the keys in `results.json`."""

from typing import Any, Literal

import polars as pl
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from gazefold.core.result import Result, Statistic, create_optional_field
from gazefold.evaluation.performance import SubgroupMetrics
from gazefold.stats.bootstrap import Estimate, Interval

Conclusion = Literal["not-above-chance", "inseparable", "not-shown-to-add", "adds", "unchecked"]


# The keys of a continuous outcome, whose primary metric is r.
_CORRELATION_KEYS = {
    "roc_auc": "r",
    "auc_difference": "r_difference",
    "adjusted_auc": "adjusted_r",
    "shuffled_aucs": "shuffled_rs",
}


class PrimaryMetricResult(Result):
    """A result in the target's primary metric, after which its keys are named."""

    metric: str = Field(default="roc_auc", exclude=True)
    """`roc_auc`, or `r` for a continuous outcome."""

    @model_serializer(mode="wrap")
    def _rename_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        keys = _CORRELATION_KEYS if self.metric == "r" else {}
        return {keys.get(key, key): value for key, value in serialize(self).items()}


class SharedLevels(Result):
    """How many levels of a categorical confounder, such as recording days, occur in both classes."""

    shared: int
    """The number of levels that occur in both classes."""
    total: int
    """The number of all levels."""


class BaselineResult(PrimaryMetricResult):
    """Cross-validated performance of a model that receives only a confounder."""

    confound: str = Field(alias="name")
    """The baseline's name, such as `confound:date`."""
    description: str = Field(alias="phrase")
    """Its name in reports."""
    input_names: list[str] = Field(alias="inputs")
    """The variables that it receives."""
    has_variance: bool = Field(alias="varies")
    """Whether those variables differ between participants."""
    performance: Estimate = Field(alias="roc_auc")
    """Its cross-validated ROC-AUC. For a continuous outcome, the key is `r`."""
    is_above_chance: bool = Field(alias="separates")
    """Whether the interval of its performance lies above chance."""
    is_disjoint: bool = Field(alias="disjoint")
    """Whether the groups have no level, such as a site or a day, in common."""
    is_inseparable: bool = Field(alias="coincides")
    """Whether it coincides with the group, so that no adjustment can separate the two."""
    shared_levels: SharedLevels | None = None
    """Set if the levels are associated with the class, and some contain only one class."""


class AddedValue(PrimaryMetricResult):
    """A method compared with one baseline. `p` is from the full confounder test."""

    p: float
    """The p value of the confounder test."""
    difference: Estimate = Field(alias="auc_difference")
    """The method's ROC-AUC minus the baseline's. For a continuous outcome, the key is `r_difference`."""
    adjusted: Estimate = Field(alias="adjusted_auc")
    """Its ROC-AUC, adjusted for the confounder. For a continuous outcome, the key is `adjusted_r`."""
    effective_participant_count: float = Field(alias="effective_participants")
    """Kish's effective sample size of the adjusted metric, summed over the classes."""
    is_significant: bool = Field(alias="adds")
    """Whether the method adds information to this baseline."""


class LabelLeakage(Result):
    """A sheet column that predicts the label by its missingness (`filled`) or by its `values`."""

    column: str
    """The column's header."""
    mechanism: Literal["filled", "values"] = Field(alias="how")
    """Whether its missingness or its values predict the label."""
    is_measure: bool | None = create_optional_field("measure")
    """Present, and true, for a column of `[[measures]]`, which methods receive as input."""


class PermutationTest(PrimaryMetricResult):
    """The first repeat's ROC-AUC against its null distribution under permuted labels."""

    observed: float = Field(alias="roc_auc")
    """The observed ROC-AUC of the first repeat. For a continuous outcome, the key is `r`."""
    null_values: list[float] = Field(alias="shuffled_aucs")
    """The ROC-AUC of each permutation. For a continuous outcome, the key is `shuffled_rs`."""
    permutation_count: int = Field(alias="shuffles")
    """The number of permutations."""
    exceedance_count: int = Field(alias="as_good")
    """The number of permutations with at least the observed ROC-AUC."""
    p: float
    """The p value."""


class CalibrationBin(Result):
    """The weighted mean probability and fraction of positives in one quantile bin."""

    participant_count: int = Field(alias="participants")
    """The number of participants in the bin."""
    probability: float
    """Their mean predicted probability."""
    observed: float
    """The proportion of them in the positive class."""


class Calibration(Result):
    """Calibration with balanced class weights. The ideal is a slope of 1 and an intercept of 0."""

    slope: float
    """The slope of a logistic regression of the label on the log odds, or a linear one of the outcome."""
    intercept: Statistic
    """Calibration-in-the-large: the intercept with the slope fixed at 1."""
    bins: list[CalibrationBin]
    """The points of the calibration plot."""


class PredictiveValues(Result):
    """Positive and negative predictive values at one prevalence. Fractions are of the population."""

    prevalence: float
    """The assumed proportion of cases in the population."""
    positive: Interval
    """The proportion of cases among those with a positive result."""
    negative: Interval
    """The proportion of non-cases among those with a negative result."""
    predicted_positive_fraction: Statistic = Field(alias="flagged")
    """The proportion of the population with a positive result."""
    true_positive_fraction: Statistic = Field(alias="flagged_rightly")
    """The proportion of the population who are cases and have a positive result."""


class OperatingPoint(Result):
    """Performance at a target specificity. `threshold` is the median over folds."""

    target_specificity: float = Field(alias="wanted")
    """The specificity for which the threshold was set."""
    required_control_count: None = Field(default=None, alias="controls_needed")
    """Always null, because there are enough controls."""
    threshold: float
    """The median of the folds' thresholds."""
    sensitivity: Estimate
    """The held-out sensitivity at those thresholds."""
    specificity: Estimate
    """The held-out specificity at those thresholds."""


class UnattainableOperatingPoint(Result):
    """A target specificity for which the training folds have too few controls to set a threshold."""

    target_specificity: float = Field(alias="wanted")
    """The requested specificity."""
    required_control_count: int = Field(alias="controls_needed")
    """The number of controls that a threshold would need."""


class SampleSize(Result):
    """The number of participants for which the ROC-AUC interval would have `half_width`."""

    half_width: float
    """Half the width of the interval."""
    participant_count: int = Field(alias="participants")
    """The estimated number of participants."""


class SubgroupResult(SubgroupMetrics):
    """A method's metrics for the participants with one `value` of a sheet `column`."""

    column: str
    """The column that defines the subgroup."""
    value: str
    """The subgroup's value, or the name of its range."""


class BandResult(SubgroupResult):
    """A subgroup of a numeric column, from `low` inclusive to `high` exclusive. None is unbounded."""

    low: float | None
    """The lower limit, inclusive."""
    high: float | None
    """The upper limit, exclusive."""


type AnySubgroupResult = BandResult | SubgroupResult


class SplitMetrics(Result):
    """Metrics over single trials or images."""

    roc_auc: Statistic | None = create_optional_field()
    """The area under the ROC curve."""
    accuracy: Statistic | None = create_optional_field()
    """The proportion that is classified correctly."""
    r: Statistic | None = create_optional_field()
    """The correlation with a continuous outcome."""
    mae: Statistic | None = create_optional_field()
    """The mean absolute error of a continuous outcome."""


class LeakySplitResult(Result):
    """Metrics when trials or images are split at random (`leaky`) and by participant."""

    unit_count: int = Field(alias="units")
    """The number of trials or images."""
    leaky: SplitMetrics
    """The metrics when a participant can be in both the training and the test set."""
    by_participant: SplitMetrics
    """The metrics when participants stay in one fold."""


class MethodAudit(Result):
    """The audit of one method. `added_value` is keyed by baseline name."""

    conclusion: Conclusion
    """The verdict."""
    is_above_chance: bool = Field(alias="above_chance")
    """Whether the method performs better than chance."""
    permutation: PermutationTest | None
    """The permutation test, if it ran."""
    added_value: dict[str, AddedValue] = Field(alias="against")
    """The comparison with each baseline, by baseline name."""
    calibration: Calibration | None
    """How well the scores match the observed values. It is null for three or more classes."""
    pairwise_calibration: list[Calibration] | None = create_optional_field()
    """For three or more classes, the calibration of each pair, in the order of the pairwise ROC-AUCs."""
    predictive_values: list[PredictiveValues]
    """The predictive values at each prevalence."""
    operating_point: OperatingPoint | UnattainableOperatingPoint | None = Field(alias="at_specificity")
    """The performance at `[audit] specificity`."""
    sample_sizes: list[SampleSize] = Field(alias="participants_needed")
    """The cohort sizes that narrower intervals would need."""


class DesignAudit(Result):
    """The findings that depend on the cohort and on no method."""

    baselines: dict[str, BaselineResult]
    label_leakage: list[LabelLeakage] = Field(alias="giveaways")
    imbalance_p_values: dict[str, float | None] = Field(alias="class_against_subgroup")


class AuditResult(DesignAudit):
    """The audit of an evaluation.

    Attributes
    ----------
    baselines : dict of str to BaselineResult
        By baseline name, such as "confound:date".
    label_leakage : list of LabelLeakage
        Sheet columns that predict the label almost perfectly.
    imbalance_p_values : dict of str to float or None
        By sheet column, the p value of Fisher's test of class against subgroup.
    verdict : dict of str to list of str
        By method, the findings as sentences. The first states the conclusion.
    methods : dict of str to MethodAudit
        By method, the tests, calibration and screening statistics.
    subgroups : dict of str to list of SubgroupResult
        By method, the metrics by sex, age band, site and covariate.
    leaky_split : dict of str to LeakySplitResult, or None
        By method, if `[audit] leaky_split` is set.
    baseline_predictions : dict of str to polars.DataFrame
        By baseline name, a table like those of `Evaluation.predictions`. Not serialized.
    """

    verdict: dict[str, list[str]]
    methods: dict[str, MethodAudit]
    subgroups: dict[str, list[AnySubgroupResult]]
    leaky_split: dict[str, LeakySplitResult] | None
    baseline_predictions: dict[str, pl.DataFrame] = Field(default_factory=dict, exclude=True)
