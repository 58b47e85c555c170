"""The report section of the zone analysis."""

from functools import partial

from gazefold._utils.formatting import format_amount
from gazefold.analyses.zones.result import ZoneResult
from gazefold.report.section import Plot, Section
lazy from gazefold.analyses.zones.plots import (
    plot_zone_profiles,
    plot_zone_projection,
    plot_zone_sizes,
    plot_zone_timelines,
)

_TIMELINES_PER_PLOT = 60


def build_zone_section(result: ZoneResult) -> Section:
    """Build the section with the zones' profiles, timelines, tests and method."""
    # Plots are sent to worker processes, and none needs the large table of windows.
    result = result.model_copy(update={"window_table": result.window_table.clear()})
    point_count = len(result.pca.points.x)
    sampling_note = (
        f", for {format_amount(point_count)} windows drawn at random"
        if point_count < result.clustered_windows
        else ""
    )
    context = {
        "clustered_zones": result.clustered_zones,
        "timelines_per_plot": _TIMELINES_PER_PLOT,
        "size_plot": Plot(
            "zone-sizes",
            "Each zone's share of the windows, and its share of lost samples.",
            partial(plot_zone_sizes, result),
        ),
        "profile_plot": Plot(
            "zone-profiles", "Each zone's mean and standard deviation.", partial(plot_zone_profiles, result)
        ),
        "projection_plot": Plot(
            "zone-pca",
            f"The first two principal components of the clustered features{sampling_note}.",
            partial(plot_zone_projection, result),
        ),
        "timeline_plots": [
            Plot(
                f"zone-timelines-{page}",
                "One row per participant and one stripe per window, in recording order.",
                partial(plot_zone_timelines, result, slice(start, start + _TIMELINES_PER_PLOT)),
            )
            for page, start in enumerate(range(0, len(result.timelines), _TIMELINES_PER_PLOT), start=1)
        ],
    }
    return Section("gazefold.analyses.zones", "zones.html", dict(result) | context)
