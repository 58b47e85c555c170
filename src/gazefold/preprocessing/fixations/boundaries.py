"""Fixation boundaries from the windowed displacement, for saccades that noise or a low rate obscures."""

import numpy as np

from gazefold.preprocessing.gaze_signal import GazeSignal, Spans

# The window detects saccade onset early, and the signal is unstable just after a tracking gap.
_LEAD_MS, _RECOVERY_MS, _MIN_STABLE_MS = 6.7, 20.0, 26.7
# Noise masks the slow phases of a saccade, mainly its end, so a minimum duration is assumed.
_SACCADE_MS, _LANDING_SHARE = 40.0, 0.75
# Without noise, the window extends a saccade on each side by about this share of its width.
_WINDOW_BLUR_SHARE = 0.6


def correct_boundaries(
    signal: GazeSignal, spans: Spans, segment_edges: np.ndarray, width: int, noise_deficit: np.ndarray
) -> Spans:
    """Shift the span boundaries to compensate for the window width and for noise."""
    (first, stop), interval = spans, signal.interval_ms
    segment = np.searchsorted(segment_edges, first, side="right") - 1
    blur = np.round(_WINDOW_BLUR_SHARE * (width - 1) * noise_deficit).astype(int)
    max_stop = np.minimum(np.append(first[1:], len(signal)), segment_edges[segment + 1])
    stop = np.minimum(stop + np.maximum(blur, round(_LEAD_MS / interval)), max_stop)
    after_gap = (first == segment_edges[segment]) & (first > signal.edges[signal.get_trial_indices(first)])
    first = np.maximum(first - blur, np.maximum(np.append(0, stop[:-1]), segment_edges[segment]))

    saccade_ms = signal.time[first[1:]] - signal.time[stop[:-1] - 1]
    masked_samples = (
        (_SACCADE_MS * (1 - noise_deficit[1:]) - saccade_ms).clip(0) * (np.diff(segment) == 0) / interval
    )
    first[1:] += np.round(_LANDING_SHARE * masked_samples).astype(int)
    stop[:-1] -= np.round((1 - _LANDING_SHARE) * masked_samples).astype(int)
    return first + after_gap * round(_RECOVERY_MS / interval), stop


def trim_to_stable_tracking(signal: GazeSignal, first: np.ndarray, stop: np.ndarray) -> Spans:
    """Trim the spans to start and end in tracked runs that are long for their trial."""
    starts, stops = signal.breaks, np.append(signal.breaks[1:], len(signal))
    trial = signal.get_trial_indices(starts)
    mean_run_length = np.diff(signal.edges)[trial] / np.bincount(trial)[trial]
    is_stable = stops - starts >= np.minimum(signal.count_samples(_MIN_STABLE_MS), mean_run_length / 2)
    starts, stops = np.append(starts[is_stable], len(signal)), np.append(0, stops[is_stable])
    first = np.maximum(first, starts[np.searchsorted(stops[1:], first, side="right")])
    stop = np.minimum(stop, stops[np.searchsorted(starts[:-1], stop)])
    return first[first < stop], stop[first < stop]
