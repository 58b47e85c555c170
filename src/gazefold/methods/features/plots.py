"""Plots of the `features` and `auto` methods."""

from matplotlib.figure import Figure

from gazefold._utils.formatting import format_feature_name
from gazefold.methods.features.summary import FeatureSummary
from gazefold.viz.importance import plot_importance_bars
from gazefold.viz.style import apply_style


@apply_style
def plot_feature_importance(summary: FeatureSummary, max_count: int = 12, unit: str = "log odds") -> Figure:
    """Plot the features with the largest contributions to held-out scores.

    Parameters
    ----------
    summary : FeatureSummary
        The `details` of the method `features` or `auto`.
    max_count : int, default 12
        Maximum number of features.
    unit : str, default "log odds"
        The unit of the contributions, for the axis label.

    Returns
    -------
    Figure
        Horizontal bars.
    """
    rows = summary.importance[:max_count]
    return plot_importance_bars(
        [format_feature_name(row.feature) for row in rows],
        [row.mean_absolute for row in rows],
        [row.mean_signed for row in rows],
        f"Mean contribution to a held-out participant's score ({unit})",
    )
