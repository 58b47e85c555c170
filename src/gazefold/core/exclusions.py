"""Records of the data that preprocessing or an analysis excluded."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal

import polars as pl

ExclusionUnit = Literal["row", "window", "trial", "file", "participant"]


class ExclusionCode(StrEnum):
    """The category of an exclusion. Unlike the text of the reason, it is stable across releases."""

    INVALID_DATA = auto()
    DUPLICATE = auto()
    NO_FACE = auto()
    MULTIPLE_FACES = auto()
    OTHER_VISIT = auto()
    OUTSIDE_EPOCH = auto()
    STIMULUS_FILTER = auto()
    QUALITY_LIMIT = auto()
    TRACKING_LOST = auto()
    FIXATION_SOURCE = auto()
    NOT_IN_SHEET = auto()
    NO_TARGET = auto()
    MANUAL = auto()
    NO_DATA = auto()
    # The data are valid, but a method, a model or an analysis cannot use them.
    NOT_APPLICABLE = auto()


@dataclass(frozen=True)
class Exclusion:
    """A count of rows, windows, trials, files or participants that were excluded for one reason.

    Attributes
    ----------
    unit : {"row", "window", "trial", "file", "participant"}
        The unit of `count`.
    reason : str
        The reason, as reports show it.
    count : int, default 1
        Number of excluded units.
    participant : str, optional
        ID of the participant, if the excluded data have one.
    code : ExclusionCode, default ExclusionCode.INVALID_DATA
        The category of the reason.
    """

    unit: ExclusionUnit
    reason: str
    count: int = 1
    participant: str | None = None
    code: ExclusionCode = field(default=ExclusionCode.INVALID_DATA, kw_only=True)


def count_exclusions(
    excluded_rows: pl.DataFrame,
    unit: ExclusionUnit,
    reason: str,
    code: ExclusionCode = ExclusionCode.INVALID_DATA,
) -> list[Exclusion]:
    """Create one exclusion per participant, which counts their rows in `excluded_rows`."""
    counts = excluded_rows.group_by("participant", maintain_order=True).len().rows()
    return [Exclusion(unit, reason, count, participant_id, code=code) for participant_id, count in counts]
