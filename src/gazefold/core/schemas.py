"""Column names and types of the tables. `docs/tables.md` defines the columns.

A schema lists the columns that its table always has. Readers and preprocessing steps append optional ones.
"""

import polars as pl

# The `position_unit` of a table that has AOI hits but no coordinates.
NO_POSITION_UNIT = "none"
# The `placement` of a trial whose positions start at the top left corner of its stimulus.
STIMULUS_RELATIVE_PLACEMENT = "stimulus"
TRIAL_LABEL_SCHEMA = pl.Schema(
    {"participant": pl.String, "visit": pl.String, "trial": pl.Int32, "stimulus": pl.String}
)
SAMPLE_SCHEMA = pl.Schema(TRIAL_LABEL_SCHEMA | dict.fromkeys(("time_ms", "x_px", "y_px"), pl.Float64))
FIXATION_SCHEMA = pl.Schema(
    TRIAL_LABEL_SCHEMA
    | dict.fromkeys(("start_ms", "duration_ms", "x_px", "y_px"), pl.Float64)
    | {"after_saccade": pl.Boolean}
)
MESSAGE_SCHEMA = pl.Schema(TRIAL_LABEL_SCHEMA | {"time_ms": pl.Float64, "text": pl.String})
TRIAL_SCHEMA = pl.Schema(
    TRIAL_LABEL_SCHEMA
    | dict.fromkeys(("trial_name", "file", "tracker", "position_unit"), pl.String)
    | dict.fromkeys(
        ("screen_width_px", "screen_height_px", "px_per_deg", "stated_width_px", "stated_height_px"),
        pl.Float64,
    )
)
IMAGE_SCHEMA = pl.Schema(dict.fromkeys(("participant", "visit", "stimulus", "file", "checksum"), pl.String))
# A value that the sheet does not give is null.
PARTICIPANT_SCHEMA = pl.Schema(
    {
        "participant": pl.String,
        "group": pl.String,
        "label": pl.Int64,
        "outcome": pl.Float64,
        "age": pl.Float64,
        "sex": pl.String,
        "date": pl.Date,
        "site": pl.String,
        "family": pl.String,
        "fold": pl.String,
    }
)
_OTHER_COLUMNS = """
    active_aois aoi aoi_group aoi_groups aois calibration_error_deg checksum device dispersion_x_px
    dispersion_y_px end_ms event event_index eyes faded family fixations fold group in_window index
    interval_ms joined label left_out lost_ms lost_samples measure off_screen_samples onset_ms order outcome
    placement precision_rms_px pupil_au pupil_mm pupil_x_px pupil_y_px rate_hz recorded_ms remainder_of row
    samples stimulus_as_exported target_offset_x_px target_offset_y_px tracked tracking_ratio trials unit
    value vendor_exclusion
"""
_RESERVED_COLUMNS = {
    *SAMPLE_SCHEMA,
    *FIXATION_SCHEMA,
    *MESSAGE_SCHEMA,
    *TRIAL_SCHEMA,
    *_OTHER_COLUMNS.split(),
}


def get_user_column_name(header: str, kind: str = "variable") -> str:
    """Return the column name of a variable or measure: `header`, or `KIND_header` if that is reserved."""
    # Polars interprets "*" and "^...$" as selectors.
    is_selector = header == "*" or header.startswith("^")
    return f"{kind}_{header}" if header in _RESERVED_COLUMNS or is_selector else header


def get_tracked_mask(samples: pl.DataFrame) -> pl.Expr:
    """Return whether each sample was tracked. Samples without coordinates state it in `tracked`."""
    has_position = pl.col("x_px").is_not_null()
    return has_position | pl.col("tracked").fill_null(False) if "tracked" in samples else has_position
