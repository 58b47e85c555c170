"""Distributions of one participant's gaze, on fixed bins.

Each is the square root of a smoothed histogram, so Euclidean distance is proportional to Hellinger
distance.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

from gazefold._utils.frames import convert_to_matrix
from gazefold.features.coordinates import look_up_trial_values, normalize_positions
from gazefold.features.dynamics import Scanpath
from gazefold.preprocessing.continuity import add_sample_continuity

# Minimum, maximum and bin count. Values outside the range are clipped.
Axis = tuple[float, float, int]

MAP_SHAPE = (16, 12)
UNIT_SQUARE_AXES: tuple[Axis, Axis] = ((0, 1, MAP_SHAPE[0]), (0, 1, MAP_SHAPE[1]))
_LOG_DURATION: Axis = (np.log(30), np.log(1800), 14)
# The range covers normalized coordinates, degrees and pixels.
_LOG_DISTANCE = (-8.0, 9.0)
_DRIFT_LAGS_MS = (250, 1000)
_DRIFT_STEP_MS = 20


def compute_bin_indices(columns: Sequence[np.ndarray], axes: Sequence[Axis]) -> np.ndarray:
    bins = [
        ((values - low) / (high - low) * count).clip(0, count - 1).astype(int)
        for values, (low, high, count) in zip(columns, axes, strict=True)
    ]
    return np.ravel_multi_index(bins, [count for *_, count in axes])


def estimate_density(
    columns: Sequence[np.ndarray], axes: Sequence[Axis], sigma: float = 0.8, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the flattened square root of the smoothed histogram; all NaN without finite values."""
    is_finite = np.isfinite(np.sum(columns, axis=0))
    shape = [count for *_, count in axes]
    bin_indices = compute_bin_indices([values[is_finite] for values in columns], axes)
    counts = np.bincount(bin_indices, None if weights is None else weights[is_finite], np.prod(shape))
    return np.sqrt(gaussian_filter(counts.reshape(shape) / (counts.sum() or np.nan), sigma)).ravel()


def compute_saccade_distributions(scanpath: Scanpath) -> dict[str, np.ndarray]:
    amplitude = scanpath.log_amplitude
    turn = np.abs((scanpath.angle - scanpath.shift_values(scanpath.angle) + np.pi) % (2 * np.pi) - np.pi)
    return {
        "durations and amplitudes": estimate_density(
            [scanpath.log_duration, amplitude], [_LOG_DURATION, (*_LOG_DISTANCE, 42)]
        ),
        "pairs of saccades": estimate_density(
            [turn, amplitude, amplitude - scanpath.shift_values(amplitude)],
            [(0, np.pi, 6), (*_LOG_DISTANCE, 20), (-3.5, 3.5, 7)],
        ),
    }


def compute_drift_distribution(samples: pl.DataFrame, trials: pl.DataFrame) -> dict[str, np.ndarray]:
    """Compute displacement histograms per axis and lag from samples, independently of the detector."""
    positions = normalize_positions(samples, trials)
    is_tracked = ~np.isnan(positions.x + positions.y)
    run = np.cumsum(~add_sample_continuity(samples)["joined"].to_numpy())
    time, x, y, run = (
        values[is_tracked] for values in (samples["time_ms"].to_numpy(), positions.x, positions.y, run)
    )
    elapsed_ms = np.cumsum(
        np.where(np.diff(run, prepend=-1) == 0, np.diff(time, prepend=0), 2 * max(_DRIFT_LAGS_MS))
    )
    starts = np.flatnonzero(np.diff(elapsed_ms // _DRIFT_STEP_MS, prepend=-1))
    parts = []
    for lag in _DRIFT_LAGS_MS:
        ends = np.searchsorted(elapsed_ms, elapsed_ms[starts] + lag).clip(max=len(elapsed_ms) - 1)
        is_continuous = (run[ends] == run[starts]) & (elapsed_ms[ends] >= elapsed_ms[starts] + lag)
        for position in (x, y):
            displacement = position[ends[is_continuous]] - position[starts[is_continuous]]
            log_distance = np.log(abs(displacement) + 1e-9)
            # Empty bins separate the two directions, so that smoothing does not mix them.
            parts.append(
                estimate_density([np.sign(displacement), log_distance], [(-1, 1, 8), (*_LOG_DISTANCE, 56)])
            )
    return {"drift": np.concatenate(parts)}


def compute_fixation_maps(fixations: pl.DataFrame, trials: pl.DataFrame) -> dict[str, np.ndarray]:
    """Compute one row of `maps` per element of `stimuli`.

    `map_of` and `cell_of` are each fixation's row and column in `maps`. A map covers the screen or, if its
    size is unknown, the participant's gaze range.
    """
    position = convert_to_matrix(fixations, ("x_px", "y_px"))
    size = look_up_trial_values(fixations, trials, ("screen_width_px", "screen_height_px")).T
    if np.isnan(size).any():
        low, high = np.quantile(position, [0.01, 0.99], axis=0)
        position, size = position - low, np.maximum(high - low, 1e-9)
    cell_indices = compute_bin_indices(list((position / size).T), UNIT_SQUARE_AXES)
    stimuli, map_indices = np.unique(
        [name or "" for name in fixations["stimulus"].to_list()], return_inverse=True
    )
    counts = np.zeros((len(stimuli), np.prod(MAP_SHAPE)), np.float32)
    np.add.at(counts, (map_indices, cell_indices), 1)
    shares = (counts / counts.sum(axis=1, keepdims=True)).reshape(-1, *MAP_SHAPE)
    maps = np.sqrt(gaussian_filter(shares, 0.75, axes=(1, 2))).reshape(counts.shape)
    return {
        "stimuli": stimuli,
        "maps": maps,
        "map_of": map_indices.astype(np.int32),
        "cell_of": cell_indices.astype(np.int16),
    }
