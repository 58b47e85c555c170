"""Heat maps of each group's fixation time on a stimulus, and of their difference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from gazefold.analyses.inspection.plots import draw_scene_background
from gazefold.analyses.inspection.scenes import Scene, build_scenes
from gazefold.analyses.planned.variables import ParticipantVariables
from gazefold.analyses.summary.manuscript import PRINT_DPI
from gazefold.config.analyses import AnalysisConfig
from gazefold.core.cohort import Cohort
from gazefold.report.section import Plot
from gazefold.viz.style import PAGE_WIDTH, apply_style

MAX_HEATMAP_COUNT = 3
_MAX_GROUP_COUNT = 4


def build_heatmap_plots(
    cohort: Cohort, participants: ParticipantVariables, configs: Sequence[AnalysisConfig]
) -> list[Plot]:
    """Map the first compared grouping, or else the sheet's groups, on the stimuli with most participants.

    Stimuli that an analysis selects with `where` take precedence.
    """
    if (fixations := cohort.recordings.fixations) is None or not fixations["x_px"].count():
        return []
    names = [participants.columns_by_name.get(name) for config in configs for name in config.compare]
    # A map pools a participant's visits, so it cannot show a grouping that differs between them.
    table = participants.table.drop(
        [] if participants.visit_table is None else participants.visit_table.columns, strict=False
    )
    groupings = (table[name] for name in (*names, "group") if name in table.columns)
    groups = next((item for item in groupings if 1 < item.drop_nulls().n_unique() <= _MAX_GROUP_COUNT), None)
    table = cohort.participants.with_columns(
        group=pl.lit("All" if groups is None else groups).cast(pl.String)
    )
    if groups is None or groups.name != "group":
        table = table.with_columns(label=None)
    elif participants.classes:
        table = table.drop_nulls("label")
    table = table.drop_nulls("group")
    patterns = [pattern for config in configs for pattern in config.where.get("stimulus", [])]
    recordings = replace(cohort.recordings, fixations=fixations.drop_nulls("x_px"))
    scenes = build_scenes(replace(cohort, participants=table, recordings=recordings), patterns)
    return [
        Plot(f"heat-map-{number}", _describe_scene(scene), partial(plot_group_heatmaps, scene), PRINT_DPI)
        for number, scene in enumerate(
            [scene for scene in scenes if scene.groups][:MAX_HEATMAP_COUNT], start=1
        )
    ]


def _describe_scene(scene: Scene) -> str:
    interval = ", {:,.0f} to {:,.0f} ms".format(*scene.window_ms) if scene.window_ms else ""
    return (
        f"Fixation time on {scene.stimulus or 'the screen'}{interval}, with every participant "
        "weighted equally. A density of 1 is that of gaze spread evenly over the frame. The maps are "
        "descriptive, not tests."
    )


@apply_style
def plot_group_heatmaps(scene: Scene) -> Figure:
    """Plot each group's fixation density over the stimulus, and the difference between the first two groups.

    Parameters
    ----------
    scene : Scene
        One element of the result of `build_scenes`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    left, top, right, bottom = scene.bounds
    densities = [group.heatmap * group.heatmap.size for group in scene.groups]
    group_scale = ScalarMappable(Normalize(0, np.max(densities) or 1), colormaps["inferno_r"])
    panels = [
        (f"{group.name} (n = {group.participant_count:,})", density, group_scale)
        for group, density in zip(scene.groups, densities, strict=True)
    ]
    if len(densities) > 1:
        limit = abs(difference := densities[0] - densities[1]).max() or 1
        scale = ScalarMappable(Normalize(-limit, limit), colormaps["RdBu_r"])
        panels.append((f"{scene.groups[0].name} − {scene.groups[1].name}", difference, scale))
    width = PAGE_WIDTH / max(2, len(panels))
    figure = Figure(
        (width * len(panels), width * min((bottom - top) / (right - left), 1.3) + 0.85), layout="constrained"
    )
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, values, scale) in zip(all_axes, panels, strict=True):
        draw_scene_background(axes, scene)
        opacity = 0.85 * np.clip(4 * abs(values) / scale.get_clim()[1], 0, 1)
        axes.imshow(
            scale.to_rgba(values, opacity), extent=(left, right, bottom, top), interpolation="bilinear"
        )
        axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
        axes.set_title(title, fontsize=9)
        axes.spines[:].set(visible=True, color="#999999")
    group_count = len(densities)
    figure.colorbar(
        group_scale,
        ax=all_axes[:group_count],
        location="bottom",
        label="Fixation density",
        aspect=20 * group_count,
    )
    if len(panels) > group_count:
        figure.colorbar(
            panels[-1][2], ax=all_axes[-1], location="bottom", label="Difference in density", aspect=20
        )
    return figure
