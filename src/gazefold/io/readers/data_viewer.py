"""Readers of EyeLink Data Viewer sample and fixation reports."""

import re

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.readers.eyes import EYE_PREFIXES
from gazefold.io.readers.roles import get_role_column
from gazefold.io.readers.stimulus_names import find_stimulus_variables
from gazefold.io.readers.tabular import TableReader
from gazefold.io.table import Table

# Data Viewer's own columns. Every other column is a variable of the experiment.
_BUILTIN_COLUMN = re.compile(
    r"(CURRENT|NEXT|PREVIOUS|LAST|NEAREST)_(FIX|SAC|MSG|BUTTON|INPUT)|(LEFT|RIGHT|AVERAGE)_(GAZE|PUPIL|IN_|INTEREST|FIX|SAC|VEL|ACC|HREF|RAW|BLINK)|"
    r"SAMPLE_(MESS|INDEX|BUTTON|INPUT|COUNT)|VIDEO_(NAME|FRAME)|TRIAL_(INDEX|LABEL|START_TIME|FIXATION_TOTAL|SACCADE_TOTAL)$|"
    r"IP_|HTARGET_|RESOLUTION_[XY]|(TIMESTAMP|RECORDING_SESSION_LABEL|DATA_FILE|EYE_USED|EYE_TRACKED)$",
    re.IGNORECASE,
)
_COLUMNS = {"participant": "RECORDING_SESSION_LABEL|DATA_FILE", "trial": "TRIAL_INDEX|TRIAL_LABEL"}


class _DataViewerReader(TableReader):
    tracker = "EyeLink"
    units = Units(time="ms", position="px", pupil="arbitrary")
    lost = (0.0,)
    message_separator = ";"
    missing_marker = "."
    null_aoi_names = (".", "[]", "[ ]")
    null_stimulus_names = (".", "undefined", "undefinednull")

    def find_roles(self, table: Table) -> dict[str, int]:
        cells = (pair for row in table.iter_head_rows() for pair in zip(table.names, row, strict=False))
        names = set(self.find_variables(table))
        variables = find_stimulus_variables(pair for pair in dict.fromkeys(cells) if pair[0].strip() in names)
        return super().find_roles(table) | {
            f"media {name}": table.get_column_index(name) for name in variables
        }

    def find_variables(self, table: Table) -> list[str]:
        return [name for name in map(str.strip, table.names) if name and not _BUILTIN_COLUMN.match(name)]

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        stimulus_columns = [pl.col(role) for role in rows.columns if role.startswith("media ")]
        if stimulus_columns and "stimulus" not in rows:
            stimulus_names = [
                pl.when(~name.str.to_lowercase().is_in(self.null_stimulus_names)).then(name)
                for name in stimulus_columns
            ]
            joined = pl.concat_str(stimulus_names, separator=" + ", ignore_nulls=True)
            rows = rows.with_columns(stimulus=pl.when(joined != "").then(joined))
        if "participant" in rows:
            rows = rows.with_columns(pl.col("participant").str.replace(r"(?i)\.edf$", ""))
        return rows


class SampleReportReader(_DataViewerReader):
    name = "EyeLink Data Viewer sample report"
    detection_order = 50
    numeric_roles = ("in_blink", "in_saccade")
    columns = _COLUMNS | {
        "time": "TIMESTAMP",
        "message": "SAMPLE_MESSAGE",
        **{
            eye + role: f"{eye or 'AVERAGE'}_{header}"
            for eye in EYE_PREFIXES
            for role, header in {
                "x": "GAZE_X",
                "y": "GAZE_Y",
                "pupil": "PUPIL_SIZE",
                "in_blink": "IN_BLINK",
                "in_saccade": "IN_SACCADE",
                "event_index": "FIX_INDEX",
                "aoi": "INTEREST_AREA_LABEL",
            }.items()
        },
    }

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        return pl.when(get_role_column(rows, "message") != ".").then(get_role_column(rows, "message"))

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        for eye in EYE_PREFIXES:
            blink, saccade = (
                get_role_column(rows, f"{eye}in_{kind}").cast(pl.Float64) for kind in ("blink", "saccade")
            )
            if f"{eye}in_blink" in rows:
                rows = rows.with_columns((blink != 1).alias(f"{eye}valid"))
            if f"{eye}in_saccade" in rows or f"{eye}event_index" in rows:
                index = f"{eye}event_index"
                is_fixation = pl.col(index).is_not_null() if index in rows else saccade == 0
                event = (
                    pl.when(blink == 1).then(pl.lit("blink"))
                    .when(saccade == 1).then(pl.lit("saccade"))
                    .when(is_fixation).then(pl.lit("fixation"))
                )  # fmt: skip
                rows = rows.with_columns(event.alias(f"{eye}event"))
        return super().derive_roles(rows, table)


class FixationReportReader(_DataViewerReader):
    name = "EyeLink Data Viewer fixation report"
    detection_order = 51
    kind = "fixations"
    columns = _COLUMNS | {
        "order": "CURRENT_FIX_INDEX",
        "start": "CURRENT_FIX_START",
        "end": "CURRENT_FIX_END",
        "duration": "CURRENT_FIX_DURATION",
        "x": "CURRENT_FIX_X",
        "y": "CURRENT_FIX_Y",
        "pupil": "CURRENT_FIX_PUPIL",
        "aoi": "CURRENT_FIX_INTEREST_AREA_LABEL",
        "blink_before": "PREVIOUS_SAC_CONTAINS_BLINK",
    }

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        if "blink_before" in rows:
            # `order` skips a value at each blink, so that no saccade is computed across it.
            blinks = pl.col("blink_before").str.to_lowercase().is_in(["true", "1"]).fill_null(False)
            order = pl.col("order") if "order" in rows else pl.int_range(pl.len()).cast(pl.Float64)
            rows = rows.with_columns(order=order + blinks.cum_sum())
        return super().derive_roles(rows, table)
