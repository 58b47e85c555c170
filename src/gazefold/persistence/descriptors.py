"""Descriptors of a model's input, whose training ranges identify input of another kind or unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
lazy from scipy import ndimage

from gazefold.core.cohort import Recordings
from gazefold.features.image_statistics import compute_foreground_mask, estimate_background_color
from gazefold.io.images import read_scanpath_image

_MIN_FIXATION_COUNT = 5
# A character is a separate mark with this contrast, in a row of marks with the same lower edge.
_MIN_CHARACTER_CONTRAST, _MIN_CHARACTER_HEIGHT_PX, _MIN_CHARACTERS_PER_LINE = 48, 3, 8
# A scanned page can be rotated by a few degrees.
_TEXT_SLOPES = np.linspace(-0.1, 0.1, 41)


@dataclass(frozen=True)
class Descriptor:
    """A descriptor's name in messages, and the minimum distance from the training range for a refusal."""

    title: str
    min_margin: float
    # Whether the range is estimated for the logarithm. `min_margin` is then in natural-log units.
    is_logarithmic: bool = False
    # Whether `min_margin` is a share of the training cohort's mean `SPREAD_KEY`.
    is_position: bool = False


SPREAD_KEY = "gaze/spread"
# The keys are part of the model format. A column of `[[measures]]` is a descriptor too, under its own name.
DESCRIPTORS = {
    "gaze/center_x": Descriptor("mean horizontal position", 1.0, is_position=True),
    "gaze/center_y": Descriptor("mean vertical position", 1.0, is_position=True),
    # Another resolution scales positions about the top left corner, so it affects this corner most.
    "gaze/far_corner": Descriptor("extent to the right and down", 0.3, is_position=True),
    SPREAD_KEY: Descriptor("spread of the fixations", 0.4, True),
    "gaze/duration": Descriptor("median fixation duration in ms", 0.7, True),
    "gaze/pupil_mm": Descriptor("median pupil size in mm", 0.5, True),
    "gaze/pupil_au": Descriptor("median pupil size", 0.7, True),
    "image/drawn": Descriptor("indicator that any image shows a scanpath", 0.5),
    "image/aspect_ratio": Descriptor("aspect ratio", 0.1, True),
    "image/background": Descriptor("background brightness", 0.05),
    "image/foreground": Descriptor("share of drawn pixels", 0.1),
    "image/saturation": Descriptor("saturation of the drawn pixels", 0.1),
    "image/red": Descriptor("share of red in the drawn pixels", 0.1),
    "image/green": Descriptor("share of green in the drawn pixels", 0.1),
    "image/blue": Descriptor("share of blue in the drawn pixels", 0.1),
    "image/solid": Descriptor("share of the image in filled areas", 0.02),
    "image/characters": Descriptor("number of marks that form lines of text", 40),
}


@dataclass(frozen=True)
class Observation:
    """The descriptor values of a participant's gaze or measures, or of one image."""

    # The subject of a message about it.
    title: str
    values: dict[str, float]


def iter_observations(recordings: Recordings) -> Iterator[Observation]:
    """Describe each input in one participant's `recordings`."""
    if recordings.fixations is not None and recordings.fixations.height >= _MIN_FIXATION_COUNT:
        yield Observation("The gaze", _describe_fixations(recordings.fixations))
    if recordings.measures is not None:
        for row in recordings.measures.drop("participant", "visit").iter_rows(named=True):
            yield Observation("The table", {name: value for name, value in row.items() if value is not None})
    if recordings.images is not None:
        images = [
            Observation(f'The image "{Path(file).name}"', _describe_scanpath_image(file))
            for file in recordings.images["file"]
        ]
        yield from images
        yield Observation(
            "The set of images",
            {"image/drawn": float(any(image.values["image/foreground"] for image in images))},
        )


def _describe_fixations(fixations: pl.DataFrame) -> dict[str, float]:
    positions = fixations["x_px", "y_px"].to_numpy()
    positions = positions.clip(*np.quantile(positions, [0.05, 0.95], axis=0))
    center_x, center_y = positions.mean(axis=0)
    values = {"center_x": center_x, "center_y": center_y, "spread": np.hypot(*positions.std(axis=0))}
    values["far_corner"] = positions.max(axis=0).mean()
    for name, column in {"duration": "duration_ms", "pupil_mm": "pupil_mm", "pupil_au": "pupil_au"}.items():
        if column in fixations and fixations[column].count():
            values[name] = fixations[column].median()
    return {f"gaze/{name}": float(value) for name, value in values.items()}


def _count_characters(image: np.ndarray) -> int:
    """Count the marks that stand in rows, which the lines and dots of a scanpath rarely do."""
    brightness = np.asarray(Image.fromarray(image).convert("L"), dtype=np.int16)
    is_mark = abs(brightness - estimate_background_color(brightness)) >= _MIN_CHARACTER_CONTRAST
    boxes = ndimage.find_objects(ndimage.label(is_mark, np.ones((3, 3)))[0])
    corners = [(x.start, y.stop) for y, x in boxes if y.stop - y.start >= _MIN_CHARACTER_HEIGHT_PX]
    left, bottom = np.reshape(corners, (-1, 2)).T
    line_lengths = (np.unique_counts(np.round(bottom - slope * left)).counts for slope in _TEXT_SLOPES)
    return max(int(lengths[lengths >= _MIN_CHARACTERS_PER_LINE].sum()) for lengths in line_lengths)


def _describe_scanpath_image(file: str) -> dict[str, float]:
    image = read_scanpath_image(file)
    foreground = compute_foreground_mask(image)
    height, width = foreground.shape
    blocks = Image.fromarray(foreground).convert("L").resize((32, 32), Image.Resampling.BOX)
    values = {
        "aspect_ratio": width / height,
        "background": estimate_background_color(image).mean() / 255,
        "foreground": foreground.mean(),
        "solid": np.mean(np.asarray(blocks) == 255),
        "characters": _count_characters(image),
    }
    if foreground.any():
        colors = image[foreground] + 1.0
        values["saturation"] = np.ptp(colors, axis=1).sum() / colors.max(axis=1).sum()
        values |= zip(("red", "green", "blue"), colors.sum(axis=0) / colors.sum(), strict=True)
    return {f"image/{name}": float(value) for name, value in values.items()}
