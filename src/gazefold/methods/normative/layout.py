"""The division of the screen into cells, and of each stimulus into moments. It uses no label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from gazefold.features.gaze_track import STEP_MS, GazeTrack
from gazefold.features.plot_data import Bounds
from gazefold.io.videos import VIDEO_SUFFIXES
from gazefold.preprocessing.stimulus_images import STIMULUS_SUFFIXES

# Each scale has its own grid, whose cells are about this wide, and is smoothed by a Gaussian of one cell.
SCALES_DEG = (1, 2, 4)
# A picture has two moments: viewing before and after this time.
EARLY_VIEWING_MS = 1000
# Applies without the viewing distance. It is typical of a desktop screen at 60 to 70 cm.
_DEFAULT_WIDTH_DEG = 40.0
_MIN_COARSE_CELLS, _MAX_COARSE_CELLS = 3, 16
# A stimulus without a picture's or video's suffix is a video if most of its trials are longer than this.
_MAX_PICTURE_MS = 11_000
# Number of participants whose label-independent arrays are reused between fits.
MEMO_SIZE = 4096


@dataclass(frozen=True)
class Grid:
    """Nested grids over the screen or, if `bounds` is given, over that range of positions."""

    # Rows and columns at the coarsest scale.
    coarse_shape: tuple[int, int]
    bounds: Bounds | None

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Rows and columns at each of `SCALES_DEG`."""
        rows, columns = self.coarse_shape
        return [(rows * SCALES_DEG[-1] // scale, columns * SCALES_DEG[-1] // scale) for scale in SCALES_DEG]

    @classmethod
    def fit(cls, tracks: Sequence[GazeTrack]) -> Self:
        """Use the screen if most tracks state its size, and else the typical range of gaze."""
        sizes = np.array([track.screen_sizes_px[0] for track in tracks])
        has_screen, bounds = np.isfinite(sizes).all(axis=1), None
        if has_screen.mean() >= 0.5:
            size = np.median(sizes[has_screen], axis=0)
        else:
            low, high = np.median([track.bounds for track in tracks], axis=0).reshape(2, 2)
            # Rounding outward gives the folds of one study the same bounds.
            step = 2 ** np.floor(np.log2((high - low).max() or 1) - 2)
            low, high = np.floor(low / step - 0.5) * step, np.ceil(high / step + 0.5) * step
            size, bounds = high - low, tuple(np.r_[low, high].tolist())
        known_scales = [scale for track in tracks if np.isfinite(scale := track.px_per_deg[0])]
        size_deg = size / (np.median(known_scales) if known_scales else size[0] / _DEFAULT_WIDTH_DEG)
        columns, rows = (size_deg / SCALES_DEG[-1]).round().clip(_MIN_COARSE_CELLS, _MAX_COARSE_CELLS)
        return cls((int(rows), int(columns)), bounds)


def find_videos(tracks: Sequence[GazeTrack]) -> frozenset[str]:
    """Return the stimuli whose names or durations indicate a video."""
    names, indices = np.unique(np.concatenate([track.stimuli for track in tracks]), return_inverse=True)
    is_long = np.concatenate([track.durations_ms for track in tracks]) > _MAX_PICTURE_MS
    long_shares = np.bincount(indices, is_long) / np.bincount(indices)
    return frozenset(
        name
        for name, share in zip(names.tolist(), long_shares, strict=True)
        if (suffix := "." + name.lower().rpartition(".")[2]) in VIDEO_SUFFIXES
        or (share > 0.5 and suffix not in STIMULUS_SUFFIXES)
    )


class BinnedGaze(NamedTuple):
    """One participant's gaze. A viewing is a moment in which they were tracked on the screen."""

    stimuli: tuple[str, ...]
    # For each viewing, the index into `stimuli` and the index of the moment within that stimulus.
    stimulus_indices: np.ndarray
    moment_indices: np.ndarray
    # Each viewing's share of the participant's tracked time.
    viewing_weights: np.ndarray
    # For each visited cell of the finest grid: its viewing, its index at each scale (scales × points),
    # and its share of the viewing.
    viewing_indices: np.ndarray
    cells: np.ndarray
    shares: np.ndarray


def bin_gaze(track: GazeTrack, grid: Grid, videos: frozenset[str]) -> BinnedGaze:
    """Assign a track's positions to moments and cells. Positions outside the grid are omitted."""
    return _bin_gaze(track, grid, select_viewed_videos(track, videos))


def select_viewed_videos(track: GazeTrack, videos: frozenset[str]) -> frozenset[str]:
    """Return the videos in `track`, which make a memoization key that does not vary between folds."""
    return videos and videos.intersection(track.stimuli.tolist())


@lru_cache(maxsize=MEMO_SIZE)
def _bin_gaze(track: GazeTrack, grid: Grid, videos: frozenset[str]) -> BinnedGaze:
    points = np.asarray(track.points)
    trials, steps = points[:2].astype(np.int64)
    if grid.bounds is None:
        x, y = points[2:4] / track.screen_sizes_px[trials].T
    else:
        low, high = np.reshape(grid.bounds, (2, 2, 1))
        x, y = (points[2:4] - low) / (high - low)
    is_inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < 1)
    names, stimulus_by_trial = np.unique(track.stimuli, return_inverse=True)
    stimuli = stimulus_by_trial[trials]
    is_video = np.array([name in videos for name in names.tolist()])[stimuli]
    moments = np.where(is_video, steps, steps * STEP_MS >= EARLY_VIEWING_MS)
    keys, viewings = np.unique(encode_moments(stimuli, moments)[is_inside], return_inverse=True)

    row_count, column_count = grid.shapes[0]
    rows, columns = (y[is_inside] * row_count).astype(int), (x[is_inside] * column_count).astype(int)
    shape = (max(len(keys), 1), row_count, column_count)
    visited, indices = np.unique(np.ravel_multi_index((viewings, rows, columns), shape), return_inverse=True)
    viewings, rows, columns = np.unravel_index(visited, shape)
    weights = np.bincount(indices, points[4, is_inside])
    viewing_weights = np.bincount(viewings, weights)
    cells = [
        rows // scale * width + columns // scale
        for scale, (_, width) in zip(SCALES_DEG, grid.shapes, strict=True)
    ]
    return BinnedGaze(
        tuple(names.tolist()),
        *decode_moments(keys),
        viewing_weights / (viewing_weights.sum() or 1),
        viewings.astype(np.int32),
        np.array(cells, np.int16),
        (weights / viewing_weights[viewings]).astype(np.float32),
    )


def encode_moments(stimulus_indices: np.ndarray, moment_indices: np.ndarray) -> np.ndarray:
    """Return keys that sort by stimulus and then by time. A stimulus index of -1 gives a negative key."""
    return stimulus_indices.astype(np.int64) * 2**32 + moment_indices


def decode_moments(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(keys, 2**32)
