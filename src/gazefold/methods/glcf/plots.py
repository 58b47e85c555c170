"""Plots of scanpath images, their probabilities and GLCF-Net's attribution maps."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from PIL import Image

from gazefold._utils.formatting import format_number
from gazefold.core.target import DECISION_THRESHOLD
from gazefold.features.image_statistics import estimate_background_color
from gazefold.methods.glcf.images import FILE_SOURCE
from gazefold.methods.glcf.result import GateComparison, HeldOutImage, ImageSummary, PatchMaps, ScoredImage
from gazefold.viz.style import CLASS_COLORS, CLASS_MARKERS, GRAY, PAGE_WIDTH, apply_style, create_figure

_MAX_TICK_LABELS = 80
_EQUAL_GATE_WEIGHT = 0.5
_LOG_ODDS_COLORMAP = LinearSegmentedColormap.from_list(
    "log_odds", [CLASS_COLORS[0], "white", CLASS_COLORS[1]]
)
_GATE_COLORMAP = LinearSegmentedColormap.from_list("gate", ["#1b9e77", "white", "#9970ab"])


@apply_style
def plot_image_probabilities(summary: ImageSummary, class_names: Sequence[str]) -> Figure:
    """Plot each image's probability and each participant's mean. `class_names` is indexed by label."""
    participants = summary.image_probabilities
    show_ids = len(participants) <= _MAX_TICK_LABELS
    figure, axes = create_figure()
    axes.axhline(DECISION_THRESHOLD, color=GRAY, linestyle=":", linewidth=1)
    for label in reversed(range(len(class_names))):
        rows = {index: row for index, row in enumerate(participants) if row.label == label}
        style: dict[str, Any] = {
            "color": CLASS_COLORS[label],
            "marker": CLASS_MARKERS[label],
            "linewidths": 0,
        }
        x = [index for index, row in rows.items() for _ in row.images]
        y = [probability for row in rows.values() for probability in row.images]
        axes.scatter(x, y, s=7 if show_ids else 2, alpha=0.4, rasterized=len(y) > 1000, **style)
        means = [row.probability for row in rows.values()]
        axes.scatter(list(rows), means, s=34 if show_ids else 8, label=class_names[label], **style)
    if show_ids:
        tick_labels = [row.participant[-12:] for row in participants]
        axes.set_xticks(range(len(tick_labels)), tick_labels, rotation=90, fontsize=6)
    axes.set(xlabel="Participants, by group", ylabel=f"Probability of {class_names[1]}", ylim=(-0.03, 1.03))
    axes.margins(x=0.01)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


@apply_style
def plot_gate_weights(comparison: GateComparison, class_names: Sequence[str]) -> Figure:
    """Plot each participant's mean gate weight by class. `class_names` is indexed by label."""
    figure, axes = create_figure(height=1.7)
    for label, group in enumerate(comparison.groups):
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(group.values))
        axes.scatter(group.values, label + jitter, 14, CLASS_COLORS[label], marker=CLASS_MARKERS[label])
        axes.vlines(group.mean, label - 0.35, label + 0.35, color="black")
    axes.set_yticks(range(len(class_names)), class_names)
    axes.set(xlabel="Weight of the ViT branch (the bar is the group's mean)")
    return figure


@apply_style
def plot_scored_images(
    images: Sequence[ScoredImage], class_names: Sequence[str], show_gate: bool = True
) -> Figure:
    """Plot one column per image: the scanpath, then each map with the scanpath overlaid."""
    map_names = _list_map_names(images[0], show_gate)
    figure, grid = _create_grid(1 + len(map_names), len(images))
    _draw_maps(figure, grid[1:], images, map_names, class_names, images[0].source)
    for column, image in zip(grid.T, images, strict=True):
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(image.png_base64))).convert("RGB"))
        _draw_image(column[0], (pixels / max(pixels.max(), 1)) ** 0.6, image.source)
        foreground = np.abs(pixels.astype(float) - estimate_background_color(pixels)).max(axis=-1)
        overlay = np.dstack([np.zeros(pixels.shape), (foreground / max(foreground.max(), 1)) ** 0.4])
        for axes in column[1:]:
            _draw_image(axes, overlay, image.source)
        if isinstance(image, HeldOutImage):
            title = f"{image.participant[-12:]} ({class_names[image.label][:12]})"
        else:
            title = (image.stimulus or f"Image {image.sample + 1}")[:24]
        column[0].set_title(f"{title}\nscore {format_number(image.probability)}", fontsize=8)
    return figure


@apply_style
def plot_mean_maps(summary: ImageSummary, class_names: Sequence[str]) -> Figure:
    """Plot GLCF-Net's maps averaged over each class. `class_names` is indexed by label."""
    map_names = _list_map_names(summary.mean_maps[0], show_gate=True)
    figure, grid = _create_grid(len(map_names), len(summary.mean_maps))
    _draw_maps(figure, grid, summary.mean_maps, map_names, class_names, summary.source)
    for axes, maps in zip(grid[0], summary.mean_maps, strict=True):
        axes.set_title(class_names[maps.label], fontsize=8)
    return figure


def _list_map_names(maps: PatchMaps, show_gate: bool) -> list[str]:
    candidates = ("patch_log_odds", "gate") if show_gate else ("patch_log_odds",)
    return [name for name in candidates if getattr(maps, name) is not None]


def _create_grid(row_count: int, column_count: int) -> tuple[Figure, np.ndarray]:
    figure = Figure((min(PAGE_WIDTH, 1.9 * column_count + 1), 1.35 * row_count + 0.4), layout="constrained")
    grid = figure.subplots(row_count, column_count, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    return figure, grid


def _draw_maps(
    figure: Figure,
    grid: np.ndarray,
    columns: Sequence[PatchMaps],
    map_names: Sequence[str],
    class_names: Sequence[str],
    source: str,
) -> None:
    for panels, name in zip(grid, map_names, strict=True):
        maps = np.array([getattr(column, name) for column in columns])
        if name == "gate":
            colormap, neutral_value, title = _GATE_COLORMAP, _EQUAL_GATE_WEIGHT, "Gate: ViT's weight"
        else:
            colormap, neutral_value, title = _LOG_ODDS_COLORMAP, 0.0, f"Log odds of {class_names[1][:12]}"
        scale = {"cmap": colormap, "norm": CenteredNorm(neutral_value, np.abs(maps - neutral_value).max())}
        artists = [
            _draw_image(axes, values, source, **scale) for axes, values in zip(panels, maps, strict=True)
        ]
        colorbar = figure.colorbar(artists[0], ax=panels, shrink=0.9, aspect=12)
        colorbar.set_label(title, fontsize=7)
        colorbar.ax.tick_params(labelsize=7)


def _draw_image(axes: Axes, values: np.ndarray, source: str, **scale: Any) -> AxesImage:
    """Draw in screen orientation. Rendered scanpath images are stored flipped vertically."""
    axes.spines[:].set(visible=True, color=GRAY, linewidth=0.5)
    upright = values if source == FILE_SOURCE else values[::-1]
    return axes.imshow(upright, extent=(0, 4, 0, 3), interpolation="none", **scale)
