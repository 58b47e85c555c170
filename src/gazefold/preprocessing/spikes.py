"""Detection and removal of spikes: tracker artifacts that leave and return faster than an eye can."""

from dataclasses import replace

import numpy as np

from gazefold.preprocessing.gaze_signal import GazeSignal, Spans, get_row_medians, sample_sorted_values

MIN_SPIKE_AMPLITUDE_DEG = 2.0
# Shorter than two saccades and a minimal fixation.
MAX_SPIKE_DURATION_MS = 125.0
# Maximum distance between a spike's start and end, relative to its smaller jump.
_MAX_RETURN_RATIO = 0.3
# Outlier threshold, as a multiple of the median distance from the fixation's center.
_OUTLIER_DISTANCE_RATIO = 6
_MEDIAN_SAMPLE_COUNT = 31


def detect_spikes(trial: np.ndarray, time: np.ndarray, gaze_deg: np.ndarray) -> np.ndarray:
    """Return a spike mask for tracked, sorted samples. `gaze_deg` is `x + iy` in degrees."""
    steps = np.diff(gaze_deg)
    jumps = np.flatnonzero(steps.real**2 + steps.imag**2 > MIN_SPIKE_AMPLITUDE_DEG**2)
    outward_jumps, return_jumps = jumps[:-1], jumps[1:]
    min_amplitudes = np.minimum(np.abs(steps[outward_jumps]), np.abs(steps[return_jumps]))
    is_spike = (
        (trial[outward_jumps] == trial[return_jumps + 1])
        & (time[return_jumps + 1] - time[outward_jumps] <= MAX_SPIKE_DURATION_MS)
        & (np.abs(gaze_deg[return_jumps + 1] - gaze_deg[outward_jumps]) < _MAX_RETURN_RATIO * min_amplitudes)
    )
    edges = np.zeros(len(time), dtype=np.int8)
    edges[outward_jumps[is_spike] + 1] += 1
    edges[return_jumps[is_spike] + 1] -= 1
    return np.cumsum(edges, dtype=np.int8) > 0


def replace_spikes(signal: GazeSignal, fixations: Spans) -> GazeSignal:
    """Replace each fixation's outliers with its median position. Needs no screen geometry."""
    first, stop = fixations
    sampled_axes = [
        sample_sorted_values(axis, first, stop, _MEDIAN_SAMPLE_COUNT) for axis in (signal.x, signal.y)
    ]
    # Assigning each sample to the latest fixation onset allows a single vectorized pass.
    lengths = np.diff(np.r_[0, first[1:], len(signal)])
    x, y = (np.repeat(get_row_medians(sampled_axis), lengths) for sampled_axis in sampled_axes)
    squared_distances = (signal.x - x) ** 2 + (signal.y - y) ** 2
    median_squared = get_row_medians(
        sample_sorted_values(squared_distances, first, stop, _MEDIAN_SAMPLE_COUNT)
    )
    is_outlier = squared_distances > np.repeat(
        np.where(median_squared > 0, _OUTLIER_DISTANCE_RATIO**2 * median_squared, np.inf), lengths
    )
    return replace(signal, x=np.where(is_outlier, x, signal.x), y=np.where(is_outlier, y, signal.y))
