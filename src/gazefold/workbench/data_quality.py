"""The participant-by-stimulus grid, and the exclusions that a study's settings would cause."""

from typing import TypedDict

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key, normalize_identifier
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.io.participant_sheet import ParticipantSheet, read_participant_sheets
from gazefold.preprocessing.cohort import select_eligible_data
from gazefold.preprocessing.quality import aggregate_quality
from gazefold.preprocessing.quality_filters import apply_quality_limits
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode
from gazefold.workbench.study_data import StudyData


class QualityGrid(TypedDict):
    has_samples: bool
    has_degrees: bool
    participants: list[dict[str, str | float | None]]
    # Participant index, display index and share.
    cells: list[tuple[int, int, float]]


class ExclusionPreview(TypedDict):
    participants: dict[str, str]
    # Participant, display index, visit and trial number.
    trials: list[tuple[str, int, str | None, int]]
    manual_entries: dict[str, tuple[str, str] | None]


def read_sheet(study: Study) -> ParticipantSheet | None:
    settings = study.participants
    return read_participant_sheets(study, settings) if settings else None


def get_groups(sheet: ParticipantSheet | None) -> dict[str, str | None]:
    return dict(sheet.participants["participant", "group"].rows()) if sheet else {}


def build_quality_grid(data: StudyData, study: Study) -> QualityGrid:
    """Return the participants, and a cell for each participant and display that has a trial.

    A cell's `share` is the tracked share of its time. Without samples, it is the time in fixations per
    trial, relative to the maximum on that display.
    """
    trials, groups = data.trials, get_groups(read_sheet(study))
    participant_ids = sorted(trials["participant"].unique(), key=get_natural_sort_key)
    if has_samples := "samples" in trials and not trials["samples"].has_nulls():
        tracked_share = (1 - pl.col("lost_share")).alias("share")
        cells = aggregate_quality(trials, "participant", "display").with_columns(tracked_share)
        analysed_trials = trials.filter(pl.col("left_out").is_null())
        totals = aggregate_quality(analysed_trials, "participant").select("participant", tracked_share)
    else:
        cells = _compute_fixation_shares(data)
        totals = cells.group_by("participant").agg(pl.mean("share"))
    shares = dict(totals.rows())
    row_index = pl.col("participant").replace_strict(participant_ids, range(len(participant_ids)))
    return {
        "has_samples": has_samples,
        "has_degrees": not trials["px_per_deg"].has_nulls(),
        "participants": [
            {"id": name, "group": groups.get(name), "share": shares.get(name)} for name in participant_ids
        ],
        "cells": cells.select(row_index, "display", pl.col("share").round(3)).rows(),
    }


def _compute_fixation_shares(data: StudyData) -> pl.DataFrame:
    totals = data.tables["fixations"].group_by(TRIAL_KEY).agg(fixation_ms=pl.sum("duration_ms"))
    return (
        data.trials.join(totals, on=TRIAL_KEY, how="left", nulls_equal=True)
        .group_by("participant", "display")
        .agg(pl.col("fixation_ms").fill_null(0).mean())
        .with_columns(share=(pl.col("fixation_ms") / pl.max("fixation_ms").over("display")).fill_nan(0))
    )


def preview_exclusions(data: StudyData, study: Study) -> ExclusionPreview:
    """Apply the pipeline's criteria to the trials alone.

    Returns the reason for each excluded participant, their key and reason in `[exclude] participants`, and
    the trials of the included participants that violate a quality limit.
    """
    candidates = data.trials.filter(pl.col("left_out").is_null())
    eligible = select_eligible_data(
        PreprocessingResult(Recordings(trials=candidates), sheet=read_sheet(study)), study, study.has_target
    )
    result = apply_quality_limits(eligible, study, ExclusionMode.DROP)
    included = result.recordings.get_trials()
    if "samples" in included:
        is_tracked = (pl.col("samples") > pl.col("lost_samples")).fill_null(True)
        usable_ids = set(included.filter(is_tracked)["participant"])
    else:
        usable_ids = set(included["participant"])
    reasons = dict.fromkeys(set(data.trials["participant"]) - usable_ids, "no usable trial")
    reasons |= {
        str(item.participant): item.reason for item in result.exclusions if item.unit == "participant"
    }
    dropped = eligible.recordings.get_trials().join(included, on=TRIAL_KEY, how="anti", nulls_equal=True)
    dropped = dropped.filter(pl.col("participant").is_in(list(usable_ids)))
    entries = {normalize_identifier(key): (key, reason) for key, reason in study.exclude.participants.items()}
    return {
        "participants": reasons,
        "trials": dropped["participant", "display", "visit", "trial"].rows(),
        "manual_entries": {name: entries.get(normalize_identifier(name)) for name in reasons},
    }
