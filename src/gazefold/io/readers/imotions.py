"""Reader of iMotions sensor data, in which the rows of all sensors are interleaved."""

import re

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.eyes import find_gaze_eyes
from gazefold.io.readers.roles import get_role_column, label_fixation_rows, match_role_prefix
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.units import parse_screen
from gazefold.io.table import Table

_METADATA_LINE = re.compile(r'"?#([^:\t;,"]+)["\s:;,]+(.*?)["\s;,]*$')
_SIDES = ("left", "right")


class IMotionsReader(TableReader):
    name = "iMotions sensor data"
    tracker = "iMotions"
    detection_order = 72
    defers_to_columns = True
    units = Units(time="ms", position="px", pupil="mm")
    valid = ("0", "1")
    lost = ()
    columns = {
        # Before version 8, "Timestamp" is a date and "TimeSignal" the tracker's clock.
        "time": "TimeSignal|Timestamp",
        "participant": "Respondent Name|Respondent|Name",
        "stimulus": "SourceStimuliName|StimulusName",
        "slide_type": "SlideType",
        "sensors": "EventSource",
        "message": "SlideEvent|LiveMarker",
        "x": "Gaze X",
        "y": "Gaze Y",
        "event_index": "Fixation Index|FixationSeq",
        "aoi": "AOIs gazed at|GazeAOI",
        **{
            f"{side}_{role}": f"ET_{header}|{header}"
            for side in _SIDES
            for role, header in {
                "x": f"Gaze{side}x",
                "y": f"Gaze{side}y",
                "pupil": f"Pupil{side}",
                "valid": f"Validity{side}",
            }.items()
        },
    }

    def matches_header(self, table: Table) -> bool:
        is_imotions = table.has_columns("SourceStimuliName") or table.has_columns(
            "EventSource", "StimulusName"
        )
        return is_imotions and super().matches_header(table)

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        """Mask other sensors' rows. Before version 8 they repeat the last gaze, and name their sensor."""
        if table.has_columns("TimeSignal") and "sensors" in rows:
            is_gaze = match_role_prefix(table, "sensors", r"(.*\|)?ET(\||$)")
        else:
            roles = (f"{eye}{role}" for eye in find_gaze_eyes(rows.columns) for role in ("x", "valid"))
            is_gaze = pl.any_horizontal(get_role_column(rows, role).is_not_null() for role in roles)
        return {"an event or a row of another sensor": ~is_gaze}

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        matches = map(_METADATA_LINE.match, table.page.head[: table.header_index])
        metadata = {match[1].strip().casefold(): match[2] for match in matches if match}
        recording.screen = parse_screen(metadata.get("screen resolution"))
        if participant_id := metadata.get("respondent name"):
            recording.names["participant"] = participant_id

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        rows = _mask_replaced_coordinates(rows)
        if "stimulus" in rows:  # the blank slide before a stimulus carries that stimulus's name
            is_blank = match_role_prefix(table, "slide_type", ".*interslide")
            rows = rows.with_columns(stimulus=pl.when(~is_blank).then("stimulus"))
        if "event_index" in rows and not rows["event_index"].count():
            return rows.drop("event_index")
        return label_fixation_rows(rows)


def _mask_replaced_coordinates(rows: pl.DataFrame) -> pl.DataFrame:
    """Handle the -1 that replaces an off-screen coordinate, even of a valid eye.

    An eye without x is lost. An eye with only x is off-screen gaze, which is used if no eye is on the screen.
    """
    coordinates = {eye: (pl.col(f"{eye}x"), pl.col(f"{eye}y")) for eye in find_gaze_eyes(rows.columns)}
    is_any_on_screen = pl.any_horizontal((x != -1) & (y != -1) for x, y in coordinates.values()).fill_null(
        False
    )
    return rows.with_columns(
        pl.when((x != -1) & ((y != -1) | ~is_any_on_screen)).then(x) for x, y in coordinates.values()
    )
