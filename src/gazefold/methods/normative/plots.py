"""Plots of the `normative` method."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gazefold.methods.normative.summary import NormativeSummary
from gazefold.viz.style import CLASS_COLORS, CLASS_MARKERS, apply_style, create_figure


@apply_style
def plot_proximity_index(summary: NormativeSummary, class_names: Sequence[str]) -> Figure:
    """Plot each participant's held-out Proximity Index by group, with a line at each group's median.

    Parameters
    ----------
    summary : NormativeSummary
        The `details` of the method `normative`.
    class_names : sequence of str
        Display names, by class index.

    Returns
    -------
    Figure
    """
    figure, axes = create_figure(height=2.0)
    for label, (color, marker) in enumerate(zip(CLASS_COLORS, CLASS_MARKERS, strict=False)):
        values = np.array([row.proximity_index for row in summary.participants if row.label == label])
        if len(values := values[np.isfinite(values)]):
            jitter = np.random.default_rng(label).uniform(-0.25, 0.25, len(values))
            axes.scatter(values, label + jitter, 14, color, marker=marker, alpha=0.7, linewidths=0)
            axes.vlines(np.median(values), label - 0.38, label + 0.38, "black")
    axes.set_yticks(range(len(class_names)), class_names)
    axes.set(xlim=(0, 1), xlabel=f"Proximity Index (1 is the peak of the {class_names[0]} group's gaze)")
    return figure
