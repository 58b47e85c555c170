"""Pupil size relative to a baseline window, with blinks removed."""

import numpy as np
import polars as pl

from gazefold.analyses.planned.measures.timeline import GazeTimeline, TimeBins
from gazefold.core.cohort import TRIAL_KEY
from gazefold.core.schemas import get_tracked_mask

PUPIL_COLUMNS = ("pupil_mm", "pupil_au")
# A gap of at least this length may be a blink, around which the eyelid covers a part of the pupil.
MIN_BLINK_MS = 75.0
BLINK_PADDING_MS = 100.0
# Including the padding.
MAX_INTERPOLATED_MS = 500.0
MIN_BASELINE_COVERAGE = 0.5


def clean_pupil_trace(times_ms: np.ndarray, sizes: np.ndarray, interval_ms: float) -> np.ndarray:
    """Remove the samples around each blink, and interpolate short gaps linearly. NaN is a missing size.

    A gap is measured in time, so absent rows are a gap too.
    """
    is_valid = sizes > 0
    # The edges of the trial bound a gap that begins or ends it.
    edges = np.concatenate([[times_ms[0] - interval_ms], times_ms[is_valid], [times_ms[-1] + interval_ms]])
    is_blink = np.diff(edges) - interval_ms >= MIN_BLINK_MS
    starts, ends = edges[:-1][is_blink] - BLINK_PADDING_MS, edges[1:][is_blink] + BLINK_PADDING_MS
    is_valid &= starts.searchsorted(times_ms, "left") == ends.searchsorted(times_ms, "right")
    if not is_valid.any():
        return np.full(len(sizes), np.nan)
    valid_times = times_ms[is_valid]
    gaps_ms = np.diff(valid_times, prepend=-np.inf, append=np.inf)[valid_times.searchsorted(times_ms)]
    is_usable = is_valid | (gaps_ms - interval_ms <= MAX_INTERPOLATED_MS)
    return np.where(is_usable, np.interp(times_ms, valid_times, sizes[is_valid]), np.nan)


def measure_pupil_change(
    timeline: GazeTimeline, column: str, bins: TimeBins, baseline: TimeBins
) -> pl.DataFrame:
    """Return `row`, `bin`, `value` and `weight`: the mean size in each bin minus the trial's baseline."""
    tables = [timeline.recordings.pre_window_samples, timeline.recordings.samples]
    parts = [
        timeline.align_to_trials(
            table.select(*TRIAL_KEY, "time_ms", size=pl.when(get_tracked_mask(table)).then(column)), "time_ms"
        ).select("row", "start_ms", "size", is_analyzed=pl.lit(table is timeline.recordings.samples))
        for table in tables
        if table is not None and column in table.columns
    ]
    interval = pl.col("start_ms").diff().median().over("row").fill_null(0)
    samples = pl.concat(parts).sort("row", "start_ms").with_columns(interval_ms=interval)
    times_ms, sizes, intervals_ms = samples.select("start_ms", "size", "interval_ms").to_numpy().T
    first_rows = np.flatnonzero(samples["row"].is_first_distinct())
    cleaned = [
        clean_pupil_trace(times_ms[start:stop], sizes[start:stop], intervals_ms[start])
        for start, stop in zip(first_rows, [*first_rows[1:], samples.height], strict=True)
    ]
    samples = samples.with_columns(size=pl.Series(np.concatenate(cleaned), nan_to_null=True)).drop_nulls(
        "size"
    )
    min_baseline_ms = MIN_BASELINE_COVERAGE * (baseline.end_ms - baseline.start_ms)
    baselines = (
        baseline.select_starts(samples)
        .filter(pl.sum("interval_ms").over("row") >= min_baseline_ms)
        .group_by("row")
        .agg(baseline=pl.mean("size"))
    )
    return (
        bins.select_starts(samples.filter("is_analyzed"))
        .join(baselines, on="row", maintain_order="left")
        .group_by("row", "bin")
        .agg(value=(pl.col("size") - pl.col("baseline")).mean(), weight=pl.sum("interval_ms"))
    )
