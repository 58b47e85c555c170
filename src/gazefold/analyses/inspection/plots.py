"""Plots of gaze over time and on a stimulus."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Patch, Polygon, Rectangle
from matplotlib.patheffects import withStroke

from gazefold.analyses.inspection.scenes import Scene
from gazefold.features.plot_data import GazeTrace
from gazefold.preprocessing.aoi_geometry import AoiShape
from gazefold.preprocessing.calibration import OFFSET_COLUMNS
from gazefold.viz.style import PAGE_WIDTH, PALETTE, apply_style, create_figure

_FIXATION_COLOR = "#E3E7EB"
_WHITE_OUTLINE = [withStroke(linewidth=2, foreground="white")]


@apply_style
def plot_gaze_traces(traces: Sequence[GazeTrace]) -> Figure:
    """Plot horizontal and vertical gaze position over time, with the fixations shaded.

    Parameters
    ----------
    traces : sequence of GazeTrace
        One trace per row, such as a slice of `Timeline.traces`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    height = 0.6 + 1.25 * len(traces)
    figure = Figure((PAGE_WIDTH, height))
    margins = {"left": 0.08, "right": 0.99, "top": 1 - 0.5 / height, "bottom": 0.42 / height, "hspace": 0.55}
    axes_column = figure.subplots(len(traces), squeeze=False, gridspec_kw=margins)[:, 0]
    for axes, trace in zip(axes_column, traces, strict=True):
        _draw_trace(axes, trace)
    axes_column[-1].set_xlabel("Time from the trial's start (s)")
    colors = {"horizontal position": PALETTE[0], "vertical position": PALETTE[1], "fixation": _FIXATION_COLOR}
    handles = [Patch(color=color, label=label) for label, color in colors.items()]
    figure.legend(handles=handles, loc="upper right", ncols=3)
    return figure


def _draw_trace(axes: Axes, trace: GazeTrace) -> None:
    starts, ends, *centers = trace.fixations.T
    axes.broken_barh(
        list(zip(starts, ends - starts, strict=True)),
        (0, 1),
        transform=axes.get_xaxis_transform(),
        color=_FIXATION_COLOR,
        linewidth=0,
    )
    for positions, center, color in zip(trace.gaze.T[1:], centers, PALETTE, strict=False):
        axes.plot(
            trace.gaze[:, 0],
            positions,
            ".-",
            color=color,
            linewidth=0.6,
            markersize=1,
            rasterized=len(positions) > 3000,
        )
        segments = np.column_stack([starts, center, ends, center]).reshape(-1, 2, 2)
        axes.add_collection(
            LineCollection(list(segments), colors="black" if len(positions) else color, linewidths=0.8)
        )
    axes.autoscale_view()
    axes.set_xlim(*trace.time_range_s)
    axes.set_title(trace.title, loc="left", fontsize=8, pad=3)
    axes.tick_params(labelsize=7)


@apply_style
def plot_scene(scene: Scene) -> Figure:
    """Plot each group's heat map above its first scanpaths, over the stimulus and its AOIs.

    Parameters
    ----------
    scene : Scene
        One element of the result of `build_scenes`.

    Returns
    -------
    matplotlib.figure.Figure
        One column per group. The heat maps share a color scale.
    """
    groups, (left, top, right, bottom) = scene.groups, scene.bounds
    width = PAGE_WIDTH / max(2, len(groups))
    height = 2 * width * min((bottom - top) / (right - left), 1.3) + 0.3
    figure = Figure((width * len(groups), height))
    margins = {"left": 0.005, "right": 0.995, "top": 1 - 0.25 / height, "bottom": 0.005}
    axes_grid = figure.subplots(
        2, len(groups), squeeze=False, gridspec_kw=margins | {"hspace": 0.03, "wspace": 0.03}
    )
    max_density = max(group.heatmap.max() for group in groups) or 1
    for (heatmap_axes, scanpath_axes), group in zip(axes_grid.T, groups, strict=True):
        heatmap_axes.set_title(f"{group.name} ({group.participant_count})")
        for axes in (heatmap_axes, scanpath_axes):
            draw_scene_background(axes, scene)
        colors = color_heatmap(group.heatmap / max_density)
        heatmap_axes.imshow(colors, extent=(left, right, bottom, top), interpolation="bilinear")
        for scanpath, color in zip(group.scanpaths, PALETTE, strict=False):
            x, y, durations_ms = scanpath[:, 0], scanpath[:, 1], scanpath[:, 2]
            scanpath_axes.plot(x, y, "-", color=color, linewidth=0.7)
            scanpath_axes.scatter(x, y, durations_ms.clip(0, 2000) / 15, color, alpha=0.6, linewidths=0)
        for axes in (heatmap_axes, scanpath_axes):
            axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="equal")
            axes.spines[:].set(visible=True, color="#999999")
    return figure


@apply_style
def plot_calibration_offsets(offsets: pl.DataFrame) -> Figure:
    """Plot each visit's gaze offset from the calibration targets.

    Parameters
    ----------
    offsets : polars.DataFrame
        The columns `group`, `target_offset_x_px` and `target_offset_y_px`, with null for no measurement.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, axes = create_figure(4.8, 3.4)
    figure.set_layout_engine("compressed")
    groups = offsets.sort("group").group_by("group", maintain_order=True)
    for ((group,), rows), marker in zip(groups, cycle("o^sDv")):
        x_px, y_px = rows[list(OFFSET_COLUMNS)].to_numpy().T
        axes.scatter(x_px, y_px, s=18, marker=marker, alpha=0.75, label=group)
    limit_px = 1.15 * np.nanmax(np.abs(offsets[list(OFFSET_COLUMNS)].to_numpy()), initial=10)
    axes.plot(0, 0, "k+", markersize=14)
    axes.set(xlim=(-limit_px, limit_px), ylim=(limit_px, -limit_px), aspect="equal")
    axes.set(xlabel="Horizontal offset (px)", ylabel="Vertical offset (px)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def color_heatmap(density: np.ndarray) -> np.ndarray:
    """Map densities from 0 to 1 to RGBA bytes, which are transparent at 0."""
    return colormaps["inferno_r"](0.05 + 0.85 * density, alpha=0.8 * np.clip(4 * density, 0, 1), bytes=True)


def draw_scene_background(axes: Axes, scene: Scene) -> None:
    """Draw the stimulus and the outlines of its AOIs."""
    if scene.image is not None:
        left, top, width, height = scene.image.box
        axes.imshow(scene.image.pixels, extent=(left, left + width, top + height, top), alpha=0.7)
    for shape in scene.shapes:
        axes.add_patch(_create_patch(shape)).set(
            fill=False, color="black", linewidth=0.6, path_effects=_WHITE_OUTLINE, zorder=3
        )
        axes.annotate(
            shape.aoi,
            shape.box[:2],
            (2, -2),
            textcoords="offset points",
            va="top",
            size=6,
            path_effects=_WHITE_OUTLINE,
        )


def _create_patch(shape: AoiShape) -> Patch:
    left, top, right, bottom = shape.box
    if shape.kind == "polygon":
        return Polygon(shape.points)
    if shape.kind == "ellipse":
        return Ellipse(((left + right) / 2, (top + bottom) / 2), right - left, bottom - top)
    return Rectangle((left, top), right - left, bottom - top)
