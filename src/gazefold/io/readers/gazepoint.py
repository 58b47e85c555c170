"""Readers of Gazepoint Analysis exports. Gaze and fixation files have the same columns."""

import re
from itertools import pairwise

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.roles import get_role_column
from gazefold.io.readers.tabular import TableReader
from gazefold.io.table import Table

_FILE_NAME = re.compile(r"(.+)_(all_gaze|fixations)\b.*", re.IGNORECASE)
# The rows of one fixation agree on its onset to within this.
_MAX_ONSET_JITTER_MS = 30
_COLUMNS = {
    "time": "TIME|TIME(2*|TIME(1*|TIME(0*",
    "trial": "MEDIA_ID",
    "stimulus": "MEDIA_NAME",
    "message": "USER|USER_DATA",
    "aoi": "AOI",
    "count": "CNT",
    "event_index": "FPOGID",
    "start": "FPOGS",
    "duration": "FPOGD",
    **{f"{side}_pupil": f"{side[0]}PMM" for side in ("left", "right")},
    **{f"{side}_pupil_detected": f"{side[0]}PMMV" for side in ("left", "right")},
}


class _GazepointReader(TableReader):
    tracker = "Gazepoint"
    units = Units(time="s", position="normalized", pupil="mm")
    valid = ("1",)
    numeric_roles = ("pupil_detected", "fixating", "count")

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        """Extract changes of the user data, which repeats on every row until it is set again."""
        text = get_role_column(rows, "message")
        return pl.when(text.ne_missing(text.shift())).then(text)

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        if name := _FILE_NAME.fullmatch(table.file.path.name):
            recording.names["participant"] = name[1]

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        pupil_roles = [
            role for role in ("left_pupil", "right_pupil") if {role, f"{role}_detected"} <= {*rows.columns}
        ]
        return rows.with_columns(
            pl.when(pl.col(f"{role}_detected") == 1).then(role).alias(role) for role in pupil_roles
        )


class GazepointFixationReader(_GazepointReader):
    name = "Gazepoint fixations"
    detection_order = 60
    kind = "fixations"
    columns = _COLUMNS | {"x": "FPOGX", "y": "FPOGY", "valid": "FPOGV"}

    def matches_header(self, table: Table) -> bool:
        """Match files with one row per fixation, and sample files with only fixation positions."""
        if not super().matches_header(table):
            return False
        return not GazepointSampleReader().matches_header(table) or _has_one_row_per_fixation(
            table, self.find_roles(table)
        )

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        rows = rows.filter(get_role_column(rows, "valid").cast(pl.Boolean).fill_null(True))
        if "start" not in rows and "time" in rows:
            rows = rows.with_columns(start=pl.col("time") - pl.col("duration"))
        if "event_index" not in rows and "start" in rows:
            rows = rows.with_columns(
                event_index=(pl.col("start").diff().abs() > _MAX_ONSET_JITTER_MS).fill_null(False).cum_sum()
            )
        if "event_index" in rows:
            rows = _select_last_fixation_rows(rows)
        return super().derive_roles(rows, table).drop("event_index", "fixation", strict=False)


def _has_one_row_per_fixation(table: Table, roles: dict[str, int]) -> bool:
    """Detect fixation files: the fixation ID changes on every row and the sample counter skips values."""
    rows = [row for row in table.iter_head_rows() if len(row) > max(roles.values()) and any(row)]

    def compute_increments(role: str) -> list[int]:
        values = [
            int(row[roles[role]]) for row in rows if role in roles and row[roles[role]].strip().isdigit()
        ]
        return [after - before for before, after in pairwise(values)]

    if not compute_increments("event_index"):
        return "fixations" in table.file.path.name.casefold()
    return sum(step == 0 for step in compute_increments("event_index")) < len(
        rows
    ) / 4 and 1 not in compute_increments("count")


def _add_fixation_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Add file-wide fixation IDs, because the vendor's IDs restart with each stimulus."""
    key_roles = [role for role in ("trial", "stimulus", "event_index") if role in rows]
    return rows.with_columns(fixation=pl.struct(key_roles).rle_id())


def _select_last_fixation_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the last row of each fixation, where its running position and duration are final."""
    return _add_fixation_ids(rows).filter(pl.col("fixation").is_last_distinct())


class GazepointSampleReader(_GazepointReader):
    name = "Gazepoint gaze data"
    detection_order = 61
    columns = _COLUMNS | {"x": "BPOGX", "y": "BPOGY", "valid": "BPOGV", "fixating": "FPOGV"}

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        if {"fixating", "event_index", "start"} <= set(rows.columns):
            # The flag is set a few samples after fixation onset; `start` identifies those samples.
            is_flagged = pl.col("fixating") == 1
            rows = _add_fixation_ids(rows).with_columns(
                pl.when(is_flagged).then(pl.col("start", "fixation")).backward_fill(), row_fixation="fixation"
            )
            has_started = (pl.col("fixation") - pl.col("row_fixation") <= 1) & (
                pl.col("time") >= pl.col("start")
            )
            is_same_clock = pl.col("time") <= pl.when(is_flagged).then("time").backward_fill()
            rows = rows.with_columns(
                event=pl.when(is_flagged | (has_started & is_same_clock)).then(pl.lit("fixation")),
                event_index=pl.col("fixation").cast(pl.Float64),
            )
        return super().derive_roles(rows, table).drop("start", "duration", strict=False)
