"""`[[analyses]]`: the planned analyses of `gazefold analyze`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from gazefold.config.base import ConfigTable, StringList
from gazefold.exceptions import format_quoted_list
lazy from gazefold._utils.output import sanitize_file_name

AnalysisType = Literal["window", "time-course", "reliability"]

# The built-in measures, with their titles. Any column of `[[measures]]` is a measure too.
MEASURE_TITLES = {
    "aoi_share": "Share of looking time",
    "dwell_ms": "Dwell time (ms)",
    "first_look": "Share of first looks",
    "latency_ms": "Latency of the first look (ms)",
    "longest_look_ms": "Longest look (ms)",
    "switches": "Switches between AOIs",
    "disengagement_ms": "Disengagement latency (ms)",
    "fixation_count": "Number of fixations",
    "fixation_duration_ms": "Mean fixation duration (ms)",
    "saccade_count": "Number of saccades",
    "saccade_amplitude": "Mean saccade amplitude",
    "pupil_change": "Pupil change from baseline",
}
# The measures that require `aoi`, and those that are defined for a time bin.
AOI_MEASURES = ("aoi_share", "dwell_ms", "first_look", "latency_ms", "longest_look_ms", "disengagement_ms")
TIME_COURSE_MEASURES = ("aoi_share", "pupil_change")
# The measures that use each optional key.
MEASURES_BY_KEY = {
    "aoi": (*AOI_MEASURES, "switches", "fixation_count", "fixation_duration_ms"),
    "among": ("aoi_share", "first_look", "switches"),
    "from_aoi": ("disengagement_ms",),
    "baseline_ms": ("pupil_change",),
}
_REQUIRED_KEYS = {"aoi": AOI_MEASURES, "from_aoi": ("disengagement_ms",), "baseline_ms": ("pupil_change",)}
DEFAULT_BIN_MS = 100.0


def _validate_interval(interval: tuple[float, float]) -> tuple[float, float]:
    if interval[1] <= interval[0]:
        raise ValueError("a window is [from, to] in ms, and must end after it starts")
    return interval


TimeInterval = Annotated[tuple[float, float], AfterValidator(_validate_interval)]


class AnalysisConfig(ConfigTable):
    """One `[[analyses]]` table."""

    name: str = Field(min_length=1, max_length=60)
    """The name in the report, and of the analysis's directory."""
    type: AnalysisType = "window"
    """The kind of analysis."""
    measure: str
    """A built-in measure, such as `aoi_share`, or a column of `[[measures]]`."""
    aoi: StringList = []
    """An AOI or an AOI group. Several names, or a pattern with `*`, count as one region."""
    among: StringList = []
    """The competing AOIs, for a share, a first look or switches."""
    from_aoi: StringList = []
    """The central AOI, for `disengagement_ms`."""
    compare: StringList = []
    """Trial variables or sheet columns, or `stimulus` or `visit`."""
    covariates: StringList = []
    """Sheet columns to adjust for. A mixed model also accepts trial variables."""
    where: dict[str, StringList] = {}
    """The values to keep, by variable. For a variable of `compare`, this is also the order of the levels."""
    chance: float | None = None
    """The value to test the mean against, if there is no `compare`."""
    window_ms: TimeInterval | None = None
    """The period from the trial's start, without its end. The default is all that `[trials]` keeps."""
    baseline_ms: TimeInterval | None = None
    """The baseline period of `pupil_change`. It may precede `[trials] window_ms`."""
    bin_ms: PositiveFloat | None = None
    """The width of a time course's bins. The default is 100, and at most 5,000 bins are allowed."""
    model: Literal["means", "mixed"] = "means"
    """For a window: whether the participants' means enter a linear model, or single trials a mixed model."""
    permutations: int = Field(10_000, ge=99, le=1_000_000)
    """The number of permutations of a cluster test. The seed is that of `[evaluation]`."""

    @property
    def directory_name(self) -> str:
        """The name of the analysis's subdirectory in the output."""
        return sanitize_file_name(self.name)

    @property
    def has_test(self) -> bool:
        """Whether there is a null hypothesis. Pupil change is tested against zero by default."""
        return bool(self.compare) or self.chance is not None or self.measure == "pupil_change"

    @model_validator(mode="after")
    def _validate_measure_keys(self) -> Self:
        if self.type == "time-course" and self.measure not in TIME_COURSE_MEASURES:
            raise ValueError(
                f'measure is "{self.measure}"; a time course needs {format_quoted_list(TIME_COURSE_MEASURES)}'
            )
        for key, measures in _REQUIRED_KEYS.items():
            if self.measure in measures and not getattr(self, key):
                raise ValueError(f'measure "{self.measure}" needs {key}')
        for key, measures in MEASURES_BY_KEY.items():
            # An unknown measure is reported later, when the columns of `[[measures]]` are known.
            if getattr(self, key) and self.measure in MEASURE_TITLES.keys() - measures:
                raise ValueError(f'{key} does not apply to measure "{self.measure}"')
        return self

    @model_validator(mode="after")
    def _validate_design_keys(self) -> Self:
        if self.bin_ms is not None and self.type != "time-course":
            raise ValueError('bin_ms needs type = "time-course"')
        if self.model == "mixed" and self.type != "window":
            raise ValueError('model = "mixed" needs type = "window"')
        if self.chance is not None and (self.compare or self.type == "reliability"):
            raise ValueError("chance applies to a window or a time course without compare")
        if self.type == "reliability" and self.covariates:
            raise ValueError('covariates does not apply to type = "reliability"')
        variables = [*self.compare, *self.covariates]
        if repeated := sorted({name for name in variables if variables.count(name) > 1}):
            raise ValueError(f"{format_quoted_list(repeated)} occurs twice in compare and covariates")
        return self


def _validate_unique_names(analyses: list[AnalysisConfig]) -> list[AnalysisConfig]:
    # Windows and macOS ignore case in directory names.
    names_by_directory = {"figures": "the directory of the figures"}
    for analysis in analyses:
        if (key := analysis.directory_name.casefold()) in names_by_directory:
            raise ValueError(f'name "{analysis.name}" is already used by {names_by_directory[key]}')
        names_by_directory[key] = f'the analysis "{analysis.name}"'
    return analyses


AnalysisList = Annotated[list[AnalysisConfig], AfterValidator(_validate_unique_names)]
