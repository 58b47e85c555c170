"""Overlap of the classes on a categorical confounder, such as the recording day or the site."""

from dataclasses import dataclass

import numpy as np

from gazefold.core.splits import count_family_members

_MIN_OBSERVED_FRACTION = 0.9
_PERMUTATION_COUNT = 999
_MAX_ASSOCIATION_P = 0.01
_MAX_CHANCE_OF_DISJOINT_LEVELS = 0.001


@dataclass(frozen=True)
class Overlap:
    """The levels of a confounder that is associated with the class."""

    level_count: int
    # The number of levels that contain more than one class.
    shared_level_count: int
    # False for a participant whose level has other members, all of the same class. A model can learn such a
    # level from the training folds, and no adjustment can separate it from the class.
    is_comparable: np.ndarray
    is_disjoint: bool


def measure_overlap(codes: np.ndarray, labels: np.ndarray) -> Overlap | None:
    """Return the overlap, or None if a level's members share a class no more often than by chance."""
    is_observed = np.isfinite(codes)
    observed_labels = labels[is_observed]
    if len(np.unique(observed_labels)) < 2:
        return None
    class_counts, level_indices = count_family_members(observed_labels, codes[is_observed])
    level_sizes, is_shared = class_counts.sum(axis=1), np.count_nonzero(class_counts, axis=1) > 1
    class_fractions = class_counts.sum(axis=0) / len(observed_labels)
    is_disjoint = bool(
        is_observed.mean() >= _MIN_OBSERVED_FRACTION
        and not is_shared.any()
        and (class_fractions ** level_sizes[:, None]).sum(axis=1).prod() < _MAX_CHANCE_OF_DISJOINT_LEVELS
    )
    if not is_disjoint and _test_association(level_indices, observed_labels) > _MAX_ASSOCIATION_P:
        return None
    is_comparable = np.ones(len(labels), dtype=bool)
    is_comparable[is_observed] = (is_shared | (level_sizes == 1))[level_indices]
    return Overlap(len(level_sizes), int(is_shared.sum()), is_comparable, is_disjoint)


def _test_association(level_indices: np.ndarray, labels: np.ndarray) -> float:
    """Return the permutation p value of Pearson's χ². The seed is fixed, so no study seed changes it."""
    order, level_sizes = np.argsort(level_indices), np.bincount(level_indices)
    permuted = np.random.default_rng(0).permuted(np.tile(labels, (_PERMUTATION_COUNT, 1)), axis=1)
    variants, starts = np.vstack([labels[order], permuted]), level_sizes.cumsum() - level_sizes
    statistics = np.sum(
        [
            np.add.reduceat(variants == label, starts, axis=1, dtype=float) ** 2 @ (1 / level_sizes) / size
            for label, size in zip(*np.unique(labels, return_counts=True), strict=True)
        ],
        axis=0,
    )
    return float(np.mean(statistics >= statistics[0] - 1e-12))
