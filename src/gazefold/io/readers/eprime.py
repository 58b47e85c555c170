"""Readers of the gaze files that E-Prime's extensions for Tobii write."""

import re

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.readers.stimulus_names import find_stimulus_variables
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.variables import VARIABLE_PREFIX, find_constant_roles
from gazefold.io.table import Table

_BUILTIN_COLUMN = re.compile(
    r"(Subject|Session|ID|TrialId|AOI|(TET|RT)Time(Micro)?|Cursor[XY]|Timestamp(Micro)?Sec|.*(Left|Right)Eye)$",
    re.IGNORECASE,
)
_SIDES = ("left", "right")
_COLUMNS = {
    "participant": "Subject",
    "block": "Session",
    "trial": "TrialId|Trial",
    "aoi": "AOI",
    # The experiment's current slide, which changes within a trial.
    "message": "CurrentObject|ComponentName|Stimulus",
}


class GazeDataReader(TableReader):
    name = "E-Prime gaze data"
    tracker = "Tobii"
    suffixes = (".gazedata",)
    detection_order = 70
    defers_to_columns = True
    units = Units(position="normalized", pupil="mm")
    valid: tuple[str, ...] = ("0", "1")
    columns = _COLUMNS | {
        "time": "TETTime|RTTime",
        **{f"{side}_{axis}": f"{axis}GazePos{side}Eye" for side in _SIDES for axis in "xy"},
        **{f"{side}_pupil": f"DiameterPupil{side}Eye" for side in _SIDES},
        **{f"{side}_valid": f"Validity{side}Eye" for side in _SIDES},
    }

    def find_variables(self, table: Table) -> list[str]:
        return [name for name in map(str.strip, table.names) if name and not _BUILTIN_COLUMN.match(name)]

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        slide = pl.col("message")
        return pl.when(slide.ne_missing(slide.shift())).then(slide) if "message" in rows else None

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        """Take the stimulus from the variables that are constant in each trial."""
        if "stimulus" in rows:
            return rows
        roles = [role for role in rows.columns if role.startswith(VARIABLE_PREFIX)]
        names = find_stimulus_variables(
            (role.removeprefix(VARIABLE_PREFIX), value)
            for role in (find_constant_roles(rows, roles) if "trial" in rows else roles)
            for value in table.unique_values[role].head(20)
        )
        if len(names) < 2:
            return rows.with_columns(pl.col(VARIABLE_PREFIX + name).alias("stimulus") for name in names)
        stimulus = pl.concat_str(
            [VARIABLE_PREFIX + name for name in names], separator=" + ", ignore_nulls=True
        )
        return rows.with_columns(stimulus=stimulus.replace("", None))


class TobiiProGazeDataReader(GazeDataReader):
    """Reader of version 3.2 and later, whose validity is 1 for a tracked eye."""

    name = "E-Prime gaze data of Tobii Pro"
    detection_order = 71
    valid = ("1", "true")
    columns = _COLUMNS | {
        "time": "RTTimeMicro|RTTime",
        **{f"{side}_{axis}": f"GazePointPositionDisplay{axis}{side}Eye" for side in _SIDES for axis in "xy"},
        **{f"{side}_pupil": f"PupilDiameter{side}Eye" for side in _SIDES},
        **{f"{side}_valid": f"GazePointValidity{side}Eye" for side in _SIDES},
    }
