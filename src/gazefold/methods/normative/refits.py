"""The measures of `DensityModel` for many assignments of the same participants to classes.

A class's density is the mean of its members' densities. Once every viewer's density is known at the gaze of
every other viewer, all assignments take one matrix product. The cost is quadratic in the number of viewers.
The grid and the choice of videos, which use no label, come from all participants.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gazefold.features.gaze_track import GazeTrack
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.normative.densities import PooledGaze, estimate_densities
from gazefold.methods.normative.layout import SCALES_DEG, Grid, find_videos
from gazefold.methods.normative.model import (
    DENSITY_FLOOR,
    MEASURES,
    MIN_VIEWERS_PER_CLASS,
    combine_log_densities,
    select_tracks,
)
from gazefold.methods.normative.scorer import TermScaler
from gazefold.methods.refits import Refit

# Moments are processed in blocks of about this many points, whose arrays fit in the CPU cache.
_BLOCK_POINT_COUNT = 600


class _MomentBlock(NamedTuple):
    """The `PooledGaze` of moments with equally many viewers. Points are padded with shares of 0."""

    # moments × viewers
    participant_indices: np.ndarray
    viewing_weights: np.ndarray
    # moments × points. `cells` has the scales as a first axis.
    viewer_indices: np.ndarray
    cells: np.ndarray
    shares: np.ndarray


def compute_refit_terms(dataset: TrainingSet, refits: Sequence[Refit]) -> Iterator[np.ndarray]:
    """Yield each refit's terms for all rows of `dataset`. They have no column if no moment is usable."""
    for refit, measures in zip(refits, _compute_measures(dataset, refits), strict=True):
        scaler = TermScaler.fit(measures[refit.training_rows], refit.training.groups)
        yield scaler.compute_terms(measures) if scaler else measures[:, :0]


def _compute_measures(dataset: TrainingSet, refits: Sequence[Refit]) -> np.ndarray:
    """Return refits × participants × measures, with each participant's family left out."""
    rows, tracks = select_tracks(dataset.prepared)
    memberships = np.zeros((len(dataset.families), 2, len(refits)), np.float32)
    for index, refit in enumerate(refits):
        memberships[refit.training_rows, refit.training.groups, index] = 1
    measures = np.full((len(refits), len(memberships), len(MEASURES)), np.nan)
    if tracks:
        measures[:, rows] = _average_moments(tracks, dataset.families[rows], memberships[rows])
    return measures


def _average_moments(
    tracks: Sequence[GazeTrack], families: np.ndarray, memberships: np.ndarray
) -> np.ndarray:
    """`memberships` is participants × classes × refits, with 1 for a member of the training class."""
    grid = Grid.fit(tracks)
    gaze, _ = PooledGaze.from_tracks(tracks, grid, find_videos(tracks))
    sums, totals = np.zeros_like(memberships), np.zeros_like(memberships[:, :1])
    for block in _split_into_blocks(gaze):
        viewers = block.participant_indices
        members = memberships[viewers]  # moments × viewers × classes × refits
        log_densities, other_counts = _compute_log_densities(block, families[viewers], members, grid)
        is_scored = _has_enough_viewers(members.sum(axis=1, keepdims=True), MIN_VIEWERS_PER_CLASS)
        is_scored = is_scored & _has_enough_viewers(other_counts, MIN_VIEWERS_PER_CLASS - 1)
        members *= is_scored
        scored_counts = members.sum(axis=1, keepdims=True)
        members /= 2 * np.maximum(scored_counts, 1)
        log_densities -= np.einsum("mvr,mvcr->mcr", members.sum(axis=2), log_densities)[:, None]
        is_scored &= _has_enough_viewers(scored_counts, 1)
        log_densities *= is_scored
        weights = (viewers.ravel() == np.arange(len(tracks))[:, None]) * block.viewing_weights.ravel()
        sums += np.tensordot(weights, log_densities.reshape(-1, *sums.shape[1:]), 1)
        totals += np.tensordot(weights, is_scored.reshape(-1, *totals.shape[1:]), 1)
    means = sums / np.where(totals > 0, totals, np.nan)
    return np.stack(combine_log_densities(*means.transpose(1, 2, 0)), axis=-1)


def _has_enough_viewers(class_counts: np.ndarray, minimum: int) -> np.ndarray:
    return np.minimum(class_counts[:, :, :1], class_counts[:, :, 1:]) >= minimum


def _split_into_blocks(gaze: PooledGaze) -> Iterator[_MomentBlock]:
    """Yield the moments that can have enough viewers of both classes."""
    _, moments, viewer_counts = np.unique(gaze.keys, return_inverse=True, return_counts=True)
    point_moments = moments[gaze.viewing_indices]
    point_counts = np.bincount(point_moments)
    viewing_order, point_order = np.argsort(moments, kind="stable"), np.argsort(point_moments, kind="stable")
    first_viewings, first_points = (counts.cumsum() - counts for counts in (viewer_counts, point_counts))
    viewer_indices = np.argsort(viewing_order) - first_viewings[moments]
    for viewer_count in np.unique(viewer_counts[viewer_counts >= 2 * MIN_VIEWERS_PER_CLASS]):
        selected = np.flatnonzero(viewer_counts == viewer_count)
        selected = selected[np.argsort(point_counts[selected], kind="stable")]  # which minimizes the padding
        block_count = min(len(selected), 1 + int(point_counts[selected].sum()) // _BLOCK_POINT_COUNT)
        for block in np.array_split(selected[:, None], block_count):
            viewings = viewing_order[first_viewings[block] + np.arange(viewer_count)]
            offsets = np.arange(point_counts[block].max())
            points = point_order[first_points[block] + np.minimum(offsets, point_counts[block] - 1)]
            yield _MomentBlock(
                gaze.participant_indices[viewings],
                gaze.viewing_weights[viewings].astype(np.float32),
                viewer_indices[gaze.viewing_indices[points]],
                gaze.cells[:, points],
                gaze.shares[points] * (offsets < point_counts[block]),
            )


def _compute_log_densities(
    block: _MomentBlock, families: np.ndarray, members: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's mean log density and size without the viewer's family, shaped like `members`."""
    moment_count, viewer_count = families.shape
    columns, moments = members.reshape(moment_count, viewer_count, -1), np.arange(moment_count)[:, None]
    is_unrelated = (families[:, :, None] != families[:, None]).astype(np.float32)
    other_counts, is_source = is_unrelated @ columns, is_unrelated[moments, block.viewer_indices]
    densities = estimate_densities(
        grid, families.size, moments * viewer_count + block.viewer_indices, block.cells, block.shares
    )
    product, *factors = (
        ((maps.reshape(*families.shape, -1)[moments, :, cells] + DENSITY_FLOOR) * is_source) @ columns
        for maps, cells in zip(densities, block.cells, strict=True)
    )
    for factor in factors:
        product *= factor
    # The product is 0 only for a class without other members, which is not scored.
    product += np.finfo(np.float32).tiny
    is_viewer_point = block.viewer_indices[:, None] == np.arange(viewer_count)[:, None]
    log_densities = (is_viewer_point * (block.shares[:, None] / len(SCALES_DEG))) @ np.log(
        product, out=product
    )
    log_densities -= np.log(np.maximum(other_counts, 1))
    return log_densities.reshape(members.shape), other_counts.reshape(members.shape)
