"""Duplicate trials that were exported again: with one eye, at another rate, or shifted on the screen.

Such copies differ sample by sample, but have the same position at the same time since the trial's start.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gazefold.analyses.audit.duplicates.correlation import find_nearest_pairs, normalize_rows

_SIGNATURE_LENGTH = 48
# The grid does not depend on a trial's length, which a copy at a lower rate changes slightly.
_SIGNATURE_STEPS_MS = (40.0, 120.0, 360.0)
_MIN_SIGNATURE_CORRELATION = 0.9
# Relative to the trial's standard deviation. It allows for the noise of one eye against the mean of two.
_MAX_RELATIVE_ERROR = 0.12
# Positions are compared as displacements over this interval, which removes offsets and slow drift.
_LAG_MS = 50.0
_MIN_DISPLACEMENT_CORRELATION = 0.9
# Two participants can match in a few saccades to the same targets by chance, so the second minimum applies
# to the sum over their matching trials.
_MIN_TRIAL_MOVEMENT_COUNT, _MIN_TOTAL_MOVEMENT_COUNT = 5, 12
# A displacement above this fraction of the trial's standard deviation is a movement.
_MOVEMENT_THRESHOLD = 0.5


def find_resampled_pairs(
    samples: np.ndarray, starts: np.ndarray, ends: np.ndarray, participant_codes: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Yield index pairs of trials. `samples` holds the x, y and time of tracked samples in its columns."""
    x, y, time = samples.T
    durations = time[ends - 1] - time[starts]
    # One increasing clock lets all trials be interpolated at once.
    origins = np.cumsum(durations + 1) - durations - 1
    clock = time + np.repeat(origins - time[starts], ends - starts)
    candidates = set()
    for step in _SIGNATURE_STEPS_MS:
        span = step * _SIGNATURE_LENGTH
        is_long_enough = durations >= span / 2
        if step != _SIGNATURE_STEPS_MS[-1]:
            is_long_enough &= durations < 2 * span
        indices = np.flatnonzero(is_long_enough)
        grid = origins[indices, None] + np.minimum(
            step * np.arange(_SIGNATURE_LENGTH), durations[indices, None]
        )
        positions = np.stack([np.interp(grid, clock, axis) for axis in (x, y)], axis=1)
        centered = positions - positions.mean(axis=2, keepdims=True)
        signatures = normalize_rows(centered.reshape(len(indices), 2 * _SIGNATURE_LENGTH)).astype(np.float32)
        candidates |= {
            (int(indices[first]), int(indices[second]))
            for first, second, correlation in find_nearest_pairs(
                signatures, signatures, participant_codes[indices]
            )
            if correlation >= _MIN_SIGNATURE_CORRELATION
        }
    matches = defaultdict[tuple[int, ...], dict[tuple[int, int], int]](dict)
    for pair in sorted(candidates):
        if count := _count_shared_movements(*(samples[starts[index] : ends[index]] for index in pair)):
            matches[tuple(participant_codes[list(pair)].tolist())][pair] = count
    for counts in matches.values():
        if sum(counts.values()) >= _MIN_TOTAL_MOVEMENT_COUNT:
            yield from counts


def _count_shared_movements(first: np.ndarray, second: np.ndarray) -> int:
    """Compare at the times of the sparser trial. The other's first tracked sample can be an earlier one."""
    sparse, dense = sorted((first, second), key=lambda rows: -np.median(np.diff(rows[:, 2])))
    interval, dense_interval = (np.median(np.diff(rows[:, 2])) for rows in (sparse, dense))
    if dense_interval <= 0:
        return 0
    lag = max(1, round(_LAG_MS / interval))
    time, dense_time = sparse[:, 2] - sparse[0, 2], dense[:, 2] - dense[0, 2]
    position = sparse[:, 0] + 1j * sparse[:, 1]
    for shift in np.linspace(0, interval, 3):
        following = dense_time.searchsorted(time + shift).clip(1, len(dense) - 1)
        is_shared = (time + shift <= dense_time[-1]) & (
            np.diff(dense_time)[following - 1] < 1.5 * dense_interval
        )
        if is_shared.mean() < 0.5:
            continue
        other = np.interp(time + shift, dense_time, dense[:, 0] + 1j * dense[:, 1])
        if count := _match_paths(position[is_shared], other[is_shared], lag):
            return count
    return 0


def _match_paths(first: np.ndarray, second: np.ndarray, lag: int) -> int:
    """Return the number of movements if two arrays of complex positions are one path, and otherwise 0.

    Participants who follow the same target differ in the timing of their saccades.
    """
    deviation, difference = first.std(), first - second
    if np.quantile(np.abs(difference - difference.mean()), 0.75) > _MAX_RELATIVE_ERROR * deviation:
        return 0
    first_steps, second_steps = (position[lag:] - position[:-lag] for position in (first, second))
    is_moving = np.abs(first_steps) > _MOVEMENT_THRESHOLD * deviation
    count = int(np.count_nonzero(is_moving[1:] & ~is_moving[:-1]))
    norms = np.linalg.norm(first_steps) * np.linalg.norm(second_steps)
    is_correlated = np.vdot(first_steps, second_steps).real >= _MIN_DISPLACEMENT_CORRELATION * norms
    return count if is_correlated and count >= _MIN_TRIAL_MOVEMENT_COUNT else 0
