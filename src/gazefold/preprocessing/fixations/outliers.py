"""Outliers: samples that the tracker reports as valid, but that lie far from where gaze can be."""

import numpy as np

from gazefold.preprocessing.gaze_signal import GazeSignal, sample_sorted_values

# Shorter than a look away from the screen and back.
_MAX_BURST_MS = 100.0
# Distances beyond the screen's edge, in multiples of its longer side.
_SCREEN_MARGINS = (1.0, 0.1)
# The same for an unknown screen, beyond the central 80% of the positions.
_RANGE_MARGINS = (6.0, 1.5)
_RANGE_QUANTILES, _RANGE_SAMPLE_COUNT = np.array([0.1, 0.9]), 255


def drop_outliers(signal: GazeSignal, screens_px: np.ndarray) -> GazeSignal:
    """Treat outliers as lost tracking. `screens_px` has each trial's width and height, NaN if unknown.

    The farthest outliers are dropped first, so that they do not affect the range for the nearer ones.
    """
    has_screens = not np.isnan(screens_px).any()
    for index, margin in enumerate(_SCREEN_MARGINS if has_screens else _RANGE_MARGINS):
        if not len(signal):
            break
        low, high = (np.zeros(2), screens_px.max(axis=0)) if has_screens else _compute_central_range(signal)
        padding = margin * (high - low).max()
        (left, top), (right, bottom) = low - padding, high + padding
        outside = np.flatnonzero(
            (signal.x < left) | (signal.x > right) | (signal.y < top) | (signal.y > bottom)
        )
        # No gaze is a whole screen away from the screen, however long it seems to stay.
        if len(outside) and not (has_screens and index == 0):
            outside = _select_bursts(signal, outside)
        if len(outside):
            signal = signal.drop_samples(outside)
    return signal


def _compute_central_range(signal: GazeSignal) -> tuple[np.ndarray, np.ndarray]:
    span = np.array([0]), np.array([len(signal)])
    values = np.vstack(
        [sample_sorted_values(axis, *span, _RANGE_SAMPLE_COUNT) for axis in (signal.x, signal.y)]
    )
    low, high = values[:, (_RANGE_QUANTILES * _RANGE_SAMPLE_COUNT).astype(int)].T
    return low, high


def _select_bursts(signal: GazeSignal, indices: np.ndarray) -> np.ndarray:
    """Return those of the sorted sample `indices` that form runs of at most `_MAX_BURST_MS`."""
    is_start = (np.diff(indices, prepend=-2) > 1) | np.isin(
        indices, signal.breaks[signal.gaps_ms > _MAX_BURST_MS]
    )
    durations_ms = signal.compute_durations_ms((indices[is_start], indices[np.roll(is_start, -1)] + 1))
    return indices[(durations_ms <= _MAX_BURST_MS)[np.cumsum(is_start) - 1]]
