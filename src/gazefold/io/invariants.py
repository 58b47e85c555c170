"""Plausibility checks after every read. A violation indicates a wrong column, unit or origin."""

from pathlib import Path

import numpy as np
import polars as pl

from gazefold.exceptions import InputError, make_row_error
from gazefold.io.raw_recording import RecordingKind

# Fewer rows than this, by kind, are no evidence of a misread.
_MIN_ROW_COUNTS = {"samples": 30, "fixations": 5}
_RATE_RANGE_HZ = (2.0, 10_000.0)
_MEDIAN_DURATION_RANGE_MS = (10.0, 30_000.0)
# Exports round times to a sample, and single rows can be faulty.
_MAX_OVERLAP_MS, _MAX_OVERLAPPING_SHARE = 40.0, 0.1
# Gaze within this fraction of the screen's size from its edge is near the screen.
_SCREEN_MARGIN = 0.25
# Positions are checked on at most this many evenly spaced rows.
_MAX_POSITION_COUNT = 2000


def check_invariants(
    rows: pl.DataFrame,
    trial_starts: np.ndarray,
    kind: RecordingKind,
    width_px: float | None,
    height_px: float | None,
    path: Path,
) -> None:
    """Raise InputError if the sorted `rows` of one file cannot be gaze data in ms and screen pixels."""
    if kind == "samples":
        _check_sampling_rate(rows["time_ms"].to_numpy(), trial_starts, path)
    else:
        _check_durations(rows["duration_ms"].to_numpy(), path)
        _check_overlap(rows, trial_starts, path)
    if width_px and height_px:
        step = rows.height // _MAX_POSITION_COUNT + 1
        x, y = (rows[name].to_numpy()[::step] for name in ("x_px", "y_px"))
        is_tracked = ~np.isnan(x + y)
        if is_tracked.sum() >= _MIN_ROW_COUNTS[kind]:
            # Column-major order makes the operations on each axis contiguous.
            positions = np.array([x[is_tracked], y[is_tracked]]).T
            _check_positions(positions, np.array([width_px, height_px]), path)


def _check_sampling_rate(times_ms: np.ndarray, trial_starts: np.ndarray, path: Path) -> None:
    steps_ms = np.delete(np.diff(times_ms), trial_starts[1:] - 1)
    steps_ms = steps_ms[steps_ms > 0]
    if len(steps_ms) < _MIN_ROW_COUNTS["samples"]:
        return
    # The upper quartile is not shortened by samples that arrive in bursts.
    short_ms, long_ms = np.sort(steps_ms)[[len(steps_ms) // 4, 3 * len(steps_ms) // 4]]
    if 1000 / short_ms < _RATE_RANGE_HZ[0] or 1000 / long_ms > _RATE_RANGE_HZ[1]:
        raise InputError(
            f"{path}: the time stamps give a sampling rate of {1000 / np.median(steps_ms):.3g} Hz; expected "
            f"{_RATE_RANGE_HZ[0]:g} to {_RATE_RANGE_HZ[1]:,.0f} Hz. Check the time column in `columns`, and "
            'state its unit, as in units = { time = "us" }.'
        )


def _check_durations(durations_ms: np.ndarray, path: Path) -> None:
    low_ms, high_ms = _MEDIAN_DURATION_RANGE_MS
    if len(durations_ms) >= _MIN_ROW_COUNTS["fixations"] and not low_ms <= np.median(durations_ms) <= high_ms:
        raise InputError(
            f"{path}: the median fixation lasts {np.median(durations_ms):g} ms; expected {low_ms:g} to "
            f"{high_ms:,.0f} ms. Check the duration column in `columns`, and state its unit, as in "
            'units = { time = "s" }.'
        )


def _check_overlap(rows: pl.DataFrame, trial_starts: np.ndarray, path: Path) -> None:
    starts_ms, durations_ms = rows["start_ms"].to_numpy(), rows["duration_ms"].to_numpy()
    overlaps_ms = durations_ms[:-1] - np.diff(starts_ms)
    overlaps_ms[trial_starts[1:] - 1] = np.nan
    overlapping_rows = np.flatnonzero(overlaps_ms > _MAX_OVERLAP_MS)
    if len(overlapping_rows) > _MAX_OVERLAPPING_SHARE * np.isfinite(overlaps_ms).sum():
        index = int(overlapping_rows[0])
        raise make_row_error(
            path,
            rows["row"][index],
            f"fixations overlap: this one lasts {durations_ms[index]:g} ms, but the next starts after "
            f"{starts_ms[index + 1] - starts_ms[index]:g} ms. Check that `columns` names the fixation's own "
            "start and duration, in one unit, and that the file lists one eye.",
        )


def _check_positions(positions: np.ndarray, size_px: np.ndarray, path: Path) -> None:
    def compute_share_within(points: np.ndarray, margin: float) -> float:
        return np.logical_and(*(np.abs(points / size_px - 0.5) <= 0.5 + margin).T).mean()

    screen = f"the screen of {size_px[0]:g}×{size_px[1]:g} px"
    if np.logical_and(*(np.abs(positions) <= 1.5).T).mean() > 0.9 and (positions % 1).any():
        raise InputError(
            f"{path}: positions lie between 0 and 1, not across {screen}. "
            'Set units = { position = "normalized" }.'
        )
    is_centered = (
        compute_share_within(positions, 0) < 0.5
        and compute_share_within(positions + size_px / 2, 0) > 0.9
        and (np.abs((positions < 0).mean(axis=0) - 0.5) < 0.35).all()
    )
    if is_centered:
        raise InputError(
            f"{path}: most gaze is outside {screen}, and around (0, 0). "
            'If positions start at the center of the screen, set origin = "center".'
        )
    if (near_share := compute_share_within(positions, _SCREEN_MARGIN)) < 0.5:
        x_px, y_px = np.median(positions, axis=0)
        raise InputError(
            f"{path}: only {near_share:.0%} of tracked gaze is on or near {screen}; its median is "
            f"({x_px:.0f}, {y_px:.0f}). Check `size_px`, `units`, `origin` and `lost`, "
            "or list the file in `skip`."
        )
