"""Rendering of scanpath images after Carette et al. (2019), as specified in `docs/methods/glcf-net.md`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, PngImagePlugin

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.preprocessing.continuity import IS_TRACKED, add_sample_continuity, is_trial_start

SIZE_PX = (640, 480)
MAX_POINTS = 200
# The published images use 60 Hz samples, so higher rates are downsampled.
_STEP_MS = 1000 / 60
_MAX_STEP_DIAGONAL_SHARE = 0.25
# If the screen size is unknown, this quantile of gaze defines each image edge.
_OUTSIDE_SHARE = 0.01
# PNG text field that records `ScanpathImage.source`.
SOURCE_FIELD = "gazefold source"
UNKNOWN_SCREEN_SUFFIX = " with no known screen size"


@dataclass(frozen=True)
class ScanpathImage:
    participant: str
    visit: str | None
    trial: int
    stimulus: str | None
    # One-based index. A trial with more than `MAX_POINTS` points is split into parts.
    part: int
    # "samples" or "fixations", plus `UNKNOWN_SCREEN_SUFFIX` if the gaze range replaced the screen size.
    source: str
    image: Image.Image

    def save(self, path: Path) -> None:
        fields = PngImagePlugin.PngInfo()
        fields.add_text(SOURCE_FIELD, self.source)
        self.image.save(path, pnginfo=fields, compress_level=3)


def render_scanpaths(recordings: Recordings, table: str) -> Iterator[ScanpathImage]:
    """Yield images of `table`, either "samples" or "fixations". Isolated points are omitted."""
    rows = recordings.get_tables()[table]
    points = (
        _downsample_samples(rows)
        if table == "samples"
        else rows.with_columns(joined="after_saccade", steps=1.0)
    )
    points = _split_trials(_add_line_colors(_normalize_positions(points, recordings.get_tables()["trials"])))
    for (*trial, part), part_points in points.group_by(*TRIAL_KEY, "part", maintain_order=True):
        if part_points["joined"][1:].any():
            source = table + UNKNOWN_SCREEN_SUFFIX * part_points["is_screen_unknown"][0]
            yield ScanpathImage(
                trial[0],
                trial[1],
                trial[2],
                part_points["stimulus"][0],
                part + 1,
                source,
                _draw_scanpath(part_points),
            )


def _downsample_samples(samples: pl.DataFrame) -> pl.DataFrame:
    """Keep tracked samples about `_STEP_MS` apart, and add their spacing in that unit as `steps`."""
    stride = (_STEP_MS / pl.col("interval_ms")).round().clip(1, 1e6).fill_nan(1).fill_null(1)
    row = pl.int_range(pl.len())
    since_gap = row - pl.when(~pl.col("joined")).then(row).forward_fill()
    return (
        add_sample_continuity(samples.select(*TRIAL_KEY, "stimulus", "time_ms", "x_px", "y_px"))
        .with_columns(steps=stride * pl.col("interval_ms") / _STEP_MS)
        .filter(IS_TRACKED & (since_gap % stride == 0))
    )


def _normalize_positions(points: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """Add `x` and `y` relative to the screen size, and the screen `diagonal` in px."""
    screens = trials.select(*TRIAL_KEY, width="screen_width_px", height="screen_height_px")
    points = points.join(screens, on=TRIAL_KEY, how="left", nulls_equal=True, maintain_order="left")
    is_screen_unknown = pl.col("width").is_null()
    for axis, side in (("x", "width"), ("y", "height")):
        position = pl.col(f"{axis}_px")
        low, high = (position.quantile(q).over("participant") for q in (_OUTSIDE_SHARE, 1 - _OUTSIDE_SHARE))
        length = pl.coalesce(side, (high - low).replace(0, 1))
        start = pl.when(is_screen_unknown).then(low).otherwise(0)
        points = points.with_columns(((position - start) / length).alias(axis), length.alias(f"_{side}"))
    diagonal = (pl.col("_width") ** 2 + pl.col("_height") ** 2).sqrt()
    return points.with_columns(diagonal=diagonal, is_screen_unknown=is_screen_unknown)


def _add_line_colors(points: pl.DataFrame) -> pl.DataFrame:
    """Encode each incoming line's velocity, acceleration and jerk as RGB, never across a gap."""
    distance = (pl.col("x_px").diff() ** 2 + pl.col("y_px").diff() ** 2).sqrt()
    max_step = _MAX_STEP_DIAGONAL_SHARE * pl.col("diagonal")
    velocity = pl.when(pl.col("joined") & ~is_trial_start()).then(distance / max_step / pl.col("steps"))
    acceleration = velocity.diff() / pl.col("steps")
    jerk = acceleration.diff() / pl.col("steps")
    # Zero maps to half intensity, so slow movement is cyan as in the published images.
    shares = {
        "red": velocity,
        "green": (1 + acceleration.fill_null(0)) / 2,
        "blue": (1 + jerk.fill_null(0)) / 2,
    }
    return points.with_columns(
        joined=velocity.is_not_null(),
        **{
            name: (255 * share.clip(0, 1)).round().fill_null(0).cast(pl.UInt8)
            for name, share in shares.items()
        },
    )


def _split_trials(points: pl.DataFrame) -> pl.DataFrame:
    """Add `part`. Parts have equal sizes, so that no image is a nearly empty remainder."""
    is_connected = pl.col("joined") | pl.col("joined").shift(-1, fill_value=False)
    part_count = (pl.len() + MAX_POINTS - 1) // MAX_POINTS
    return points.filter(is_connected).with_columns(
        part=(pl.int_range(pl.len()) * part_count // pl.len()).over(TRIAL_KEY)
    )


def _draw_scanpath(points: pl.DataFrame) -> Image.Image:
    # Rasterization time grows with line length even outside the image, so outliers are clipped.
    x, y = points.select("x", "y").to_numpy().clip(-10, 10).T
    vertices = np.floor(np.column_stack([x, 1 - y]) * (np.array(SIZE_PX) - 1) + 0.5).astype(int).tolist()
    image = Image.new("RGB", SIZE_PX)
    canvas = ImageDraw.Draw(image)
    lines = points.select("joined", "red", "green", "blue").rows()
    for start, end, (joined, *color) in zip(vertices, vertices[1:], lines[1:], strict=False):
        if joined:
            canvas.line(start + end, tuple(color))
    return image
