"""Reader of Gorilla's webcam eye-tracking files, in which zone and marker rows precede the samples."""

from itertools import pairwise

import numpy as np
import polars as pl

from gazefold._utils.frames import mark_changes
from gazefold.config.sources import Units
from gazefold.exceptions import InputError
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.areas import Area, label_areas
from gazefold.io.readers.roles import match_role_prefix
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.units import parse_screen
from gazefold.io.table import Table

_ZONE_ROLES = ("zone_x", "zone_y", "zone_width", "zone_height")
# The browser window and Gorilla's drawing area within it.
_WINDOW_ZONE, _FRAME_ZONE = "screen", "gorilla"
# Gorilla's documentation takes a face confidence above this for a good fit.
_MIN_FACE_CONFIDENCE = 0.5


class GorillaReader(TableReader):
    name = "Gorilla webcam gaze"
    tracker = "WebGazer"
    detection_order = 82
    defers_to_columns = True
    device = "webcam"
    units = Units(time="ms", position="px")
    numeric_roles = ("confidence", *_ZONE_ROLES)
    columns = {
        "participant": "participant_id",
        "trial": "spreadsheet_row",
        "block": "screen_index",
        "row_type": "type",
        "time": "time_elapsed",
        "x": "x_pred",
        "y": "y_pred",
        "confidence": "face_conf",
        **{role: role for role in ("zone_name", *_ZONE_ROLES)},
    }

    def matches_header(self, table: Table) -> bool:
        return super().matches_header(table) and table.has_columns("type", "zone_name", *_ZONE_ROLES)

    def prepare_rows(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Test the zones, and count y from the top of each screen's window rather than from its bottom."""
        rows = rows.with_columns(table.parse_numbers(rows, role, role) for role in ("x", "y", *_ZONE_ROLES))
        is_start = mark_changes(rows, [role for role in ("participant", "trial", "block") if role in rows])
        boundaries = [*np.flatnonzero(is_start).tolist(), rows.height]
        spans: list[tuple[int, int, list[Area]]] = [(start, end, []) for start, end in pairwise(boundaries)]
        zones = rows.select("zone_name", *_ZONE_ROLES, span=pl.Series(is_start.cumsum() - 1)).drop_nulls()
        for name, left, bottom, width, height, span_index in zones.rows():
            if name.casefold() not in (_WINDOW_ZONE, _FRAME_ZONE):
                spans[span_index][2].append(
                    Area(name, np.array([[left, bottom], [left + width, bottom + height]]))
                )
        is_window = pl.col("zone_name").str.to_lowercase() == _WINDOW_ZONE
        window_sizes = zones.filter(is_window).select("zone_width", "zone_height").unique()
        if rows.height and window_sizes.is_empty():
            raise InputError(
                f'{table.file.path} has no row for the zone "screen", which gives the origin. '
                "Use the file as Gorilla wrote it."
            )
        if window_sizes.height == 1:
            recording.screen = parse_screen(window_sizes.row(0))
        window_height = pl.when(is_window).then("zone_height").forward_fill()
        is_lost = (pl.col("x") == 0) & (pl.col("y") == 0)
        return rows.with_columns(
            label_areas(rows["x"].to_numpy(), rows["y"].to_numpy(), spans),
            y=pl.when(~is_lost).then(window_height - pl.col("y")),
        )

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        return {
            "a marker, zone or calibration row, not gaze": ~match_role_prefix(table, "row_type", "prediction")
        }

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        # Some versions write a confidence of 0 throughout.
        if "confidence" in rows and (rows["confidence"] > 0).any():
            return rows.with_columns(valid=pl.col("confidence") >= _MIN_FACE_CONFIDENCE)
        return rows
