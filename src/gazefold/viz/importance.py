"""A bar chart of the mean contributions of a model's inputs."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from gazefold.viz.style import PALETTE, create_figure


def plot_importance_bars(
    names: Sequence[str], mean_absolute: Sequence[float], mean_signed: Sequence[float], x_label: str
) -> Figure:
    """Draw a pair of bars per input. `mean_signed` is positive toward the true class or outcome."""
    figure, axes = create_figure(height=1.0 + 0.22 * len(names))
    positions = range(len(names))
    axes.set_yticks(positions, names)
    axes.barh(positions, mean_absolute, color="#BBD6E8", label="absolute")
    axes.barh(
        positions, mean_signed, height=0.4, color=PALETTE[0], label="toward the participant's true value"
    )
    axes.axvline(0, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel(x_label)
    figure.legend(loc="outside upper right", ncols=2)
    return figure
