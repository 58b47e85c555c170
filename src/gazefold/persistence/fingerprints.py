"""Identify a model's training recordings from hashes, without storing their data.

Each sliding window of gaze points is hashed, and a model stores each trial's minimum hash (MinHash). It still
matches after a file is renamed, trimmed or segmented differently. The hash is part of the model format.
"""

import hashlib

import numpy as np
import polars as pl

from gazefold._utils.frames import convert_to_matrix, mark_changes
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.io.images import open_image

# Long enough to prevent collisions between participants who fixate the same location.
_WINDOW_LENGTHS = {"samples": 24, "fixations": 6}
_MANTISSA_STEPS = 2048
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def compute_fingerprints(recordings: Recordings) -> np.ndarray:
    """Return the minimum hash of each trial or image, sorted so that the order identifies no participant."""
    minimum_hashes = [
        table.group_by("trial").agg(pl.min("hash"))["hash"].to_numpy()
        for participant_recordings in recordings.split_by_participant().values()
        for table in _hash_recordings(participant_recordings)
    ]
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *minimum_hashes]))


def matches_training_data(recordings: Recordings, fingerprints: np.ndarray) -> bool:
    return any(
        np.isin(table["hash"].to_numpy(), fingerprints).any() for table in _hash_recordings(recordings)
    )


def _hash_recordings(recordings: Recordings) -> list[pl.DataFrame]:
    tables = recordings.get_tables()
    hashes = [
        _hash_gaze_windows(tables[name], length) for name, length in _WINDOW_LENGTHS.items() if name in tables
    ]
    for name in {"images", "faces"} & tables.keys():
        image_hashes = [value for file in tables[name]["file"] if (value := _hash_image(file))]
        hashes.append(pl.DataFrame({"hash": image_hashes}, {"hash": pl.UInt64}).with_row_index("trial"))
    return hashes


def _hash_gaze_windows(table: pl.DataFrame, window_length: int) -> pl.DataFrame:
    positions = convert_to_matrix(table, ("x_px", "y_px"))
    is_tracked = ~np.isnan(positions[:, 0] + positions[:, 1])
    mantissa, exponent = np.frexp(positions[is_tracked])
    rounded = (np.rint(mantissa * _MANTISSA_STEPS).astype(np.int64) * 256 + exponent).astype(np.uint64)
    codes = rounded[:, 0] * _MULTIPLIER + rounded[:, 1]
    has_moved = np.r_[True, codes[1:] != codes[:-1]][: len(codes)]
    codes, trial = codes[has_moved], mark_changes(table, TRIAL_KEY).cumsum()[is_tracked][has_moved]
    window_count = max(0, len(codes) - window_length + 1)
    hashes = np.zeros(window_count, np.uint64)
    for offset in range(window_length):
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ codes[offset : offset + window_count]) * _MULTIPLIER
    is_within_trial = trial[:window_count] == trial[window_length - 1 : window_length - 1 + window_count]
    return pl.DataFrame({"trial": trial[:window_count][is_within_trial], "hash": hashes[is_within_trial]})


def _hash_image(file: str) -> int | None:
    """Return None for a uniform image, which does not identify a participant."""
    with open_image(file) as image:
        pixels = image.convert("RGB")
    if pixels.getcolors(1):
        return None
    return int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8], "little")
