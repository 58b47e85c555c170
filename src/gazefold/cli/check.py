"""The `check` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import gazefold
from gazefold.cli.options import StudyArgument
from gazefold.cli.terminal import print_table
lazy from gazefold._utils.formatting import (
    MISSING_VALUE_TEXT,
    format_amount,
    format_counts,
    format_feature_name,
    format_median_range,
    format_percent,
    format_plural,
)
lazy from gazefold._utils.identifiers import normalize_identifier
lazy from gazefold.analyses.summary.result import CohortSummary, ExclusionSummary, GroupSummary

_MAX_PARTICIPANT_COUNT = 60
_MAX_STIMULUS_COUNT = 150
_QUALITY_HEADERS = {
    "trials": "Trials",
    "recorded_s": "Seconds",
    "rate_hz": "Hz",
    "lost_share": "Lost",
    "precision_rms_deg": "RMS (°)",
    "precision_rms_px": "RMS",
    "off_screen_share": "Off screen",
    "fixations": "Fixations",
    "images": "Images",
    "faces": "Faces",
    "visits": "Visits",
}

type _Rows = Sequence[Mapping[str, Any]]


def check(
    study: StudyArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o", "--out", metavar="DIR", help="Also write check.html, with plots, to this directory."
        ),
    ] = None,
    participant: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Show this participant's trials and gaze. May be repeated."),
    ] = None,
    stimulus: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Plot this stimulus. May be repeated, and may be a pattern."),
    ] = None,
) -> None:
    """Show what was read, its quality, and what is excluded."""
    out = out or (Path("results") if participant or stimulus else None)
    result = gazefold.check(study, out, participant or (), stimulus or ())
    summary = CohortSummary.model_validate(
        {key: value for key, value in result.items() if key in CohortSummary.model_fields}
    )
    print(f"{summary.name}: {format_plural(summary.participants, 'participant')}")
    _print_stimuli(summary)
    _print_participants(summary.quality)
    for name in participant or ():
        _print_trials(result["trials"], name)
    _print_groups(summary.groups)
    _print_exclusions(summary.exclusions)
    for note in summary.notes:
        print(note)
    if out:
        print(f"The page is {out / 'check.html'}, with the quality tables beside it.")
    elif result["trials"]:
        print("-o DIR plots where each group looked; --participant ID shows one participant's trials.")


def _print_stimuli(summary: CohortSummary) -> None:
    if not summary.stimuli:
        return
    print_table(
        ["Stimulus", *(f"{group.group} (of {group.participants})" for group in summary.groups)],
        (
            [row.stimulus, *(row.by_group.get(group.group, 0) for group in summary.groups)]
            for row in summary.stimuli[:_MAX_STIMULUS_COUNT]
        ),
    )
    if len(summary.stimuli) > _MAX_STIMULUS_COUNT:
        print(f"These are the first {_MAX_STIMULUS_COUNT} of {len(summary.stimuli):,} stimuli.")


def _print_participants(rows: _Rows) -> None:
    if len(rows) <= _MAX_PARTICIPANT_COUNT:
        _print_quality(rows, "participant", "group")
    elif "lost_share" in rows[0]:
        print("The ten participants with the most tracking loss (-o DIR writes all):")
        _print_quality(sorted(rows, key=lambda row: -(row["lost_share"] or 0))[:10], "participant", "group")


def _print_trials(trials: _Rows, participant_id: str) -> None:
    key = normalize_identifier(participant_id)
    rows = [row for row in trials if normalize_identifier(row["participant"]) == key]
    _print_quality(
        rows, "participant", *(["visit"] if rows and rows[0]["visit"] else []), "trial", "stimulus"
    )


def _print_quality(rows: _Rows, *label_columns: str) -> None:
    if not rows:
        return
    formatters = {
        column: format_percent if column.endswith("share") else format_amount
        for column in _QUALITY_HEADERS
        if column in rows[0]
    }
    print_table(
        [*map(str.capitalize, label_columns), *(_QUALITY_HEADERS[column] for column in formatters)],
        (
            [
                *(row[column] or MISSING_VALUE_TEXT for column in label_columns),
                *(format_value(row[column]) for column, format_value in formatters.items()),
            ]
            for row in rows
        ),
    )


def _print_groups(groups: list[GroupSummary]) -> None:
    rows: list[list[object]] = [["Participants", *(group.participants for group in groups)]]
    if any(group.sex for group in groups):
        rows.append(["Sex", *(format_counts(group.sex) for group in groups)])
    if any(group.age for group in groups):
        rows.append(["Age", *(format_median_range(group.age) for group in groups)])
    for measure in groups[0].quality if groups else ():
        ranges = (format_median_range(group.quality[measure]) for group in groups)
        rows.append([format_feature_name(measure), *ranges])
    print_table(["Median (range)", *(group.group for group in groups)], rows)


def _print_exclusions(exclusions: list[ExclusionSummary]) -> None:
    if not exclusions:
        print("Nothing was excluded.")
        return
    print_table(
        ["Excluded", "Reason", "By group", "Participants"],
        (
            [
                format_plural(row.count, row.unit),
                row.reason,
                format_counts(row.by_group),
                ", ".join(row.participants),
            ]
            for row in exclusions
        ),
    )
