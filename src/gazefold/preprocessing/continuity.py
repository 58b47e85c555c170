"""Trial boundaries and tracking continuity. No measure may be computed across a tracking gap."""

from functools import cache

import numpy as np
import polars as pl

from gazefold._utils.frames import assign_columns, gather_rows, mark_changes
from gazefold.core.cohort import TRIAL_KEY
from gazefold.core.schemas import get_tracked_mask
from gazefold.preprocessing.gaze_signal import iter_gaze_signals

IS_TRACKED = pl.col("x_px").is_not_null()
# In a fixation table without samples, a longer interval between fixations counts as a tracking gap.
MAX_SACCADE_DURATION_MS = 150.0


@cache
def is_trial_start() -> pl.Expr:
    """Return an expression that is true on the first row of each trial of a sorted table."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in TRIAL_KEY)


def find_trial_runs(table: pl.DataFrame, trials: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each trial of the sorted `table`, return its row in `trials` (-1 if absent) and its row count."""
    # For one participant, a join would take several times as long.
    starts = np.flatnonzero(mark_changes(table, TRIAL_KEY))
    rows_by_key = {key: row for row, key in enumerate(trials[:, TRIAL_KEY].rows())}
    trial_rows = [rows_by_key.get(key, -1) for key in gather_rows(table[:, TRIAL_KEY], starts).rows()]
    return np.array(trial_rows, dtype=int), np.diff(starts, append=table.height)


def find_trial_spans(table: pl.DataFrame, trials: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row index and the row count in the sorted `table` for each row of `trials`."""
    trial_rows, run_lengths = find_trial_runs(table, trials)
    spans = np.zeros((2, trials.height + 1), dtype=int)  # column -1 takes the trials that are absent
    spans[:, trial_rows] = run_lengths.cumsum() - run_lengths, run_lengths
    first_rows, row_counts = spans[:, :-1]
    return first_rows, row_counts


def expand_row_spans(first_rows: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
    """Return the concatenated row indices of the spans."""
    return np.arange(row_counts.sum()) + np.repeat(
        first_rows - (np.cumsum(row_counts) - row_counts), row_counts
    )


def fill_missing_positions(samples: pl.DataFrame) -> pl.DataFrame:
    """Give tracked samples without coordinates the position (0, 0), so that only gaps are null."""
    if "tracked" not in samples:
        return samples
    return samples.with_columns(pl.coalesce(name, pl.when("tracked").then(0.0)) for name in ("x_px", "y_px"))


def add_sample_continuity(samples: pl.DataFrame) -> pl.DataFrame:
    """Add the columns `interval_ms` and `joined`.

    `interval_ms` is the trial's sampling interval, or null for a trial of one sample. `joined` is true
    where a sample and its predecessor are both tracked and no row is missing between them.
    """
    intervals, joined = np.empty(samples.height), np.zeros(samples.height, dtype=bool)
    for signal in iter_gaze_signals(samples):
        intervals[signal.bounds[0] : signal.bounds[-1]] = np.repeat(
            signal.intervals_ms, np.diff(signal.bounds)
        )
        joined[np.delete(signal.rows, signal.breaks)] = True
    return assign_columns(
        samples, [pl.Series("interval_ms", intervals, nan_to_null=True), pl.Series("joined", joined)]
    )


def link_fixations_by_time(fixations: pl.DataFrame) -> pl.DataFrame:
    """Add `after_saccade` to fixations that have no samples, and drop those that were not tracked."""
    interval = pl.col("start_ms") - (pl.col("start_ms") + pl.col("duration_ms")).shift()
    is_continuous = (interval <= MAX_SACCADE_DURATION_MS).fill_null(True)
    if "order" in fixations.columns:
        is_continuous &= (pl.col("order").diff() <= 1).fill_null(True)
    is_tracked = get_tracked_mask(fixations)
    linked = ~is_trial_start() & is_tracked.shift().fill_null(False) & is_continuous
    return fixations.with_columns(after_saccade=linked).filter(is_tracked).drop("order", strict=False)
