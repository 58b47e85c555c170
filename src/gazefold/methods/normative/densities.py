"""Kernel density estimation on the grids of all moments at once."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np

from gazefold.features.gaze_track import GazeTrack
from gazefold.methods.normative.layout import MEMO_SIZE, BinnedGaze, Grid, bin_gaze, encode_moments

# Maps are smoothed in place, in batches that fit in the CPU cache.
_BATCH_CELL_COUNT = 2**16


class PooledGaze(NamedTuple):
    """The `BinnedGaze` of several participants, concatenated."""

    # One element per viewing.
    participant_indices: np.ndarray
    keys: np.ndarray
    viewing_weights: np.ndarray
    # One element per point.
    viewing_indices: np.ndarray
    cells: np.ndarray
    shares: np.ndarray

    @classmethod
    def from_tracks(
        cls, tracks: Sequence[GazeTrack], grid: Grid, videos: frozenset[str], stimuli: list[str] | None = None
    ) -> tuple[Self, list[str]]:
        """Also return the stimuli that `keys` refer to, by default all. Other stimuli get negative keys."""
        binned = [bin_gaze(track, grid, videos) for track in tracks]
        if stimuli is None:
            stimuli = sorted({name for gaze in binned for name in gaze.stimuli})
        viewing_counts = [len(gaze.moment_indices) for gaze in binned]
        offsets = np.cumsum([0, *viewing_counts[:-1]])
        pooled = cls(
            np.repeat(np.arange(len(binned)), viewing_counts),
            np.concatenate([_encode_viewings(gaze, tuple(stimuli)) for gaze in binned]),
            np.concatenate([gaze.viewing_weights for gaze in binned]),
            np.concatenate(
                [gaze.viewing_indices + offset for gaze, offset in zip(binned, offsets, strict=True)]
            ),
            np.concatenate([gaze.cells for gaze in binned], axis=1),
            np.concatenate([gaze.shares for gaze in binned]),
        )
        return pooled, stimuli

    def average_by_viewing(self, values: np.ndarray) -> np.ndarray:
        """Average one value per point over each viewing."""
        return np.bincount(self.viewing_indices, values * self.shares, len(self.keys))


def _encode_viewings(gaze: BinnedGaze, stimuli: tuple[str, ...]) -> np.ndarray:
    return encode_moments(_index_stimuli(gaze.stimuli, stimuli)[gaze.stimulus_indices], gaze.moment_indices)


@lru_cache(maxsize=256)
def _index_stimuli(names: tuple[str, ...], stimuli: tuple[str, ...]) -> np.ndarray:
    indices = {name: index for index, name in enumerate(stimuli)}
    return np.array([indices.get(name, -1) for name in names], dtype=np.int64)


def find_keys(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the index of each key in `sorted_keys`, or `len(sorted_keys)` if it is absent."""
    indices = np.searchsorted(sorted_keys, keys)
    return np.where(np.append(sorted_keys, -1)[indices] == keys, indices, len(sorted_keys))


def estimate_densities(
    grid: Grid, map_count: int, map_indices: np.ndarray, cells: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """Return an array (maps × rows × columns) per scale. A total weight of 1 gives a mean density of 1."""
    densities = []
    for (rows, columns), scale_cells in zip(grid.shapes, cells, strict=True):
        counts = np.zeros(map_count * rows * columns, np.float32)
        np.add.at(counts, (map_indices * (rows * columns) + scale_cells).ravel(), weights.ravel())
        maps = counts.reshape(map_count, rows, columns)
        row_kernel, column_kernel = _build_kernel(rows), _build_kernel(columns).T.copy()
        batch_size = _BATCH_CELL_COUNT // (rows * columns)
        for start in range(0, map_count, batch_size):
            batch = maps[start : start + batch_size]
            np.matmul(row_kernel, batch @ column_kernel, out=batch)
        densities.append(maps)
    return densities


def look_up_densities(
    densities: Sequence[np.ndarray], map_indices: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """Return the density at each point, as scales × points."""
    return np.array(
        [
            maps.take(map_indices * maps[0].size + scale_cells)
            for maps, scale_cells in zip(densities, cells, strict=True)
        ]
    )


@cache
def _build_kernel(cell_count: int) -> np.ndarray:
    """Return a Gaussian smoothing matrix that loses no mass at the edges. Each column has a mean of 1."""
    distances = np.abs(np.subtract.outer(*[np.arange(cell_count)] * 2))
    # Truncation avoids subnormal numbers, which slow matrix products down.
    kernel = np.exp(-0.5 * distances**2) * (distances <= 5)
    return (kernel / kernel.mean(axis=0)).astype(np.float32)


@lru_cache(maxsize=MEMO_SIZE)
def compute_contribution(
    source: GazeTrack, target: GazeTrack, grid: Grid, videos: frozenset[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the density of `source` at the points of `target`, and whether it has each of its viewings.

    Subtracting these from a class's totals leaves `source` out without a new estimate.
    """
    source_gaze, target_gaze = (bin_gaze(track, grid, videos) for track in (source, target))
    source_keys = _encode_viewings(source_gaze, source_gaze.stimuli)
    map_indices = find_keys(source_keys, _encode_viewings(target_gaze, source_gaze.stimuli))
    densities = estimate_densities(
        grid, len(source_keys) + 1, source_gaze.viewing_indices, source_gaze.cells, source_gaze.shares
    )
    at_points = look_up_densities(densities, map_indices[target_gaze.viewing_indices], target_gaze.cells)
    return at_points, map_indices < len(source_keys)
