"""Fixation boundaries from velocity, for saccades that stand out from the noise at a short time scale."""

from dataclasses import replace

import numpy as np

from gazefold.preprocessing.fixations.displacement import Noise, compute_displacement, estimate_noise
from gazefold.preprocessing.gaze_signal import GazeSignal, Spans, reduce_spans

# At longer sampling intervals, a post-saccadic oscillation is not resolved.
MAX_INTERVAL_MS = 10.5
# Up to this sampling interval, velocity also resolves the slow phases at both ends of a saccade.
_EXACT_INTERVAL_MS = 2.6
_WINDOW_MS = 6.7
# Multiples of the noise: the velocity during a movement, and the peak that sets it apart from a noise burst.
_MOVEMENT_NOISE_RATIO, _PEAK_NOISE_RATIO = 3.0, 30.0
# Velocity passes through zero at each turn of an oscillation, for at most this long.
_MAX_TURN_MS = 10.0
_SETTLING_MS = 2.5


def find_movements(
    signal: GazeSignal,
    segment_edges: np.ndarray,
    cumulative_positions: np.ndarray,
    coarse_noise: Noise,
    coarse_width: int,
) -> Spans:
    """Return the spans of the saccades that are far above the noise, each with its oscillation.

    `coarse_noise` is for windows of `coarse_width` samples. As a velocity, it bounds the noise from below,
    because most short displacements are zero where positions are rounded to whole pixels.
    """
    width = signal.count_samples(_WINDOW_MS)
    displacement = compute_displacement(cumulative_positions, segment_edges, width)
    noise = estimate_noise(signal, cumulative_positions, displacement)
    noise = replace(noise, level=np.maximum(noise.level, coarse_noise.level * width / coarse_width))
    fast = np.flatnonzero(noise.find_excess(displacement, _MOVEMENT_NOISE_RATIO))
    starts_segment = np.diff(np.searchsorted(segment_edges, fast, side="right"), prepend=0) > 0
    is_start = starts_segment | (np.diff(fast, prepend=0) > 1 + _MAX_TURN_MS / signal.interval_ms)
    first, last = fast[is_start], fast[np.roll(is_start, -1)]
    peaks = reduce_spans(np.maximum, displacement, (first, last + 1))
    is_saccade = peaks > _PEAK_NOISE_RATIO * noise.get_levels(first)
    return first[is_saccade], last[is_saccade] + round(_SETTLING_MS / signal.interval_ms)


def refine_boundaries(
    signal: GazeSignal, spans: Spans, cores: Spans, movements: Spans, segment_edges: np.ndarray
) -> Spans:
    """End each fixation at saccade onset, and start the next after the post-saccadic oscillation.

    `spans` are the `cores` with estimated boundaries. A movement between two cores replaces that estimate
    at high sampling rates. At lower rates, it can only shorten a span.
    """
    (first, stop), (core_first, core_stop), (movement_first, movement_stop) = spans, cores, movements
    segment = np.searchsorted(segment_edges, core_first, side="right") - 1
    interval_first = np.maximum(np.append(0, core_stop[:-1]), segment_edges[segment])
    interval_stop = np.minimum(np.append(core_first[1:], len(signal)), segment_edges[segment + 1])
    # Without a previous or a following movement, the index selects the appended sentinel.
    offsets = np.append(movement_stop, -1)[np.searchsorted(movement_first, core_first, side="right") - 1]
    onsets = np.append(movement_first, len(signal))[np.searchsorted(movement_stop, core_stop)]
    is_exact = signal.interval_ms <= _EXACT_INTERVAL_MS
    first = np.where((offsets > interval_first) & (is_exact | (offsets > first)), offsets, first)
    stop = np.where((onsets < interval_stop) & (is_exact | (onsets < stop)), onsets, stop)
    return first[first < stop], stop[first < stop]
