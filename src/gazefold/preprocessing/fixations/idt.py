"""Dispersion-threshold identification (Salvucci and Goldberg, 2000)."""

import numpy as np
lazy from scipy.ndimage import maximum_filter1d

from gazefold.preprocessing.gaze_signal import GazeSignal, Spans

MIN_DURATION_MS = 100.0


def detect_idt(
    signal: GazeSignal, flicker_ms: float, thresholds_px: np.ndarray, min_duration_ms: float
) -> Spans:
    """Grow windows of `min_duration_ms` while width plus height is within their trial's threshold."""
    segment_edges, min_length = (
        signal.find_segment_edges(flicker_ms),
        max(2, signal.count_samples(min_duration_ms)),
    )
    # The maxima of these four rows sum to the dispersion.
    signed_positions = np.stack([signal.x, -signal.x, signal.y, -signal.y])
    ends = np.repeat(segment_edges[1:], np.diff(segment_edges))
    thresholds = np.repeat(thresholds_px, np.diff(signal.edges))
    initial_dispersion = maximum_filter1d(signed_positions, min_length, origin=-(min_length // 2)).sum(axis=0)
    candidate_starts = np.flatnonzero(
        (initial_dispersion <= thresholds) & (np.arange(len(signal)) + min_length <= ends)
    )
    spans, stop = [], 0
    while (index := candidate_starts.searchsorted(stop)) < len(candidate_starts):
        first = candidate_starts[index]
        stop = first + _find_window_length(
            signed_positions[:, first : ends[first]], thresholds[first], 6 * min_length
        )
        spans.append((first, stop))
    firsts, stops = np.array(spans, dtype=int).reshape(-1, 2).T
    return firsts, stops


def _find_window_length(signed_positions: np.ndarray, threshold: float, search_length: int) -> int:
    dispersion = np.maximum.accumulate(signed_positions[:, :search_length], axis=1).sum(axis=0)
    length = int(dispersion.searchsorted(threshold, side="right"))
    return (
        length
        if length < search_length
        else _find_window_length(signed_positions, threshold, 4 * search_length)
    )
