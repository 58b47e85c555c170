"""One participant's tracked gaze positions, timed from the onset of each trial."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays, compute_cache_key
from gazefold.core.cohort import Recordings
from gazefold.preprocessing.continuity import expand_row_spans, find_trial_runs

# Duration of one time step of a track.
STEP_MS = 200
# Samples are thinned to one per frame, which bounds the size of a track at high sampling rates.
_FRAME_MS = 25
_MAX_FIXATION_MS = 60_000


@dataclass(frozen=True)
class GazeTrack:
    """A view of the arrays of `compute_gaze_track`. Tracks with the same content compare equal."""

    digest: str
    arrays: Arrays = field(compare=False, repr=False)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        """Return None if the participant has no tracked position."""
        return cls(arrays["track_digest"].item(), arrays) if "track_digest" in arrays else None

    @property
    def stimuli(self) -> np.ndarray:
        """The stimulus of each trial, or "" if it has no name."""
        return self.arrays["track_stimuli"]

    @property
    def screen_sizes_px(self) -> np.ndarray:
        """Width and height for each trial; NaN if unknown."""
        return self.arrays["track_trials"][:, :2]

    @property
    def px_per_deg(self) -> np.ndarray:
        return self.arrays["track_trials"][:, 2]

    @property
    def durations_ms(self) -> np.ndarray:
        """The time from each trial's onset to its last tracked position."""
        return self.arrays["track_trials"][:, 3]

    @property
    def bounds(self) -> np.ndarray:
        """Left, top, right and bottom of the central 98% of the positions."""
        return self.arrays["track_bounds"]

    @property
    def points(self) -> np.ndarray:
        """Five rows: trial index, time step, x, y and weight, which is proportional to duration."""
        return self.arrays["track_points"]


def has_gaze_positions(recordings: Recordings) -> bool:
    return any(map(_has_positions, (recordings.samples, recordings.fixations)))


def compute_gaze_track(recordings: Recordings) -> dict[str, np.ndarray]:
    """Compute the arrays of a `GazeTrack` from samples or, without them, from fixations."""
    if not has_gaze_positions(recordings):
        return {}
    use_samples = _has_positions(recordings.samples)
    table = recordings.get_tables()["samples" if use_samples else "fixations"]
    trials = recordings.get_trials()
    trial_rows, row_counts = find_trial_runs(table, trials)
    trial = np.repeat(np.arange(len(trial_rows)), row_counts)
    onsets_ms = (
        trials["onset_ms"].to_numpy()[trial_rows[trial]]
        if "onset_ms" in trials
        else np.full(len(trial), np.nan)
    )
    points = (_thin_samples if use_samples else _split_fixations)(table, trial, onsets_ms)
    last_steps = np.zeros(len(trial_rows))
    np.maximum.at(last_steps, points[0].astype(int), points[1])
    geometry = [
        trials[name].to_numpy()[trial_rows] for name in ("screen_width_px", "screen_height_px", "px_per_deg")
    ]
    arrays = {
        "track_stimuli": np.array([name or "" for name in trials["stimulus"].to_numpy()[trial_rows]]),
        "track_trials": np.column_stack([*geometry, (last_steps + 1) * STEP_MS]),
        "track_bounds": np.quantile(points[2:4], [0.01, 0.99], axis=1).ravel(),
        "track_points": points.astype(np.float32),
    }
    return arrays | {"track_digest": np.array([compute_cache_key(*arrays.values())])}


def _has_positions(table: pl.DataFrame | None) -> bool:
    return table is not None and "x_px" in table.columns and table["x_px"].count() > 0


def _thin_samples(samples: pl.DataFrame, trial: np.ndarray, onsets_ms: np.ndarray) -> np.ndarray:
    time_ms, x, y = (samples[name].to_numpy() for name in ("time_ms", "x_px", "y_px"))
    time_ms, is_tracked = np.where(np.isnan(onsets_ms), time_ms, time_ms - onsets_ms), ~np.isnan(x)
    trial, time_ms, x, y = (values[is_tracked] for values in (trial, time_ms, x, y))
    frame = time_ms.clip(0) // _FRAME_MS
    is_first = (np.diff(frame, prepend=-1) != 0) | (np.diff(trial, prepend=-1) != 0)
    return np.array([trial, frame * _FRAME_MS // STEP_MS, x, y, np.ones(len(x))])[:, is_first]


def _split_fixations(fixations: pl.DataFrame, trial: np.ndarray, onsets_ms: np.ndarray) -> np.ndarray:
    """Cut fixations at the time steps. Missing start times default to cumulative durations."""
    start_ms, duration_ms, x, y = (
        fixations[name].to_numpy() for name in ("start_ms", "duration_ms", "x_px", "y_px")
    )
    start_ms, duration_ms = start_ms - onsets_ms, duration_ms.clip(1, _MAX_FIXATION_MS)
    elapsed_ms = np.r_[0, np.nancumsum(duration_ms[:-1])]
    start_ms = np.where(np.isnan(start_ms), elapsed_ms - elapsed_ms[trial.searchsorted(trial)], start_ms)
    is_complete = ~np.isnan(duration_ms + x + y)
    trial, start_ms, duration_ms, x, y = (
        values[is_complete] for values in (trial, start_ms.clip(0), duration_ms, x, y)
    )
    end_ms, first_steps = start_ms + duration_ms, (start_ms // STEP_MS).astype(int)
    step_counts = np.ceil(end_ms / STEP_MS).astype(int) - first_steps
    rows, steps = np.repeat(np.arange(len(x)), step_counts), expand_row_spans(first_steps, step_counts)
    overlap_ms = np.minimum(end_ms[rows], (steps + 1) * STEP_MS) - np.maximum(start_ms[rows], steps * STEP_MS)
    return np.array([trial[rows], steps, x[rows], y[rows], overlap_ms])
