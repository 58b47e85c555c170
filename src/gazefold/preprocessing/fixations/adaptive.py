"""The default detector. Its thresholds are multiples of the estimated noise, so it needs no geometry.

The signal is split where displacement exceeds a noise threshold. Adjacent candidates at the same position
are merged, which removes spikes and noise bursts. `docs/fixations.md` describes the tuning.
"""

import numpy as np

from gazefold.config.detection import AdaptiveConfig
from gazefold.preprocessing.fixations.boundaries import correct_boundaries, trim_to_stable_tracking
from gazefold.preprocessing.fixations.displacement import (
    accumulate_positions,
    compute_displacement,
    compute_mean_positions,
    estimate_noise,
)
from gazefold.preprocessing.fixations.pursuit import classify_pursuit
from gazefold.preprocessing.fixations.refinement import MAX_INTERVAL_MS, find_movements, refine_boundaries
from gazefold.preprocessing.gaze_signal import GazeSignal, Spans

MIN_DURATION_MS = 50.0
# Displacement is the distance between the mean positions in the windows before and after a sample.
_WINDOW_MS = 26.7
# At longer sampling intervals, a fixation has too few samples for the median filter.
_SMOOTHING_INTERVAL_MS = 25.0
_MIN_CANDIDATE_MS, _POSITION_WINDOW_MS, _MAX_MERGE_GAP_MS = 20.0, 40.0, 100.0


def detect_adaptive(
    signal: GazeSignal, flicker_ms: float, config: AdaptiveConfig, screen_widths_px: np.ndarray
) -> tuple[Spans, np.ndarray]:
    """Return the fixation spans, with gaps of up to `flicker_ms`, and whether each is pursuit."""
    segment_edges = signal.find_segment_edges(flicker_ms)
    use_median_filter = signal.interval_ms < _SMOOTHING_INTERVAL_MS
    cumulative_positions = accumulate_positions(signal, segment_edges, use_median_filter)
    width = max(1 + use_median_filter, signal.count_samples(_WINDOW_MS))
    displacement = compute_displacement(cumulative_positions, segment_edges, width)
    noise = estimate_noise(signal, cumulative_positions, displacement)

    is_cut = noise.find_excess(displacement, config.split_noise_ratio)
    is_cut[segment_edges[:-1]] = True
    cuts = np.append(np.flatnonzero(is_cut), len(signal))
    indices = np.flatnonzero(np.diff(cuts) >= max(2, signal.count_samples(_MIN_CANDIDATE_MS)))
    candidates = cuts[indices], cuts[indices + 1]
    if not len(indices):
        return candidates, np.zeros(0, dtype=bool)

    # On a precise tracker, microsaccades and drift exceed the noise, but do not end a fixation.
    min_amplitudes = config.min_saccade_share * np.nan_to_num(screen_widths_px)
    merge_distances = np.maximum(
        config.merge_noise_ratio * noise.get_levels(candidates[0]),
        min_amplitudes[signal.get_trial_indices(candidates[0])],
    )
    merged = _merge_candidates(signal, candidates, segment_edges, cumulative_positions, merge_distances)
    noise_deficit = (1 - noise.measured / noise.level)[noise.get_block_indices(merged[0])]
    spans = correct_boundaries(signal, merged, segment_edges, width, noise_deficit)
    if config.refine_boundaries and signal.interval_ms <= MAX_INTERVAL_MS:
        movements = find_movements(signal, segment_edges, cumulative_positions, noise, width)
        spans = refine_boundaries(signal, spans, merged, movements, segment_edges)
    spans = trim_to_stable_tracking(signal, *spans)
    min_amplitudes = min_amplitudes[signal.get_trial_indices(spans[0])]
    return spans, classify_pursuit(
        signal, spans, cumulative_positions, noise.get_levels(spans[0]), width, min_amplitudes
    )


def _merge_candidates(
    signal: GazeSignal,
    candidates: Spans,
    segment_edges: np.ndarray,
    cumulative_positions: np.ndarray,
    merge_distances: np.ndarray,
) -> Spans:
    """Merge each candidate with its predecessor if gaze resumes near the position at which that ended."""
    first, stop = candidates
    edge_lengths = np.minimum(stop - first, signal.count_samples(_POSITION_WINDOW_MS))
    start_positions = compute_mean_positions(cumulative_positions, first, first + edge_lengths)
    end_positions = compute_mean_positions(cumulative_positions, stop - edge_lengths, stop)
    is_distinct = (
        (np.abs(start_positions[1:] - end_positions[:-1]) >= merge_distances[1:])
        | (signal.time[first[1:]] - signal.time[stop[:-1] - 1] > _MAX_MERGE_GAP_MS)
        | (np.diff(np.searchsorted(segment_edges, first, side="right")) > 0)
    )
    return first[np.append(True, is_distinct)], stop[np.append(is_distinct, True)]
