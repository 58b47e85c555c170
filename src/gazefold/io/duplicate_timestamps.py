"""Handling of equal timestamps, caused by duplicate rows or by sampling rates above 1,000 Hz."""

from pathlib import Path

import numpy as np
import polars as pl

from gazefold.exceptions import InputError

_MAX_TIED_FRACTION = 0.85
# A sampling rate above 1,000 Hz is inferred if more than this fraction of the tracked timestamps have several
# distinct samples.
_MIN_SUBMILLISECOND_FRACTION = 0.05


def resolve_duplicate_timestamps(
    rows: pl.DataFrame, trial_starts: np.ndarray, time_column: str, rate_hz: float | None, path: Path
) -> tuple[pl.DataFrame, np.ndarray]:
    """Drop duplicate rows and space samples evenly within each ms. Return rows and `trial_starts`."""
    times = rows[time_column].to_numpy()
    is_tied = np.r_[False, times[1:] == times[:-1]]
    is_tied[trial_starts] = False
    if not is_tied.any():
        return rows, trial_starts
    if time_column == "time_ms" and rows.height > 10 and is_tied.mean() > _MAX_TIED_FRACTION:
        raise InputError(
            f"{path}: most rows have the same time as the row before. A spreadsheet rounds long numbers "
            "when it saves them, as in 7.06E+10: use the file as it was exported."
        )
    timestamp_index = np.cumsum(~is_tied) - 1
    tied_indices = np.flatnonzero(is_tied | np.r_[is_tied[1:], False])
    keep_mask = np.ones(rows.height, dtype=bool)
    candidates = rows[tied_indices].drop("row").with_columns(_stamp=timestamp_index[tied_indices])
    keep_mask[tied_indices] = (
        candidates.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    )

    distinct_counts = np.bincount(timestamp_index, weights=keep_mask)
    steps = np.diff(times[~is_tied])
    is_submillisecond = False
    if time_column == "time_ms" and (not len(steps) or (steps == 1).mean() >= 0.5):
        is_tracked = np.bincount(timestamp_index, weights=rows["x_px"].is_not_null().to_numpy()) > 0
        is_submillisecond = (rate_hz or 0) > 1000 or bool(
            (distinct_counts[is_tracked] > 1).sum() > _MIN_SUBMILLISECOND_FRACTION * is_tracked.sum()
        )
    if is_submillisecond:
        # A stationary or lost eye produces two identical samples per ms; neither is a duplicate.
        is_second = is_tied & ~np.r_[False, is_tied[:-1]]
        keep_mask |= is_second & (distinct_counts[timestamp_index] == 1)
    rows, trial_starts = rows.filter(keep_mask), np.cumsum(keep_mask)[trial_starts] - 1
    if is_submillisecond:
        timestamp_index = timestamp_index[keep_mask]
        rank = np.arange(len(timestamp_index)) - np.searchsorted(timestamp_index, timestamp_index)
        rows = rows.with_columns(pl.col(time_column) + rank / np.bincount(timestamp_index)[timestamp_index])
    return rows, trial_starts
