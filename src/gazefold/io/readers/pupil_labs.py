"""Readers of Pupil Labs exports: Neon and Invisible through Pupil Cloud, and Core through Pupil Player."""

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.companions import join_companion, read_companion
from gazefold.io.readers.roles import label_fixation_rows
from gazefold.io.readers.tabular import TableReader
from gazefold.io.table import Table

# Pupil Labs advises discarding Core's samples below this confidence.
_MIN_CONFIDENCE = 0.6
_NEON_COLUMNS = {
    "time": "timestamp [ns]",
    "block": "section id",
    "recording": "recording id",
    "valid": "worn",
    "event_index": "fixation id",
    "blink_index": "blink id",
}


class _PupilLabsReader(TableReader):
    tracker = "Pupil Labs"
    defers_to_columns = True
    lost = ()


class NeonSurfaceReader(_PupilLabsReader):
    name = "Pupil Labs Neon gaze on a surface"
    detection_order = 73
    units = Units(time="ns", position="normalized")
    valid = ("1", "true")
    columns = _NEON_COLUMNS | {axis: f"gaze position on surface {axis} [normalized]" for axis in "xy"}

    def prepare_rows(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Identify participants by wearer, else by recording, since one file holds a whole project."""
        columns = {"recording": "recording id", "participant": "wearer name"}
        rows = join_companion(rows, read_companion(recording, table, "sections.csv", columns), "recording")
        if "participant" not in rows and len(table.unique_values.get("recording", ())) > 1:
            return rows.with_columns(participant="recording")
        return rows

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        rows = label_fixation_rows(rows)
        if "blink_index" not in rows:
            return rows
        event = pl.when(pl.col("blink_index").is_not_null()).then(pl.lit("blink"))
        return rows.with_columns(event=event.otherwise("event") if "event" in rows else event)


class NeonImageReader(NeonSurfaceReader):
    name = "Pupil Labs Neon gaze on a reference image"
    detection_order = 74
    units = Units(time="ns", position="px")
    columns = _NEON_COLUMNS | {axis: f"gaze position in reference image {axis} [px]" for axis in "xy"}

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        recording.is_stimulus_relative = True


class NeonSceneReader(NeonSurfaceReader):
    name = "Pupil Labs Neon gaze in the scene camera"
    detection_order = 75
    device = "head-mounted"
    units = Units(time="ns", position="px")
    columns = _NEON_COLUMNS | {axis: f"gaze {axis} [px]" for axis in "xy"}

    def matches_header(self, table: Table) -> bool:
        return super().matches_header(table) and table.has_columns("worn|recording id")


class CoreSurfaceReader(_PupilLabsReader):
    name = "Pupil Labs Core gaze on a surface"
    detection_order = 76
    units = Units(time="s", position="normalized")
    origin = "bottom-left"
    numeric_roles = ("confidence",)
    columns = {"time": "gaze_timestamp", "confidence": "confidence", "x": "x_norm", "y": "y_norm"}

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        # The two eye cameras run unsynchronized, so a backward time step is no clock restart.
        rows = rows.sort("time", maintain_order=True)
        if "valid" in rows or "confidence" not in rows:
            return rows
        return rows.with_columns(valid=pl.col("confidence") >= _MIN_CONFIDENCE)


class CoreSceneReader(CoreSurfaceReader):
    name = "Pupil Labs Core gaze in the scene camera"
    detection_order = 77
    device = "head-mounted"
    columns = {"time": "gaze_timestamp", "confidence": "confidence", "x": "norm_pos_x", "y": "norm_pos_y"}
