"""Conversion of EyeLink samples and log lines, from an ASC or an EDF file, to a `RawRecording`."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from gazefold.config.sources import Units
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.raw_recording import RawRecording, ReadOptions, look_up_rows
from gazefold.io.readers.areas import label_areas
from gazefold.io.readers.asc_areas import parse_areas
from gazefold.io.readers.asc_log import AscLog
from gazefold.io.readers.asc_trials import AscTrial, find_intertrial_spans, parse_trials
from gazefold.io.readers.events import (
    extract_fixations,
    find_covering_intervals,
    flag_open_eye,
    label_samples,
    select_dominant_eye,
)
from gazefold.io.readers.eyes import find_gaze_eyes
from gazefold.io.readers.finalization import finalize_recording
from gazefold.io.readers.stimulus_names import find_stimulus_variables
from gazefold.io.segmentation import IDENTIFIER_COLUMNS

TRACKER = "EyeLink"
BETWEEN_TRIALS = "between trials, after TRIAL_RESULT"
# Images that are loaded within this time of each other form one display.
_MAX_DISPLAY_SPREAD_MS = 100


@dataclass
class EyeLinkData:
    """Content of an EyeLink file before the eyes are merged. `row` is the one-based line number."""

    log: AscLog
    # row, time, then x, y and pupil of each eye
    samples: pl.DataFrame
    dropped: Counter[str] = field(default_factory=Counter)


def build_recording(data: EyeLinkData, path: Path, options: ReadOptions) -> RawRecording:
    """Assign the samples, or the fixations if there are no samples, to trials."""
    log, events = data.log, data.log.build_event_table()
    has_samples = not data.samples.is_empty()
    recording = RawRecording(
        TRACKER,
        "samples" if has_samples else "fixations",
        data.samples,
        screen=log.screen,
        rate_hz=log.rate_hz,
        dropped=data.dropped,
    )
    rows = _drop_intertrial_rows(data.samples if has_samples else events, log, recording.dropped)
    trials = parse_trials(log)
    segments = _build_segment_table(log, trials, rows, _resolve_variables(trials, options, path))
    recording.variables = _build_variable_table(trials, options, path)
    rows = rows.hstack(look_up_rows(segments, rows["row"].to_numpy()))
    if has_samples:
        rows = _label_block_samples(rows, events, log)
    else:
        rows, exclusion_counts = extract_fixations(rows)
        recording.dropped.update(exclusion_counts)
    messages = pl.DataFrame(
        log.messages, {"row": pl.Int64, "time_ms": pl.Float64, "text": pl.String}, orient="row"
    )
    recording.messages = messages.hstack(
        look_up_rows(segments.drop("block", "calibration_error_deg"), messages["row"].to_numpy())
    )
    (left, top), y_sign = log.origin, -1 if log.y_points_up else 1
    # `edf2asc -miss VALUE` writes that value for both coordinates, beside a pupil size of 0.
    rows = rows.with_columns(
        ((pl.col(f"{eye}x") != pl.col(f"{eye}y")) | (pl.col(f"{eye}pupil") != 0)).alias(f"{eye}valid")
        for eye in find_gaze_eyes(rows.columns)
    )
    if left or top or log.y_points_up:
        rows = rows.with_columns(
            pl.col("^(left_|right_)?x$") - left, (pl.col("^(left_|right_)?y$") - top) * y_sign
        )
    is_on_screen = log.has_screen_samples if has_samples else log.has_screen_events
    recording.device = "screen" if is_on_screen else "head-mounted"
    units = Units(position="px" if is_on_screen else "arbitrary", pupil="arbitrary")
    finalize_recording(recording, rows, options, units, () if left or top else (0.0,))
    if recording.position_unit == "px" and any(trial.area_definitions for trial in trials):
        _label_interest_areas(recording, trials, log, path)
    return recording


def _drop_intertrial_rows(rows: pl.DataFrame, log: AscLog, dropped: Counter[str]) -> pl.DataFrame:
    if rows.is_empty() or not (spans := find_intertrial_spans(log)):
        return rows
    is_in_trial = find_covering_intervals(rows["row"].to_numpy(), *np.array(spans).T).is_null()
    if "event" in rows:  # an event is written at its end, which may follow the end of its trial
        end_times = {row: time for row, time, _ in log.messages}
        spans_by_row = np.searchsorted([row for row, _ in spans], rows["row"].to_numpy()) - 1
        is_in_trial |= rows["start"] < pl.Series([end_times[row] for row, _ in spans])[spans_by_row]
    dropped[BETWEEN_TRIALS] += int((~is_in_trial).sum())
    return rows.filter(is_in_trial) if dropped[BETWEEN_TRIALS] else rows


def _find_variable(trials: list[AscTrial], name: str, setting: str, path: Path) -> str:
    """Return the file's spelling of the variable `name`, which the study file's `setting` refers to."""
    names = {variable.casefold(): variable for trial in trials for variable in trial.variables}
    if name.casefold() not in names:
        raise InputError(
            f'{path}: {setting} "{name}", which is not a TRIAL_VAR; this file has '
            f"{format_quoted_list(names.values(), 20, 'and') or 'none'}."
        )
    return names[name.casefold()]


def _resolve_variables(trials: list[AscTrial], options: ReadOptions, path: Path) -> dict[str, str]:
    """Return the variable of each identifier that `columns` maps to one."""
    if other_roles := [role for role in options.settings.columns if role not in IDENTIFIER_COLUMNS]:
        raise InputError(
            f"{path}: columns has {format_quoted_list(other_roles, conjunction='and')}. For EyeLink it "
            "can only take participant, visit, trial and stimulus from a TRIAL_VAR."
        )
    return {
        role: _find_variable(trials, name, f"columns has {role} =", path)
        for role, name in options.settings.columns.items()
    }


def _build_variable_table(trials: list[AscTrial], options: ReadOptions, path: Path) -> pl.DataFrame:
    names = {name: name for trial in trials for name in trial.variables}
    if options.settings.variables is not None:
        names = {
            name: _find_variable(trials, name, "variables has", path) for name in options.settings.variables
        }
    columns = {
        name: pl.Series([trial.variables.get(variable) for trial in trials], dtype=pl.String)
        for name, variable in names.items()
    }
    return pl.DataFrame(columns | {"row": pl.Series([trial.first_row for trial in trials])})


def _build_segment_table(
    log: AscLog, trials: list[AscTrial], rows: pl.DataFrame, variables_by_role: Mapping[str, str]
) -> pl.DataFrame:
    """Return the identifiers and the calibration error that apply from each `row` on."""
    stimulus_variables = find_stimulus_variables(pair for trial in trials for pair in trial.variables.items())
    row_numbers, times = rows["row"].to_numpy(), rows["time" if "time" in rows else "start"].to_numpy()
    segments = {}
    for trial, start, end in _iter_trial_spans(trials, row_numbers):
        displays = _find_displays(trial, row_numbers[start:end], times[start:end])
        stated_stimulus = " + ".join(
            dict.fromkeys(trial.variables[name] for name in stimulus_variables if name in trial.variables)
        )
        if "stimulus" in variables_by_role or (stated_stimulus and stated_stimulus not in displays.values()):
            displays = {trial.first_row: stated_stimulus}
        identifiers = {role: trial.variables.get(name) for role, name in variables_by_role.items()}
        for row, stimulus in displays.items():
            segments[row] = {"row": row, "trial": trial.name, "stimulus": stimulus or None} | identifiers
    schema = {"row": pl.Int64} | dict.fromkeys(["trial", "stimulus", *variables_by_role], pl.String)
    block_rows = [block.first_row for block in log.recordings]
    boundaries = sorted({*segments, *block_rows})
    errors = [None, *(block.calibration_error_deg for block in log.recordings)]
    blocks = pl.DataFrame(
        {
            "row": boundaries,
            "calibration_error_deg": [errors[bisect_right(block_rows, row)] for row in boundaries],
        },
        {"row": pl.Int64, "calibration_error_deg": pl.Float64},
    )
    return blocks.with_row_index("block").join_asof(pl.DataFrame(list(segments.values()), schema), on="row")


def _iter_trial_spans(trials: list[AscTrial], row_numbers: np.ndarray) -> Iterator[tuple[AscTrial, int, int]]:
    """Yield each trial with its first and end (exclusive) index in `row_numbers`."""
    starts = np.searchsorted(row_numbers, [trial.first_row for trial in trials]).tolist()
    return zip(trials, starts, [*starts[1:], len(row_numbers)], strict=True)


def _find_displays(trial: AscTrial, row_numbers: np.ndarray, times: np.ndarray) -> dict[int, str]:
    """Return the name of each successive display of `trial`, by its first row."""
    row, displays = trial.first_row, {trial.first_row: dict[str, None]()}
    onsets = sorted(trial.media_onsets, key=lambda entry: entry[0])
    first_time, last_time = times[[0, -1]] if len(times) else (0, 0)
    display_onset = max(onsets[0][0], first_time) if onsets else 0
    for onset, name in onsets:
        if name in displays[row]:
            continue
        if display_onset + _MAX_DISPLAY_SPREAD_MS < onset < last_time - _MAX_DISPLAY_SPREAD_MS:
            row, display_onset = int(row_numbers[np.argmax(times >= onset)]), onset
        displays.setdefault(row, {})[name] = None
    return {row: " + ".join(names) for row, names in displays.items()}


def _label_block_samples(samples: pl.DataFrame, events: pl.DataFrame, log: AscLog) -> pl.DataFrame:
    """Label the samples of each recording block with the events of its dominant eye, and flag blinks."""
    if events.is_empty() or samples.is_empty():
        return samples
    boundaries = pl.Series([block.first_row for block in log.recordings], dtype=pl.Int64)
    # The clock may restart in concatenated files, so each block is offset to a disjoint time range.
    block_offset_ms = 2 * np.abs(samples["time"].to_numpy()).max() + 1e6
    events = events.with_columns(block=boundaries.search_sorted(events["row"]))
    events = events.with_columns(pl.col("start", "end") + pl.col("block") * block_offset_ms)
    shifted = samples.select(time=pl.col("time") + boundaries.search_sorted(samples["row"]) * block_offset_ms)
    open_flags = (
        flag_open_eye(shifted["time"], events.filter(eye=eye[0].upper()) if eye else events).alias(
            f"{eye}open"
        )
        for eye in find_gaze_eyes(samples.columns)
    )
    return samples.with_columns(
        *label_samples(shifted, select_dominant_eye(events)).drop("time"), *open_flags
    )


def _label_interest_areas(recording: RawRecording, trials: list[AscTrial], log: AscLog, path: Path) -> None:
    rows, spans = recording.rows, []
    signs = (1, -1 if log.y_points_up else 1)
    for trial, start, end in _iter_trial_spans(trials, rows["row"].to_numpy()):
        areas = [
            replace(area, points=(area.points - log.origin) * signs)
            for area in parse_areas(trial.area_definitions, path.parent, recording)
        ]
        spans.append((start, end, areas))
        for stimulus in rows["stimulus"][start:end].unique().drop_nulls():
            names = {*recording.active_aois.get(stimulus, ()), *(area.name for area in areas)}
            recording.active_aois[stimulus] = sorted(names)
    if any(areas for *_, areas in spans):
        recording.rows = rows.with_columns(
            label_areas(rows["x_px"].to_numpy(), rows["y_px"].to_numpy(), spans)
        )
    else:
        recording.active_aois.clear()
