"""Velocity-threshold identification (Salvucci and Goldberg, 2000)."""

import numpy as np

from gazefold.preprocessing.gaze_signal import GazeSignal, Spans

MIN_DURATION_MS = 60.0


def detect_ivt(signal: GazeSignal, flicker_ms: float, thresholds_px_s: np.ndarray, window_ms: float) -> Spans:
    """Return the runs of samples whose velocity over `window_ms` is below their trial's threshold."""
    segment_edges, sample = signal.find_segment_edges(flicker_ms), np.arange(len(signal))
    sizes, half_window = np.diff(segment_edges), signal.count_samples(window_ms / 2)
    before = np.maximum(sample - half_window, np.repeat(segment_edges[:-1], sizes))
    after = np.minimum(sample + half_window, np.repeat(segment_edges[1:], sizes)) - 1
    # Above 1,000 Hz, two samples can share a timestamp.
    min_elapsed_ms = (after - before) * np.repeat(np.nan_to_num(signal.intervals_ms), np.diff(signal.edges))
    elapsed_ms = np.maximum(signal.time[after] - signal.time[before], min_elapsed_ms)
    max_distance = np.repeat(thresholds_px_s / 1000, np.diff(signal.edges)) * elapsed_ms
    is_cut = (signal.x[after] - signal.x[before]) ** 2 + (
        signal.y[after] - signal.y[before]
    ) ** 2 >= max_distance**2
    is_cut[segment_edges[:-1]] = True
    cuts = np.append(np.flatnonzero(is_cut), len(signal))
    slow = np.flatnonzero(np.diff(cuts) > 1)
    return cuts[slow], cuts[slow + 1]
