"""How each participant was tracked: data loss, gaps, noise, and the set-up of tracker and screen."""

import numpy as np
import polars as pl

from gazefold.core.cohort import Recordings
from gazefold.core.schemas import get_tracked_mask
from gazefold.preprocessing.continuity import find_trial_spans

# A higher saccade rate raises the noise estimate by a few percent. Logarithmic bins suppress that effect.
_NOISE_BIN_RATIO = 1.15
# A step longer than this multiple of the participant's median step is part of a saccade.
_MAX_NOISE_STEP_RATIO = 3
_MAX_NOISE_STEP_COUNT = 500_000
# The longest gap that counts as a flicker, which is shorter than any blink.
_MAX_FLICKER_MS = 75.0
_NOMINAL_RATES_HZ = np.array(
    [15, 25, 30, 40, 50, 60, 90, 120, 150, 200, 250, 300, 500, 600, 1000, 1200, 2000]
)


def measure_data_loss(recordings: Recordings, quality: pl.DataFrame) -> pl.DataFrame | None:
    """Measure the lost fraction by time, which includes absent rows, and by rows marked as lost."""
    if recordings.trials is None or "lost_share" not in quality.columns:
        return None
    lost_rows = recordings.trials.group_by("participant").agg(
        lost_rows_share=(pl.sum("lost_samples") / pl.sum("samples")).fill_nan(None)
    )
    return quality.select("participant", "lost_share").join(lost_rows, on="participant")


def measure_gaps(recordings: Recordings) -> pl.DataFrame | None:
    """Measure the rate and duration of the tracking gaps inside trials. Return None if there is no gap."""
    samples, trials = recordings.samples, recordings.trials
    if samples is None or trials is None or "rate_hz" not in trials.columns:
        return None
    tracked_rows = samples.select(get_tracked_mask(samples).arg_true()).to_series().to_numpy()
    first_rows, row_counts = find_trial_spans(samples, trials)
    trials, first_rows = trials.filter(row_counts > 0), first_rows[row_counts > 0]
    trial_indices = np.searchsorted(first_rows, tracked_rows, side="right") - 1
    interval_ms = 1000 / trials["rate_hz"].to_numpy()[trial_indices[1:]]
    duration_ms = np.diff(samples["time_ms"].to_numpy()[tracked_rows]) - interval_ms
    is_gap = (np.diff(trial_indices) == 0) & (duration_ms > interval_ms / 2)
    if not is_gap.any():
        return None
    gaps = pl.DataFrame(
        {"participant": trials["participant"].gather(trial_indices[1:][is_gap]), "ms": duration_ms[is_gap]}
    )
    gap_summary = gaps.group_by("participant").agg(
        gap_count=pl.len(),
        gap_median_ms=pl.median("ms"),
        flicker_count=(pl.col("ms") <= _MAX_FLICKER_MS).sum(),
    )
    tracked_s = (pl.sum("recorded_ms") - pl.sum("lost_ms")) / 1000
    table = trials.group_by("participant").agg(tracked_s=tracked_s).join(gap_summary, "participant", "left")
    return table.filter(pl.col("tracked_s") > 0).select(
        "participant",
        "gap_median_ms",
        gap_rate_hz=pl.col("gap_count").fill_null(0) / pl.col("tracked_s"),
        flicker_rate_hz=pl.col("flicker_count").fill_null(0) / pl.col("tracked_s"),
    )


def measure_noise(recordings: Recordings) -> pl.DataFrame | None:
    """Bin the median sample-to-sample distance relative to the cohort's. Return None for equal bins."""
    if (samples := recordings.samples) is None:
        return None
    step = pl.sum_horizontal(pl.col("x_px", "y_px").diff() ** 2, ignore_nulls=False).sqrt()
    steps = samples.select("participant", noise=step).gather_every(
        1 + samples.height // _MAX_NOISE_STEP_COUNT
    )
    noise = pl.col("noise")
    table = steps.group_by("participant").agg(
        noise.filter(noise <= _MAX_NOISE_STEP_RATIO * noise.median()).median()
    )
    ratio = noise / noise.filter(noise > 0).median()
    return _select_if_variable(
        table.with_columns(ratio.clip(0.1, 10).log(_NOISE_BIN_RATIO).round().cast(pl.Int64))
    )


def get_tracker_setups(recordings: Recordings) -> pl.DataFrame | None:
    """Combine each participant's modal tracker, screen and sampling rate into a category, if it varies."""
    if (trials := recordings.trials) is None:
        return None
    measures = _get_modes(trials, "tracker", "screen_width_px", "screen_height_px")
    if "rate_hz" in trials.columns:
        measures.append(pl.median("rate_hz"))
    if not measures:
        return None
    setups = trials.group_by("participant").agg(measures)
    if "rate_hz" in setups.columns:
        ratios = np.log(setups["rate_hz"].to_numpy()[:, None] / _NOMINAL_RATES_HZ)
        setups = setups.with_columns(rate_hz=_NOMINAL_RATES_HZ[np.abs(ratios).argmin(axis=1)])
    setup_name = pl.concat_str(pl.exclude("participant"), separator=" ", ignore_nulls=True)
    return _select_if_variable(setups.select("participant", tracker=setup_name))


def get_viewing_geometry(recordings: Recordings) -> pl.DataFrame | None:
    """Return the pixels per degree, which combine screen size, resolution and distance, if they vary."""
    return _get_variable_mode(recordings, "px_per_deg")


def get_tracked_eyes(recordings: Recordings) -> pl.DataFrame | None:
    """Return each participant's modal "left", "right" or "both", if it varies."""
    return _get_variable_mode(recordings, "eyes")


def _get_modes(trials: pl.DataFrame, *names: str) -> list[pl.Expr]:
    return [pl.col(name).drop_nulls().mode().min() for name in names if name in trials.columns]


def _get_variable_mode(recordings: Recordings, name: str) -> pl.DataFrame | None:
    if (trials := recordings.trials) is None or name not in trials.columns:
        return None
    return _select_if_variable(trials.group_by("participant").agg(_get_modes(trials, name)))


def _select_if_variable(table: pl.DataFrame) -> pl.DataFrame | None:
    return table if table.drop("participant").drop_nulls().n_unique() > 1 else None
