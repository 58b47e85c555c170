"""Data quality, replay, AOIs and calibration offsets."""

import math
from typing import NotRequired, TypedDict

import polars as pl
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from gazefold.config.patterns import matches_pattern
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.exceptions import InputError
from gazefold.features.plot_data import Bounds
from gazefold.io.videos import is_video
from gazefold.preprocessing.calibration import OFFSET_COLUMNS, summarize_offsets
from gazefold.workbench import aoi_regions, data_quality, media, replay
from gazefold.workbench.routes.dependencies import (
    CurrentData,
    CurrentStudy,
    CurrentWorkspace,
    SelectedDisplay,
    build_response,
)
from gazefold.workbench.study_document import Edit, compute_edited_values
from gazefold.workbench.toml_merge import TomlTable

router = APIRouter(prefix="/api")


class DisplayDescription(TypedDict):
    name: str
    stimulus: str | None
    values: TomlTable
    has_positions: bool
    bounds: Bounds
    duration_ms: float | None
    px_per_deg: float | None
    precision_px: float | None
    trials: list[dict[str, str | int | None]]
    regions: list[aoi_regions.RegionDescription]
    media: NotRequired[media.MediaDescription]
    media_error: NotRequired[str]


@router.get("/stimuli")
def list_stimuli(data: CurrentData, study: CurrentStudy) -> Response:
    """List the displays. `excluding_patterns` are the entries of `[stimuli] exclude` that match each."""
    rows = []
    for display in data.displays:
        names = list(filter(None, display.stimulus_names))
        patterns = [p for p in study.stimuli.exclude if any(matches_pattern(p, name) for name in names)]
        rows.append(
            {
                "name": display.name,
                "stimulus": display.stimulus_names[0],
                "participant_count": display.trials["participant"].n_unique(),
                "is_excluded": not display.trials["left_out"].has_nulls(),
                "excluding_patterns": patterns,
            }
        )
    return build_response(rows)


@router.get("/quality")
def build_quality_grid(data: CurrentData, study: CurrentStudy) -> Response:
    return build_response(data_quality.build_quality_grid(data, study))


@router.post("/exclusions")
def preview_exclusions(workspace: CurrentWorkspace, data: CurrentData, edits: list[Edit]) -> Response:
    """Compute the exclusions as if `edits` were saved."""
    values = compute_edited_values(workspace.document.read_values(), edits)
    study = Study.model_validate(values | {"path": workspace.document.path})
    return build_response(data_quality.preview_exclusions(data, study))


@router.get("/exclusions")
def list_exclusions(data: CurrentData, study: CurrentStudy) -> Response:
    return build_response(data_quality.preview_exclusions(data, study))


@router.get("/display")
def describe_display(workspace: CurrentWorkspace, data: CurrentData, display: SelectedDisplay) -> Response:
    """Describe a display. `values` is the study file that the indices of its regions refer to."""
    values = workspace.document.read_values()
    study = Study.model_validate(values | {"path": workspace.document.path})
    trials, groups = display.trials, data_quality.get_groups(data_quality.read_sheet(study))
    fixations = replay.select_fixations(data, trials)
    description: DisplayDescription = {
        "name": display.name,
        "stimulus": display.stimulus_names[0],
        "values": values,
        "has_positions": trials["position_unit"][0] != NO_POSITION_UNIT,
        "bounds": replay.compute_display_bounds(data, display),
        "duration_ms": fixations.select((pl.col("start_ms") + pl.col("duration_ms")).max()).item(),
        "px_per_deg": trials.select(pl.median("px_per_deg")).item(),
        "precision_px": trials.select(pl.median("precision_rms_px")).item()
        if "precision_rms_px" in trials
        else None,
        "trials": [
            row | {"group": groups.get(row["participant"])} for row in trials.select(TRIAL_KEY).to_dicts()
        ],
        "regions": aoi_regions.list_regions(display, study, aoi_regions.resolve_aois(data, study)),
    }
    try:
        if path := media.find_media(study, display):
            description["media"] = media.describe_media(path, study, display)
    except InputError as error:
        description["media_error"] = str(error)
    return build_response(description)


@router.get("/tracks")
def encode_tracks(
    data: CurrentData, study: CurrentStudy, display: SelectedDisplay, trial_index: int | None = None
) -> Response:
    """Encode one of the display's trials, or all of them."""
    trials = display.trials if trial_index is None else display.trials.slice(trial_index, 1)
    return build_response(replay.build_tracks(data, trials, aoi_regions.resolve_aois(data, study)))


@router.get("/media")
def serve_media(study: CurrentStudy, display: SelectedDisplay) -> Response:
    if (path := media.find_media(study, display)) is None:
        raise InputError(f'[stimuli] pictures has no file for "{display.name}".')
    if is_video(path):
        return FileResponse(media.get_playable_video(path), media_type="video/mp4")
    return Response(media.encode_picture(path), media_type="image/jpeg")


@router.get("/heatmap")
def render_heatmap(
    data: CurrentData, display: SelectedDisplay, start_ms: float = 0, end_ms: float = math.inf
) -> Response:
    fixations, bounds = (
        replay.select_fixations(data, display.trials),
        replay.compute_display_bounds(data, display),
    )
    return Response(replay.render_heatmap(fixations, bounds, start_ms, end_ms), media_type="image/png")


@router.get("/dwell")
def compute_mean_dwell(data: CurrentData, study: CurrentStudy, display: SelectedDisplay) -> Response:
    return build_response(
        aoi_regions.compute_mean_dwell(data, display, aoi_regions.resolve_aois(data, study))
    )


@router.get("/offsets")
def list_offsets(data: CurrentData, study: CurrentStudy) -> Response:
    if OFFSET_COLUMNS[0] not in data.trials:
        return build_response({"offsets": []})
    groups = data_quality.get_groups(data_quality.read_sheet(study))
    rows = summarize_offsets(data.trials).to_dicts()
    pattern = study.calibration.targets[0].stimulus
    target_names = (
        display.name
        for display in data.displays
        if any(matches_pattern(pattern, name) for name in filter(None, display.stimulus_names))
    )
    offsets = [row | {"group": groups.get(row["participant"])} for row in rows]
    return build_response({"offsets": offsets, "target_stimulus": next(target_names, None)})
