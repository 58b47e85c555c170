"""Gaze displacement at a given time scale, and the estimate of its noise."""

from dataclasses import dataclass

import numpy as np

from gazefold.preprocessing.gaze_signal import GazeSignal, get_row_medians, sample_sorted_values

_NOISE_BLOCK_MS = 250.0
# Minimum noise, relative to the mean displacement, so that drift is not detected as a saccade.
_NOISE_FLOOR = 0.22
_TRIAL_SAMPLE_COUNT = 255


@dataclass(frozen=True)
class Noise:
    """The noise of a displacement signal in blocks of samples, which start at the indices `blocks`."""

    blocks: np.ndarray
    measured: np.ndarray
    # `measured`, raised to the noise floor.
    level: np.ndarray

    def get_block_indices(self, sample_indices: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.blocks, sample_indices, side="right") - 1

    def get_levels(self, sample_indices: np.ndarray) -> np.ndarray:
        return self.level[self.get_block_indices(sample_indices)]

    def find_excess(self, displacement: np.ndarray, ratio: float) -> np.ndarray:
        """Return a mask of the samples whose displacement exceeds `ratio` times the noise."""
        return displacement > np.repeat(ratio * self.level, np.diff(self.blocks, append=len(displacement)))


def accumulate_positions(
    signal: GazeSignal, segment_edges: np.ndarray, use_median_filter: bool
) -> np.ndarray:
    """Return the cumulative sum of `x + iy`, starting at 0. A window's sum is then one difference."""
    cumulative_positions = np.zeros(len(signal) + 1, dtype=complex)
    cumulative_positions.real[1:], cumulative_positions.imag[1:] = (
        _apply_median_filter(axis, segment_edges) if use_median_filter else axis
        for axis in (signal.x, signal.y)
    )
    return np.cumsum(cumulative_positions, out=cumulative_positions)


def compute_mean_positions(
    cumulative_positions: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    return (cumulative_positions[stop] - cumulative_positions[first]) / np.maximum(stop - first, 1)


def _apply_median_filter(values: np.ndarray, segment_edges: np.ndarray) -> np.ndarray:
    """Apply a three-sample median filter within each segment."""
    before, current, after = values[:-2], values[1:-1], values[2:]
    medians = np.empty_like(values)
    np.maximum(np.minimum(before, current), np.minimum(np.maximum(before, current), after), out=medians[1:-1])
    ends = np.concatenate([segment_edges[:-1], segment_edges[1:] - 1])
    medians[ends] = values[ends]
    return medians


def compute_displacement(
    cumulative_positions: np.ndarray, segment_edges: np.ndarray, width: int
) -> np.ndarray:
    """Return the distance between the mean positions of `width` samples before and after each index."""
    displacement = np.zeros(len(cumulative_positions) - 1, dtype=np.float32)
    if len(cumulative_positions) > 2 * width:
        totals = cumulative_positions[width:] - cumulative_positions[:-width]
        displacement[width : len(cumulative_positions) - width] = np.abs(totals[width:] - totals[:-width])
        displacement /= width
    # The windows are truncated at segment edges.
    start, stop, offsets = segment_edges[:-1, None], segment_edges[1:, None], np.arange(1, width)
    indices = np.clip(np.hstack([start + offsets, stop - offsets]), start, stop - 1)
    low, high = np.maximum(indices - width, start), np.minimum(indices + width, stop)
    displacement[indices] = np.abs(
        compute_mean_positions(cumulative_positions, indices, high)
        - compute_mean_positions(cumulative_positions, low, indices)
    )
    displacement[start] = 0
    return displacement


def estimate_noise(signal: GazeSignal, cumulative_positions: np.ndarray, displacement: np.ndarray) -> Noise:
    """Estimate noise as the geometric mean of the local and the trial-wide median displacement."""
    size, edges = signal.count_samples(_NOISE_BLOCK_MS), signal.edges
    counts = -(-np.diff(edges) // size)
    trial = np.repeat(np.arange(len(counts)), counts)
    blocks = edges[trial] + size * (np.arange(len(trial)) - (np.cumsum(counts) - counts)[trial])
    centers = blocks + size // 2
    local_spans = np.maximum(centers - size, edges[trial]), np.minimum(centers + size, edges[trial + 1])
    local_medians = get_row_medians(sample_sorted_values(displacement, *local_spans, min(2 * size + 1, 63)))
    trial_values = sample_sorted_values(displacement, edges[:-1], edges[1:], _TRIAL_SAMPLE_COUNT)
    measured = np.sqrt(local_medians * get_row_medians(trial_values)[trial])
    # Winsorize at the 97th percentile, because the largest displacements can be tracker artifacts.
    limits = trial_values[:, [round(0.97 * _TRIAL_SAMPLE_COUNT)]]
    floor = _NOISE_FLOOR * np.minimum(trial_values, limits).mean(axis=1)
    # Floating-point error is the only noise in a constant signal.
    rounding_error = 1e-13 * (1e-9 + np.abs(cumulative_positions[blocks + 1]).max())
    return Noise(
        blocks, measured, np.maximum(np.maximum(measured, floor[trial]), rounding_error, dtype=np.float32)
    )
