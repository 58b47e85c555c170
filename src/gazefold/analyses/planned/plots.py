"""Plots of the planned analyses."""

import textwrap
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gazefold.analyses.planned.result import PlannedResult, TimeCourse
from gazefold.config.analyses import DEFAULT_BIN_MS
from gazefold.exceptions import InputError
from gazefold.stats.significance import ALPHA
from gazefold.viz.style import GRAY, PAGE_WIDTH, PALETTE, apply_style, create_figure

MAX_TERM_PANELS = 3
_JITTER = 0.13
# Beyond this number of participants, points are smaller and are embedded in SVG as one image.
_MAX_VECTOR_POINTS = 300
_LABEL_LENGTH = 34


@apply_style
def plot_analysis(result: PlannedResult) -> Figure:
    """Plot one planned analysis.

    A window shows every participant, a time course its curves and clusters, and a reliability analysis the
    reliability by number of trials and the agreement of the visits.

    Parameters
    ----------
    result : PlannedResult
        An element of `PlannedResults.analyses`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if result.message:
        raise InputError(f'The analysis "{result.settings.name}" has no result to plot. {result.message}')
    if result.settings.type == "time-course":
        return _plot_time_course(result)
    if result.settings.type == "reliability":
        return _plot_reliability(result)
    assert result.points is not None
    figure, axes = create_figure(min(PAGE_WIDTH, 3 + 0.8 * max(2, len(result.cells))), 3.2)
    (_draw_scatter if result.score_name else _draw_participant_points)(axes, result, result.points)
    _label_measure(axes, result)
    return figure


def _label_measure(axes: Axes, result: PlannedResult) -> None:
    axes.set_ylabel(textwrap.fill(result.measure, _LABEL_LENGTH))
    if result.settings.chance is not None:
        axes.axhline(result.settings.chance, color=GRAY, linestyle=":", linewidth=1)


def _get_point_style(points: pl.DataFrame) -> dict:
    is_large = points.height > _MAX_VECTOR_POINTS
    return {
        "s": 6 if is_large else 16,
        "alpha": 0.4 if is_large else 0.65,
        "linewidths": 0,
        "rasterized": is_large,
    }


def _draw_participant_points(axes: Axes, result: PlannedResult, points: pl.DataFrame) -> None:
    positions = {(cell.group, cell.condition): index for index, cell in enumerate(result.cells)}
    # Multiples of the golden ratio spread the participants evenly, with one offset in all their conditions.
    offsets = (points["participant"].rle_id().to_numpy() * 0.618 % 1 * 2 - 1) * _JITTER
    cell_indices = np.array([positions[key] for key in points["group", "condition"].rows()])
    x, y = cell_indices + offsets, points["value"].to_numpy()
    if len(starts := np.flatnonzero(points["participant"].is_first_distinct())) < points.height:
        lines = np.insert([x, y], starts, np.nan, axis=1)
        axes.plot(*lines, color=GRAY, linestyle="-", linewidth=0.5, alpha=0.4, zorder=1)
    axes.scatter(x, y, c=np.take(PALETTE, cell_indices, mode="wrap"), zorder=2, **_get_point_style(points))
    means, highs = np.array([(cell.mean[0], cell.high[0]) for cell in result.cells]).T
    axes.errorbar(
        np.arange(len(means)) + 2.2 * _JITTER, means, highs - means, fmt="o", color="black", markersize=4
    )
    labels = [f"{textwrap.fill(cell.label, 14)}\nn = {cell.participants[0]:,}" for cell in result.cells]
    axes.set_xticks(range(len(labels)), labels, fontsize=9 if len(labels) <= 8 else 6)
    axes.set(xlim=(-0.5, len(labels) - 0.4), xlabel=" × ".join(result.settings.compare))


def _draw_scatter(axes: Axes, result: PlannedResult, points: pl.DataFrame) -> None:
    for cell, color in zip(result.cells, cycle(PALETTE)):
        x, y = points.filter(group=cell.group, condition=cell.condition)["score", "value"].to_numpy().T
        axes.scatter(x, y, color=color, label=cell.label, **_get_point_style(points))
        if np.ptp(x):
            axes.plot(*np.polynomial.Polynomial.fit(x, y, 1).linspace(2), "-", color=color)
    axes.set_xlabel(result.score_name or "")
    if len(result.cells) > 1:
        axes.legend()


def _plot_time_course(result: PlannedResult) -> Figure:
    p_values = {effect.term: effect.p for effect in result.effects}
    shown_terms = sorted(p_values, key=p_values.__getitem__)[:MAX_TERM_PANELS]
    courses = [course for course in result.time_courses if course.term in shown_terms]
    figure = Figure((PAGE_WIDTH, 2.9 + 1.2 * len(courses)), layout="constrained")
    grid = figure.subplots(
        1 + len(courses), sharex=True, squeeze=False, height_ratios=[2.4] + [1] * len(courses)
    )
    curve_axes, *term_axes = grid[:, 0]
    centers_ms = np.add(result.time_ms, (result.settings.bin_ms or DEFAULT_BIN_MS) / 2)
    for cell in result.cells:
        (line,) = curve_axes.plot(centers_ms, cell.mean, label=cell.label)
        curve_axes.fill_between(
            centers_ms, cell.low, cell.high, color=line.get_color(), alpha=0.2, linewidth=0
        )
    _label_measure(curve_axes, result)
    if len(result.cells) > 1:
        figure.legend(
            curve_axes.lines[: len(result.cells)],
            [cell.label for cell in result.cells],
            loc="outside upper center",
            ncols=4,
        )
    for axes, course in zip(term_axes, courses, strict=True):
        _draw_clusters(axes, course, centers_ms)
    grid[-1, 0].set_xlabel("Time from trial onset (ms)")
    return figure


def _draw_clusters(axes: Axes, course: TimeCourse, centers_ms: np.ndarray) -> None:
    axes.plot(centers_ms, course.t, color="black", linewidth=1)
    axes.axhline(0, color=GRAY, linewidth=0.6)
    for cluster in course.clusters:
        if cluster.p <= ALPHA:
            axes.axvspan(cluster.start_ms, cluster.end_ms, color=GRAY, alpha=0.22, linewidth=0)
    axes.set_ylabel("t")
    axes.set_title(course.term, loc="left", fontsize=9)


def _plot_reliability(result: PlannedResult) -> Figure:
    panel_count = bool(result.reliability_curves) + (result.points is not None)
    figure = Figure((PAGE_WIDTH / 2 * max(panel_count, 1.2), 3.2), layout="constrained")
    panels = list(figure.subplots(1, panel_count, squeeze=False)[0])
    if result.reliability_curves:
        axes = panels.pop(0)
        for curve in result.reliability_curves:
            values, lows, highs = np.array(
                [(item.value, item.low, item.high) for item in curve.reliability]
            ).T
            axes.errorbar(
                curve.trials,
                values,
                [values - lows, highs - values],
                marker="o",
                markersize=3,
                elinewidth=0.6,
                label=curve.label,
            )
        axes.set(
            xlabel="Trials in each participant's mean",
            ylabel="Reliability",
            ylim=(min(0, axes.get_ylim()[0]), 1),
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if len(result.reliability_curves) > 1:
            axes.legend()
    if (points := result.points) is not None:
        (axes,) = panels
        visits = points["condition"].unique(maintain_order=True)
        for ((label,), rows), color in zip(points.group_by("group", maintain_order=True), cycle(PALETTE)):
            x, y = (
                rows.filter(condition=visit)["value"]
                for visit in rows["condition"].unique(maintain_order=True)
            )
            axes.scatter(x, y, color=color, label=label, **_get_point_style(points))
        axes.axline((points["value"][0],) * 2, slope=1, color=GRAY, linestyle=":", linewidth=1)
        axes.set(
            xlabel=f"Visit {visits[0]}", ylabel=f"Visit {visits[1]}", aspect="equal", adjustable="datalim"
        )
        axes.set_title(textwrap.fill(result.measure, _LABEL_LENGTH), fontsize=9)
        if points["group"].n_unique() > 1:
            axes.legend()
    return figure
