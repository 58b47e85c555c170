"""The colorblind-safe Matplotlib style that all plots share."""

from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# Indexed by class label. Markers keep the classes distinguishable in grayscale.
CLASS_COLORS = PALETTE[:2]
CLASS_MARKERS = ["o", "^"]
GRAY = "#777777"
PAGE_WIDTH = 7.2  # inches

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=PALETTE),
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gazefold",
    "text.parse_math": False,  # a `$` in user text must not start mathtext
}


def apply_style[**P, R](plot: Callable[P, R]) -> Callable[P, R]:
    """Decorate a plot function so that it runs with `STYLE` as Matplotlib's parameters."""
    return mpl.rc_context(STYLE)(plot)


def create_figure(width: float = PAGE_WIDTH, height: float = 3.0) -> tuple[Figure, Axes]:
    """Create a figure of `width` × `height` inches with one Axes."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots()
