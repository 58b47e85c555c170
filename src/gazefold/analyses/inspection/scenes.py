"""The data of the inspection plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from gazefold.analyses.summary.analysis import NO_GROUP
from gazefold.config.aois import Point
from gazefold.config.patterns import find_matching_pattern, matches_pattern
from gazefold.core.cohort import TRIAL_KEY, Cohort
from gazefold.core.schemas import STIMULUS_RELATIVE_PLACEMENT
from gazefold.exceptions import InputError, format_quoted_list, format_suggestion
from gazefold.features.plot_data import (
    Bounds,
    GazeTrace,
    compute_heatmap,
    compute_plot_bounds,
    iter_gaze_traces,
    select_first_scanpaths,
)
from gazefold.io.videos import is_video
from gazefold.preprocessing.aoi_assignment import (
    DISPLAY_COLUMNS,
    add_exported_stimulus_column,
    get_displayed_shapes,
)
from gazefold.preprocessing.aoi_geometry import AoiIndex, AoiShape
from gazefold.preprocessing.placement import add_placement_column, apply_placement, parse_placement
from gazefold.preprocessing.stimulus_images import StimulusImage, StimulusImageIndex, load_stimulus_image

SCANPATH_COUNT = 4
_DEFAULT_SCENE_COUNT = 8
_MAX_TRACE_COUNT = 24
# A video is shown by this many frames, each with the gaze of an interval around it.
_FRAME_COUNT = 3
_MAX_FRAME_WINDOW_MS = 1000.0


@dataclass(frozen=True)
class Timeline:
    """One participant's gaze traces. `is_truncated` is true if the recording has further ones."""

    participant: str
    traces: list[GazeTrace] = field(repr=False)
    is_truncated: bool


@dataclass(frozen=True)
class GroupGaze:
    """One group's fixations on a stimulus: a heat map, and the scanpaths of its first participants."""

    name: str
    participant_count: int
    heatmap: np.ndarray = field(repr=False)
    scanpaths: list[np.ndarray] = field(repr=False)


@dataclass(frozen=True)
class Scene:
    """The gaze of each group on one stimulus and one screen size. `bounds` is the plotted area.

    For a video, `window_ms` is the interval of the gaze, and `image` is the frame at its middle.
    """

    stimulus: str | None
    screen_size: Point | None
    bounds: Bounds
    shapes: list[AoiShape] = field(repr=False)
    image: StimulusImage | None
    groups: list[GroupGaze]
    window_ms: tuple[float, float] | None = None


def build_timeline(cohort: Cohort, participant_id: str, stimuli: Sequence[str] = ()) -> Timeline:
    """Collect one participant's first 24 gaze traces, for `plot_gaze_traces`.

    Parameters
    ----------
    cohort : Cohort
        A cohort with gaze data.
    participant_id : str
        One of `cohort.participant_ids`.
    stimuli : sequence of str, default all
        Name patterns of the stimuli to include.

    Returns
    -------
    Timeline
    """
    trials = _select_trials(cohort, stimuli).filter(participant=participant_id)
    recordings = replace(cohort.recordings.select_participants([participant_id]), trials=trials)
    traces = list(islice(iter_gaze_traces(recordings), _MAX_TRACE_COUNT + 1))
    return Timeline(participant_id, traces[:_MAX_TRACE_COUNT], len(traces) > _MAX_TRACE_COUNT)


def build_scenes(cohort: Cohort, stimuli: Sequence[str] = ()) -> list[Scene]:
    """Collect each group's fixations by stimulus and screen size, for `plot_scene`.

    Parameters
    ----------
    cohort : Cohort
        A cohort with gaze data.
    stimuli : sequence of str, optional
        Name patterns of the stimuli. By default, the eight scenes with the most participants are built.

    Returns
    -------
    list of Scene
        In descending order of participant count. A video has a scene for each of three frames.
    """
    trials = _select_trials(cohort, stimuli)
    if (fixations := cohort.recordings.fixations) is None:
        return []
    study = cohort.resolved_study
    images = StimulusImageIndex(study)
    participants = cohort.participants.sort("label", "group", descending=[True, False]).select(
        "participant", pl.col("group").fill_null(NO_GROUP)
    )
    scene_key = ("stimulus", "screen_width_px", "screen_height_px", "placement")
    trials = add_placement_column(
        add_exported_stimulus_column(_select_matching_rows(trials, fixations))
    ).sort(
        pl.col("participant").n_unique().over(scene_key),
        *scene_key,
        descending=[True, False, False, False, False],
    )
    scenes, max_count = [], None if stimuli else _DEFAULT_SCENE_COUNT
    for _, scene_trials in islice(trials.group_by(scene_key, maintain_order=True), max_count):
        stimulus, exported_name, width, height = scene_trials.select(DISPLAY_COLUMNS).row(0)
        screen_size = (width, height) if width and height else None
        scene_fixations = _select_matching_rows(fixations, scene_trials)
        bounds = compute_plot_bounds(scene_fixations, screen_size)
        source_placement, placement = scene_trials["placement"][0], study.stimuli.placement
        if source_placement not in (None, STIMULUS_RELATIVE_PLACEMENT):
            placement = parse_placement(source_placement)
        aoi_index = AoiIndex(apply_placement(study.aois, source_placement))
        shapes = get_displayed_shapes(aoi_index, stimulus, exported_name, width, height)
        path = (
            images.find_image(stimulus, exported_name) if scene_trials["position_unit"][0] == "px" else None
        )
        if path and is_video(path) and not scene_trials["onset_ms"].has_nulls():
            for window_ms, rows in _split_by_frame(scene_fixations, scene_trials):
                time_ms = sum(window_ms) / 2
                frame = load_stimulus_image(path, placement, screen_size, time_ms)
                active = [s.freeze_at(time_ms) for s in shapes if s.start_ms <= time_ms < s.end_ms]
                groups = _summarize_groups(rows, participants, bounds)
                scenes.append(Scene(stimulus, screen_size, bounds, active, frame, groups, window_ms))
        else:
            image = load_stimulus_image(path, placement, screen_size) if path else None
            groups = _summarize_groups(scene_fixations, participants, bounds)
            scenes.append(Scene(stimulus, screen_size, bounds, _select_initial_shapes(shapes), image, groups))
    return scenes


def _select_trials(cohort: Cohort, patterns: Sequence[str]) -> pl.DataFrame:
    """Return the trials whose stimulus matches one of `patterns`, or all trials if there is no pattern."""
    if (trials := cohort.recordings.trials) is None:
        raise InputError(f"{cohort.resolved_study.path} has no gaze to show.")
    names = trials["stimulus"].drop_nulls().unique().sort().to_list()
    for pattern in patterns:
        if not any(matches_pattern(pattern, name) for name in names):
            contents = (
                f"The stimuli are {format_quoted_list(names, conjunction='and')}."
                if names
                else "None is named."
            )
            raise InputError(
                f'No analysed stimulus matches "{pattern}". {contents}{format_suggestion(pattern, names)}'
            )
    selected_names = [name for name in names if find_matching_pattern(patterns, name)]
    return trials.filter(pl.col("stimulus").is_in(selected_names)) if patterns else trials


def _select_matching_rows(table: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `table` whose trial occurs in `other`."""
    return table.join(other, on=TRIAL_KEY, how="semi", nulls_equal=True, maintain_order="left")


def _split_by_frame(
    fixations: pl.DataFrame, trials: pl.DataFrame
) -> Iterator[tuple[tuple[float, float], pl.DataFrame]]:
    """Yield evenly spaced intervals of the trials that have fixations, and the fixations clipped to each."""
    onsets = trials.select(*TRIAL_KEY, "onset_ms")
    fixations = fixations.join(onsets, on=TRIAL_KEY, nulls_equal=True, maintain_order="left")
    start_ms = pl.col("start_ms") - pl.col("onset_ms")
    end_ms = start_ms + pl.col("duration_ms")
    extents = fixations.group_by(TRIAL_KEY).agg(first=start_ms.min(), last=end_ms.max())
    first_ms, last_ms = extents.select(pl.min("first"), pl.median("last")).row(0)
    step_ms = (last_ms - first_ms) / _FRAME_COUNT
    radius_ms = min(step_ms, _MAX_FRAME_WINDOW_MS) / 2
    for center_ms in first_ms + step_ms * (np.arange(_FRAME_COUNT) + 0.5):
        window_ms = (center_ms - radius_ms, center_ms + radius_ms)
        clipped = fixations.with_columns(duration_ms=end_ms.clip(*window_ms) - start_ms.clip(*window_ms))
        if (rows := clipped.filter(pl.col("duration_ms") > 0)).height:
            yield window_ms, rows


def _select_initial_shapes(shapes: list[AoiShape]) -> list[AoiShape]:
    """Keep only the first position of each moving AOI."""
    start_times = {shape.aoi: shape.start_ms for shape in sorted(shapes, key=lambda shape: -shape.start_ms)}
    return [shape.freeze_at(shape.start_ms) for shape in shapes if shape.start_ms == start_times[shape.aoi]]


def _summarize_groups(fixations: pl.DataFrame, participants: pl.DataFrame, bounds: Bounds) -> list[GroupGaze]:
    fixations = participants.join(fixations, on="participant", maintain_order="left_right")
    return [
        GroupGaze(
            group,
            rows["participant"].n_unique(),
            compute_heatmap(rows, bounds),
            select_first_scanpaths(rows, SCANPATH_COUNT),
        )
        for (group,), rows in fixations.group_by("group", maintain_order=True)
    ]
