"""Segmentation of a file's rows into trials."""

from itertools import pairwise

import numpy as np
import polars as pl

from gazefold._utils.frames import mark_changes

IDENTIFIER_COLUMNS = ("participant", "visit", "trial", "stimulus")
# A backward time step is a clock restart if at least this many rows on each side overlap in time. Otherwise
# the rows are out of order.
_MIN_OVERLAP_ROWS = 3
_MIN_SHUFFLED_FRACTION = 0.2
# Rounding, and the offset between the two eyes' events, stay below this.
_MAX_FIXATION_JITTER_MS = 50


def segment_trials(rows: pl.DataFrame, time_column: str | None) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the rows sorted by trial and time, and the start index of each trial.

    A trial starts where an identifier column or `block` changes, or where the clock restarts.
    """
    key_columns = [name for name in (*IDENTIFIER_COLUMNS, "block") if name in rows]
    is_start = mark_changes(rows, key_columns)
    if time_column is None:
        return rows, np.flatnonzero(is_start)
    if _has_interleaved_trials(rows, key_columns, time_column, is_start.sum()):
        rows = rows.sort(pl.col(time_column).min().over(key_columns), *key_columns, maintain_order=True)
        is_start = mark_changes(rows, key_columns)

    times = rows[time_column].to_numpy()
    is_backward = np.r_[False, times[1:] < times[:-1]] & ~is_start
    if is_backward.any():
        block_indices = np.cumsum(is_start)
        for block_index in np.unique(block_indices[is_backward]):
            first, last = np.searchsorted(block_indices, [block_index, block_index + 1])
            is_start[first + _find_clock_restarts(times[first:last])] = True
            if time_column == "start_ms":
                durations = rows["duration_ms"][int(first) : int(last)].to_numpy()
                is_start[first + _find_fixation_restarts(times[first:last], durations)] = True
        if (is_backward & ~is_start).any():
            rows = rows[np.lexsort((times, np.cumsum(is_start)))]
    return rows, np.flatnonzero(is_start)


def _has_interleaved_trials(
    rows: pl.DataFrame, key_columns: list[str], time_column: str, block_count: int
) -> bool:
    """Detect rows that were sorted by an unrelated column, for example in a spreadsheet."""
    return (
        bool(key_columns)
        and block_count > _MIN_SHUFFLED_FRACTION * rows.height
        and block_count >= 2 * rows.n_unique(key_columns)
        and (
            (rows[time_column].diff() < 0).sum() > _MIN_SHUFFLED_FRACTION * rows.height
            or rows[time_column].n_unique() < rows.height / 2
        )
    )


def _find_clock_restarts(times: np.ndarray) -> np.ndarray:
    """Return the indices of backward time steps that are clock restarts rather than unsorted rows."""
    backward_indices = np.flatnonzero(np.diff(times) < 0) + 1
    if len(backward_indices) > _MIN_SHUFFLED_FRACTION * len(times) and len(np.unique(times)) > 0.9 * len(
        times
    ):
        return np.array([], dtype=int)
    runs = np.split(times, backward_indices)
    restarts, start_time = [], times[0]
    for index, (previous_run, next_run) in zip(backward_indices, pairwise(runs), strict=True):
        overlap = min((previous_run >= next_run[0]).sum(), (next_run <= previous_run[-1]).sum())
        step = np.median(np.diff(next_run)) if len(next_run) > 1 else 0
        is_displaced_prefix = 0 < start_time - next_run[-1] <= 2 * step
        if next_run[0] == start_time or (overlap >= _MIN_OVERLAP_ROWS and not is_displaced_prefix):
            restarts.append(index)
            start_time = next_run[0]
    return np.array(restarts, dtype=int)


def _find_fixation_restarts(starts: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Return the indices of backward time steps if the fixations would overlap on a single clock."""
    sorted_starts, first_indices = np.unique(starts, return_index=True)
    overlaps = (sorted_starts + durations[first_indices])[:-1] - sorted_starts[1:]
    is_backward = np.diff(starts) < -_MAX_FIXATION_JITTER_MS
    return np.flatnonzero(is_backward & (overlaps > _MAX_FIXATION_JITTER_MS).any()) + 1
