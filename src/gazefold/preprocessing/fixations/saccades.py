"""Measures of the saccades between consecutive fixations."""

import numpy as np

from gazefold.preprocessing.continuity import expand_row_spans
from gazefold.preprocessing.gaze_signal import GazeSignal, Spans

SACCADE_MEASURES = (
    "start_ms", "duration_ms", "start_x_px", "start_y_px", "end_x_px", "end_y_px",
    "amplitude_px", "amplitude_deg", "peak_velocity_px_s", "peak_velocity_deg_s",
)  # fmt: skip
# Velocity is measured over one sampling interval, extended by this much on each side.
_SMOOTHING_MS = 2.0
# A saccade lasts while its velocity toward the next fixation exceeds this share of the peak.
_MIN_VELOCITY_SHARE = 0.05
# A longer movement is fast pursuit or an artifact.
_MAX_DURATION_MS = 200.0


def measure_saccades(signal: GazeSignal, fixations: Spans, px_per_deg: np.ndarray) -> dict[str, np.ndarray]:
    """Measure the fastest movement between each two `fixations` that no tracking gap separates.

    `px_per_deg` has a value for each trial. The result has `SACCADE_MEASURES`, and each onset's `row`.
    """
    origins, targets = fixations[1][:-1] - 1, fixations[0][1:]
    shifts = _get_positions(signal, targets) - _get_positions(signal, origins)
    is_saccade = (shifts != 0) & (signal.get_run_indices(origins) == signal.get_run_indices(targets))
    origins, targets, shifts = origins[is_saccade], targets[is_saccade], shifts[is_saccade]

    # Step i leads from sample i to sample i + 1.
    step_counts = targets - origins
    steps, group_starts = expand_row_spans(origins, step_counts), np.cumsum(step_counts) - step_counts
    saccade = np.repeat(np.arange(len(origins)), step_counts)
    padding = round(_SMOOTHING_MS / signal.interval_ms)
    before, after = (
        np.maximum(steps - padding, origins[saccade]),
        np.minimum(steps + 1 + padding, targets[saccade]),
    )
    velocities = (_get_positions(signal, after) - _get_positions(signal, before)) / (after - before)
    forward = (velocities * shifts[saccade].conj()).real
    peaks = np.lexsort((-forward, saccade))[group_starts]

    is_slow = forward < _MIN_VELOCITY_SHARE * forward[peaks][saccade]
    offsets_from_peak = steps - steps[peaks][saccade]
    onsets = np.maximum.reduceat(
        np.where(is_slow & (offsets_from_peak < 0), steps + 1, origins[saccade]), group_starts
    )
    offsets = np.minimum.reduceat(
        np.where(is_slow & (offsets_from_peak > 0), steps, targets[saccade]), group_starts
    )

    trial = signal.get_trial_indices(onsets)
    amplitudes = np.abs(_get_positions(signal, offsets) - _get_positions(signal, onsets))
    peak_velocities = 1000 * np.abs(velocities[peaks]) / signal.intervals_ms[trial]
    measures = {
        "row": signal.rows[onsets],
        "start_ms": signal.time[onsets],
        "duration_ms": signal.time[offsets] - signal.time[onsets],
        "start_x_px": signal.x[onsets],
        "start_y_px": signal.y[onsets],
        "end_x_px": signal.x[offsets],
        "end_y_px": signal.y[offsets],
        "amplitude_px": amplitudes,
        "amplitude_deg": amplitudes / px_per_deg[trial],
        "peak_velocity_px_s": peak_velocities,
        "peak_velocity_deg_s": peak_velocities / px_per_deg[trial],
    }
    return {name: values[measures["duration_ms"] <= _MAX_DURATION_MS] for name, values in measures.items()}


def _get_positions(signal: GazeSignal, indices: np.ndarray) -> np.ndarray:
    return signal.x[indices] + 1j * signal.y[indices]
