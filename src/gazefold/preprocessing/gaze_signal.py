"""A participant's tracked samples as arrays, with the indices of the tracking gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from gazefold._utils.frames import mark_changes

# An interval over this multiple of the median implies a missing row. Integer timestamps add up to 1 ms.
MAX_INTERVAL_RATIO, _ROUNDING_MS = 1.75, 1.01
# Sampling rates within this ratio count as equal.
RATE_TOLERANCE_RATIO = 1.1
# Batch size that fits the CPU cache.
_BATCH_ROWS = 1 << 16

# Start and exclusive stop indices into a signal's tracked samples.
Spans = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class GazeSignal:
    """The tracked samples of consecutive whole trials from one participant's visit."""

    # Each trial's first row in the samples table, followed by the last trial's stop row.
    bounds: np.ndarray
    # Row index in the samples table, time and position of each tracked sample.
    rows: np.ndarray
    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    # Trial boundaries as indices into the tracked samples.
    edges: np.ndarray
    # Indices of the samples that start a trial or follow a gap, and the duration of each gap.
    breaks: np.ndarray
    gaps_ms: np.ndarray
    # Each trial's mean interval between continuous samples, else between rows; NaN for a single row.
    intervals_ms: np.ndarray
    # The time of every row, tracked or not.
    row_times: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def get_trial_indices(self, sample_indices: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, sample_indices, side="right") - 1

    def get_run_indices(self, sample_indices: np.ndarray) -> np.ndarray:
        """Return indices that are equal for samples with no gap and no trial boundary between them."""
        return np.searchsorted(self.breaks, sample_indices, side="right") - 1

    @cached_property
    def interval_ms(self) -> float:
        """The longest trial's sampling interval, rounded so that the timestamp unit changes no count."""
        has_interval = np.isfinite(self.intervals_ms)
        longest_trial = np.argmax(np.where(has_interval, np.diff(self.edges), -1))
        return float(f"{self.intervals_ms[longest_trial]:.3g}") if has_interval.any() else np.inf

    def compute_durations_ms(self, spans: Spans) -> np.ndarray:
        """Return each span's duration, counting one sampling interval for its last sample."""
        first, stop = spans
        return (
            self.time[stop - 1]
            - self.time[first]
            + np.nan_to_num(self.intervals_ms)[self.get_trial_indices(first)]
        )

    def select_tracked_values(self, column: pl.Series) -> np.ndarray:
        """Return the values of a samples-table column at the tracked samples."""
        values = column[int(self.bounds[0]) : int(self.bounds[-1])].to_numpy()
        return values if len(values) == len(self) else values[self.rows - self.bounds[0]]

    def count_samples(self, duration_ms: float) -> int:
        """Convert `duration_ms` to a sample count of at least 1."""
        return max(1, round(duration_ms / self.interval_ms))

    def find_segment_edges(self, flicker_ms: float) -> np.ndarray:
        """Return the edges of the segments with no trial boundary and no gap over `flicker_ms`."""
        return np.append(self.breaks[self.gaps_ms > flicker_ms], len(self))

    def drop_samples(self, indices: np.ndarray) -> GazeSignal:
        """Return the signal of the same rows, with tracking lost at the sample `indices`."""
        x, y = np.full((2, len(self.row_times)), np.nan)
        tracked_rows = self.rows - self.bounds[0]
        x[tracked_rows], y[tracked_rows] = self.x, self.y
        x[tracked_rows[indices]] = np.nan
        return _build_signal(self.bounds, self.row_times, x, y)

    def downsample(self, rate_hz: float) -> Self:
        """Keep one sample per period of `rate_hz` in the trials that have a higher rate."""
        period = 1000 / rate_hz
        is_faster = self.intervals_ms * RATE_TOLERANCE_RATIO < period
        if not is_faster.any():
            return self
        trial = np.repeat(np.arange(len(is_faster)), np.diff(self.edges))
        tick = np.floor((self.time - self.time[self.edges[trial]] + self.intervals_ms[trial] / 2) / period)
        is_new_period = (np.diff(tick, prepend=-1) != 0) | (np.diff(trial, prepend=-1) != 0)
        retained = np.flatnonzero(is_new_period | ~is_faster[trial])
        breaks, first_indices = np.unique(np.searchsorted(retained, self.breaks), return_index=True)
        inside = breaks < len(retained)
        return replace(
            self,
            rows=self.rows[retained],
            time=self.time[retained],
            x=self.x[retained],
            y=self.y[retained],
            edges=np.searchsorted(retained, self.edges),
            breaks=breaks[inside],
            gaps_ms=np.maximum.reduceat(self.gaps_ms, first_indices)[inside],
            intervals_ms=np.where(is_faster, period, self.intervals_ms),
        )


def iter_gaze_signals(samples: pl.DataFrame) -> Iterator[GazeSignal]:
    """Split a sorted samples table into batches that depend on one participant's rows only."""
    if samples.is_empty():
        return
    starts_visit = mark_changes(samples, ["participant", "visit"])
    visits, trials = (
        np.append(np.flatnonzero(is_start), samples.height)
        for is_start in (starts_visit, starts_visit | mark_changes(samples, ["trial"]))
    )
    columns = [samples[name] for name in ("time_ms", "x_px", "y_px")]
    for first, last in pairwise(np.searchsorted(trials, visits)):
        bounds = trials[first : last + 1]
        batches = np.flatnonzero(np.diff((bounds[:-1] - bounds[0]) // _BATCH_ROWS, prepend=-1, append=-1))
        for start, stop in pairwise(batches):
            rows = slice(int(bounds[start]), int(bounds[stop]))
            yield _build_signal(bounds[start : stop + 1], *(column[rows].to_numpy() for column in columns))


def _build_signal(bounds: np.ndarray, time: np.ndarray, x: np.ndarray, y: np.ndarray) -> GazeSignal:
    tracked, row_times = x == x, time
    rows = np.flatnonzero(tracked)
    edges = np.searchsorted(rows, bounds - bounds[0])
    # True where the preceding row is tracked and belongs to the same trial.
    has_predecessor = np.concatenate([[False], tracked[:-1]])
    has_predecessor[bounds[:-1] - bounds[0]] = False
    if len(rows) < len(x):
        time, x, y, has_predecessor = time[tracked], x[tracked], y[tracked], has_predecessor[tracked]
    step = np.diff(time, prepend=time[:1])
    sizes, trial_count = np.diff(edges), len(edges) - 1

    run_starts = np.flatnonzero(~has_predecessor)
    adjacent = edges - np.searchsorted(run_starts, edges)
    median_steps = get_row_medians(
        sample_sorted_values(step[has_predecessor], adjacent[:-1], adjacent[1:], 63)
    )
    max_steps = np.maximum(MAX_INTERVAL_RATIO * median_steps, median_steps + _ROUNDING_MS)
    breaks = np.flatnonzero(~has_predecessor | (step > np.repeat(max_steps, sizes)))

    trial = np.searchsorted(edges, breaks, side="right") - 1
    ends = np.append(breaks[1:], len(rows))[: len(breaks)] - 1
    continuous_ms = np.bincount(trial, time[ends] - time[breaks], trial_count)
    step_counts = np.bincount(trial, ends - breaks, trial_count)
    intervals = np.divide(
        continuous_ms, step_counts, out=np.full(trial_count, np.nan), where=continuous_ms > 0
    )
    if len(untimed := np.flatnonzero(np.isnan(intervals))):
        starts, stops = bounds[untimed] - bounds[0], bounds[untimed + 1] - bounds[0] - 1
        between_rows = get_row_medians(sample_sorted_values(np.diff(row_times), starts, stops, 63))
        intervals[untimed] = np.where(between_rows > 0, between_rows, np.nan)
    gaps = np.where(breaks == edges[trial], np.inf, step[breaks] - np.nan_to_num(intervals[trial]))
    return GazeSignal(bounds, rows + bounds[0], time, x, y, edges, breaks, gaps, intervals, row_times)


def sample_sorted_values(
    values: np.ndarray, starts: np.ndarray, stops: np.ndarray, count: int = 127
) -> np.ndarray:
    """Return a sorted row of `count` values per span, for constant-cost quantiles; NaN if it is empty."""
    if not len(values):
        return np.full((len(starts), count), np.nan)
    lengths = (stops - starts).astype(float)
    indices = (lengths[:, None] * _compute_sample_positions(count)).astype(int)
    indices += starts[:, None]
    sampled_values = values.take(indices, mode="clip")
    sampled_values.sort(axis=1)
    sampled_values[lengths <= 0] = np.nan
    return sampled_values


@cache
def _compute_sample_positions(count: int) -> np.ndarray:
    """Return one position per stratum of [0, 1). Golden-ratio offsets prevent aliasing."""
    index = np.arange(count)
    return (index + (0.5 + index * 0.6180339887) % 1) / count


def get_row_medians(sorted_rows: np.ndarray) -> np.ndarray:
    return sorted_rows[:, sorted_rows.shape[1] // 2]


def reduce_spans(operation: np.ufunc, values: np.ndarray, spans: Spans) -> np.ndarray:
    """Reduce `values` over each span. Spans must be sorted and non-empty."""
    cuts = np.column_stack(spans).ravel()
    return operation.reduceat(values, cuts[cuts < len(values)])[::2]
