"""Classification of intersaccadic intervals as smooth pursuit."""

import numpy as np

from gazefold.preprocessing.fixations.displacement import compute_mean_positions
from gazefold.preprocessing.gaze_signal import GazeSignal, Spans

_MIN_DURATION_MS = 100.0
_PART_COUNT = 4
# Minimum share of the net movement in each step between parts. An undetected saccade affects at most two.
_MIN_STEP_SHARE = 0.15
# Multiples of the noise: the minimum amplitude, and the minimum movement per displacement window.
_AMPLITUDE_NOISE_RATIO, _VELOCITY_NOISE_RATIO = 5.0, 0.5
# The minimum amplitude, as a multiple of the smallest saccade's.
_AMPLITUDE_SACCADE_RATIO = 3.0


def classify_pursuit(
    signal: GazeSignal,
    spans: Spans,
    cumulative_positions: np.ndarray,
    noise: np.ndarray,
    width: int,
    min_saccade_amplitudes: np.ndarray,
) -> np.ndarray:
    """Return, for each span, whether gaze moves in one direction throughout it, farther than drift does.

    `noise` is each span's displacement noise for windows of `width` samples.
    """
    first, stop = spans
    lengths = stop - first
    edges = first[:, None] + lengths[:, None] * np.arange(_PART_COUNT + 1) // _PART_COUNT
    steps = np.diff(compute_mean_positions(cumulative_positions, edges[:, :-1], edges[:, 1:]))
    net_movement = steps.sum(axis=1, keepdims=True)
    is_steady = ((steps * net_movement.conj()).real > _MIN_STEP_SHARE * np.abs(net_movement) ** 2).all(axis=1)
    amplitudes = np.abs(net_movement[:, 0]) * _PART_COUNT / (_PART_COUNT - 1)
    return (
        is_steady
        & (lengths >= max(_PART_COUNT, signal.count_samples(_MIN_DURATION_MS)))
        & (amplitudes > _AMPLITUDE_SACCADE_RATIO * min_saccade_amplitudes)
        & (amplitudes > noise * np.maximum(_AMPLITUDE_NOISE_RATIO, _VELOCITY_NOISE_RATIO * lengths / width))
    )
