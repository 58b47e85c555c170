"""`[screen]`, `[[gaze]]`, `[[fixations]]` and `[[scanpath_images]]`: the data sources."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from gazefold.config.base import ConfigTable, StringList
from gazefold.config.stimuli import Placement

ColumnRole = Literal[
    "participant", "visit", "trial", "stimulus", "order", "time", "x", "y",
    "left_x", "left_y", "right_x", "right_y", "pupil", "start", "duration", "aoi",
    "end", "left_pupil", "right_pupil", "valid", "left_valid", "right_valid", "event", "message",
]  # fmt: skip
# Where (0, 0) is. y points down from "top-left", and up from the others.
Origin = Literal["top-left", "bottom-left", "center"]
# "head-mounted" gaze is relative to the head or a scene camera, not to a screen.
Device = Literal["screen", "webcam", "head-mounted"]


class Screen(ConfigTable):
    """Screen geometry. Sizes are (width, height)."""

    size_px: tuple[PositiveInt, PositiveInt] | None = None
    """The resolution, as width and height in pixels."""
    size_cm: tuple[PositiveFloat, PositiveFloat] | None = None
    """The width and height of the display area, in cm."""
    distance_cm: PositiveFloat | None = None
    """The distance from the eyes to the screen, in cm."""

    def fill_missing_from(self, other: Screen) -> Screen:
        """Return this screen, with each unset value taken from `other`."""
        return other.model_copy(update=self.model_dump(exclude_none=True))

    @property
    def px_per_deg(self) -> float | None:
        """Pixels per degree of visual angle at the screen's center, or None if the geometry is incomplete."""
        if not (self.size_px and self.size_cm and self.distance_cm):
            return None
        return 2 * self.distance_cm * math.tan(math.radians(0.5)) * self.size_px[0] / self.size_cm[0]


class Units(ConfigTable):
    """Units of an export's columns. A unit that is None is inferred by the reader."""

    time: Literal["s", "ms", "us", "ns"] | None = None
    """The unit of the timestamps. If it is unset, it is inferred from the header or the sampling interval,
    with a note.
    """
    position: Literal["px", "deg", "normalized", "cm", "height", "norm", "arbitrary"] | None = None
    """The unit of gaze positions. `height` and `norm` are PsychoPy's units. For a table of your own, the
    default is `px`.
    """
    pupil: Literal["mm", "arbitrary"] | None = None
    """The unit of pupil size."""


class FileSource(ConfigTable):
    """A set of files, given by a pattern that is relative to the study file."""

    files: str
    """A pattern of paths, with `*`, `**/` and captures such as `{participant}`."""
    site: str | None = None
    """The site at which the files were recorded. One ID at two sites is two participants."""


class GazeSource(FileSource):
    """A `[[gaze]]` or `[[fixations]]` table."""

    skip: StringList = []
    """Patterns of files that `files` matches, but that are not exports."""
    screen: Screen = Screen()
    """Overrides `[screen]` for these files."""
    columns: dict[ColumnRole, str] = {}
    """The header of each column, by its role. A known format needs none."""
    units: Units = Units()
    """The units of the columns."""
    lost: float | str | None = None
    """A value that marks lost tracking if both coordinates have it. If it is 9999 or more, one coordinate is
    enough. The usual codes need no setting.
    """
    valid: StringList = []
    """The values of the validity columns that mean tracked. Required with those columns."""
    variables: StringList | None = None
    """The trial variables to keep, such as a condition. The default is those that the format defines."""
    rate_hz: PositiveFloat | None = None
    """The sampling rate of a table that has no time column."""
    placement: Placement | None = None
    """Overrides `[stimuli] placement` for these files."""
    origin: Origin | None = None
    """Where (0, 0) is. y points down from `top-left`, and up from the others. The default depends on the
    format.
    """
    device: Device | None = None
    """The kind of tracker, for a format that does not state it."""
    encoding: str | None = None
    """The text encoding, such as `cp1251`. By default it is detected."""
    separator: Annotated[str, Field(min_length=1, max_length=1, pattern=r"[\x00-\x7f]")] | None = None
    """The character between columns. By default it is detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default it is detected."""

    @field_validator("origin", mode="before")
    @classmethod
    def _normalize_origin(cls, origin: object) -> object:
        return (
            re.sub("[ _]", "-", origin.lower()).replace("centre", "center")
            if isinstance(origin, str)
            else origin
        )

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f'"{encoding}" is not a text encoding, such as "cp1251" or "shift_jis"'
            ) from None
        return encoding

    @model_validator(mode="after")
    def _validate_columns(self) -> Self:
        if blank_roles := [role for role, header in self.columns.items() if not header.strip()]:
            raise ValueError(f"fill in the name of the column for {', '.join(blank_roles)} under columns")
        if any(role.endswith("valid") for role in self.columns) and not self.valid:
            raise ValueError(
                "a validity column needs `valid`, its values for tracked gaze, such as valid = [1]"
            )
        return self
