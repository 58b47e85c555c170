"""Segmentation of one gaze export into trials.

Identifiers are stored once per trial, and expanded to rows only when a study's files are concatenated.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypedDict

import numpy as np
import polars as pl

from gazefold._utils.frames import drop_columns, gather_rows
from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.text import normalize_text
from gazefold.core.exclusions import Exclusion, ExclusionCode
from gazefold.core.schemas import STIMULUS_RELATIVE_PLACEMENT
from gazefold.io.duplicate_timestamps import resolve_duplicate_timestamps
from gazefold.io.file_patterns import MatchedFile
from gazefold.io.invariants import check_invariants
from gazefold.io.raw_recording import RawRecording, ReadOptions, RecordingKind, look_up_rows
from gazefold.io.readers.registry import read_recording
from gazefold.io.segmentation import IDENTIFIER_COLUMNS, segment_trials
from gazefold.io.source_file import SourceFile
from gazefold.io.truncation import TRUNCATED_LINE

# Between two trials, a matching message belongs to the earlier one.
_TRIAL_END_PATTERN = re.compile(r"\w*(end|stop)\b|!V TRIAL_VAR|TRIAL_RESULT", re.IGNORECASE)


@dataclass(frozen=True)
class GazeFile:
    """An export, and the options for reading it."""

    matched_file: MatchedFile
    options: ReadOptions
    kind: RecordingKind = "samples"


@dataclass
class FileTrial:
    """One trial: the rows `start` to `end` (exclusive) of `file.rows`."""

    file: ParsedGazeFile
    start: int
    end: int
    participant: str
    visit: str | None
    name: str | None
    stimulus: str | None
    # Pairs of time in ms and text.
    messages: list[tuple[float, str]] = field(default_factory=list)
    variables: dict[str, str | None] = field(default_factory=dict)
    # Optional columns of the trials table, such as `eyes`.
    setup: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> pl.DataFrame:
        return self.file.rows[self.start : self.end]


class TrialMetadata(TypedDict):
    """The columns of the trials table that are constant within a file."""

    file: str
    tracker: str
    position_unit: str
    screen_width_px: int | None
    screen_height_px: int | None
    px_per_deg: float | None
    stated_width_px: int | None
    stated_height_px: int | None


class RowSource(Protocol):
    """A data frame, or rows that are stored outside memory."""

    def __getitem__(self, rows: slice, /) -> pl.DataFrame: ...


@dataclass
class ParsedGazeFile:
    """The rows and trials of one export, with the log of reading it."""

    kind: RecordingKind
    rows: RowSource
    trial_metadata: TrialMetadata
    checksums: dict[Path, str]
    exclusions: list[Exclusion]
    notes: list[str]
    trials: list[FileTrial] = field(default_factory=list)


def load_gaze_file(file: GazeFile) -> ParsedGazeFile:
    """Read an export, and segment its rows and messages into trials."""
    path = file.matched_file.path
    recording, checksums = _read_with_checksums(file)
    if recording.dropped[TRUNCATED_LINE]:
        recording.notes.append(f"{path.name} ends in mid-line, and was read to its last whole row.")
    exclusions = [Exclusion("row", reason, count) for reason, count in recording.dropped.items()]
    metadata = _build_trial_metadata(recording, file)
    parsed = ParsedGazeFile(recording.kind, recording.rows, metadata, checksums, exclusions, recording.notes)
    # Precedence of identifiers: the study file's `columns`, the path's captures, the format's columns.
    captures = {
        name: text
        for name, text in file.matched_file.captured.items()
        if name not in file.options.settings.columns
    }
    defaults = {"participant": file.matched_file.name or _get_stem(path)} | recording.names | captures
    rows = drop_columns(recording.rows, captures)
    if "participant" in rows:
        missing_id_count = rows["participant"].null_count()
        if missing_id_count == rows.height:
            rows = rows.drop("participant")
        elif missing_id_count:
            exclusions.append(Exclusion("row", "no participant ID", missing_id_count))
            rows = rows.drop_nulls("participant")
    if rows.is_empty():
        exclusions.append(Exclusion("file", f"no rows of gaze in {path.name}", code=ExclusionCode.NO_DATA))
        return parsed
    if recording.kind == "fixations" and "start_ms" not in rows:
        rows = rows.with_columns(start_ms=pl.lit(None, pl.Float64))
    order_column = next(
        (name for name in ("time_ms", "start_ms", "order") if name in rows and not rows[name].has_nulls()),
        None,
    )
    rows, starts = segment_trials(rows, order_column)
    if order_column:
        row_count = rows.height
        rows, starts = resolve_duplicate_timestamps(rows, starts, order_column, recording.rate_hz, path)
        if duplicate_count := row_count - rows.height:
            exclusions.append(
                Exclusion("row", "exported twice", duplicate_count, code=ExclusionCode.DUPLICATE)
            )

    check_invariants(
        rows, starts, recording.kind, metadata["screen_width_px"], metadata["screen_height_px"], path
    )

    identifier_rows = rows[:, [name for name in IDENTIFIER_COLUMNS if name in rows]]
    identifiers = gather_rows(identifier_rows, starts).to_dict(as_series=False)
    row_numbers, ends = rows["row"].to_numpy(), [*starts[1:].tolist(), rows.height]
    variables, setups = (
        look_up_rows(changes, row_numbers[starts]).to_dicts()
        if changes is not None and changes.height and changes.width > 1
        else [dict[str, Any]()] * len(starts)
        for changes in (recording.variables, recording.setup)
    )
    for index, (start, end) in enumerate(zip(starts.tolist(), ends, strict=True)):
        participant_id, visit, trial_name, stimulus = (
            (identifiers[name][index] if name in identifiers else None) or defaults.get(name)
            for name in IDENTIFIER_COLUMNS
        )
        parsed.trials.append(
            FileTrial(
                parsed,
                start,
                end,
                participant=participant_id or "",
                visit=visit and normalize_identifier(visit),
                name=trial_name,
                stimulus=stimulus and normalize_text(stimulus),
                variables=variables[index],
                setup=setups[index] | _get_stimulus_setup(recording, file, stimulus),
            )
        )
    if recording.messages is not None and recording.messages.height:
        _assign_messages(recording.messages, row_numbers, starts, identifiers, parsed.trials)
    unused_columns = (
        "row",
        "block",
        *IDENTIFIER_COLUMNS,
        *(["order"] if recording.kind == "samples" else []),
    )
    parsed.rows = drop_columns(rows, unused_columns)
    return parsed


def _get_stimulus_setup(
    recording: RawRecording, file: GazeFile, stimulus: str | None
) -> dict[str, str | Sequence[str]]:
    """Return the optional columns of the trials table that `recording` states for `stimulus`."""
    placement = (
        STIMULUS_RELATIVE_PLACEMENT if recording.is_stimulus_relative else file.options.settings.placement
    )
    values = {
        "placement": json.dumps(placement) if isinstance(placement, tuple) else placement,
        "device": None if recording.device == "screen" else recording.device,
        "active_aois": recording.active_aois.get(stimulus or ""),
        "vendor_exclusion": recording.excluded_stimuli.get(stimulus or ""),
    }
    return {name: value for name, value in values.items() if value is not None}


def _read_with_checksums(file: GazeFile) -> tuple[RawRecording, dict[Path, str]]:
    settings = file.options.settings
    source_file = SourceFile(
        file.matched_file.path,
        encoding=settings.encoding,
        separator=settings.separator,
        decimal=settings.decimal,
    )
    recording = read_recording(source_file, file.options, file.kind)
    return recording, {source_file.path: source_file.checksum} | recording.companions


def _get_stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _build_trial_metadata(recording: RawRecording, file: GazeFile) -> TrialMetadata:
    screen = file.options.screen.fill_missing_from(recording.screen)
    is_in_screen_px = recording.position_unit == "px" and not recording.is_stimulus_relative
    width_px, height_px = (screen.size_px if is_in_screen_px else None) or (None, None)
    stated_width_px, stated_height_px = recording.screen.size_px or (None, None)
    return {
        "file": str(file.matched_file.path),
        "tracker": recording.tracker,
        "position_unit": recording.position_unit,
        "screen_width_px": width_px,
        "screen_height_px": height_px,
        "px_per_deg": {"px": screen.px_per_deg, "deg": 1.0}.get(recording.position_unit),
        "stated_width_px": stated_width_px,
        "stated_height_px": stated_height_px,
    }


def _assign_messages(
    messages: pl.DataFrame,
    row_numbers: np.ndarray,
    starts: np.ndarray,
    identifiers: Mapping[str, list[str | None]],
    trials: list[FileTrial],
) -> None:
    """Append each message to the trial of the preceding or the following row of the file.

    The trial that shares more identifiers with the message is chosen. `row_numbers` has the position in the
    file of each gaze row, `starts` the first gaze row of each trial, and `identifiers` a value per trial.
    """
    messages = messages.drop_nulls("time_ms")
    message_rows = messages["row"].to_numpy()
    file_order = np.argsort(row_numbers, kind="stable")
    next_rows = np.searchsorted(row_numbers[file_order], message_rows)
    previous_trials, next_trials = (
        (np.searchsorted(starts, file_order[rows.clip(0, len(file_order) - 1)], side="right") - 1).tolist()
        for rows in (next_rows - 1, next_rows)
    )
    for message, previous_index, next_index, is_on_sample in zip(
        messages.to_dicts(), previous_trials, next_trials, np.isin(message_rows, row_numbers), strict=True
    ):
        trial_index = next_index
        if previous_index != next_index and not is_on_sample:
            previous_count, next_count = (
                sum(
                    message.get(name) is not None and message[name] == values[index]
                    for name, values in identifiers.items()
                )
                for index in (previous_index, next_index)
            )
            if previous_count > next_count or (
                previous_count == next_count and _TRIAL_END_PATTERN.match(message["text"])
            ):
                trial_index = previous_index
        participant_id = message.get("participant")
        if "participant" not in identifiers or participant_id in (
            None,
            identifiers["participant"][trial_index],
        ):
            trials[trial_index].messages.append((message["time_ms"], message["text"]))
