"""AOI geometry in screen coordinates, and hit testing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
lazy import shapely

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.aois import AoiRegion, AoiSource, Point
from gazefold.config.patterns import get_name_variants, matches_pattern
from gazefold.config.stimuli import Placement
from gazefold.exceptions import InputError


@dataclass(frozen=True)
class AoiShape:
    """A region in screen pixels, active in the interval [`start_ms`, `end_ms`).

    `outlines` has the shape (keyframes, points, 2). A static region has one outline.
    The outline of a rectangle or an ellipse is its top left and bottom right corners.
    """

    aoi: str
    kind: str
    outlines: np.ndarray
    start_ms: float
    end_ms: float
    keyframe_times_ms: tuple[float, ...] = ()

    @property
    def points(self) -> np.ndarray:
        """The first outline."""
        return self.outlines[0]

    @property
    def is_dynamic(self) -> bool:
        return len(self.outlines) > 1 or bool(np.isfinite([self.start_ms, self.end_ms]).any())

    @cached_property
    def box(self) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of all outlines."""
        (left, top), (right, bottom) = self.outlines.min(axis=(0, 1)), self.outlines.max(axis=(0, 1))
        return left, top, right, bottom

    def interpolate_outlines(self, times_ms: np.ndarray) -> np.ndarray:
        """Return the outline at each time. A static shape returns its one outline, which broadcasts."""
        if len(self.outlines) == 1:
            return self.outlines
        coordinates = self.outlines.reshape(len(self.outlines), -1).T
        columns = [np.interp(times_ms, self.keyframe_times_ms, values) for values in coordinates]
        return np.stack(columns, axis=1).reshape(len(times_ms), *self.points.shape)

    def freeze_at(self, time_ms: float) -> AoiShape:
        """Return a static shape with the outline at `time_ms`."""
        return replace(self, outlines=self.interpolate_outlines(np.array([time_ms])), keyframe_times_ms=())

    def find_hits(self, times_ms: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the points inside the shape or on its boundary, and its area at each."""
        left, top, right, bottom = self.box
        indices = np.flatnonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom))
        outlines, x, y = self.interpolate_outlines(times_ms[indices]), x[indices], y[indices]
        if self.kind == "polygon":
            polygons = shapely.polygons(outlines)
            is_inside, areas = (
                shapely.intersects_xy(polygons, x, y),
                shapely.area(shapely.make_valid(polygons)),
            )
        else:
            (x0, y0), (x1, y1) = outlines.transpose(1, 2, 0)
            areas = (x1 - x0) * (y1 - y0) * (np.pi / 4 if self.kind == "ellipse" else 1)
            if self.kind == "ellipse":
                is_inside = ((2 * x - x0 - x1) / (x1 - x0)) ** 2 + ((2 * y - y0 - y1) / (y1 - y0)) ** 2 <= 1
            else:
                is_inside = (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1)
        return indices[is_inside], np.broadcast_to(areas, indices.shape)[is_inside]


@dataclass(frozen=True)
class RegionEntry:
    """A region, with the index of its `[[aois]]` table and its index among that table's regions."""

    source_index: int
    region_index: int
    region: AoiRegion
    placement: Placement | None

    def compute_transform(self, screen: Point | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors and the offsets in px that convert the region's points to screen pixels."""
        if not self.region.picture_px:
            return np.ones(2), np.zeros(2)
        box = np.array(compute_stimulus_box(self.placement, self.region.picture_px, screen))
        return box[2:] / self.region.picture_px, box[:2]


class AoiIndex:
    """A study's AOI regions, indexed by stimulus pattern."""

    def __init__(self, sources: Sequence[AoiSource]) -> None:
        self._regions: dict[str, list[RegionEntry]] = {}
        for source_index, source in enumerate(sources):
            for region_index, region in enumerate(source.regions):
                key = normalize_identifier(region.stimulus).replace("\\", "/")
                entry = RegionEntry(source_index, region_index, region, source.placement)
                self._regions.setdefault(key, []).append(entry)
        self._wildcards = [key for key in self._regions if "*" in key]

    def match_patterns(self, *names: str | None) -> set[str]:
        """Return the stimulus patterns that match any of `names`."""
        stimulus_names = [name for name in names if name is not None]
        exact_patterns = {spelling for name in stimulus_names for spelling in get_name_variants(name)} | {"*"}
        wildcard_patterns = {
            key for key in self._wildcards if any(matches_pattern(key, name) for name in stimulus_names)
        }
        return (exact_patterns & self._regions.keys()) | wildcard_patterns

    def find_unused_patterns(self, names: Sequence[str | None]) -> list[str]:
        """Return the stimulus patterns that match none of `names`."""
        used_patterns = self.match_patterns(*names)
        return [
            entries[0].region.stimulus for key, entries in self._regions.items() if key not in used_patterns
        ]

    def get_entries(self, names: Sequence[str | None]) -> list[RegionEntry]:
        """Return the regions of a stimulus in definition order."""
        entries = (entry for key in self.match_patterns(*names) for entry in self._regions[key])
        return sorted(entries, key=lambda entry: (entry.source_index, entry.region_index))

    def get_shapes(self, names: Sequence[str | None], screen: Point | None) -> list[AoiShape]:
        """Return a stimulus's shapes in definition order. `end_ms` defaults to the AOI's next start."""
        entries = self.get_entries(names)
        starts: dict[str, set[float]] = {}
        for region in (entry.region for entry in entries):
            starts.setdefault(region.aoi, set()).update([] if region.start_ms is None else [region.start_ms])
        next_starts = {aoi: dict(pairwise(sorted(times))) for aoi, times in starts.items()}
        shapes = []
        for entry in entries:
            region, (scale, offset) = entry.region, entry.compute_transform(screen)
            outlines = np.array(region.outlines) * scale + offset
            if region.shape != "polygon":
                outlines.sort(axis=1)
            start = -np.inf if region.start_ms is None else region.start_ms
            end = next_starts[region.aoi].get(start, np.inf) if region.end_ms is None else region.end_ms
            times_ms = tuple(keyframe.time_ms for keyframe in region.keyframes)
            shapes.append(AoiShape(region.aoi, region.shape, outlines, start, end, times_ms))
        return shapes


def compute_stimulus_box(
    placement: Placement | None, image_size: Point, screen_size: Point | None
) -> tuple[float, ...]:
    """Return the left, top, width and height of a stimulus image in screen pixels."""
    if isinstance(placement, tuple):
        return placement
    if screen_size is None:
        raise InputError(
            "[screen] size_px is missing; it is required to convert stimulus pixels to screen pixels."
        )
    if placement is None and image_size != screen_size:
        raise InputError(
            f"A stimulus is {image_size[0]:g}×{image_size[1]:g} px "
            f"and the screen {screen_size[0]:g}×{screen_size[1]:g}. "
            'Set [stimuli] placement = "centred", "fit", "stretch" or '
            "[left, top, width, height]."
        )
    scale = min(screen_size[0] / image_size[0], screen_size[1] / image_size[1]) if placement == "fit" else 1
    width, height = screen_size if placement == "stretch" else (image_size[0] * scale, image_size[1] * scale)
    return (screen_size[0] - width) / 2, (screen_size[1] - height) / 2, width, height


def iter_aoi_hits(
    shapes: Sequence[AoiShape], overlap: str, time: np.ndarray, x: np.ndarray, y: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each shape's AOI name and the indices of its points. A later hit overrides an earlier one."""
    is_dynamic = any(shape.is_dynamic for shape in shapes)
    order = np.argsort(time, kind="stable") if is_dynamic else np.arange(len(time))
    if is_dynamic:
        time, x, y = time[order], x[order], y[order]
    min_areas = np.full(len(time), np.inf)
    for shape in reversed(shapes):
        start, stop = time.searchsorted([shape.start_ms, shape.end_ms]) if is_dynamic else (0, len(time))
        indices, areas = shape.find_hits(time[start:stop], x[start:stop], y[start:stop])
        indices += start
        if overlap == "smallest":
            is_smallest = areas <= min_areas[indices]
            indices = indices[is_smallest]
            min_areas[indices] = areas[is_smallest]
        yield shape.aoi, order[indices]
