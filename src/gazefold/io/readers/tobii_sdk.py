"""Readers of the tables that scripts write from the Tobii Pro SDK: Titta's, PyGaze's and a lab's own."""

import math
import re

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.companions import read_companion
from gazefold.io.readers.roles import NOT_GAZE, get_role_column
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.units import parse_screen
from gazefold.io.table import Table

_SIDES = ("left", "right")
# The SDK returns a position as a tuple, which scripts often write to one cell.
_TUPLE = r"^[(\[]\s*([^\s,;]+)[\s,;]+([^\s,;)\]]+)"


class SdkReader(TableReader):
    name = "Tobii Pro SDK or Titta gaze data"
    tracker = "Tobii"
    detection_order = 48
    defers_to_columns = True
    messages_name_stimuli = True
    units = Units(time="us", position="normalized", pupil="mm")
    valid = ("1", "true")
    columns = {
        # Messages are on the system's clock.
        "time": "system_time_stamp|device_time_stamp",
        "message": "msg|message|event|events",
        **{
            f"{side}_{axis}": f"{side}_gaze_point_on_display_area_{axis}|{side}_gaze_point_on_display_area"
            for side in _SIDES
            for axis in "xy"
        },
        **{f"{side}_valid": f"{side}_gaze_point_validity|{side}_gaze_point_valid" for side in _SIDES},
        **{f"{side}_pupil": f"{side}_pupil_diameter" for side in _SIDES},
    }

    def prepare_rows(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Split tuples, and insert the messages that Titta writes to a file of their own."""
        for side in _SIDES:
            if (
                table.has_columns(f"{side}_gaze_point_on_display_area")
                and rows.schema.get(f"{side}_x") == pl.String
            ):
                parts = rows[f"{side}_x"].str.extract_groups(_TUPLE).struct.unnest()
                rows = rows.with_columns(parts.rename({"1": f"{side}_x", "2": f"{side}_y"}))
        columns = {"time": "system_time_stamp", "message": "msg"}
        messages = read_companion(
            recording, table, f"{table.file.path.stem}_msg{table.file.path.suffix}", columns
        )
        if messages is None or "system_time_stamp" not in table or rows.is_empty():
            return rows
        rows = rows.with_columns(table.parse_numbers(rows, "time", "system_time_stamp"))
        messages = messages.with_columns(pl.col("time").cast(pl.Float64, strict=False)).drop_nulls()
        next_indices = rows["time"].search_sorted(messages["time"]).clip(0, rows.height - 1)
        return pl.concat([rows, messages.with_columns(rows["row"][next_indices])], how="diagonal")

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        if "message" not in rows:
            return {}
        eye_cells = (get_role_column(rows, f"{side}_{role}") for side in _SIDES for role in ("x", "valid"))
        return {
            NOT_GAZE: pl.col("message").is_not_null()
            & pl.all_horizontal(cell.is_null() for cell in eye_cells)
        }


class PyGazeReader(TableReader):
    name = "PyGaze log of a Tobii tracker"
    tracker = "Tobii"
    detection_order = 39
    messages_name_stimuli = True
    units = Units(time="ms", position="px", pupil="mm")
    valid = ("1", "true")
    columns = {
        "time": "TimeStamp",
        "message": "Event",
        **{eye + axis: f"GazePoint{axis}{eye}" for eye in ("", "left_", "right_") for axis in "xy"},
        **{f"{side}_valid": f"Validity{side}" for side in _SIDES},
        **{f"{side}_pupil": f"PupilSize{side}" for side in _SIDES},
    }

    def matches_header(self, table: Table) -> bool:
        return super().matches_header(table) and table.has_columns("PupilValidityLeft")

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        """Mask messages, and the reports of later calibrations."""
        return {NOT_GAZE: pl.all_horizontal(pl.col("^(left_|right_)?x$").is_null())}

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        report = table.preamble
        recording.screen = parse_screen(
            report.get("display resolution"),
            report.get("display size in cm"),
            report.get("distance between participant and display"),
            units_per_cm=1,
        )

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        errors = re.findall(r"=\s*(\d+\.?\d*)", table.preamble.get("accuracy (in degrees)", ""))
        if not errors:
            return rows
        # The report gives the horizontal and the vertical error of each eye.
        pairs = zip(errors[::2], errors[1::2], strict=False)
        return rows.with_columns(
            calibration_error_deg=pl.lit(
                pl.Series([math.hypot(float(x), float(y)) for x, y in pairs], dtype=pl.Float64).mean(),
                pl.Float64,
            )
        )
