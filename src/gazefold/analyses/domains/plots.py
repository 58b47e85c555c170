"""Plots of domain shift."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gazefold.analyses.domains.domain_shift import DomainShift
from gazefold.viz.style import CLASS_COLORS, PAGE_WIDTH, apply_style

_MAX_COLUMNS = 3


@apply_style
def plot_intensity_histograms(shift: DomainShift, class_names: Sequence[str]) -> Figure:
    """Plot one panel per domain with one histogram per class. `class_names` is indexed by label."""
    domains = list(dict.fromkeys(group.domain for group in shift.groups))
    column_count = min(len(domains), _MAX_COLUMNS)
    row_count = math.ceil(len(domains) / column_count)
    figure = Figure((min(PAGE_WIDTH, 1.4 + 2.6 * column_count), 0.7 + 1.8 * row_count), layout="constrained")
    panels = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    lines = {}
    for group in shift.groups:
        axes = panels[domains.index(group.domain)]
        bin_centers = (np.arange(len(group.histogram)) + 0.5) / len(group.histogram)
        (lines[group.label],) = axes.plot(
            bin_centers, group.histogram, color=CLASS_COLORS[group.label], linestyle=("-", "--")[group.label]
        )
        axes.set_title(group.domain or "", fontsize=9)
    for axes in panels[len(domains) :]:
        axes.set_axis_off()
    figure.supxlabel("Pixel intensity, from black to white", fontsize=9)
    figure.supylabel("Fraction of pixels", fontsize=9)
    figure.legend(lines.values(), [class_names[label] for label in lines], loc="outside upper right", ncols=2)
    return figure
