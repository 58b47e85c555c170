"""The last step of every reader: from role columns to the rows of a `RawRecording`."""

from collections.abc import Collection

import numpy as np
import polars as pl

from gazefold._utils.frames import gather_rows, mark_changes
from gazefold.config.sources import Screen, Units
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers.coordinates import convert_to_pixels
from gazefold.io.readers.eyes import EYE_PREFIXES, find_gaze_eyes, merge_eyes
from gazefold.io.readers.lost_gaze import flag_tracked_eyes
from gazefold.io.segmentation import IDENTIFIER_COLUMNS

_PASSTHROUGH_COLUMNS = (
    "row", *IDENTIFIER_COLUMNS, "block", "order", "time_ms", "start_ms", "duration_ms", "tracking_ratio",
)  # fmt: skip
_HEAD_MOUNTED_NOTE = (
    "Gaze is relative to the head or to a scene camera, not to a screen. For screen positions, map it to a "
    "surface in the tracker's software and export that."
)
_STIMULUS_RELATIVE_NOTE = (
    "Positions are in the stimulus's pixels, not the screen's, since the export does not state where the "
    "stimulus was."
)


def finalize_recording(
    recording: RawRecording,
    rows: pl.DataFrame,
    options: ReadOptions,
    units: Units,
    lost_codes: Collection[float],
    origin: str | None = None,
) -> RawRecording:
    """Mask lost gaze, merge the eyes, convert to pixels, and store the result in `recording`.

    `rows` has role columns, with times in ms. `units`, `lost_codes` and `origin` are those of the format,
    which `options` overrides.
    """
    settings = options.settings
    units = units.model_copy(update=settings.units.model_dump(exclude_none=True))
    unit, origin = units.position or "px", settings.origin or origin
    recording.device = settings.device or recording.device
    screen = options.screen.fill_missing_from(recording.screen)
    has_positions = bool(find_gaze_eyes(rows.columns))
    rows = flag_tracked_eyes(
        rows.rename({role: f"{role}_ms" for role in ("time", "start", "duration") if role in rows}),
        lost_codes,
        is_centered="center" in (origin or "") or unit in ("height", "norm"),
        has_known_scale=unit != "arbitrary" and bool(units.position or screen.size_px),
        stated_code=pl.Series([settings.lost]).cast(pl.Float64, strict=False).item(),
    )
    recording.setup = _summarize_setup(rows)
    recording.dropped = +recording.dropped
    pupil_column = "pupil_mm" if units.pupil == "mm" else "pupil_au"
    if not has_positions:
        rows = rows.with_columns(x=pl.lit(None, pl.Float64), y=pl.lit(None, pl.Float64))
        recording.rows = merge_eyes(rows, (*_PASSTHROUGH_COLUMNS, "tracked"), pupil_column)
        recording.position_unit = "none"
        return recording
    gaze = merge_eyes(rows, _PASSTHROUGH_COLUMNS, pupil_column, options.as_written)
    if recording.device == "head-mounted":
        recording.screen, note = Screen(), _HEAD_MOUNTED_NOTE
        recording.rows = convert_to_pixels(gaze, unit, origin, recording.screen)[0]
        recording.position_unit = "deg" if unit == "deg" else "arbitrary"
    else:
        recording.rows, recording.position_unit, unit_note = convert_to_pixels(gaze, unit, origin, screen)
        note = unit_note or (_STIMULUS_RELATIVE_NOTE if recording.is_stimulus_relative else "")
    if note:
        recording.notes.append(note)
    return recording


def _summarize_setup(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Return the tracked eyes and the calibration error of each participant's recording blocks."""
    has_eyes = any(f"{eye}tracked" in rows for eye in EYE_PREFIXES[1:])
    if rows.is_empty() or not (has_eyes or "calibration_error_deg" in rows):
        return None
    starts = np.flatnonzero(
        mark_changes(rows, [name for name in ("participant", "visit", "block") if name in rows])
    )
    setup = gather_rows(rows[:, [name for name in ("row", "calibration_error_deg") if name in rows]], starts)
    if not has_eyes:
        return setup
    has_left, has_right = (
        np.logical_or.reduceat(rows[role].to_numpy(), starts) if role in rows else np.zeros(len(starts), bool)
        for role in ("left_tracked", "right_tracked")
    )
    eyes = [(None, "left", "right", "both")[index] for index in has_left + 2 * has_right]
    return setup.hstack([pl.Series("eyes", eyes, pl.String)])
