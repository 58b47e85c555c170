"""Detection of trials that a study's files contain more than once."""

import hashlib
from collections import Counter
from collections.abc import Hashable

import numpy as np

from gazefold.core.exclusions import Exclusion, ExclusionCode
from gazefold.io.gaze_file import FileTrial

# Timestamps with more distinct intervals than this are irregular enough to identify a recording.
_MAX_REGULAR_INTERVAL_COUNT = 20
# A sequence of AOI hits with this many changes identifies a recording.
_MIN_AOI_CHANGE_COUNT = 10


def drop_duplicate_trials(trials: list[FileTrial]) -> tuple[list[FileTrial], list[Exclusion]]:
    """Keep the first copy of each trial, and drop fixation lists of recordings whose samples were read."""
    shape_counts = Counter(map(_get_shape_key, trials))
    # A fixation list that names no stimuli duplicates the samples of any stimulus.
    sampled_keys = {
        _get_recording_key(trial, stimulus)
        for trial in trials
        if trial.file.kind == "samples"
        for stimulus in (trial.stimulus, None)
    }
    unique_trials, content_keys, duplicate_counts = [], set(), Counter[tuple[str, str]]()
    for trial in trials:
        shape_key = _get_shape_key(trial)
        content_key = (shape_key, _compute_fingerprint(trial) if shape_counts[shape_key] > 1 else None)
        if trial.file.kind == "fixations" and _get_recording_key(trial, trial.stimulus) in sampled_keys:
            duplicate_counts["the vendor's fixations of samples that were read", trial.participant] += 1
        elif content_key in content_keys:
            duplicate_counts["a repeat of a recording already read", trial.participant] += 1
        else:
            content_keys.add(content_key)
            unique_trials.append(trial)
    return unique_trials, [
        Exclusion("trial", reason, count, participant_id, code=ExclusionCode.DUPLICATE)
        for (reason, participant_id), count in duplicate_counts.items()
    ]


def _get_recording_key(trial: FileTrial, stimulus: str | None) -> Hashable:
    return trial.participant, trial.visit, trial.file.trial_metadata["tracker"], stimulus


def _get_shape_key(trial: FileTrial) -> Hashable:
    """Return a cheap key that is equal for duplicates, so that few trials need a fingerprint."""
    return trial.participant, trial.stimulus, trial.file.kind, trial.end - trial.start


def _compute_fingerprint(trial: FileTrial) -> Hashable:
    rows, has_samples = trial.rows, trial.file.kind == "samples"
    times = rows["time_ms" if has_samples else "duration_ms"].to_numpy()
    # Timestamps also match between copies that were exported with different eyes.
    if has_samples and len(np.unique(np.diff(times).round(3))) > _MAX_REGULAR_INTERVAL_COUNT:
        return hashlib.sha256(times.tobytes()).digest()
    positions = [rows[name].fill_null(np.inf).to_numpy() for name in ("x_px", "y_px")]
    if "tracked" in rows:  # AOI hits stand in for the missing coordinates
        positions[0] = rows["aoi"].hash().to_numpy().astype(float)
    start_times = [rows["start_ms"].fill_null(np.inf).to_numpy()] if "start_ms" in rows else []
    digest = hashlib.sha256(np.stack([times, *positions, *start_times]).tobytes()).digest()
    # Two trials with constant or entirely lost gaze, or with few looks to AOIs, can be equal by chance.
    change_count = np.count_nonzero(positions[0][1:] != positions[0][:-1])
    is_distinctive = change_count >= (_MIN_AOI_CHANGE_COUNT if "tracked" in rows else 1)
    return digest if is_distinctive else (digest, trial.visit, trial.name, trial.start)
