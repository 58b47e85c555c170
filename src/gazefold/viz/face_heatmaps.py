"""Attribution maps over face crops. A photograph is drawn only if its crop is passed explicitly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageOps

from gazefold.core.target import DECISION_THRESHOLD
from gazefold.viz.style import apply_style

_SIZE_PX = 224
_MAX_COLUMNS = 4
# Ellipses of the head, eyes and mouth: left, top, right and bottom, as fractions of the crop size.
_OUTLINE_BOXES = (
    (0.17, -0.08, 0.83, 0.95),
    (0.28, 0.35, 0.42, 0.41),
    (0.58, 0.35, 0.72, 0.41),
    (0.38, 0.71, 0.62, 0.76),
)


@dataclass(frozen=True)
class FaceHeatmap:
    """A photograph's probability and its square map, in which positive values favor the positive class."""

    values: Sequence[float]
    probability: float
    crop: np.ndarray | None = None
    caption: str | None = None


def render_heatmap(
    values: ArrayLike, crop: np.ndarray | None = None, max_value: float | None = None
) -> Image.Image:
    """Overlay the positive part of a square map on `crop`, or on a face outline if `crop` is None."""
    cells = np.asarray(values, dtype=np.float32).clip(0)
    cells = cells.reshape(math.isqrt(cells.size), -1) / (max_value or cells.max() or 1)
    upsampled = np.asarray(Image.fromarray(cells).resize((_SIZE_PX,) * 2, Image.Resampling.BICUBIC)).clip(
        0, 1
    )
    overlay = Image.fromarray(colormaps["YlOrRd"](upsampled, alpha=upsampled * 0.7, bytes=True))
    if crop is None:
        background = Image.new("L", (2 * _SIZE_PX,) * 2, 245)
        for box in _OUTLINE_BOXES:
            ImageDraw.Draw(background).ellipse([edge * background.width for edge in box], outline=60, width=3)
    else:
        background = ImageOps.grayscale(Image.fromarray(crop))
    return Image.alpha_composite(background.resize(overlay.size).convert("RGBA"), overlay).convert("RGB")


@apply_style
def plot_face_heatmaps(heatmaps: Sequence[FaceHeatmap], class_names: Sequence[str]) -> Figure:
    """Plot each photograph's attribution toward its predicted class. `class_names` is indexed by label."""
    column_count = min(len(heatmaps), _MAX_COLUMNS)
    row_count = math.ceil(len(heatmaps) / column_count)
    figure = Figure((1.8 * column_count, 2.05 * row_count), layout="constrained")
    for index, heatmap in enumerate(heatmaps):
        predicted_label = int(heatmap.probability >= DECISION_THRESHOLD)
        values = np.multiply(heatmap.values, 2 * predicted_label - 1)
        axes = figure.add_subplot(row_count, column_count, index + 1)
        axes.imshow(render_heatmap(values, heatmap.crop), interpolation="none")
        prefix = f"{heatmap.caption}\n" if heatmap.caption else ""
        axes.set_title(
            f"{prefix}{heatmap.probability:.2f}, toward {class_names[predicted_label]}", fontsize=8
        )
        axes.set_axis_off()
    return figure
