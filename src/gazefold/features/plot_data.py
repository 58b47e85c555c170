"""Data for gaze plots: position traces, heatmaps and scanpaths."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.preprocessing.continuity import add_sample_continuity

MAX_TRACE_MS = 10_000.0
_GRID_SIZE = 160
_BLUR_SHARE = 0.018
_MAX_PLOTTED_FIXATIONS = 40

# Left, top, right and bottom.
Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class GazeTrace:
    """Up to `MAX_TRACE_MS` of one trial, with times in s from the trial onset."""

    title: str
    time_range_s: tuple[float, float]
    # Columns: time, x, y. Positions are NaN at tracking gaps.
    gaze: np.ndarray
    # Columns: start, end, x, y.
    fixations: np.ndarray


def iter_gaze_traces(recordings: Recordings) -> Iterator[GazeTrace]:
    """Yield one participant's trials. Missing fixation start times default to cumulative durations."""
    for trial in recordings.get_trials().iter_rows(named=True):
        is_in_trial = pl.all_horizontal(pl.col(name).eq_missing(trial[name]) for name in TRIAL_KEY)
        onset, gaze, fixations = trial["onset_ms"] or 0.0, np.empty((0, 3)), np.empty((0, 4))
        if (
            recordings.samples is not None
            and (samples := add_sample_continuity(recordings.samples.filter(is_in_trial))).height
        ):
            gaze = samples.select((pl.col("time_ms") - onset) / 1000, "x_px", "y_px").to_numpy()
            breaks = np.flatnonzero(~samples["joined"].to_numpy())
            gaze = np.insert(gaze, breaks, gaze[breaks] * (1, np.nan, np.nan), axis=0)
        if recordings.fixations is not None:
            duration = pl.col("duration_ms")
            start = (pl.col("start_ms") - onset).fill_null(duration.cum_sum() - duration)
            spans = recordings.fixations.filter(is_in_trial).select(
                start / 1000, (start + duration).alias("end") / 1000, "x_px", "y_px"
            )
            fixations = spans.to_numpy()
        times = np.concatenate([gaze[:, 0], fixations[:, 0], fixations[:, 1]])
        visit = f"Visit {trial['visit']}, trial" if trial["visit"] else "Trial"
        title = ": ".join(filter(None, [f"{visit} {trial['trial']}", trial["stimulus"]]))
        max_length_s = MAX_TRACE_MS / 1000
        for part in np.unique(times[times < times.max(initial=0)] // max_length_s):
            low, high = max(part * max_length_s, times.min()), min((part + 1) * max_length_s, times.max())
            visible_gaze = gaze[(gaze[:, 0] >= low) & (gaze[:, 0] <= high)]
            yield GazeTrace(
                title,
                (low, high),
                visible_gaze,
                fixations[(fixations[:, 1] > low) & (fixations[:, 0] < high)],
            )


def compute_plot_bounds(fixations: pl.DataFrame, screen: tuple[float, float] | None) -> Bounds:
    """Return the screen bounds or, without `screen`, the padded central 99% of fixation positions."""
    if screen:
        return 0, 0, *screen
    low, high = np.quantile(fixations["x_px", "y_px"].to_numpy(), [0.005, 0.995], axis=0)
    margin = 0.08 * (high - low).max() or 1
    return *(low - margin), *(high + margin)


def compute_heatmap(fixations: pl.DataFrame, bounds: Bounds) -> np.ndarray:
    """Return the smoothed share of fixation time per cell, with equal participant weights."""
    left, top, right, bottom = bounds
    cell_size = max(right - left, bottom - top) / _GRID_SIZE
    bins = [max(1, round(side / cell_size)) for side in (bottom - top, right - left)]
    duration = pl.col("duration_ms")
    weight = (duration / duration.sum().over("participant") / pl.n_unique("participant")).fill_nan(0)
    y, x, weights = fixations.select("y_px", "x_px", weight).to_numpy().T
    histogram = np.histogram2d(y, x, bins, [(top, bottom), (left, right)], weights=weights)[0]
    return gaussian_filter(histogram, _BLUR_SHARE * _GRID_SIZE, mode="constant")


def select_first_scanpaths(fixations: pl.DataFrame, participant_count: int) -> list[np.ndarray]:
    """Return x, y and duration from the first trial of each of the first participants; NaN at gaps."""
    scanpaths: list[np.ndarray] = []
    for (_,), participant_fixations in fixations.group_by("participant", maintain_order=True):
        if len(scanpaths) == participant_count:
            break
        participant_fixations = participant_fixations.filter(pl.struct(TRIAL_KEY).rle_id() == 0).head(
            _MAX_PLOTTED_FIXATIONS
        )
        breaks = np.flatnonzero(~participant_fixations["after_saccade"].to_numpy())
        scanpaths.append(
            np.insert(participant_fixations["x_px", "y_px", "duration_ms"].to_numpy(), breaks, np.nan, axis=0)
        )
    return scanpaths
