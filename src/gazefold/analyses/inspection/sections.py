"""Report sections with the inspection plots."""

from collections.abc import Sequence
from functools import partial
from itertools import batched

import polars as pl

from gazefold.analyses.inspection.scenes import SCANPATH_COUNT, Scene, Timeline
from gazefold.analyses.summary.analysis import NO_GROUP
from gazefold.core.cohort import Cohort
from gazefold.preprocessing.calibration import summarize_offsets
from gazefold.report.section import Plot, Section
lazy from gazefold.analyses.inspection.plots import plot_calibration_offsets, plot_gaze_traces, plot_scene

_TRACES_PER_PLOT = 6
_TRACE_CAPTION = (
    "Fixations are shaded, with a horizontal line at their position. Gaps in the gaze are tracking losses."
)


def build_timeline_section(timeline: Timeline, timeline_number: int) -> Section:
    """Build the section on one participant. `timeline_number` makes the names of its plots unique."""
    plots = [
        Plot(
            f"check-{timeline_number}-{plot_number}-{timeline.participant}",
            _TRACE_CAPTION,
            partial(plot_gaze_traces, traces),
        )
        for plot_number, traces in enumerate(
            batched(timeline.traces, _TRACES_PER_PLOT, strict=False), start=1
        )
    ]
    return Section(__package__, "timeline.html", {"timeline": timeline, "plots": plots})


def build_scenes_section(scenes: Sequence[Scene], stimulus_count: int) -> Section:
    """Build the section on gaze by group. `stimulus_count` is the number of stimuli in the cohort."""
    plots = [
        Plot(
            f"check-stimulus-{number}-{scene.stimulus or 'all'}",
            _format_caption(scene),
            partial(plot_scene, scene),
        )
        for number, scene in enumerate(scenes, start=1)
    ]
    context = {
        "scene_plots": list(zip(scenes, plots, strict=True)),
        "plotted_count": len({scene.stimulus for scene in scenes}),
        "stimulus_count": stimulus_count,
    }
    return Section(__package__, "scenes.html", context)


def build_calibration_section(cohort: Cohort) -> Section:
    """Build the section on the offsets of a cohort whose study has `[calibration] targets`."""
    groups = cohort.participants.select("participant", pl.col("group").fill_null(NO_GROUP))
    offsets = groups.join(
        summarize_offsets(cohort.recordings.get_trials()), on="participant", maintain_order="left"
    )
    caption = (
        "Each point is the median gaze of one visit, relative to the target at the origin, before correction."
    )
    context = {
        "is_corrected": cohort.resolved_study.calibration.correct,
        "plot": Plot("check-calibration", caption, partial(plot_calibration_offsets, offsets)),
        "rows": offsets.sort("target_offset_px", descending=True, maintain_order=True).to_dicts(),
    }
    return Section(__package__, "calibration.html", context)


def _format_caption(scene: Scene) -> str:
    caption = (
        "Above: fixation time, darker for more, on one scale for the groups, with all participants weighted "
        f"equally. Below: the first fixations of each group's first {SCANPATH_COUNT} participants, "
        "larger for longer."
    )
    if scene.window_ms:
        start_s, end_s = (time_ms / 1000 for time_ms in scene.window_ms)
        caption += (
            f" The gaze from {start_s:.1f} to {end_s:.1f} s is drawn on the video's frame in the middle."
        )
    if scene.screen_size:
        caption += " The border is the screen, {:g}×{:g} px.".format(*scene.screen_size)
    if scene.image and scene.image.is_placement_inferred:
        caption += " The picture's position is inferred; [stimuli] placement sets it."
    return caption
