"""Data quantity and quality measures. They are inputs to the audit, never features."""

import numpy as np
import polars as pl

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.preprocessing.continuity import fill_missing_positions, find_trial_spans
from gazefold.preprocessing.gaze_signal import (
    GazeSignal,
    get_row_medians,
    iter_gaze_signals,
    sample_sorted_values,
)

# Missing rows count as lost tracking up to this interval, and as a recording pause beyond it.
_MAX_LOST_INTERVAL_MS = 1000.0
# Precision is the median over windows of this length, which excludes saccades.
_PRECISION_WINDOW_MS = 100.0
_QUALITY_SCHEMA = pl.Schema(
    {
        "samples": pl.Int64,
        "lost_samples": pl.Int64,
        "off_screen_samples": pl.Int64,
        "recorded_ms": pl.Float64,
        "lost_ms": pl.Float64,
        "rate_hz": pl.Float64,
        "precision_rms_px": pl.Float64,
    }
)


def add_trial_quality(trials: pl.DataFrame, samples: pl.DataFrame | None) -> pl.DataFrame:
    """Add the quality columns to `trials`. They are null for a trial without samples."""
    if samples is None or samples.is_empty():
        return trials
    first_rows, row_counts = find_trial_spans(samples, trials)
    screens = trials.filter(row_counts > 0).select("screen_width_px", "screen_height_px").to_numpy()
    samples = fill_missing_positions(samples)
    parts = [
        _measure_quality(
            signal,
            samples["time_ms"],
            screens[np.searchsorted(first_rows[row_counts > 0], signal.bounds[:-1])],
        )
        for signal in iter_gaze_signals(samples)
    ]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in _QUALITY_SCHEMA}
    quality = (
        trials.filter(row_counts > 0)
        .select(TRIAL_KEY)
        .hstack(pl.DataFrame(columns, nan_to_null=True).cast(_QUALITY_SCHEMA))
    )
    trials = trials.drop(_QUALITY_SCHEMA.names(), strict=False).join(
        quality, on=TRIAL_KEY, how="left", nulls_equal=True, maintain_order="left"
    )
    has_positions = pl.col("position_unit").ne_missing(NO_POSITION_UNIT)
    return trials.with_columns(pl.when(has_positions).then(pl.col("precision_rms_px")))


def _measure_quality(signal: GazeSignal, times: pl.Series, screens: np.ndarray) -> dict[str, np.ndarray]:
    row_counts, tracked_counts = np.diff(signal.bounds), np.diff(signal.edges)
    starts = signal.bounds[:-1] - signal.bounds[0]
    time = times[int(signal.bounds[0]) : int(signal.bounds[-1])].to_numpy()
    steps = np.minimum(np.diff(time, prepend=time[0]), _MAX_LOST_INTERVAL_MS)
    steps[starts] = 0
    interval = np.nan_to_num(signal.intervals_ms)
    recorded = np.add.reduceat(steps, starts) + interval
    width, height = np.repeat(screens.T, tracked_counts, axis=1)
    off_screen_indices = np.flatnonzero(
        (signal.x < 0) | (signal.x > width) | (signal.y < 0) | (signal.y > height)
    )
    return {
        "samples": row_counts,
        "lost_samples": row_counts - tracked_counts,
        "off_screen_samples": np.where(
            np.isnan(screens[:, 0]), np.nan, np.diff(off_screen_indices.searchsorted(signal.edges))
        ),
        "recorded_ms": recorded,
        "lost_ms": (recorded - tracked_counts * interval).round(6).clip(0, recorded),
        "rate_hz": 1000 / signal.intervals_ms,
        "precision_rms_px": _compute_precision(signal),
    }


def _compute_precision(signal: GazeSignal) -> np.ndarray:
    """Return each trial's RMS sample-to-sample distance in px, excluding steps across gaps."""
    squared_steps = np.diff(signal.x, prepend=0) ** 2 + np.diff(signal.y, prepend=0) ** 2
    sums = np.append(0, np.cumsum(np.delete(squared_steps, signal.breaks)))
    edges, width = (
        signal.edges - signal.breaks.searchsorted(signal.edges),
        max(2, signal.count_samples(_PRECISION_WINDOW_MS)),
    )
    windows = sample_sorted_values(sums[width:] - sums[:-width], edges[:-1], edges[1:] - width + 1, 63)
    return np.sqrt(get_row_medians(windows) / width)


def aggregate_quality(trials: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Aggregate the available quality measures of `trials` by `keys`."""
    measures = {"trials": pl.len(), "stimuli": pl.col("stimulus").drop_nulls().n_unique()}
    if "samples" in trials.columns:
        has_screen_size = pl.col("off_screen_samples").is_not_null()
        tracked_counts = pl.col("samples") - pl.col("lost_samples")
        lost_row_share = pl.sum("lost_samples") / pl.sum("samples")
        # Some trackers lower their rate while the eyes are lost, so only well-tracked trials give the rate.
        measures |= {
            "recorded_s": pl.when(pl.count("samples") > 0).then(pl.sum("recorded_ms") / 1000),
            "rate_hz": pl.col("rate_hz").filter(tracked_counts * 2 >= tracked_counts.max()).median(),
            "lost_share": (pl.sum("lost_ms") / pl.sum("recorded_ms")).fill_nan(lost_row_share),
            "precision_rms_px": pl.median("precision_rms_px"),
            "precision_rms_deg": (pl.col("precision_rms_px") / pl.col("px_per_deg")).median(),
            "off_screen_share": pl.sum("off_screen_samples") / tracked_counts.filter(has_screen_size).sum(),
        }
    return trials.group_by(keys, maintain_order=True).agg(**measures).fill_nan(None)


def select_quality_columns(quality: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """Keep precision in degrees if available, else in px; drop an undefined `off_screen_share`."""
    unused_unit = "deg" if trials["px_per_deg"].has_nulls() else "px"
    undefined_columns = [] if trials["screen_width_px"].count() else ["off_screen_share"]
    if (trials["position_unit"] == NO_POSITION_UNIT).all():
        undefined_columns.append("precision_rms_px")
    return quality.drop(f"precision_rms_{unused_unit}", *undefined_columns, strict=False)


def compute_participant_quality(recordings: Recordings) -> pl.DataFrame:
    """Return one row per participant with the available quality measures."""
    parts = []
    if (trials := recordings.trials) is not None:
        parts.append(select_quality_columns(aggregate_quality(trials, "participant"), trials))
    for name in ("fixations", "images", "faces"):
        if (table := getattr(recordings, name)) is not None:
            parts.append(table.group_by("participant").len(name))
    if recordings.measures is not None:
        parts.append(recordings.measures.group_by("participant").len("visits"))
    return pl.concat(parts, how="align")
