"""Simulated gaze in degrees, with saccade kinematics, post-saccadic oscillations and drift."""

import numpy as np
import polars as pl
from coded_fixations import is_in_spans
from gaze_builders import concatenate_trials

from gazefold.preprocessing.fixations.detection import detect_fixations


def simulate_saccades(rate_hz, noise, seed=0, count=40):
    """Return samples with `coded`, which is true during fixations, and the table of true saccades.

    A saccade has a minimum-jerk profile and lasts 21 ms + 2.2 ms per degree. Three in four are followed by a
    damped oscillation of 10 to 35 ms.
    """
    rng = np.random.default_rng(seed)
    amplitudes = rng.lognormal(1.2, 0.8, count).clip(0.5, 20)
    durations = 21 + 2.2 * amplitudes
    oscillations = rng.uniform(10, 35, count) * (rng.random(count) < 0.75)
    onsets = np.cumsum(100 + rng.gamma(2.5, 60, count) + np.append(0, (durations + oscillations)[:-1]))
    time = np.arange(0, onsets[-1] + 400, 1000 / rate_hz)
    gaze = np.cumsum(rng.normal(0, 0.2 / np.sqrt(rate_hz), (len(time), 2)) @ [1, 1j])
    is_fixation = np.ones(len(time), dtype=bool)
    for onset, amplitude, duration, oscillation in zip(
        onsets, amplitudes, durations, oscillations, strict=True
    ):
        direction = np.exp(1j * (np.angle(-gaze[-1]) + rng.normal(0, 1.2)))
        phase = ((time - onset) / duration).clip(0, 1)
        gaze += direction * amplitude * phase**3 * (10 - 15 * phase + 6 * phase**2)
        if oscillation:
            phase = ((time - onset - duration) / oscillation).clip(0, 1)
            size = min(0.2 + 0.06 * amplitude, 0.8)
            gaze -= (
                direction * size * np.sin(np.pi * phase * max(1, round(oscillation / 12))) * (1 - 0.7 * phase)
            )
        is_fixation &= (time < onset) | (time >= onset + duration + oscillation)
    gaze += rng.normal(0, noise, (len(time), 2)) @ [1, 1j]
    samples = pl.DataFrame({"time_ms": time, "x_px": gaze.real, "y_px": gaze.imag, "coded": is_fixation})
    saccades = {
        "start_ms": onsets,
        "duration_ms": durations,
        "amplitude": amplitudes,
        "peak_velocity": 1875 * amplitudes / durations,
    }
    return concatenate_trials(samples), pl.DataFrame(saccades)


def simulate_pursuit(rate_hz, noise, velocity, seed=0, count=20):
    """Simulate fixations that alternate with pursuit at `velocity` in degrees per second.

    Returns samples with `is_pursuit`.
    """
    samples, saccades = simulate_saccades(rate_hz, noise, seed, 2 * count + 1)
    time, rng = samples["time_ms"].to_numpy(), np.random.default_rng(seed)
    onsets = saccades["start_ms"].to_numpy()
    interval = np.searchsorted(onsets, time)
    is_pursuit = (interval % 2 == 1) & samples["coded"].to_numpy()
    directions = np.exp(2j * np.pi * rng.random(len(onsets) + 1))
    shift = np.cumsum(is_pursuit * directions[interval]) * velocity / rate_hz
    return samples.with_columns(
        pl.col("x_px") + shift.real, pl.col("y_px") + shift.imag, is_pursuit=is_pursuit
    )


def compute_pursuit_recall(samples):
    """Return the share of the true pursuit samples that lie in a fixation marked as pursuit."""
    pursuits = detect_fixations(samples).filter("pursuit")
    starts = pursuits["start_ms"].to_numpy()
    time = samples.filter("is_pursuit")["time_ms"].to_numpy()
    return is_in_spans(time, starts, starts + pursuits["duration_ms"].to_numpy()).mean()
