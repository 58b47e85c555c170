"""Test data for zones: `Recordings` from any samples table, and gaze with known latent states."""

import numpy as np
import polars as pl

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.preprocessing.fixations.detection import extract_vendor_fixations

PX_PER_DEG = 40.0
# Saccades per second and their amplitude in px, in ascending order of activity.
STATES = ((1, 12), (2, 110), (4, 250), (6, 520))
_SACCADE_MS = 50.0


def make_recordings(samples, px_per_deg=PX_PER_DEG, width=1280.0):
    names = {"participant": "P1", "visit": None, "stimulus": "picture"}
    samples = samples.with_columns(
        pl.lit(value, pl.String).alias(name) for name, value in names.items() if name not in samples
    )
    trials = (
        samples.select(*TRIAL_KEY, "stimulus")
        .unique(maintain_order=True)
        .with_columns(
            position_unit=pl.lit("px"),
            screen_width_px=pl.lit(width, pl.Float64),
            px_per_deg=pl.lit(px_per_deg, pl.Float64),
        )
    )
    return Recordings(samples, extract_vendor_fixations(samples) if "event" in samples else None, trials)


def simulate_state_samples(participant_count=8, seconds=40, lost=0.0, seed=0, rate_hz=60, noise_px=3.0):
    """Simulate a `state` that changes only at whole seconds, with loss bursts independent of it."""
    return pl.concat(
        _simulate_participant(
            np.random.default_rng([seed, index]), seconds, lost, rate_hz, noise_px
        ).with_columns(participant=pl.lit(f"P{index:02d}"), trial=pl.lit(1, pl.Int32))
        for index in range(participant_count)
    ).fill_nan(None)


def _simulate_participant(rng, seconds, lost, rate_hz, noise_px):
    states = np.repeat(rng.integers(len(STATES), size=seconds), 2)[:seconds]
    onsets, targets = [], [640 + 512j]
    for second, (rate, length) in enumerate(np.array(STATES)[states]):
        for saccade in range(rate):
            onsets.append(1000 * (second + (saccade + rng.uniform(0.3, 0.45)) / rate))
            inward = np.angle(640 + 512j - targets[-1]) + rng.uniform(-1, 1)
            targets.append(targets[-1] + length * rng.uniform(0.85, 1.15) * np.exp(1j * inward))
    pupil_mm = rng.normal(3.8, 0.4) + rng.normal(0, 0.08, seconds)
    time = np.round(np.arange(seconds * rate_hz) * 1000 / rate_hz, 3)
    knots = np.column_stack([onsets, np.add(onsets, _SACCADE_MS)]).ravel()
    gaze = np.interp(time, knots, np.repeat(targets, 2)[1:-1]) + rng.normal(0, noise_px, (len(time), 2)) @ [
        1,
        1j,
    ]
    is_lost = np.zeros(len(time), dtype=bool)
    if lost:
        burst_lengths = rng.exponential([500 * (1 - lost) / lost, 500], (seconds * 4, 2))
        is_lost = np.searchsorted(np.cumsum(burst_lengths), time) % 2 == 1
    second = (time // 1000).astype(int)
    event = np.where(np.searchsorted(knots, time) % 2, "saccade", "fixation")
    return pl.DataFrame(
        {
            "time_ms": time,
            "x_px": np.where(is_lost, np.nan, gaze.real),
            "y_px": np.where(is_lost, np.nan, gaze.imag),
            "pupil_mm": np.where(is_lost, np.nan, pupil_mm[second]),
            "event": np.where(is_lost, "blink", event),
            "aoi": "",
            "state": states[second],
        }
    )


def get_true_states(samples):
    second = (pl.col("time_ms") // 1000).cast(pl.Int64).alias("window_index")
    return samples.group_by("participant", second).agg(pl.first("state"))
