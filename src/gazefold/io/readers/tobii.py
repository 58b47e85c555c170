"""Tobii readers: Pro Lab, Studio 3, and Studio 1 and 2."""

import polars as pl

from gazefold.config.sources import Units
from gazefold.io.headers import find_column
from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.eyes import EYE_PREFIXES, find_gaze_eyes
from gazefold.io.readers.roles import (
    NOT_GAZE,
    get_role_column,
    label_fixation_rows,
    match_role_prefix,
    recode_role,
)
from gazefold.io.readers.tabular import TableReader
from gazefold.io.readers.tobii_aois import (
    find_hit_roles,
    list_active_aois,
    parse_boolean_hits,
    select_innermost_aoi,
)
from gazefold.io.readers.units import parse_screen
from gazefold.io.table import Table

_CALIBRATION_STIMULI = ("eyetracker calibration", "eye tracker calibration")
_GLASSES_COLUMNS = "Gaze point 3D X*|Gyro X*|Accelerometer X*"
_MESSAGE_ROLES = ("message", "external", "key", "mouse")


class _TobiiReader(TableReader):
    tracker = "Tobii"
    units = Units(position="px", pupil="mm")
    # Studio's validity codes range from 0 to 4. Codes 2 to 4 mean an unidentified or lost eye.
    valid = ("valid", "0", "1")
    flag_roles = ("hit",)
    numeric_roles = (
        "media_x",
        "media_y",
        "hit",
        "tracker_time",
        "mouse_x",
        "validation_error",
        "calibration_error",
    )

    def find_roles(self, table: Table) -> dict[str, int]:
        return super().find_roles(table) | find_hit_roles(table)

    def prepare_rows(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        return parse_boolean_hits(rows)

    def get_exclusion_masks(self, table: Table, rows: pl.DataFrame) -> dict[str, pl.Expr]:
        """Mask event rows, which differ from lost samples only by their empty validity cells."""
        position_roles = [f"{eye}x" for eye in find_gaze_eyes(rows.columns) if self.kind == "samples"]
        has_eyes = pl.any_horizontal(
            get_role_column(rows, role).is_not_null()
            for role in (*position_roles, "left_valid", "right_valid")
        )
        event_indicators = [
            get_role_column(rows, role).is_not_null() for role in (*_MESSAGE_ROLES, "mouse_x")
        ]
        if "tracker_time" in rows and rows["tracker_time"].null_count() < rows.height:
            event_indicators.append(pl.col("tracker_time").is_null())
        return {
            NOT_GAZE: match_role_prefix(table, "sensor", "(?!eye)")
            | (~has_eyes & pl.any_horizontal(event_indicators))
        }

    def extract_messages(self, table: Table, rows: pl.DataFrame) -> pl.Expr | None:
        def format_message(role: str) -> pl.Expr:
            label = [pl.lit("KeyPress")] if role == "key" else []
            words = [*label, pl.col(role), get_role_column(rows, f"{role}_value")]
            return pl.when(pl.col(role).is_not_null()).then(
                pl.concat_str(words, separator=" ", ignore_nulls=True)
            )

        texts = [format_message(role) for role in _MESSAGE_ROLES if role in rows]
        return pl.coalesce(texts) if texts else None

    def read_metadata(self, recording: RawRecording, table: Table, rows: pl.DataFrame) -> None:
        sizes = [
            size for role in ("resolution", "width", "height") for size in table.unique_values.get(role, ())
        ]
        recording.screen = parse_screen(" ".join(sizes) or table.preamble.get("recording resolution"))
        if "participant" in table.preamble:
            recording.names["participant"] = table.preamble["participant"]
        recording.active_aois = list_active_aois(rows, table)
        recording.excluded_stimuli = {
            stimulus: "Tobii Pro Lab's own calibration"
            for stimulus in table.unique_values.get("stimulus", ())
            if stimulus.casefold() in _CALIBRATION_STIMULI
        }
        roles = self.find_roles(table)
        headers = tuple(table.names[roles[f"{eye}x"]] for eye in find_gaze_eyes(roles))
        if table.has_columns(_GLASSES_COLUMNS):
            recording.device = "head-mounted"
        elif "media_x" not in rows and find_column(headers, "*MCS px|Mapped*") is not None:
            recording.is_stimulus_relative = True

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        # Recording names such as "Rec 01" repeat across participants, so they are only a fallback ID.
        if "participant" not in rows and "block" in rows and rows["block"].n_unique() > 1:
            rows = rows.with_columns(participant="block")
        if "x" in rows and "media_x" in rows and "media_y" in rows:
            rows = rows.with_columns(pl.col(axis) + pl.col(f"media_{axis}").fill_null(0) for axis in "xy")
        if self.kind == "fixations":
            rows = _select_first_event_rows(rows)
        if accuracy_roles := [role for role in ("validation_error", "calibration_error") if role in rows]:
            rows = rows.with_columns(calibration_error_deg=pl.coalesce(accuracy_roles))
        return rows if "aoi" in rows else select_innermost_aoi(rows, table)


def _select_first_event_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep one row per event. Without gaze point columns, each sample row only repeats its fixation."""
    key_roles = [
        role
        for role in ("participant", "block", "event", "event_index", "duration", "x", "y")
        if role in rows
    ]
    is_first = pl.any_horizontal(pl.col(key_roles).ne_missing(pl.col(key_roles).shift()))
    return rows.filter(is_first).drop("event_index", "left_valid", "right_valid", strict=False)


def _build_pixel_pattern(header: str) -> str:
    return f"{header} [DACS px]|{header}|{header} [px]|{header} [MCS px]"


_PRO_LAB_COLUMNS = {
    "time": "Recording timestamp|Recording timestamp*s|Computer timestamp*|Eyetracker timestamp*",
    "tracker_time": "Eyetracker timestamp*",
    "participant": "Participant name",
    "block": "Recording name",
    "stimulus": "Presented Stimulus name|Presented Media name",
    "sensor": "Sensor",
    "message": "Event",
    "message_value": "Event value",
    "mouse_x": "Mouse position X*",
    "width": "Recording resolution width*",
    "height": "Recording resolution height*",
    "event": "Eye movement type",
    "event_index": "Eye movement type index",
    **{f"{side}_valid": f"Validity {side}" for side in ("left", "right")},
    **{f"{side}_pupil": f"Pupil diameter {side}|Pupil diameter {side} [mm]" for side in ("left", "right")},
    "pupil": "Pupil diameter filtered*",
    **{f"{kind}_error": f"Average {kind} accuracy (deg*" for kind in ("validation", "calibration")},
}


class ProLabSampleReader(_TobiiReader):
    name = "Tobii Pro Lab data export"
    detection_order = 42
    columns = _PRO_LAB_COLUMNS | {
        eye + axis: _build_pixel_pattern(f"Gaze point {eye} {axis}") for eye in EYE_PREFIXES for axis in "xy"
    }


class ProLabFixationReader(_TobiiReader):
    name = "Tobii Pro Lab data export without gaze points"
    detection_order = 45
    kind = "fixations"
    columns = _PRO_LAB_COLUMNS | {
        "duration": "Gaze event duration*|Eye movement event duration*",
        **{axis: _build_pixel_pattern(f"Fixation point {axis}") for axis in "xy"},
    }
    time_units = {"duration": "ms"}


_STUDIO_COLUMNS = {
    "time": "RecordingTimestamp|EyeTrackerTimestamp",
    "tracker_time": "EyeTrackerTimestamp",
    "participant": "ParticipantName",
    "block": "RecordingName",
    "stimulus": "MediaName",
    "message": "StudioEvent",
    "message_value": "StudioEventData",
    "external": "ExternalEvent",
    "external_value": "ExternalEventValue",
    "key": "KeyPressEvent",
    "mouse": "MouseEvent",
    "resolution": "RecordingResolution",
    "event": "GazeEventType",
    "event_index": "FixationIndex",
    **{f"{side}_valid": f"Validity{side}" for side in ("left", "right")},
    **{f"{side}_pupil": f"Pupil{side}" for side in ("left", "right")},
}
# MCS positions are relative to the top left corner of the media, not of the screen.
_MEDIA_ORIGIN_COLUMNS = {f"media_{axis}": f"MediaPos{axis} (ADCSpx)" for axis in "xy"}


class StudioSampleReader(_TobiiReader):
    name = "Tobii Studio 3 data export"
    detection_order = 40
    columns = _STUDIO_COLUMNS | {
        eye + axis: f"GazePoint{eye}{axis} (ADCSpx)" for eye in EYE_PREFIXES for axis in "xy"
    }


class StudioMediaSampleReader(_TobiiReader):
    name = "Tobii Studio 3 data export in media coordinates"
    detection_order = 41
    columns = _STUDIO_COLUMNS | _MEDIA_ORIGIN_COLUMNS | {axis: f"GazePoint{axis} (MCSpx)" for axis in "xy"}


class StudioFixationReader(_TobiiReader):
    name = "Tobii Studio 3 data export without gaze points"
    detection_order = 44
    kind = "fixations"
    columns = _STUDIO_COLUMNS | _MEDIA_ORIGIN_COLUMNS | {"duration": "GazeEventDuration"}
    columns |= {axis: f"FixationPoint{axis} (MCSpx)" for axis in "xy"}
    time_units = {"duration": "ms"}


class AoiHitReader(_TobiiReader):
    name = "Tobii data export with AOI hits only"
    detection_order = 47
    defers_to_columns = True
    columns = _STUDIO_COLUMNS | {
        role: "|".join(filter(None, (pattern, _STUDIO_COLUMNS.get(role))))
        for role, pattern in _PRO_LAB_COLUMNS.items()
    }

    def matches_header(self, table: Table) -> bool:
        return table.has_columns(self.columns["time"]) and bool(find_hit_roles(table))


_LEGACY_STUDIO_COLUMNS = {
    "time": "Timestamp",
    "stimulus": "StimuliName",
    "message": "Event",
    "message_value": "Descriptor",
    "event_index": "FixationIndex",
    "aoi": "AoiNames",
}


class _LegacyStudioReader(_TobiiReader):
    null_stimulus_names = ("no media",)

    def derive_roles(self, rows: pl.DataFrame, table: Table) -> pl.DataFrame:
        rows = label_fixation_rows(rows)
        if "aoi" in rows:
            rows = rows.with_columns(recode_role(table, "aoi", _parse_last_aoi))
        return super().derive_roles(rows, table)


def _parse_last_aoi(names: str) -> str | None:
    """Return the last AOI name, ignoring "Content", which denotes the whole stimulus."""
    aoi_names = [name.strip() for name in names.split(",") if name.strip().casefold() not in ("content", "")]
    return aoi_names[-1] if aoi_names else None


class LegacyStudioSampleReader(_LegacyStudioReader):
    name = "Tobii Studio 1 or 2 text export"
    detection_order = 43
    columns = _LEGACY_STUDIO_COLUMNS | {
        **{eye + axis: f"GazePoint{axis}{eye}" for eye in EYE_PREFIXES for axis in "xy"},
        **{role: header for role, header in _STUDIO_COLUMNS.items() if role.endswith(("valid", "pupil"))},
    }


class LegacyStudioFixationReader(_LegacyStudioReader):
    name = "Tobii Studio 1 or 2 fixation export"
    detection_order = 46
    kind = "fixations"
    columns = (
        _LEGACY_STUDIO_COLUMNS
        | {"duration": "FixationDuration"}
        | {axis: f"MappedFixationPoint{axis}" for axis in "xy"}
    )
    time_units = {"time": "ms", "duration": "ms"}
