"""Events of a BIDS recording: the tracker's, in `physioevents`, and the task's, in `events.tsv`."""

from pathlib import Path

import numpy as np
import polars as pl

from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.raw_recording import ReadOptions
from gazefold.io.readers.bids_dataset import (
    BidsDataset,
    Sidecar,
    get_number,
    get_time_unit,
    locate_table,
    read_typed_columns,
)
from gazefold.io.readers.events import find_covering_intervals
from gazefold.io.readers.eyes import EVENT_TYPES
from gazefold.io.readers.units import MS_PER_UNIT, convert_to_ms
from gazefold.io.readers.variables import VARIABLE_PREFIX
from gazefold.io.table import Table, require_table

# Durations that exceed the time to the next event by this factor are not in the assumed unit.
_MAX_DURATION_RATIO = 10
# An event ends this much before the next one starts, so that no sample is in both.
_EPSILON_MS = 1e-3


def read_tracker_events(
    dataset: BidsDataset, physio: Table, samples: pl.DataFrame, ms_per_timestamp: float
) -> pl.DataFrame | None:
    """Return the `start`, `end`, `duration` (ms), `event` and `text` of the events of one eye's `samples`."""
    path = physio.file.path.with_name(physio.file.path.name.replace("_physio.", "_physioevents."))
    if path == physio.file.path or not path.is_file() or samples.is_empty():
        return None
    sidecar = dataset.read_sidecar(path)
    table = locate_table(dataset.open_file(path), sidecar.get("Columns", ["onset", "duration", "trial_type"]))
    numeric_columns = {"start": "onset"} | {name: name for name in ("duration", "blink") if name in table}
    text_columns = {
        role: name for role, name in (("event", "trial_type"), ("text", "message")) if name in table
    }
    events = read_typed_columns(table, numeric_columns, text_columns).drop_nulls("start")
    schema = dict.fromkeys(("start", "duration", "blink"), pl.Float64) | dict.fromkeys(
        ("event", "text"), pl.String
    )
    events = pl.concat([pl.DataFrame(schema=schema), events], how="diagonal")
    source = str(sidecar.get("OnsetSource", sidecar.get("ForeignIndexColumn", "n/a")))
    if source in ("timestamp", "eye_timestamp"):
        events = events.with_columns(convert_to_ms(pl.col("start"), ms_per_timestamp))
    else:
        events = events.with_columns(start=_look_up_onsets(events["start"], source, physio, samples))
    unit = get_time_unit(sidecar, "duration")
    duration = pl.col("duration") * _infer_duration_scale(
        events, samples, [MS_PER_UNIT[unit or "s"], 1, ms_per_timestamp]
    )
    return events.select(
        "start",
        "text",
        duration,
        end=pl.col("start") + duration - _EPSILON_MS,
        event=pl.when(blink=1).then(pl.lit("blink")).otherwise(pl.col("event").str.to_lowercase()),
    )


def _look_up_onsets(onsets: pl.Series, source: str, physio: Table, samples: pl.DataFrame) -> np.ndarray:
    """Convert values of the column `source`, or zero-based row indices, to ms, also outside the recording."""
    if source == "n/a":
        keys = samples.select("time", key=pl.col("row").cast(pl.Float64) - physio.header_index - 2)
    else:
        keys = (
            samples.select("row", "time")
            .join(read_typed_columns(physio, {"key": source}), on="row")
            .drop_nulls()
            .sort("key")
        )
    key_values, times, values = keys["key"].to_numpy(), keys["time"].to_numpy(), onsets.to_numpy()
    if not len(times):
        raise InputError(f'{physio.file.path}: the column "{source}", which OnsetSource names, is empty.')
    ms_per_key = np.ptp(times) / (np.ptp(key_values) or 1)
    return (
        np.interp(values, key_values, times)
        + (values - values.clip(key_values[0], key_values[-1])) * ms_per_key
    )


def _infer_duration_scale(events: pl.DataFrame, samples: pl.DataFrame, scales: list[float]) -> float:
    """Return the first plausible of `scales`, in ms per unit.

    The specification prescribes seconds, but its own example, and converters that follow it, write ms.
    """
    eye_events = events.filter(pl.col("event").str.to_lowercase().is_in(EVENT_TYPES), pl.col("duration") > 0)
    starts = eye_events["start"].to_numpy()
    boundaries = np.unique([*starts, samples["time"][-1]])
    next_indices = np.searchsorted(boundaries, starts, side="right")
    if not (has_next := next_indices < len(boundaries)).any():
        return scales[0]
    gaps = boundaries[next_indices[has_next]] - starts[has_next]
    ratio = np.median(eye_events["duration"].to_numpy()[has_next] / gaps)
    return next((scale for scale in scales if ratio * scale <= _MAX_DURATION_RATIO), scales[0])


def _are_onsets_timestamps(events: pl.DataFrame, rows: pl.DataFrame, task_sidecar: Sidecar) -> bool:
    """Detect onsets on the tracker's clock. Some datasets state `OnsetSource` for relative onsets too."""
    is_in_recording = (events["start"] * 1000).is_between(rows["time"][0], rows["time"][-1])
    return task_sidecar.get("OnsetSource", "n/a") != "n/a" and bool(is_in_recording.any())


def add_task_events(
    rows: pl.DataFrame,
    dataset: BidsDataset,
    path: Path,
    sidecar: Sidecar,
    task_sidecar: Sidecar,
    options: ReadOptions,
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Create a trial for each `events.tsv` row with a duration; also return all rows as messages."""
    configured_columns = options.settings.columns
    event_files = dataset.find_inherited_files(path, "events.tsv")
    if unknown := set(configured_columns) - {"trial", "stimulus"} or (
        set() if event_files else set(configured_columns)
    ):
        raise InputError(
            f"{path}: columns has {format_quoted_list(sorted(unknown), conjunction='and')}. "
            "For BIDS it can only take trial and stimulus from the recording's events.tsv."
        )
    if not event_files:
        if options.settings.variables:
            raise InputError(f"{path}: variables are read from the recording's events.tsv, which is missing.")
        return rows, None
    table = require_table(dataset.open_file(event_files[-1]), ["onset", "duration"])
    text_column = next((name for name in ("trial_type", "stim_file", "value") if name in table), None)
    stimulus_column = next((name for name in ("stim_file", "trial_type") if name in table), None)
    text_columns = {
        role: name
        for role, name in ({"text": text_column, "stimulus": stimulus_column} | configured_columns).items()
        if name
    } | {VARIABLE_PREFIX + name: name for name in options.settings.variables or ()}
    events = read_typed_columns(table, {"start": "onset", "duration": "duration"}, text_columns).drop_nulls(
        "start"
    )
    # Onsets are relative to the main recording, which began `StartTime` seconds before this one.
    onset_offset_ms = (
        0
        if _are_onsets_timestamps(events, rows, task_sidecar)
        else rows["time"][0] - 1000 * (get_number(sidecar, "StartTime") or 0)
    )
    events = events.with_columns(pl.col("start") * 1000 + onset_offset_ms, pl.col("duration") * 1000)
    trials = events.filter(pl.col("duration") > 0)
    if "stimulus" in trials and trials["stimulus"].null_count() < trials.height:
        trials = trials.filter(
            ~pl.col("stimulus").str.to_lowercase().is_in(EVENT_TYPES) | ("stim_file" in table)
        )
        trials = trials.drop_nulls("stimulus")
    if "trial" not in trials:
        trials = trials.with_columns(trial=pl.int_range(1, pl.len() + 1).cast(pl.String))
    starts = trials["start"].to_numpy() - _EPSILON_MS
    index = find_covering_intervals(rows["time"].to_numpy(), starts, starts + trials["duration"].to_numpy())
    rows = rows.with_columns(
        trials[name].gather(index)
        for name in ("trial", *(role for role in text_columns if role not in ("text", "trial")))
    )
    return rows, events.select(time_ms="start", text="text") if "text" in events else None
