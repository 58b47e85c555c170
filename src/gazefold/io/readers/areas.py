"""Hit testing of the AOIs that an export defines by their outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
lazy import shapely


@dataclass(frozen=True)
class Area:
    """An AOI. `points` has a row per vertex of a polygon, or two opposite corners of any other shape."""

    name: str
    points: np.ndarray
    shape: Literal["rectangle", "ellipse", "polygon"] = "rectangle"

    def contains_points(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.shape == "polygon":
            return shapely.intersects_xy(shapely.Polygon(self.points), x, y)
        (left, top), (right, bottom) = self.points.min(axis=0), self.points.max(axis=0)
        if self.shape == "rectangle":
            return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
        width, height = right - left, bottom - top
        return np.hypot((2 * x - left - right) * height, (2 * y - top - bottom) * width) < width * height


def label_areas(x: np.ndarray, y: np.ndarray, spans: Sequence[tuple[int, int, Sequence[Area]]]) -> pl.Series:
    """Return the AOI name at each position, preferring the smallest bounding box.

    Each span gives the first index, the end index (exclusive) and the AOIs of a trial.
    """
    names: list[str | None] = [None]
    name_indices = np.zeros(len(x), dtype=np.uint32)
    for start, end, areas in spans:
        for area in sorted(areas, key=lambda area: -np.ptp(area.points, axis=0).prod()):
            name_indices[start:end][area.contains_points(x[start:end], y[start:end])] = len(names)
            names.append(area.name)
    return pl.Series("aoi", names, pl.String)[name_indices]
