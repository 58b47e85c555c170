"""Reader of tables with AOI hits but no positions, as hand coding and eyetrackingR produce."""

import re

import polars as pl

from gazefold.io.headers import normalize_header
from gazefold.io.readers.roles import match_role_prefix
from gazefold.io.readers.tabular import TableReader
from gazefold.io.table import Table

# A table with such a column holds positions or fixations, so its columns must be named in the study file.
_OTHER_DATA_COLUMN = re.compile("gaze|horiz|duration|fixation")


class AoiTableReader(TableReader):
    name = "a table of AOI hits"
    detection_order = 90
    defers_to_columns = True
    valid = ("1", "true", "yes", "valid")
    null_aoi_names = ("-", ".", "na", "n/a", "nan", "none")
    columns = {
        "time": "time_ms|time|timestamp|time_s|TimeFromTrialOnset|trial_time",
        "aoi": "aoi|aoi_name|aoi_label",
        "participant": "participant|participant_name|participant_id|subject|subject_id|id",
        "visit": "visit",
        "trial": "trial|trial_number|trial_num|trial_id",
        "stimulus": "stimulus|stimulus_name|item|media_name",
        "valid": "tracked|valid",
        "track_loss": "track_loss",
    }

    def matches_header(self, table: Table) -> bool:
        if table.separator == " " or not super().matches_header(table):
            return False
        headers = {normalize_header(name, alphanumeric=True) for name in table.names}
        has_coordinates = any(
            header[: match.start()] + "y" + header[match.end() :] in headers
            for header in headers
            for match in re.finditer("x", header)
        )
        return not has_coordinates and not any(map(_OTHER_DATA_COLUMN.search, headers))

    def find_variables(self, table: Table) -> list[str]:
        role_indices = set(self.find_roles(table).values())
        return [
            name.strip()
            for index, name in enumerate(table.names)
            if name.strip() and index not in role_indices
        ]

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        if "track_loss" in rows and "valid" not in rows:
            return rows.with_columns(valid=~match_role_prefix(table, "track_loss", "1|true|yes"))
        return rows
