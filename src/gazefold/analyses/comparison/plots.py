"""Plots that compare several methods."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from gazefold._utils.formatting import METRIC_TITLES
from gazefold.analyses.comparison.result import MethodCost, SweepPoint
from gazefold.evaluation.method_results import MethodResult
from gazefold.viz.style import CLASS_MARKERS, GRAY, PAGE_WIDTH, PALETTE, apply_style, create_figure

_FOLD_METRICS = ("accuracy", "f1", "roc_auc")


@apply_style
def plot_fold_metrics(methods: Mapping[str, MethodResult]) -> Figure:
    """Plot accuracy, F1 and ROC-AUC in each test fold, for the `results` of a cross-validation."""
    figure, panels = _create_method_panels(list(methods))
    for axes, metric in zip(panels, _FOLD_METRICS, strict=True):
        for row, result in enumerate(methods.values()):
            values = np.array([getattr(fold, metric) for fold in result.folds], float)
            summary = result.fold_summary[metric]
            axes.scatter(values, row + np.linspace(-0.25, 0.25, len(values)), 8, PALETTE[0], alpha=0.45, lw=0)
            mean, deviation = np.array([summary.mean, summary.deviation], float)
            axes.errorbar(mean, row, xerr=deviation, fmt="D", color="black", markersize=3.5, linewidth=1)
        axes.set(xlabel=METRIC_TITLES[metric], xlim=(max(axes.get_xlim()[0], -0.03), 1.03))
    return figure


@apply_style
def plot_method_costs(costs: Sequence[MethodCost]) -> Figure:
    """Plot each method's accuracy beside its training and inference times, on logarithmic scales."""
    figure, (accuracy_axes, *time_panels) = _create_method_panels([cost.method for cost in costs])
    rows, estimates = np.arange(len(costs)), [cost.accuracy for cost in costs]
    accuracy_axes.hlines(rows, [item.low for item in estimates], [item.high for item in estimates], GRAY)
    accuracy_axes.plot([item.value for item in estimates], rows, "o", markersize=5)
    accuracy_axes.set(xlabel=METRIC_TITLES["accuracy"])
    times_by_title = {
        "Training (s per fit)": np.array([cost.fit_s for cost in costs]),
        "Inference (ms per participant)": np.array([1000 * cost.predict_s for cost in costs]),
    }
    for axes, (title, times) in zip(time_panels, times_by_title.items(), strict=True):
        axes.plot(times, rows, "o", markersize=5)
        exponents = np.log10(times)
        limits = 10 ** np.floor(exponents.min() - 0.1), 10 ** np.ceil(exponents.max() + 0.1)
        axes.set(xlabel=title, xscale="log", xlim=limits)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    return figure


@apply_style
def plot_sweep(title: str, points: Sequence[SweepPoint]) -> Figure:
    """Plot accuracy and ROC-AUC against the setting named `title`."""
    figure, axes = create_figure(height=2.6)
    for metric, offset, marker in zip(("accuracy", "roc_auc"), (-0.05, 0.05), CLASS_MARKERS, strict=True):
        x, estimates = np.arange(len(points)) + offset, [getattr(point, metric) for point in points]
        [line] = axes.plot(x, [item.value for item in estimates], marker=marker, label=METRIC_TITLES[metric])
        lows, highs = [item.low for item in estimates], [item.high for item in estimates]
        axes.vlines(x, lows, highs, line.get_color(), alpha=0.5)
    axes.set_xticks(range(len(points)), [point.value for point in points])
    axes.set(xlabel=title)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


def _create_method_panels(names: Sequence[str]) -> tuple[Figure, np.ndarray]:
    """Create three panels that share one row for each of `names`."""
    figure = Figure((PAGE_WIDTH, 0.8 + 0.3 * len(names)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    for axes in panels:
        axes.grid(axis="y", color="#e5e5e5")
        axes.set_axisbelow(True)
    return figure, panels
