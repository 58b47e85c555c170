"""The `check` workflow: data quality and exclusions, without training."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, cast

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.manifest import Manifest
from gazefold._utils.output import write_csv
from gazefold._utils.staging import stage_output_directory
from gazefold.analyses.audit.duplicates.check import find_duplicates
from gazefold.analyses.audit.unused_families import describe_unused_family_column, find_unused_family_columns
from gazefold.analyses.summary.analysis import (
    NO_GROUP,
    build_cohort_section,
    summarize_cohort,
    summarize_trials,
)
from gazefold.analyses.summary.result import CohortSummary
from gazefold.config.study import read_study
from gazefold.core.cohort import Cohort
from gazefold.core.exclusions import ExclusionUnit
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.exceptions import InputError, format_suggestion
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.quality import compute_participant_quality
from gazefold.report.document import Report
lazy from gazefold.analyses.inspection.scenes import build_scenes, build_timeline
lazy from gazefold.analyses.inspection.sections import (
    build_calibration_section,
    build_scenes_section,
    build_timeline_section,
)

# A row of a quality table. Its columns depend on the study's data.
type QualityRow = dict[str, str | int | float | None]

_OUTPUT_FILE_NAMES = ("check.html", "check-participants.csv", "check-trials.csv")


class MedianRangeDict(TypedDict):
    """The serialization of `MedianRange`."""

    median: float
    least: float
    most: float
    known: int


class GroupDict(TypedDict):
    """The serialization of `GroupSummary`."""

    group: str
    participants: int
    sex: dict[str, int]
    age: MedianRangeDict | None
    quality: dict[str, MedianRangeDict | None]


class StimulusDict(TypedDict):
    """The serialization of `StimulusCounts`."""

    stimulus: str
    by_group: dict[str, int]


class ExclusionDict(TypedDict):
    """The serialization of `ExclusionSummary`."""

    unit: ExclusionUnit
    reason: str
    count: int
    by_group: dict[str, int]
    participants: list[str]


class DuplicateDict(TypedDict):
    """The serialization of `DuplicatePair`."""

    participant_ids: list[str]
    locations: list[str]


class CheckResult(TypedDict):
    """The serialization of `CohortSummary`, the quality of each trial, and the duplicated recordings."""

    name: str
    classes: list[str]
    class_sizes: list[int]
    participants: int
    has_families: bool
    groups: list[GroupDict]
    quality: list[QualityRow]
    stimuli: list[StimulusDict]
    exclusions: list[ExclusionDict]
    notes: list[str]
    trials: list[QualityRow]
    duplicates: list[DuplicateDict]


def check(
    study: str | Path,
    out: str | Path | None = None,
    participants: str | Sequence[str] = (),
    stimuli: str | Sequence[str] = (),
) -> CheckResult:
    """Report a study's data quality by group, participant and trial, and its exclusions.

    Parameters
    ----------
    study : str or pathlib.Path
        The study file, or its directory.
    out : str or pathlib.Path, optional
        Output directory for `check.html` and the quality tables. By default no file is written.
    participants : str or sequence of str, default none
        IDs of the participants whose gaze is plotted over time.
    stimuli : str or sequence of str, optional
        Name patterns of the stimuli to plot. By default, the eight with the most participants are plotted.

    Returns
    -------
    CheckResult
        A dictionary of JSON types.

    Raises
    ------
    InputError
        If the study cannot be read, or `participants` or `stimuli` matches no included data.
    """
    config = read_study(study)
    if out is not None:
        Manifest.read(Path(out)).check_replaceable(_OUTPUT_FILE_NAMES, "check")
    cohort = load_cohort(config, labelled=config.has_target)
    duplicates = find_duplicates(cohort)
    family_notes = map(describe_unused_family_column, find_unused_family_columns(config, cohort))
    duplicate_notes = (f"Duplicate data, which `run` refuses: {pair.describe()}." for pair in duplicates)
    cohort = replace(cohort, notes=(*cohort.notes, *family_notes, *duplicate_notes))
    summary, trials = summarize_cohort(cohort), summarize_trials(cohort)
    participant_ids = [_resolve_participant_id(name, cohort) for name in _convert_to_list(participants)]
    if out is not None:
        with stage_output_directory(Path(out), "check") as output_directory:
            write_csv(_build_quality_table(cohort), output_directory / "check-participants.csv")
            if trials is not None:
                write_csv(trials, output_directory / "check-trials.csv")
            report = _build_report(cohort, summary, participant_ids, _convert_to_list(stimuli))
            report.write_html(output_directory, "check.html")
    details = {
        "trials": [] if trials is None else trials.to_dicts(),
        "duplicates": [pair.to_dict() for pair in duplicates],
    }
    return cast(CheckResult, summary.to_dict() | details)


def _convert_to_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _resolve_participant_id(name: str, cohort: Cohort) -> str:
    key = normalize_identifier(name)
    for participant_id in cohort.participant_ids:
        if normalize_identifier(participant_id) == key:
            return participant_id
    for exclusion in cohort.exclusions:
        if exclusion.unit == "participant" and normalize_identifier(exclusion.participant) == key:
            raise InputError(f'Participant "{name}" is excluded from the study: {exclusion.reason}.')
    raise InputError(
        f'The study has no participant "{name}".{format_suggestion(name, cohort.participant_ids)}'
    )


def _build_quality_table(cohort: Cohort) -> pl.DataFrame:
    groups = cohort.participants.select("participant", pl.col("group").fill_null(NO_GROUP))
    quality = compute_participant_quality(cohort.recordings)
    return groups.join(quality, on="participant", how="left", maintain_order="left")


def _build_report(
    cohort: Cohort, summary: CohortSummary, participant_ids: list[str], stimuli: list[str]
) -> Report:
    sections = [build_cohort_section(summary)]
    if cohort.resolved_study.calibration.targets:
        sections.append(build_calibration_section(cohort))
    trials = cohort.recordings.trials
    has_only_aoi_hits = trials is not None and (trials["position_unit"] == NO_POSITION_UNIT).all()
    for number, participant_id in enumerate(() if has_only_aoi_hits else participant_ids, start=1):
        sections.append(build_timeline_section(build_timeline(cohort, participant_id, stimuli), number))
    if (cohort.recordings.trials is not None or stimuli) and (scenes := build_scenes(cohort, stimuli)):
        sections.append(build_scenes_section(scenes, len(summary.stimuli)))
    return Report(cohort.name, sections, "gazefold check")
