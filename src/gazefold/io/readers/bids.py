"""Reader of BIDS eye-tracking data: one headerless table per eye, described by JSON sidecars."""

import math
import re
from pathlib import Path

import polars as pl

from gazefold.config.sources import Screen, Units
from gazefold.exceptions import InputError
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers.base import Reader
from gazefold.io.readers.bids_dataset import (
    BidsDataset,
    Sidecar,
    get_number,
    get_time_unit,
    get_unit,
    locate_table,
    read_typed_columns,
)
from gazefold.io.readers.bids_events import add_task_events, read_tracker_events
from gazefold.io.readers.events import flag_open_eye, label_samples, select_dominant_eye
from gazefold.io.readers.eyes import EVENT_TYPES
from gazefold.io.readers.finalization import finalize_recording
from gazefold.io.readers.units import MS_PER_UNIT, convert_to_ms, infer_time_unit, parse_screen
from gazefold.io.readers.variables import extract_variables
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table
from gazefold.io.truncation import TRUNCATED_LINE

_FILE_NAME = re.compile(
    r"(sub-[^_]+(?:_[^_]+)*?)(?:_recording-([^_]+))?_(physio|eyetrack)\.tsv(?:\.gz)?", re.IGNORECASE
)
_COLUMNS = {"x": "x_coordinate", "y": "y_coordinate", "pupil": "pupil_size"}
# By the pattern of a stated unit: the unit of `Units`, and the factor that converts to it.
_POSITION_UNITS = {
    "|pix.*|px": ("px", 1.0),
    "deg.*|dva|°": ("deg", 1.0),
    "rad.*": ("deg", math.degrees(1)),
    "norm.*": ("normalized", 1.0),
    "m|met(er|re)s?": ("cm", 100.0),
    "cm|centimet.*": ("cm", 1.0),
    "mm|millimet.*": ("cm", 0.1),
    ".*": ("arbitrary", 1.0),
}


def get_recording_key(path: Path) -> Path:
    """Return a key shared by the files of both eyes of a BIDS recording, or `path` for any other file."""
    name = _FILE_NAME.fullmatch(path.name)
    if (
        name
        and name[2]
        and (name[2].lower().startswith("eye") or _has_gaze(BidsDataset(path).read_sidecar(path)))
    ):
        return path.with_name(name[1])
    return path


def _has_gaze(sidecar: Sidecar) -> bool:
    return _COLUMNS["x"] in sidecar.get("Columns", [])


class BidsReader(Reader):
    name = "BIDS eye tracking"
    tracker = "BIDS"
    detection_order = 10

    def can_read(self, file: SourceFile) -> bool:
        """Check the sidecar, because other physiological recordings have the same file name pattern."""
        match = _FILE_NAME.fullmatch(file.path.name)
        if not match:
            return False
        sidecar = BidsDataset(file.path).read_sidecar(file.path)
        if not sidecar and "eye" in (match[2] or match[3]).lower():
            raise InputError(
                f"{file.path} needs its sidecar, a file that ends in _{match[3]}.json, to name its columns."
            )
        return _has_gaze(sidecar)

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        dataset, path = BidsDataset(file.path), file.path
        recording = RawRecording(self.tracker, "samples", pl.DataFrame(), companions=dataset.checksums)
        entities = dict(part.split("-", 1) for part in path.name.split("_") if "-" in part)
        recording.names = {"participant": f"sub-{entities.get('sub')}"} | (
            {"visit": entities["ses"]} if "ses" in entities else {}
        )
        sidecar, task_sidecar = dataset.read_sidecar(path), dataset.read_sidecar(path, "events")
        presentation = task_sidecar.get("StimulusPresentation") or sidecar.get("StimulusPresentation") or {}
        recording.screen, recording.rate_hz = (
            _parse_screen(presentation),
            get_number(sidecar, "SamplingFrequency"),
        )
        rows, messages = _read_eyes(file, dataset, recording)
        if not rows.is_empty():
            rows, task_messages = add_task_events(rows, dataset, path, sidecar, task_sidecar, options)
            if task_messages is not None:
                messages.append(task_messages)
        if messages:
            merged = (
                pl.concat(messages)
                .drop_nulls()
                .unique(maintain_order=True)
                .sort("time_ms", maintain_order=True)
            )
            recording.messages = merged.with_columns(row=rows["time"].search_sorted(merged["time_ms"]))
        rows, recording.variables = extract_variables(rows, are_configured=True)
        origin = "-".join(
            re.findall("[a-z]+", str(presentation.get("ScreenOrigin", "")).casefold().replace("n/a", ""))
        )
        unit = _parse_position_unit(sidecar)[0]
        coordinate_system = str(sidecar.get("SampleCoordinateSystem", "gaze-on-screen")).casefold()
        if coordinate_system in ("eye-in-head", "gaze-in-world"):
            recording.device, origin = "head-mounted", ""
        elif coordinate_system != "gaze-on-screen":
            unit = "arbitrary"
        pupil_unit = "mm" if re.fullmatch("mm|millimet.*", get_unit(sidecar, "pupil_size")) else "arbitrary"
        units = Units.model_validate({"position": unit, "pupil": pupil_unit})
        return finalize_recording(recording, rows, options, units, (0.0,), origin or None)


def _parse_position_unit(sidecar: Sidecar) -> tuple[str, float]:
    unit = get_unit(sidecar, "x_coordinate")
    return next(value for pattern, value in _POSITION_UNITS.items() if re.fullmatch(pattern, unit, re.DOTALL))


def _find_eye_files(path: Path, dataset: BidsDataset) -> dict[str, tuple[Path, Sidecar]]:
    """Return the path and the sidecar of each file of the recording, by eye prefix."""
    key = get_recording_key(path)
    siblings = [
        other
        for other in sorted(path.parent.iterdir())
        if other.name.startswith(key.name) and get_recording_key(other) == key
    ]
    eye_files: dict[str, tuple[Path, Sidecar]] = {}
    for index, sibling in enumerate(siblings):
        sidecar = dataset.read_sidecar(sibling)
        default_side = ("left", "right")[index] if len(siblings) == 2 else ""
        side = str(sidecar.get("RecordedEye", default_side)).casefold()
        eye = f"{side}_" if side in ("left", "right") else ""
        first_path = eye_files.setdefault(eye, (sibling, sidecar))[0]
        if first_path.name.removesuffix(".gz") != sibling.name.removesuffix(".gz"):
            raise InputError(
                f"{first_path} and {sibling.name} have the same RecordedEye. In their sidecars, one "
                'must be "left" and the other "right".'
            )
    return eye_files


def _read_eyes(
    file: SourceFile, dataset: BidsDataset, recording: RawRecording
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """Return the samples of all eyes, labeled with the tracker's events, and each eye's messages."""
    rows, event_tables, errors = pl.DataFrame(), [], []
    for eye, (path, sidecar) in _find_eye_files(file.path, dataset).items():
        table = locate_table(
            file if path == file.path else dataset.open_file(path),
            [str(name) for name in sidecar.get("Columns", [])],
        )
        samples, ms_per_timestamp = _read_eye_samples(table, sidecar, recording)
        if (events := read_tracker_events(dataset, table, samples, ms_per_timestamp)) is not None:
            samples = samples.with_columns(open=flag_open_eye(samples["time"], events.drop_nulls("end")))
            event_tables.append(events.with_columns(eye=pl.lit(eye)))
        samples = samples.drop("row").rename(
            {role: eye + role for role in (*_COLUMNS, "open") if role in samples}
        )
        rows = _join_eyes(rows, samples) if rows.width else samples
        errors.append(get_number(sidecar, "AverageCalibrationError"))
    rows = rows.with_row_index("row").drop("tie")
    if (error := pl.Series(errors, dtype=pl.Float64).mean()) is not None:
        rows = rows.with_columns(calibration_error_deg=pl.lit(error))
    if event_tables:
        eye_events = pl.concat(event_tables).filter(
            pl.col("event").is_in(EVENT_TYPES), pl.col("duration") > 0
        )
        rows = label_samples(rows, select_dominant_eye(eye_events)) if eye_events.height else rows
    return rows, [events.select(time_ms="start", text="text") for events in event_tables]


def _read_eye_samples(table: Table, sidecar: Sidecar, recording: RawRecording) -> tuple[pl.DataFrame, float]:
    """Return one eye's samples, with `time` in ms, and the ms per unit of the file's timestamps."""
    path = table.file.path
    time_column = next((name for name in ("timestamp", "eye_timestamp") if name in table.names), None)
    recording.dropped[TRUNCATED_LINE] += table.drop_truncated_line()
    columns = {role: name for role, name in _COLUMNS.items() if name in table.names or role in "xy"}
    rows = read_typed_columns(table, columns | ({"time": time_column} if time_column else {}))
    if time_column:
        recording.dropped["no time"] += rows["time"].null_count()
        rows = rows.drop_nulls("time")
        scale = MS_PER_UNIT[
            infer_time_unit(rows["time"], get_time_unit(sidecar, time_column), None, path, time_column)
        ]
    elif rate_hz := get_number(sidecar, "SamplingFrequency"):
        rows, scale = (
            rows.with_columns(time=pl.col("row").cast(pl.Float64) - table.header_index - 2),
            1000 / rate_hz,
        )
    else:
        raise InputError(f"{path} has no timestamp column, and its sidecar no SamplingFrequency.")
    if (factor := _parse_position_unit(sidecar)[1]) != 1:
        rows = rows.with_columns(pl.col("x", "y") * factor)
    tie = pl.int_range(pl.len()).over("time") if (rows["time"].diff() == 0).any() else pl.lit(0, pl.Int64)
    return rows.with_columns(convert_to_ms(pl.col("time"), scale), tie=tie), scale


def _join_eyes(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    if rows["time"].equals(other["time"]):
        return rows.hstack(other.drop("time", "tie"))
    return rows.join(other, on=["time", "tie"], how="full", coalesce=True).sort("time", "tie")


def _parse_screen(presentation: Sidecar) -> Screen:
    """Parse `StimulusPresentation`, whose lengths are in meters. The distance may be an (x, y, z) vector."""

    def convert_to_mm(key: str) -> list[float]:
        values = presentation.get(key)
        return [
            round(1000 * value, 3)
            for value in (values if isinstance(values, list) else [values])
            if isinstance(value, int | float)
        ]

    return parse_screen(
        presentation.get("ScreenResolution"),
        convert_to_mm("ScreenSize"),
        math.hypot(*convert_to_mm("ScreenDistance")),
    )
