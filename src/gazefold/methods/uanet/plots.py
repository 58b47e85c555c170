"""Plots of ASD-UANet's summary."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gazefold.methods.uanet.summary import EnsembleSummary
from gazefold.viz.face_heatmaps import render_heatmap
from gazefold.viz.style import apply_style


@apply_style
def plot_mean_heatmaps(summary: EnsembleSummary, class_names: Sequence[str]) -> Figure:
    """Plot each class's mean Grad-CAM map on a face outline. `class_names` is indexed by label."""
    figure = Figure((4.6, 2.5), layout="constrained")
    max_value = float(np.max(summary.heatmaps))
    for axes, heatmap, name in zip(
        figure.subplots(1, len(class_names)), summary.heatmaps, class_names, strict=True
    ):
        axes.imshow(render_heatmap(heatmap, max_value=max_value), interpolation="none")
        axes.set_title(f"Toward {name}", fontsize=9)
        axes.set_axis_off()
    return figure
