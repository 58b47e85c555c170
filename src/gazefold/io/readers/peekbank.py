"""Readers of peekbank's tables of gaze positions and of AOI hits."""

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.companions import join_companion, read_companion
from gazefold.io.readers.roles import get_role_column
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.units import parse_screen
from gazefold.io.readers.variables import VARIABLE_PREFIX
from gazefold.io.table import Table

_COLUMNS = {"time": "t_norm", "administration": "administration_id", "trial": "trial_id"}
# The file, the key and the columns of each table that a trial refers to, in the order of joining.
_COMPANIONS = (
    (
        "administrations.csv",
        "administration",
        {"administration": "administration_id", "participant": "subject_id", "visit": "administration_id"},
    ),
    ("trials.csv", "trial", {"trial": "trial_id", "type": "trial_type_id"}),
    (
        "trial_types.csv",
        "type",
        {"type": "trial_type_id", "target": "target_id"}
        | {VARIABLE_PREFIX + name: name for name in ("condition", "target_side")},
    ),
    ("stimuli.csv", "target", {"target": "stimulus_id", "stimulus": "english_stimulus_label"}),
)


class PeekbankGazeReader(TableReader):
    name = "peekbank gaze positions"
    tracker = "peekbank"
    detection_order = 80
    defers_to_columns = True
    units = Units(time="ms", position="px")
    origin = "bottom-left"
    missing_marker = "NA"
    columns = _COLUMNS | {"x": "x", "y": "y"}

    def matches_header(self, table: Table) -> bool:
        return super().matches_header(table) and table.has_columns("administration_id")

    def prepare_rows(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        for file_name, key, columns in _COMPANIONS:
            rows = join_companion(rows, read_companion(recording, table, file_name, columns), key)
        sizes = read_companion(
            recording, table, "administrations.csv", {axis: f"monitor_size_{axis}" for axis in "xy"}
        )
        if sizes is not None and sizes.n_unique() == 1:
            recording.screen = parse_screen(sizes.row(0))
        return rows if "participant" in rows else rows.with_columns(participant="administration")

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        return pl.when(pl.col("time").cast(pl.Float64, strict=False) == 0).then(
            pl.lit("point of disambiguation")
        )


class PeekbankAoiReader(PeekbankGazeReader):
    name = "peekbank AOI hits"
    detection_order = 81
    columns = _COLUMNS | {"aoi": "aoi"}
    null_aoi_names = ("other",)

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        return rows.with_columns(valid=get_role_column(rows, "aoi").str.to_lowercase().ne_missing("missing"))
