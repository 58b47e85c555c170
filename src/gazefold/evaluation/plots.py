"""Plots of the performance of methods."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gazefold._utils.formatting import format_interval, format_number
from gazefold.core.target import DECISION_THRESHOLD, MulticlassTarget
from gazefold.evaluation.method_results import (
    BinaryMethodResult,
    ContinuousMethodResult,
    MulticlassMethodResult,
)
from gazefold.stats.metrics import compute_roc_curve
from gazefold.viz.style import CLASS_COLORS, CLASS_MARKERS, GRAY, apply_style, create_figure

_MAX_TICK_LABEL_COUNT = 80
_MAX_TICK_LABEL_LENGTH = 12


@apply_style
def plot_roc_curves(methods: Mapping[str, BinaryMethodResult]) -> Figure:
    """Draw the ROC curve of each method.

    Parameters
    ----------
    methods : mapping of str to MethodResult
        The `results` of an evaluation.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, axes = _create_roc_axes()
    for name, result in methods.items():
        auc = format_number(result.metrics["roc_auc"].value)
        axes.plot(result.roc.false_positive_rate, result.roc.sensitivity, label=f"{name} (AUC {auc})")
    axes.legend(loc="lower left", bbox_to_anchor=(1.03, 0))
    return figure


@apply_style
def plot_pairwise_roc_curves(result: MulticlassMethodResult, class_names: Sequence[str]) -> Figure:
    """Draw the ROC curve of each pair of classes.

    Parameters
    ----------
    result : MulticlassMethodResult
        One entry of an evaluation's `results`.
    class_names : sequence of str
        The name of each label.

    Returns
    -------
    matplotlib.figure.Figure
    """
    target, (figure, axes) = MulticlassTarget(tuple(class_names)), _create_roc_axes()
    contrasts = target.split_values(np.array([row.label for row in result.participants]))
    pair_scores = target.split_scores(np.array([row.probabilities for row in result.participants]))
    for contrast, scores, metric in zip(contrasts, pair_scores, target.pairwise_metrics, strict=True):
        curve = compute_roc_curve(contrast.values, scores[contrast.rows])
        names, auc = (
            " against ".join(contrast.target.class_names),
            format_number(result.metrics[metric].value),
        )
        axes.plot(curve.false_positive_rate, curve.sensitivity, label=f"{names} (AUC {auc})")
    axes.legend(loc="lower left", bbox_to_anchor=(1.03, 0))
    return figure


def _create_roc_axes() -> tuple[Figure, Axes]:
    figure, axes = create_figure(height=3.6)
    axes.plot([0, 1], [0, 1], color=GRAY, linestyle=":", linewidth=1, label="chance")
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    return figure, axes


@apply_style
def plot_predictions(result: ContinuousMethodResult, outcome_name: str = "outcome") -> Figure:
    """Draw each participant's predicted outcome against the true one.

    Parameters
    ----------
    result : ContinuousMethodResult
        One entry of an evaluation's `results`.
    outcome_name : str, default "outcome"
        The name of the outcome, for the axis labels.

    Returns
    -------
    matplotlib.figure.Figure
    """
    values = np.array([(row.outcome, row.prediction) for row in result.participants])
    size, opacity = (20, 0.8) if len(values) <= _MAX_TICK_LABEL_COUNT else (8, 0.4)
    figure, axes = create_figure(4.4, 4.0)
    axes.plot(*[(values.min(), values.max())] * 2, color=GRAY, linestyle=":", linewidth=1)
    axes.scatter(values[:, 0], values[:, 1], s=size, alpha=opacity, color=CLASS_COLORS[0], linewidths=0)
    axes.set(xlabel=f"{outcome_name} in the sheet", ylabel=f"Predicted {outcome_name}", aspect="equal")
    axes.set_title(f"r = {format_interval(result.metrics['r'])}", loc="left")
    return figure


@apply_style
def plot_confusion_matrix(
    result: BinaryMethodResult | MulticlassMethodResult, class_names: Sequence[str] = ("negative", "positive")
) -> Figure:
    """Draw the confusion matrix of the most probable class, with counts and row percentages.

    Parameters
    ----------
    result : MethodResult
        One entry of an evaluation's `results`.
    class_names : sequence of str, default ("negative", "positive")
        Names of label 0 and label 1.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if isinstance(result, MulticlassMethodResult):
        counts = np.array(result.confusion)
    else:
        cells, class_names = result.confusion, class_names[::-1]
        counts = np.array(
            [[cells.true_positive, cells.false_negative], [cells.false_positive, cells.true_negative]]
        )
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, axes = create_figure(2 + 0.7 * len(counts), 1.2 + 0.6 * len(counts))
    axes.pcolormesh(fractions, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), fraction in np.ndenumerate(fractions):
        text, color = f"{counts[row, column]}\n{fraction:.0%}", "white" if fraction > 0.55 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color)
    axes.set_xticks(np.arange(len(counts)) + 0.5, class_names)
    axes.set_yticks(np.arange(len(counts)) + 0.5, class_names)
    axes.set(xlabel="Predicted group", ylabel="Group in the sheet", ylim=(len(counts), 0))
    axes.spines[:].set_visible(False)
    return figure


@apply_style
def plot_probabilities(
    result: BinaryMethodResult, class_names: Sequence[str] = ("negative", "positive")
) -> Figure:
    """Draw each participant's held-out probability, in ascending order.

    Parameters
    ----------
    result : MethodResult
        One entry of an evaluation's `results`.
    class_names : sequence of str, default ("negative", "positive")
        Names of label 0 and label 1.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows = sorted(result.participants, key=lambda row: row.probability)
    show_ids = len(rows) <= _MAX_TICK_LABEL_COUNT
    figure, axes = create_figure()
    axes.axhline(DECISION_THRESHOLD, color=GRAY, linestyle=":", linewidth=1)
    for label in reversed(range(len(class_names))):
        ranks = [rank for rank, row in enumerate(rows) if row.label == label]
        axes.scatter(
            ranks,
            [rows[rank].probability for rank in ranks],
            s=20 if show_ids else 6,
            label=class_names[label],
            color=CLASS_COLORS[label],
            marker=CLASS_MARKERS[label],
        )
    if show_ids:
        tick_labels = [row.participant[-_MAX_TICK_LABEL_LENGTH:] for row in rows]
        axes.set_xticks(range(len(rows)), tick_labels, rotation=90, fontsize=6)
    axes.set(
        xlabel="Participants, by probability", ylabel=f"Probability of {class_names[1]}", ylim=(-0.03, 1.03)
    )
    axes.margins(x=0.01)
    axes.legend(loc="upper left")
    return figure
