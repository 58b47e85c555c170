"""Duplicate trials, including truncated, rounded, jittered, shifted and resampled copies."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from gazefold._utils.frames import filter_rows, mark_changes
from gazefold.analyses.audit.duplicates.match import DuplicateMatch
from gazefold.analyses.audit.duplicates.resampled import find_resampled_pairs
from gazefold.core.cohort import TRIAL_KEY, Recordings

_SIGNATURE_LENGTH = 8
_NEIGHBOR_COUNT = 4
# Relative to the trial's standard deviation. Two participants differ by more, even in smooth pursuit.
_RELATIVE_TOLERANCE = 0.03
# Stationary gaze is similar across participants, so a duplicate must also reproduce large displacements.
_MIN_DISPLACEMENT_COUNT = 5
_MIN_DISPLACEMENT_TO_ERROR_RATIO = 10
_CHECKPOINT_COUNT = 16


def find_duplicate_trials(recordings: Recordings) -> Iterator[DuplicateMatch]:
    """Compare samples, and the fixations of trials that have no samples."""
    if (trials := recordings.trials) is None:
        return
    fixations = recordings.fixations
    if (samples := recordings.samples) is not None:
        yield from _search_table(samples, trials, ["x_px", "y_px", "time_ms"], stride=10)
        if fixations is not None:
            sampled_trials = filter_rows(samples[:, TRIAL_KEY], mark_changes(samples, TRIAL_KEY))
            fixations = fixations.join(sampled_trials, TRIAL_KEY, "anti", nulls_equal=True)
    if fixations is not None:
        yield from _search_table(fixations, trials, ["x_px", "y_px", "duration_ms"], stride=1)


def _search_table(
    table: pl.DataFrame, trials: pl.DataFrame, columns: list[str], stride: int
) -> Iterator[DuplicateMatch]:
    """Find candidates from signatures at each trial's start, end and largest step; verify on all rows."""
    trial_starts = np.flatnonzero(mark_changes(table, TRIAL_KEY))
    is_complete = table.select(pl.all_horizontal(pl.col(columns).is_not_null())).to_series().to_numpy()
    row_counts = np.add.reduceat(is_complete, trial_starts, dtype=int)
    keys, row_counts = table[trial_starts[row_counts > 0], TRIAL_KEY], row_counts[row_counts > 0]
    if keys.height < 2:
        return
    values, ends = filter_rows(table[columns], is_complete).to_numpy(), np.cumsum(row_counts)
    starts, participant_codes = ends - row_counts, keys["participant"].rle_id().to_numpy()
    duplicate_pairs: set[tuple[int, int]] = set()
    if "time_ms" in columns:
        duplicate_pairs.update(find_resampled_pairs(values, starts, ends, participant_codes))
        values = values[:, :2]
    search_radius = _RELATIVE_TOLERANCE * values.std(axis=0) * 2 + 1e-12
    offsets = stride * np.arange(_SIGNATURE_LENGTH)
    for anchors, anchor_offsets in (
        (starts, offsets),
        (ends - 1, -offsets),
        (_find_largest_steps(values, starts, ends), offsets - stride * _SIGNATURE_LENGTH // 2),
    ):
        row_indices = (anchors[:, None] + anchor_offsets).clip(starts[:, None], ends[:, None] - 1)
        signatures = values[row_indices] / search_radius
        signatures[..., :2] -= signatures[..., :2].mean(axis=1, keepdims=True)  # a copy can be shifted
        candidates = _find_candidates(signatures.reshape(len(starts), -1), participant_codes)
        for first, second in candidates - duplicate_pairs:
            pair = [first, second]
            rows_before, rows_after = (anchors - starts)[pair].min(), (ends - anchors)[pair].min()
            if _is_duplicate(
                *(values[anchor - rows_before : anchor + rows_after] for anchor in anchors[pair])
            ):
                duplicate_pairs.add((first, second))
    for trial_indices in sorted(duplicate_pairs):
        first_row, second_row = (keys[index] for index in trial_indices)
        yield DuplicateMatch(
            (first_row.item(0, "participant"), second_row.item(0, "participant")),
            (_describe_trial(first_row, trials), _describe_trial(second_row, trials)),
        )


def _find_candidates(signatures: np.ndarray, participant_codes: np.ndarray) -> set[tuple[int, int]]:
    """Return index pairs of different participants' signatures within a Chebyshev distance of 1."""
    _, neighbors = KDTree(signatures).query(signatures, _NEIGHBOR_COUNT, p=np.inf, distance_upper_bound=1)
    is_match = neighbors < len(signatures)
    pairs = np.sort(np.column_stack([np.nonzero(is_match)[0], neighbors[is_match]]), axis=1)
    pairs = pairs[participant_codes[pairs[:, 0]] != participant_codes[pairs[:, 1]]]
    return set(map(tuple, pairs.tolist()))


def _find_largest_steps(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the row index of each trial's largest displacement between consecutive rows."""
    x, y = values.T[:2]
    steps = np.diff(x, prepend=0) ** 2 + np.diff(y, prepend=0) ** 2
    steps[starts] = 0
    maximum_indices = np.flatnonzero(steps == np.repeat(np.maximum.reduceat(steps, starts), ends - starts))
    return maximum_indices[np.searchsorted(maximum_indices, starts)]


def _is_duplicate(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare aligned rows of x, y and, for fixations, duration."""
    if len(first) < _SIGNATURE_LENGTH:
        return False
    difference = (first - second)[:, :2]
    error = np.quantile(np.hypot(*(difference - difference.mean(axis=0)).T), 0.9)
    if error > _RELATIVE_TOLERANCE * np.hypot(*first[:, :2].std(axis=0)):
        return False
    checkpoints = first[np.linspace(0, len(first) - 1, _CHECKPOINT_COUNT).astype(int), :2]
    is_displacement = np.hypot(*np.diff(checkpoints, axis=0).T) > _MIN_DISPLACEMENT_TO_ERROR_RATIO * error
    has_equal_duration = np.isclose(first[:, 2:], second[:, 2:], rtol=_RELATIVE_TOLERANCE, atol=2).all(axis=1)
    return bool(is_displacement.sum() >= _MIN_DISPLACEMENT_COUNT and has_equal_duration.mean() >= 0.75)


def _describe_trial(row: pl.DataFrame, trials: pl.DataFrame) -> str:
    trial = trials.filter(pl.col(name).eq_missing(row.item(0, name)) for name in TRIAL_KEY).row(0, named=True)
    stimulus = f" ({trial['stimulus']})" if trial["stimulus"] else ""
    file = f" in {Path(trial['file']).name}" if trial.get("file") else ""
    return f"trial {trial['trial']}{stimulus}{file}"
