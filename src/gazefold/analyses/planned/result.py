"""Result types of the planned analyses."""

import math
from typing import Literal

import polars as pl
from pydantic import Field

from gazefold.analyses.summary.result import ExclusionSummary
from gazefold.config.analyses import AnalysisConfig
from gazefold.core.result import Result, Statistic
from gazefold.stats.bootstrap import Interval

TEST_COLUMNS = ("estimate", "low", "high", "statistic", "df", "p", "p_adjusted")


class Replication(Result):
    """Participants for 80% power at the effect size, and at the end of its interval that is nearer to zero.

    A size is None if it exceeds 100,000 or, for the latter, if the interval contains zero.
    """

    participants: int | None
    """The sample size at the estimated effect size."""
    cautious_participants: int | None
    """The sample size at the end of its interval that is nearer to zero."""
    is_per_group: bool
    """Whether the sizes are for each group, instead of the total."""


class Effect(Result):
    """The test of one term. A statistic that does not apply is NaN.

    Attributes
    ----------
    estimate, low, high : float
        The contrast in the measure's unit, or a reliability coefficient, with its 95% interval.
    statistic : float
        The value of `statistic_name`. "mass" is the sum of the t values of a time course's largest cluster.
    df, numerator_df : float
        Degrees of freedom. Only F has the latter.
    p_adjusted : float
        Holm's adjustment over the terms of all planned analyses.
    adjustments : list of Adjustment
        The same test with further covariates.
    """

    term: str
    """The name of the main effect, interaction or contrast."""
    participants: int
    """The number of participants in the test."""
    estimate: Statistic = math.nan
    low: Statistic = math.nan
    high: Statistic = math.nan
    statistic_name: Literal["t", "F", "mass"] = "t"
    """The kind of test statistic."""
    statistic: Statistic = math.nan
    df: Statistic = math.nan
    numerator_df: Statistic = math.nan
    p: Statistic = math.nan
    """The unadjusted p value."""
    p_adjusted: Statistic = math.nan
    effect_size_name: Literal["d", "dz", "r", "partial η²"] | None = None
    """The kind of standardized effect size."""
    effect_size: Interval | None = None
    replication: Replication | None = None
    adjustments: list[Adjustment] = []


class Adjustment(Result):
    """An effect with one more covariate in the model, or the reason why it cannot be estimated."""

    adjusted_for: str
    """The additional covariate."""
    effect: Effect | None = None
    message: str | None = None
    """Why the adjusted effect cannot be estimated."""


class CellSummary(Result):
    """The unadjusted mean of the participants in one group and condition, in each time bin."""

    group: str
    """The levels of the variables between participants."""
    condition: str
    """The levels of the variables within participants."""
    participants: list[int]
    """The number of participants with a value."""
    mean: list[Statistic]
    """The mean of the participants' values."""
    deviation: list[Statistic]
    """The standard deviation of the participants' values."""
    low: list[Statistic]
    """The lower limit of the mean's 95% confidence interval."""
    high: list[Statistic]
    """The upper limit of the mean's 95% confidence interval."""

    @property
    def label(self) -> str:
        """The group and the condition."""
        return ", ".join(filter(None, [self.group, self.condition])) or "All"


class Cluster(Result):
    """Adjacent bins whose t values exceed the threshold. `end_ms` is the end of the last bin."""

    start_ms: float
    """The start of the first bin."""
    end_ms: float
    """The end of the last bin."""
    mass: float
    """The sum of the t values."""
    p: float
    """The permutation p value."""


class TimeCourse(Result):
    """The estimate and t value of one term in each bin, and its clusters."""

    term: str
    """The name of the contrast."""
    test: Literal["t", "Welch", "score"]
    """The kind of t value."""
    estimate: list[Statistic]
    """The contrast in each bin."""
    t: list[Statistic]
    """The t value in each bin."""
    clusters: list[Cluster]


class ReliabilityCurve(Result):
    """The reliability of a mean of `trials` trials, and the number of participants behind each value."""

    label: str
    """The name of the curve."""
    trials: list[int]
    """The numbers of trials."""
    reliability: list[Interval]
    """The reliability for each number of trials."""
    participants: list[int]
    """The number of participants for each number of trials."""


class PlannedResult(Result):
    """One planned analysis.

    Attributes
    ----------
    settings : AnalysisConfig
        The `[[analyses]]` table.
    measure : str
        Title of the measure, with its unit.
    message : str or None
        Why the analysis has no result. All that follows is then empty.
    notes : list of str
        Parts that were omitted or simplified, and why.
    covariates : list of str
        The variables that every effect is adjusted for.
    time_ms : list of float
        The start of each bin of a time course.
    participant_table, trial_table : polars.DataFrame or None
        Each participant's and each trial's values, with their variables. They are not serialized.
    """

    settings: AnalysisConfig
    measure: str = ""
    message: str | None = None
    notes: list[str] = []
    participants: int = 0
    """The number of participants in the analysis."""
    trials: int | None = None
    """The number of trials in the analysis, if the measure comes from trials."""
    covariates: list[str] = []
    exclusions: list[ExclusionSummary] = []
    effects: list[Effect] = []
    cells: list[CellSummary] = []
    time_ms: list[float] = []
    time_courses: list[TimeCourse] = []
    reliability_curves: list[ReliabilityCurve] = []
    participant_table: pl.DataFrame | None = Field(None, exclude=True)
    trial_table: pl.DataFrame | None = Field(None, exclude=True)
    # For plots: `participant`, `group`, `condition`, `value` and, with a continuous variable, `score`.
    points: pl.DataFrame | None = Field(None, exclude=True)
    score_name: str | None = None
    """The name of the continuous variable of `compare`, if there is one."""


class PlannedResults(Result):
    """The planned analyses of a study, by name."""

    analyses: dict[str, PlannedResult]
    """The result of each planned analysis, by name."""

    @property
    def tests(self) -> pl.DataFrame:
        """The contents of `tests.csv`."""
        rows = [
            (name, effect.term, *(getattr(effect, column) for column in TEST_COLUMNS))
            for name, analysis in self.analyses.items()
            for effect in analysis.effects
        ]
        schema = {"analysis": pl.String, "term": pl.String} | dict.fromkeys(TEST_COLUMNS, pl.Float64)
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def _repr_html_(self) -> str:
        return self.tests._repr_html_()
