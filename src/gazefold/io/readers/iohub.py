"""Reader of the HDF5 files that PsychoPy's ioHub writes."""

import io
from typing import Any

import numpy as np
import polars as pl
lazy import pyfive

from gazefold.config.sources import Units
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers.base import Reader
from gazefold.io.readers.events import flag_open_eye, label_samples, select_dominant_eye
from gazefold.io.readers.eyes import find_gaze_eyes
from gazefold.io.readers.finalization import finalize_recording
from gazefold.io.readers.stimulus_names import assign_stimuli_from_messages
from gazefold.io.readers.units import convert_to_ms
from gazefold.io.source_file import HDF5_MAGIC, SourceFile

_SAMPLE_TABLES = (
    "BinocularEyeSampleEvent",
    "GazepointSampleEvent",
    "MonocularEyeSampleEvent",
    "EyeSampleEvent",
)
_EVENT_TABLES = {"FixationEndEvent": "fixation", "SaccadeEndEvent": "saccade", "BlinkEndEvent": "blink"}
_FIELDS = {"x": "gaze_x", "y": "gaze_y", "pupil": "pupil_measure1"}
# The values of `status` for which an eye is lost.
_LOST_STATUSES = {"left_": [20, 22], "right_": [2, 22], "": [2, 22]}
# Positions in any other unit of PsychoPy stay below this.
_MIN_PIXEL_EXTENT = 100
# A longer interval between samples means that the recording was stopped.
_MAX_INTERVAL_MS = 500
_UNIT_NOTE = (
    "ioHub does not store the unit of positions, which is that of the PsychoPy window. State it, as in "
    'units = { position = "height" }, or "norm", "deg" or "cm".'
)


class IoHubReader(Reader):
    name = "PsychoPy ioHub"
    tracker = "ioHub"
    suffixes = (".hdf5", ".h5")
    detection_order = 12

    def can_read(self, file: SourceFile) -> bool:
        return file.magic.startswith(HDF5_MAGIC) and b"data_collection" in file.content

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        tables = _read_event_tables(file)
        if (samples := next((tables[name] for name in _SAMPLE_TABLES if name in tables), None)) is None:
            event_names = format_quoted_list(sorted(tables.keys() - {"session_meta_data"}), conjunction="and")
            raise InputError(
                f"{file.path} is an ioHub file with no gaze; its events are {event_names or 'none'}. "
                "In PsychoPy, choose an eye tracker in the settings and add an Eyetracker Record component."
            )
        recording = RawRecording(self.tracker, "samples", pl.DataFrame())
        sessions = samples.partition_by("session_id", maintain_order=True)
        parts, message_parts, row_count = [], [], 0
        for session in sessions:
            session_tables = {
                name: table.filter(session_id=session["session_id"][0]) for name, table in tables.items()
            }
            rows, messages = _convert_session(session, session_tables, row_count)
            if len(sessions) > 1:
                participant_id = pl.lit(session_tables["session_meta_data"]["code"][0])
                rows, messages = (
                    table.with_columns(participant=participant_id) for table in (rows, messages)
                )
            parts.append(rows)
            message_parts.append(messages)
            row_count += rows.height
        rows, recording.messages = pl.concat(parts, how="diagonal"), pl.concat(message_parts)
        eye = find_gaze_eyes(rows.columns)[0]
        extent = rows.filter(f"{eye}valid")[f"{eye}x"].abs().quantile(0.95) or 0
        units = Units(position="px" if extent > _MIN_PIXEL_EXTENT else "arbitrary")
        if units.position == "arbitrary" and not options.settings.units.position:
            recording.notes.append(_UNIT_NOTE)
        return finalize_recording(recording, rows, options, units, (), "center")


def _read_event_tables(file: SourceFile) -> dict[str, pl.DataFrame]:
    """Return the tables that have rows, by name."""
    try:
        collection = pyfive.File(io.BytesIO(file.content))["data_collection"]
        devices = [collection["events"][name] for name in collection["events"]]
        datasets = {name: device[name] for device in devices for name in device}
        datasets["session_meta_data"] = collection["session_meta_data"]
        return {name: _convert_dataset(dataset[:]) for name, dataset in datasets.items() if dataset.shape[0]}
    except Exception as error:
        raise InputError(f"{file.path} is a damaged or incomplete ioHub file: {error!r}.") from None


def _convert_dataset(records: Any) -> pl.DataFrame:
    columns = {
        name: np.char.decode(records[name], errors="replace")
        if records.dtype[name].kind == "S"
        else np.ascontiguousarray(records[name])
        for name in records.dtype.names
    }
    return pl.DataFrame(columns, nan_to_null=True).cast({pl.Float32: pl.Float64})


def _convert_session(
    samples: pl.DataFrame, tables: dict[str, pl.DataFrame], first_row: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the role columns and the messages of one session. A trial starts with each recording period."""
    time = convert_to_ms(pl.col("time"), 1000)
    rows = samples.sort("time", maintain_order=True).with_columns(time)
    rows = rows.rename(
        {
            eye + name: eye + role
            for eye in _LOST_STATUSES
            for role, name in _FIELDS.items()
            if eye + name in rows
        }
    )
    eyes = find_gaze_eyes(rows.columns)
    rows = rows.select(
        "time",
        pl.col("^(left_|right_)?(x|y|pupil)$"),
        *((~pl.col("status").is_in(_LOST_STATUSES[eye])).alias(f"{eye}valid") for eye in eyes),
        block=(pl.col("time").diff() > _MAX_INTERVAL_MS).fill_null(False).cum_sum(),
    ).with_row_index("row", first_row)
    event_tables = [
        tables[name].select("eye", duration=pl.col("duration") * 1000, end=time, event=pl.lit(event))
        for name, event in _EVENT_TABLES.items()
        if name in tables
    ]
    if event_tables:
        events = select_dominant_eye(
            pl.concat(event_tables).with_columns(start=pl.col("end") - pl.col("duration"))
        )
        rows = label_samples(rows, events).with_columns(open=flag_open_eye(rows["time"], events))
    messages = pl.DataFrame(schema={"time_ms": pl.Float64, "text": pl.String})
    if "MessageEvent" in tables:
        messages = tables["MessageEvent"].select(time_ms=time + pl.col("msg_offset") * 1000, text="text")
    next_indices = rows["time"].search_sorted(messages["time_ms"]).clip(0, rows.height - 1)
    return assign_stimuli_from_messages(messages, rows), messages.with_columns(rows["row"][next_indices])
