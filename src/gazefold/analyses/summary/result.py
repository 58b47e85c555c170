"""Result types of the cohort summary."""

from pydantic import Field

from gazefold.core.exclusions import ExclusionUnit
from gazefold.core.result import Result, Statistic, create_optional_field


class MedianRange(Result):
    """The median and range of the `count` non-null values of a variable."""

    median: Statistic
    """The median."""
    minimum: int | Statistic = Field(alias="least")
    """The minimum."""
    maximum: int | Statistic = Field(alias="most")
    """The maximum."""
    count: int = Field(alias="known")
    """The number of participants who have a value."""


class GroupSummary(Result):
    """The size, counts by sex, age and data quality of one group. None denotes no values."""

    group: str
    """The group's name."""
    participants: int
    """The number of included participants."""
    sex: dict[str, int]
    """The number of participants, by sex."""
    age: MedianRange | None
    """The participants' ages, in the unit of the sheet."""
    outcome: MedianRange | None = create_optional_field()
    """The participants' values of a continuous outcome."""
    quality: dict[str, MedianRange | None]
    """The participants' data quality, by measure."""


class StimulusCounts(Result):
    """The number of participants in each group that have data for a stimulus."""

    stimulus: str
    """The name of the stimulus, after renaming."""
    by_group: dict[str, int]
    """The number of participants, by group."""


class ExclusionSummary(Result):
    """The exclusions with the same unit and reason. `participants` is empty if the unit is a row."""

    unit: ExclusionUnit
    """What was excluded."""
    reason: str
    """Why it was excluded."""
    count: int
    """The number of excluded units."""
    by_group: dict[str, int]
    """The number of excluded units, by group."""
    participants: list[str]
    """The IDs of the affected participants."""


class CohortSummary(Result):
    """Participants, data quality and exclusions by group.

    Attributes
    ----------
    classes, class_sizes
        Names and sizes of the classes, indexed by label.
    participants : int
        Number of included participants.
    quality : list of dict
        One row for each participant: `participant`, `group` and the quality measures that the data has.
    notes : tuple of str
        Decisions made during reading and preprocessing.
    """

    name: str
    """The study's name."""
    classes: tuple[str, ...]
    class_sizes: list[int]
    outcome: str | None = create_optional_field()
    """The name of a continuous target."""
    participants: int
    has_families: bool
    """Whether some participants are relatives."""
    groups: list[GroupSummary]
    """The size, demographics and data quality of each group."""
    quality: list[dict[str, str | int | float | None]]
    stimuli: list[StimulusCounts]
    """For each stimulus, the number of participants with data."""
    exclusions: list[ExclusionSummary]
    """What was excluded, by unit and reason."""
    notes: tuple[str, ...]
