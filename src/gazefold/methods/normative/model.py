"""The gaze densities of two classes at each moment, and the measures of a participant against them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from gazefold.features.gaze_track import STEP_MS, GazeTrack
from gazefold.methods.fitting import Prepared, State
from gazefold.methods.normative.densities import (
    PooledGaze,
    compute_contribution,
    estimate_densities,
    find_keys,
    look_up_densities,
)
from gazefold.methods.normative.layout import (
    EARLY_VIEWING_MS,
    SCALES_DEG,
    Grid,
    decode_moments,
    encode_moments,
    find_videos,
    select_viewed_videos,
)

# The names of the two measures, in the order of their columns. Saved models store them.
MEASURES = ("gaze_log_likelihood_ratio", "proximity_to_controls")
# A moment is used only if this many training participants of each class were tracked in it.
MIN_VIEWERS_PER_CLASS = 3
# Added to each density, whose mean is 1, so that one stray position cannot dominate a mean of logarithms.
DENSITY_FLOOR = 0.1
# The finest scale agrees best with the published Proximity Index.
_PROXIMITY_SCALE_INDEX = 0
_STATE_KEY = "normative"


class ViewingScores(NamedTuple):
    """The measures of each usable viewing, which is one participant in one moment."""

    participant_indices: np.ndarray
    # Indices into `DensityModel.keys`.
    moment_indices: np.ndarray
    # Proportional to the tracked time.
    weights: np.ndarray
    # viewings × measures
    values: np.ndarray

    def average_by_participant(self, participant_count: int) -> np.ndarray:
        """Return participants × measures, with NaN for a participant without a usable viewing."""
        return _average_groups(self.participant_indices, participant_count, self.values, self.weights)

    def average_by_class(self, labels: np.ndarray, moment_count: int) -> np.ndarray:
        """Return classes × moments × measures, with NaN where a class has no usable viewing."""
        groups = labels[self.participant_indices] * moment_count + self.moment_indices
        means = _average_groups(groups, 2 * moment_count, self.values, np.ones(len(groups)))
        return means.reshape(2, moment_count, self.values.shape[1])


@dataclass(frozen=True)
class DensityModel:
    """Aggregate gaze densities. Class 0 is the control group."""

    grid: Grid
    stimuli: list[str]
    videos: frozenset[str]
    # The sorted keys of the usable moments, from `encode_moments`.
    keys: np.ndarray
    # For each scale, maps × rows × columns. Map `2 * moment + label` is a class's mean density, and the
    # last two maps stand for all other moments.
    densities: list[np.ndarray]
    # moments × measures: the midpoint of the class means. Subtracting it keeps a participant's measures
    # independent of which stimuli were shown and which moments were tracked.
    baselines: np.ndarray

    @classmethod
    def fit(
        cls, prepared: Prepared, labels: np.ndarray, families: np.ndarray
    ) -> tuple[Self, ViewingScores] | None:
        """Return the model, and the training participants' scores with their own family left out.

        The result is None if no moment has enough viewers.
        """
        rows, tracks = select_tracks(prepared)
        if not tracks:
            return None
        grid, videos, track_labels = Grid.fit(tracks), find_videos(tracks), labels[rows]
        gaze, all_stimuli = PooledGaze.from_tracks(tracks, grid, videos)
        viewing_labels = track_labels[gaze.participant_indices]
        keys = np.unique(gaze.keys)
        key_indices = np.searchsorted(keys, gaze.keys)
        counts = np.bincount(2 * key_indices + viewing_labels, minlength=2 * len(keys)).reshape(-1, 2)
        is_usable = counts.min(axis=1) >= MIN_VIEWERS_PER_CLASS
        if not (moment_count := int(is_usable.sum())):
            return None
        moments = np.where(is_usable, is_usable.cumsum() - 1, moment_count)[key_indices]
        viewers = counts.T.astype(np.float32).take(key_indices, axis=1)
        class_shares = is_usable[key_indices] / np.where(viewing_labels, viewers[1], viewers[0])
        densities = estimate_densities(
            grid,
            2 * moment_count + 2,
            (2 * moments + viewing_labels)[gaze.viewing_indices],
            gaze.cells,
            gaze.shares * class_shares[gaze.viewing_indices],
        )

        family_densities, family_viewers = _sum_family_contributions(
            tracks, track_labels, families[rows], grid, videos, gaze
        )
        other_viewers = viewers - family_viewers
        at_points = _look_up_classes(densities, moments, gaze)
        at_points *= viewers.take(gaze.viewing_indices, axis=1)[:, None]
        at_points -= family_densities
        at_points /= other_viewers.clip(1).take(gaze.viewing_indices, axis=1)[:, None]
        values = _compute_measures(at_points.clip(0, out=at_points), gaze)
        is_scored = (moments < moment_count) & (other_viewers.min(axis=0) >= MIN_VIEWERS_PER_CLASS - 1)
        scores = _select_viewings(gaze, rows, moments, values, is_scored)

        # The baseline is NaN, and the moment unused, if one family has most of a class's viewers.
        baselines = scores.average_by_class(labels, moment_count).mean(axis=0)
        stimulus_indices, moment_indices = decode_moments(keys[is_usable])
        used_indices, stimulus_indices = np.unique(stimulus_indices, return_inverse=True)
        stimuli = [all_stimuli[index] for index in used_indices]
        keys = encode_moments(stimulus_indices, moment_indices)
        model = cls(grid, stimuli, videos.intersection(stimuli), keys, densities, baselines)
        return model, model._subtract_baselines(scores)

    def score(self, prepared: Prepared, *, with_proximity_index: bool = False) -> ViewingScores:
        """Score new participants. `with_proximity_index` appends that index as a third measure."""
        rows, tracks = select_tracks(prepared)
        if not tracks:
            return ViewingScores(rows, rows, np.zeros(0), np.zeros((0, len(MEASURES) + with_proximity_index)))
        gaze, _ = PooledGaze.from_tracks(tracks, self.grid, self.videos, self.stimuli)
        moments = find_keys(self.keys, gaze.keys)
        at_points = _look_up_classes(self.densities, moments, gaze)
        values = _compute_measures(at_points, gaze)
        if with_proximity_index:
            peaks = self.densities[_PROXIMITY_SCALE_INDEX][::2].max(axis=(1, 2)).clip(1)
            index = gaze.average_by_viewing(at_points[0, _PROXIMITY_SCALE_INDEX]) / peaks[moments]
            values = np.column_stack([values, index])
        return self._subtract_baselines(
            _select_viewings(gaze, rows, moments, values, moments < len(self.keys))
        )

    def _subtract_baselines(self, scores: ViewingScores) -> ViewingScores:
        scores.values[:, : len(MEASURES)] -= self.baselines.take(scores.moment_indices, axis=0)
        is_finite = np.isfinite(scores.values[:, 0])
        return scores if is_finite.all() else ViewingScores(*(column[is_finite] for column in scores))

    def average_densities(self, moment_indices: np.ndarray) -> np.ndarray:
        """Return classes × rows × columns at the finest scale, averaged over the given moments."""
        return np.array([self.densities[0][2 * moment_indices + label].mean(axis=0) for label in (0, 1)])

    def describe_moments(self, indices: np.ndarray | slice = slice(None)) -> pl.DataFrame:
        """Return `stimulus`, `is_video` and `start_ms` for the `keys` at `indices`."""
        stimulus_indices, moment_indices = decode_moments(self.keys[indices])
        is_video = np.array([name in self.videos for name in self.stimuli])[stimulus_indices]
        return pl.DataFrame(
            {
                "stimulus": pl.Series(self.stimuli)[stimulus_indices],
                "is_video": is_video,
                "start_ms": moment_indices * np.where(is_video, STEP_MS, EARLY_VIEWING_MS),
            }
        )

    def to_state(self) -> State:
        arrays = {"moments": self.keys, "baselines": self.baselines} | {
            f"density_{scale}": maps for scale, maps in zip(SCALES_DEG, self.densities, strict=True)
        }
        values: dict[str, Any] = {
            "coarse_shape": self.grid.coarse_shape,
            "bounds": self.grid.bounds,
            "stimuli": self.stimuli,
            "videos": sorted(self.videos),
        }
        return State({f"{_STATE_KEY}/{name}": array for name, array in arrays.items()}, {_STATE_KEY: values})

    @classmethod
    def from_state(cls, state: State) -> Self | None:
        """Return None if `state` has no densities, as in every model of format 1."""
        if (values := state.values.get(_STATE_KEY)) is None:
            return None
        return cls(
            Grid(tuple(values["coarse_shape"]), values["bounds"] and tuple(values["bounds"])),
            values["stimuli"],
            frozenset(values["videos"]),
            state.arrays[f"{_STATE_KEY}/moments"],
            [state.arrays[f"{_STATE_KEY}/density_{scale}"] for scale in SCALES_DEG],
            state.arrays[f"{_STATE_KEY}/baselines"],
        )


def select_tracks(prepared: Prepared) -> tuple[np.ndarray, list[GazeTrack]]:
    """Return the row indices of the participants who have a track, and their tracks."""
    tracks = [GazeTrack.from_arrays(arrays) for arrays in prepared.values()]
    return np.flatnonzero([track is not None for track in tracks]), [track for track in tracks if track]


def _look_up_classes(densities: Sequence[np.ndarray], moments: np.ndarray, gaze: PooledGaze) -> np.ndarray:
    """Return classes × scales × points."""
    maps = 2 * moments[gaze.viewing_indices]
    return np.array([look_up_densities(densities, maps + label, gaze.cells) for label in (0, 1)])


def _sum_family_contributions(
    tracks: Sequence[GazeTrack],
    labels: np.ndarray,
    families: np.ndarray,
    grid: Grid,
    videos: frozenset[str],
    gaze: PooledGaze,
) -> tuple[np.ndarray, np.ndarray]:
    """Return what each participant's family adds to each class: densities by point, and viewer counts."""
    members = defaultdict(list)
    for track, label, family in zip(tracks, labels.tolist(), families.tolist(), strict=True):
        members[family].append((track, label))
    densities = np.zeros((2, *gaze.cells.shape), np.float32)
    viewers = np.zeros((2, len(gaze.keys)), np.float32)
    first_point = first_viewing = 0
    for target, family in zip(tracks, families.tolist(), strict=True):
        viewed_videos = select_viewed_videos(target, videos)
        for source, label in members[family]:
            at_points, is_viewer = compute_contribution(source, target, grid, viewed_videos)
            densities[label, :, first_point : first_point + at_points.shape[1]] += at_points
            viewers[label, first_viewing : first_viewing + len(is_viewer)] += is_viewer
        first_point, first_viewing = first_point + at_points.shape[1], first_viewing + len(is_viewer)
    return densities, viewers


def _compute_measures(at_points: np.ndarray, gaze: PooledGaze) -> np.ndarray:
    """Average the log densities over scales, and return viewings × measures."""
    log_densities = np.log((at_points + DENSITY_FLOOR).prod(axis=1)) / len(SCALES_DEG)
    return np.column_stack(list(map(gaze.average_by_viewing, combine_log_densities(*log_densities))))


def combine_log_densities(control: np.ndarray, case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `MEASURES` from the log densities of the two classes."""
    return case - control, control


def _select_viewings(
    gaze: PooledGaze, rows: np.ndarray, moments: np.ndarray, values: np.ndarray, is_selected: np.ndarray
) -> ViewingScores:
    columns = (rows[gaze.participant_indices], moments, gaze.viewing_weights, values)
    return ViewingScores(*(column.compress(is_selected, axis=0) for column in columns))


def _average_groups(
    groups: np.ndarray, group_count: int, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    totals = np.bincount(groups, weights, group_count)
    sums = np.column_stack([np.bincount(groups, weights * column, group_count) for column in values.T])
    return sums / np.where(totals > 0, totals, np.nan)[:, None]
