"""`[[aois]]` and `[aoi_rules]`: areas of interest."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import model_validator

from gazefold.config.base import ConfigTable, StringList
from gazefold.config.patterns import find_matching_pattern
from gazefold.config.stimuli import Placement

Point = tuple[float, float]


class AoiKeyframe(ConfigTable):
    """The `points` of a moving AOI at a time relative to the trial's onset."""

    time_ms: float
    """The time from the trial's start."""
    points: list[Point]
    """The shape's points at that time."""


class AoiRegion(ConfigTable):
    """One shape of an AOI: static, or interpolated linearly between keyframes."""

    aoi: str
    """The AOI's name. Regions with the same name form one AOI."""
    stimulus: str = "*"
    """The name or pattern of the stimuli that have this region."""
    shape: Literal["rectangle", "ellipse", "polygon"] = "rectangle"
    """The kind of shape."""
    points: list[Point] = []
    """A polygon's vertices; otherwise two opposite corners of the bounding box."""
    keyframes: list[AoiKeyframe] = []
    """The positions of a moving shape, in place of `points`."""
    start_ms: float | None = None
    """When the shape appears, from the trial's start."""
    end_ms: float | None = None
    """When the shape disappears, from the trial's start."""
    picture_px: Point | None = None
    """The size of the picture to which the points refer. By default they are screen pixels."""

    @property
    def outlines(self) -> list[list[Point]]:
        """The points of each keyframe, or `points` alone for a static shape."""
        return [keyframe.points for keyframe in self.keyframes] or [self.points]

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        for points in self.outlines:
            if self.shape == "polygon" and len(set(points)) < 3:
                raise ValueError("a polygon needs three points or more")
            if self.shape != "polygon" and len(points) != 2:
                raise ValueError(f"this {self.shape} needs two opposite corners")
            if any(len(set(axis)) == 1 for axis in zip(*points, strict=True)):
                raise ValueError(f"this {self.shape} has no width or no height")
        if self.end_ms is not None and self.end_ms <= (self.start_ms or 0):
            raise ValueError("it ends before it starts; end_ms must be greater than start_ms")
        return self

    @model_validator(mode="after")
    def _validate_keyframes(self) -> Self:
        if self.keyframes and self.points:
            raise ValueError("it has both points and keyframes; give the points in the keyframes only")
        if len(set(map(len, self.outlines))) > 1:
            raise ValueError("every keyframe of a polygon needs the same number of points")
        for previous, keyframe in pairwise(self.keyframes):
            if keyframe.time_ms <= previous.time_ms:
                raise ValueError(
                    f"the keyframe at {keyframe.time_ms:g} ms follows one at {previous.time_ms:g} ms; "
                    "the times must increase"
                )
        return self


class AoiSource(ConfigTable):
    """An `[[aois]]` table: a file of regions, inline regions, or both."""

    file: str | None = None
    """A CSV, TSV or Excel table with one shape in each row."""
    regions: list[AoiRegion] = []
    """Shapes that are written in the study file itself."""
    pixels: Literal["screen", "stimulus"] = "screen"
    """Whether coordinates are pixels of the screen or of the stimulus."""
    placement: Placement | None = None
    """Overrides `[stimuli] placement` for these shapes."""

    @model_validator(mode="after")
    def _require_file_or_regions(self) -> Self:
        if self.file is None and not self.regions:
            raise ValueError("file is missing")
        return self


class AoiRules(ConfigTable):
    """The `[aoi_rules]` table."""

    overlap: Literal["smallest", "first"] = "smallest"
    """Which of several overlapping AOIs receives the gaze: the smallest, or the first listed."""
    groups: dict[str, StringList] = {}
    """The AOIs that count as one, by group name. Features use the groups, and an AOI in no group is its own.
    """
    names: dict[str, StringList] = {}
    """The vendor's AOIs, by stimulus. The default is those that anyone in the study looked at, because an
    export names no others.
    """

    def get_group(self, aoi: str) -> str:
        """Return the first group that contains `aoi`, or `aoi` itself."""
        return next(
            (group for group, members in self.groups.items() if find_matching_pattern(members, aoi)), aoi
        )
