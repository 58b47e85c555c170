"""SMI readers: BeGaze raw data and event statistics, and IDF Converter samples and events."""

import re

import numpy as np
import polars as pl

from gazefold._utils.frames import assign_columns, convert_to_mask
from gazefold.config.sources import Units
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.eyes import EYE_PREFIXES, find_gaze_eyes
from gazefold.io.readers.roles import NO_ROWS, NOT_GAZE, match_role_prefix, recode_role
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.units import parse_screen
from gazefold.io.table import Table

# Positions within this distance of (0, 0) on both axes result from smoothing the lost-gaze value.
SMOOTHING_ARTIFACT_PX = 25
_MARKER_PATTERN = r"separator|.*click|.*key|user ?event|annotation|trigger|scroll"


def _expand_eye_columns(columns: dict[str, str], left: str, right: str, both: str) -> dict[str, str]:
    return {
        eye + role: "|".join(headers.replace("{}", side) for side in sides.split("|"))
        for eye, sides in (("left_", left), ("right_", right), ("", both))
        for role, headers in columns.items()
    }


class _SmiReader(TableReader):
    tracker = "SMI"
    lost = (0.0,)
    null_aoi_names = ("-", "white space", "whitespace")
    null_stimulus_names = ("-",)


def _invalidate_smoothing_artifacts(rows: pl.DataFrame) -> pl.DataFrame:
    """Invalidate an eye that smoothing has moved toward (0, 0), so that it does not bias the mean."""
    if len(set(find_gaze_eyes(rows.columns)) - {""}) < 2:
        return rows
    left, right = (
        np.fmax(*(np.abs(rows[eye + axis].to_numpy()) for axis in "xy")) for eye in EYE_PREFIXES[1:]
    )
    flags = []
    for role, distance, other_distance in (("left_valid", left, right), ("right_valid", right, left)):
        is_valid = ~((distance <= SMOOTHING_ARTIFACT_PX) & (other_distance >= 4 * SMOOTHING_ARTIFACT_PX))
        if role in rows:
            is_valid &= convert_to_mask(rows[role], null_value=True)
        flags.append(pl.Series(role, is_valid))
    return assign_columns(rows, flags)


class _BeGazeReader(_SmiReader):
    units = Units(time="ms", position="px", pupil="mm")

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        markers = (match_role_prefix(table, f"{eye}event", _MARKER_PATTERN) for eye in EYE_PREFIXES)
        return {
            "not a person (SMI's Unidentified)": match_role_prefix(table, "participant", "unidentified"),
            NOT_GAZE: pl.any_horizontal(match_role_prefix(table, "row_type", "(?!eye$)"), *markers),
        }

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        """Extract marker events, except separators, which only duplicate the trial boundaries."""
        markers = {
            f"{eye}event": match_role_prefix(table, f"{eye}event", f"(?!separator)({_MARKER_PATTERN})")
            for eye in EYE_PREFIXES
        }
        content = [pl.when(pl.col("message") != "-").then("message")] if "message" in rows else []
        texts = [
            pl.when(mask).then(pl.coalesce(*content, role))
            for role, mask in markers.items()
            if mask is not NO_ROWS
        ]
        return pl.coalesce(texts) if texts else None


class BeGazeSampleReader(_BeGazeReader):
    name = "SMI BeGaze raw data"
    detection_order = 30
    columns = {
        "time": "RecordingTime [ms]",
        "participant": "Participant",
        "trial": "Trial",
        "stimulus": "Stimulus",
        "row_type": "Category Group",
        "tracking_ratio": "Tracking Ratio [%]",
        "message": "Content",
        **_expand_eye_columns(
            {
                "x": "Point of Regard {} X [px]",
                "y": "Point of Regard {} Y [px]",
                "pupil": "Pupil Diameter {} [mm]",
                "pupil_x": "Pupil Size {} X [px]",
                "pupil_y": "Pupil Size {} Y [px]",
                "event": "Category {}",
                "aoi": "AOI Name {}",
            },
            "Left",
            "Right",
            "Binocular|",
        ),
    }

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        return _invalidate_smoothing_artifacts(rows)


class BeGazeEventReader(_BeGazeReader):
    name = "SMI BeGaze event statistics"
    detection_order = 31
    kind = "fixations"
    columns = {
        "participant": "Participant|Subject",
        "trial": "Trial",
        "stimulus": "Stimulus",
        "row_type": "Category Group",
        "event": "Category",
        "eye": "Eye L/R",
        "start": "Event Start Trial Time [ms]|Event Start Raw Time [ms]|Fixation Start [ms]",
        "end": "Event End Trial Time [ms]|Event End Raw Time [ms]|Fixation End [ms]",
        "duration": "Event Duration [ms]|Fixation Duration [ms]",
        "aoi": "AOI Name",
        **{
            role: f"Fixation {header}|Visual Intake {header}|{header}"
            for role, header in {
                "x": "Position X [px]",
                "y": "Position Y [px]",
                "pupil": "Average Pupil Diameter [mm]",
                "pupil_x": "Average Pupil Size X [px]",
                "pupil_y": "Average Pupil Size Y [px]",
                "dispersion_x": "Dispersion X [px]",
                "dispersion_y": "Dispersion Y [px]",
            }.items()
        },
    }

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        return rows if "event" in rows else rows.with_columns(event=pl.lit("fixation"))


class _IViewReader(_SmiReader):
    """Base for IDF Converter and legacy BeGaze exports, which have a metadata preamble and times in µs."""

    units = Units(time="us", position="px", pupil="mm")
    messages_name_stimuli = True
    # Message rows store their text in this column, regardless of its header.
    message_column_index = 3

    def find_roles(self, table: Table) -> dict[str, int]:
        return super().find_roles(table) | {"message": self.message_column_index}

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        text = pl.col("message").str.replace(r"(?i)^#\s*message:\s*", "")
        return pl.when(match_role_prefix(table, "row_type", "msg|user ?event")).then(text)

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        metadata = table.preamble
        recording.screen = parse_screen(
            metadata.get("calibration area"),
            metadata.get("stimulus dimension [mm]"),
            metadata.get("head distance [mm]"),
        )
        if "subject" in metadata:
            recording.names["participant"] = metadata["subject"]
        if "stimulus" in metadata:
            recording.names["stimulus"] = metadata["stimulus"]


class IViewSampleReader(_IViewReader):
    name = "SMI iView samples"
    detection_order = 32
    numeric_roles = ("validity",)
    columns = {
        "time": "Time",
        "row_type": "Type",
        "trial": "Trial|Set",
        "stimulus": "Stimulus",
        **_expand_eye_columns(
            {
                "x": "{} POR X [px]",
                "y": "{} POR Y [px]",
                "pupil": "{} Pupil Diameter [mm]|{} Mapped Diameter [mm]",
                "pupil_x": "{} Dia X [px]|{} Dia [px]",
                "pupil_y": "{} Dia Y [px]",
                "validity": "{} Validity",
                "event": "{} Event Info",
                "aoi": "{} AOI Hit|{} Object Hit",
            },
            "L",
            "R",
            "B",
        ),
    }

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        return {NOT_GAZE: match_role_prefix(table, "row_type", "(?!smp$)")}

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        # Trackers without a validity measure write 0 or -1 throughout.
        flagged_eyes = [eye for eye in EYE_PREFIXES if f"{eye}validity" in rows]
        if any((rows[f"{eye}validity"] > 0).any() for eye in flagged_eyes):
            rows = rows.with_columns(
                (pl.col(f"{eye}validity") > 0).alias(f"{eye}valid") for eye in flagged_eyes
            )
        return _invalidate_smoothing_artifacts(rows)


class IViewEventReader(_IViewReader):
    """Reader of event files. Each row type has a header; the fixation header covers all columns read."""

    name = "SMI iView events"
    detection_order = 33
    kind = "fixations"
    message_column_index = 4
    columns = {
        "row_type": "Event Type",
        "trial": "Trial",
        "time": "Start",
        "duration": "Duration",
        "x": "Location X",
        "y": "Location Y",
        "dispersion_x": "Dispersion X",
        "dispersion_y": "Dispersion Y",
        "aoi": "AOI hit",
        "stimulus": "Image",
        "pupil_x": "Avg. Pupil Size X",
        "pupil_y": "Avg. Pupil Size Y",
    }

    def matches_header(self, table: Table) -> bool:
        return super().matches_header(table) and "row_type" in self.find_roles(table)

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        return {
            "a header or a saccade in a list of events": match_role_prefix(
                table, "row_type", "table h|event t|saccade"
            ),
            NOT_GAZE: ~match_role_prefix(table, "row_type", "fixation|blink"),
        }

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        rows = rows.with_columns(
            event=recode_role(table, "row_type", lambda text: re.split(r"\s", text.casefold())[0]),
            eye=recode_role(table, "row_type", lambda text: text.casefold()[-1]),
        )
        # Blink rows end before the stimulus column.
        if "stimulus" in rows:
            blink_stimulus = pl.when(pl.col("event") == "blink").then(pl.col("stimulus").forward_fill())
            rows = rows.with_columns(pl.coalesce("stimulus", blink_stimulus))
        return rows
