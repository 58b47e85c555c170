"""Plots of the groups' gaze densities, and of their separation over time."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import zoom

from gazefold.analyses.gaze_density.result import GazeDensityResult, SpanSeparation
from gazefold.methods.normative.timeline import SPAN_MS, format_moment
from gazefold.viz.style import CLASS_COLORS, GRAY, PAGE_WIDTH, PALETTE, apply_style

_MAX_VIDEO_COUNT = 3
_MAX_NAME_LENGTH = 32
_UPSAMPLING_FACTOR = 6


@apply_style
def plot_gaze_densities(result: GazeDensityResult, class_names: Sequence[str]) -> Figure:
    """Plot each group's gaze density over the stimulus, at the moments that separate the groups most.

    Parameters
    ----------
    result : GazeDensityResult
        A result with at least one scene.
    class_names : sequence of str
        Display names, by class index.

    Returns
    -------
    matplotlib.figure.Figure
        One row per group, and one column per moment. A column has one color scale.
    """
    left, top, right, bottom = result.scenes[0].bounds
    panel_width = (PAGE_WIDTH - 0.3) / max(2, len(result.scenes))
    width = panel_width * len(result.scenes) + 0.3
    height = 2 * panel_width * np.clip((bottom - top) / (right - left), 0.4, 1.2) + 0.4
    figure = Figure((width, height))
    margins = {"left": 0.3 / width, "right": 0.995, "top": 1 - 0.4 / height, "bottom": 0.005}
    axes_grid = figure.subplots(
        2, len(result.scenes), squeeze=False, gridspec_kw=margins | {"hspace": 0.03, "wspace": 0.03}
    )
    for letter, scene, column in zip(ascii_uppercase, result.scenes, axes_grid.T, strict=False):
        span, (left, top, right, bottom) = scene.span, scene.bounds
        title = format_moment(_shorten(span.stimulus), span.is_video, span.start_ms, span.start_ms + SPAN_MS)
        column[0].set_title(f"{letter}: " + ",\n".join(title.rsplit(", ", 1)), fontsize=8)
        for axes, density, count in zip(column, scene.densities, span.viewer_counts, strict=True):
            if scene.image is not None:
                x, y, image_width, image_height = scene.image.box
                axes.imshow(scene.image.pixels, extent=(x, x + image_width, y + image_height, y), alpha=0.7)
            level = zoom(density / scene.densities.max(), _UPSAMPLING_FACTOR, mode="reflect", grid_mode=True)
            colors = colormaps["inferno_r"](0.05 + 0.85 * level, alpha=0.8 * np.clip(4 * level, 0, 1))
            axes.imshow(colors, extent=(left, right, bottom, top), interpolation="bilinear")
            axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="equal")
            axes.text(0.98, 0.03, f"n = {count}", transform=axes.transAxes, ha="right", size=7)
            axes.spines[:].set(visible=True, color="#999999")
    for axes, name, color in zip(axes_grid[:, 0], class_names, CLASS_COLORS, strict=False):
        axes.set_ylabel(name, color=color, weight="bold")
    return figure


@apply_style
def plot_separation(result: GazeDensityResult) -> Figure:
    """Plot the ROC-AUC of each second of the videos, and of the early and late viewing of the pictures.

    Parameters
    ----------
    result : GazeDensityResult
        A result with at least one span.

    Returns
    -------
    matplotlib.figure.Figure
        One panel for each of at most three videos, and one for all pictures.
    """
    viewing_counts: Counter[str] = Counter()
    for span in result.spans:
        viewing_counts[span.stimulus] += span.is_video * min(span.viewer_counts)
    marked_videos = [scene.span.stimulus for scene in result.scenes if scene.span.is_video]
    videos = list(dict.fromkeys(marked_videos + [name for name, _ in (+viewing_counts).most_common()]))
    panels = [[span for span in result.spans if span.stimulus == name] for name in videos[:_MAX_VIDEO_COUNT]]
    if pictures := [span for span in result.spans if not span.is_video]:
        panels.append(pictures)
    height = 0.1 + 1.5 * len(panels)
    figure = Figure((PAGE_WIDTH, height))
    margins = {"left": 0.08, "right": 0.99, "top": 1 - 0.2 / height, "bottom": 0.45 / height, "hspace": 0.7}
    for axes, spans in zip(
        figure.subplots(len(panels), squeeze=False, gridspec_kw=margins)[:, 0], panels, strict=True
    ):
        positions = (_draw_video if spans[0].is_video else _draw_pictures)(axes, spans)
        axes.axhline(0.5, color=GRAY, linewidth=0.8)
        radius = 0.25 if max(abs(span.roc_auc - 0.5) for span in spans) <= 0.25 else 0.5
        ticks = 0.5 + radius * np.arange(-1, 2)
        axes.set(ylim=(ticks[0] - 0.02, ticks[-1] + 0.02), yticks=ticks, ylabel="ROC-AUC")
        for letter, scene in zip(ascii_uppercase, result.scenes, strict=False):
            if scene.span in spans:
                point = (positions[spans.index(scene.span)], scene.span.roc_auc)
                axes.annotate(letter, point, (0, 3), textcoords="offset points", ha="center")
    return figure


def _draw_video(axes: Axes, spans: Sequence[SpanSeparation]) -> np.ndarray:
    """Draw a step for each span, and return the positions on the horizontal axis."""
    indices = np.array([span.start_ms // SPAN_MS for span in spans])
    aucs = np.full(indices[-1] + 1, 0.5)
    aucs[indices] = [span.roc_auc for span in spans]
    edges_s = np.arange(len(aucs) + 1) * SPAN_MS / 1000
    axes.stairs(aucs.clip(min=0.5), edges_s, baseline=0.5, fill=True, color=PALETTE[2])
    axes.stairs(aucs.clip(max=0.5), edges_s, baseline=0.5, fill=True, color="#BBBBBB")
    axes.set(xlim=(0, edges_s[-1]), xlabel=f"Time in {_shorten(spans[0].stimulus) or 'the trial'} (s)")
    return (indices + 0.5) * SPAN_MS / 1000


def _draw_pictures(axes: Axes, spans: Sequence[SpanSeparation]) -> np.ndarray:
    """Draw the pictures in descending order of their higher ROC-AUC, and return the positions."""
    names = dict.fromkeys(span.stimulus for span in sorted(spans, key=lambda span: -span.roc_auc))
    ranks = {name: rank for rank, name in enumerate(names, start=1)}
    positions = np.array([ranks[span.stimulus] for span in spans])
    aucs, is_late = (
        np.array([span.roc_auc for span in spans]),
        np.array([span.start_ms > 0 for span in spans]),
    )
    axes.scatter(positions[~is_late], aucs[~is_late], 10, PALETTE[3], marker="s", label="first second")
    axes.scatter(
        positions[is_late], aucs[is_late], 10, PALETTE[2], marker="o", label="after the first second"
    )
    axes.legend(loc="upper right", bbox_to_anchor=(1, 1.18), ncols=2, borderaxespad=0, handletextpad=0)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.set_xlabel("Pictures, from the most to the least separating")
    return positions


def _shorten(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
