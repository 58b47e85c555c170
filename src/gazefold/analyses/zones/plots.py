"""Plots of a `ZoneResult`."""

import math
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.typing import ColorType

from gazefold._utils.formatting import format_percent, format_window_feature
from gazefold.analyses.zones.clustering import UNTRACKED, ZONE_COLORS
from gazefold.analyses.zones.participants import UNTRACKED_SYMBOL
from gazefold.analyses.zones.result import ZoneResult
from gazefold.viz.style import GRAY, PAGE_WIDTH, apply_style, create_figure

# The four named colors, from Okabe and Ito's palette.
_NAMED_COLORS = dict(zip(ZONE_COLORS, ("#0072B2", "#009E73", "#F0D442", "#D55E00"), strict=True))
_UNTRACKED_COLOR = "#D9D9D9"
_MAX_TIMELINE_COLUMNS = 1400
_LEGEND_COLUMNS = 7
_ALL_ROWS = slice(None)


def _assign_colors(names: Sequence[str]) -> dict[str, ColorType]:
    ramp = mpl.colormaps["viridis"](np.linspace(0, 1, len(names)))
    return {name: _NAMED_COLORS.get(name, color) for name, color in zip(names, ramp, strict=True)}


def _add_legend(figure: Figure, colors: Mapping[str, ColorType]) -> None:
    handles = [Patch(color=color, label=name) for name, color in colors.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=min(len(handles), _LEGEND_COLUMNS))


@apply_style
def plot_zone_sizes(result: ZoneResult) -> Figure:
    """Plot each zone's share of the windows and its share of lost samples.

    Parameters
    ----------
    result : ZoneResult
        Output of `ZoneAnalysis.compute`, or `find_zones(...).result`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    zones = result.zones
    figure = Figure((PAGE_WIDTH, 0.8 + 0.25 * len(zones)), layout="constrained")
    labels, colors = [zone.zone for zone in zones], _assign_colors(result.names)
    panels = {
        "Share of the windows": [zone.share for zone in zones],
        "Share of the zone's samples that were lost": [zone.lost_share for zone in zones],
    }
    for axes, (title, shares) in zip(figure.subplots(ncols=2, sharey=True), panels.items(), strict=True):
        bars = axes.barh(labels, shares, color=[colors.get(name, _UNTRACKED_COLOR) for name in labels])
        axes.bar_label(bars, [format_percent(share) for share in shares], padding=3)
        axes.set(xlim=(0, 1.12), xticks=[], ylim=(len(zones) - 0.4, -0.6))
        axes.set_title(title, size=9, loc="left")
        axes.spines["bottom"].set_visible(False)
    return figure


@apply_style
def plot_zone_profiles(result: ZoneResult) -> Figure:
    """Plot the mean and standard deviation of each clustered feature by zone.

    Parameters
    ----------
    result : ZoneResult
        Output of `ZoneAnalysis.compute`, or `find_zones(...).result`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    zones, colors = result.clustered_zones, _assign_colors(result.names)
    column_count = 3 if len(result.features) <= 6 else 4
    row_count = math.ceil(len(result.features) / column_count)
    figure = Figure((PAGE_WIDTH, 0.4 + 1.5 * row_count), layout="constrained")
    for index, feature in enumerate(result.features, start=1):
        axes = figure.add_subplot(row_count, column_count, index)
        means = [zone.mean[feature] or 0 for zone in zones]
        deviations = [zone.deviation[feature] or 0 for zone in zones]
        axes.bar(range(len(zones)), means, yerr=deviations, ecolor=GRAY, color=list(colors.values()))
        axes.set_title(format_window_feature(feature, result.position_unit), size=9)
        axes.set(xticks=[], ylim=(0, None))
    _add_legend(figure, colors)
    return figure


@apply_style
def plot_zone_projection(result: ZoneResult) -> Figure:
    """Plot up to 3,000 windows on the first two principal components, colored by zone.

    Parameters
    ----------
    result : ZoneResult
        Output of `ZoneAnalysis.compute`, or `find_zones(...).result`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, axes = create_figure(height=4.0)
    points, colors = result.pca.points, _assign_colors(result.names)
    point_colors = np.array([to_rgb(color) for color in colors.values()])[points.cluster_id]
    axes.scatter(points.x, points.y, s=6, c=point_colors, alpha=0.7, linewidths=0, rasterized=True)
    x_label, y_label = (
        f"Component {number} ({format_percent(share)} of the variance)"
        for number, share in enumerate(result.pca.explained, start=1)
    )
    axes.set(xlabel=x_label, ylabel=y_label)
    figure.set_dpi(160)
    _add_legend(figure, colors)
    return figure


@apply_style
def plot_zone_timelines(result: ZoneResult, rows: slice = _ALL_ROWS) -> Figure:
    """Plot each participant's sequence of zones, decimated to at most 1,400 windows.

    Parameters
    ----------
    result : ZoneResult
        Output of `ZoneAnalysis.compute`, or `find_zones(...).result`.
    rows : slice, default all
        The elements of `result.timelines` to plot.

    Returns
    -------
    matplotlib.figure.Figure
    """
    timelines, names = result.timelines[rows], result.names
    # Constrained layout and tick labels are too slow for the many rows of a large study.
    labels = [" · ".join(filter(None, (line.participant, line.group)))[:40] for line in timelines]
    legend_in, axis_in = 0.35 if len(names) < _LEGEND_COLUMNS else 0.55, 0.5
    height = legend_in + 0.15 * len(timelines) + axis_in
    left = (0.2 + 0.07 * max(map(len, labels))) / PAGE_WIDTH
    figure = Figure((PAGE_WIDTH, height))
    axes = figure.add_axes((left, axis_in / height, 0.97 - left, 1 - (legend_in + axis_in) / height))
    colors = _assign_colors(names) | {UNTRACKED: _UNTRACKED_COLOR}
    symbol_codes = [*(ord("a") + index for index in range(len(names))), ord(UNTRACKED_SYMBOL)]
    palette = np.ones((128, 3))
    palette[symbol_codes] = [to_rgb(color) for color in colors.values()]
    max_length = max(len(line.zones) for line in timelines)
    stride = math.ceil(max_length / _MAX_TIMELINE_COLUMNS)
    codes = np.array([list(line.zones.ljust(max_length)[::stride].encode()) for line in timelines])
    extent = (0, max_length * result.settings.window_ms / 1000, len(timelines) - 0.5, -0.5)
    axes.imshow(palette[codes], aspect="auto", interpolation="none", extent=extent)
    axes.hlines(np.arange(len(timelines) + 1) - 0.5, *extent[:2], color="white", linewidth=1.5)
    for row, label in enumerate(labels):
        axes.text(-0.01, row, label, size=7, ha="right", va="center", transform=axes.get_yaxis_transform())
    axes.set(yticks=[], ylim=extent[2:])
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("Seconds of recording, trials end to end")
    if not any(UNTRACKED_SYMBOL in line.zones for line in timelines):
        del colors[UNTRACKED]
    _add_legend(figure, colors)
    return figure
