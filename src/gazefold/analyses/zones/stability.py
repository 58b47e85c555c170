"""Bootstrap stability of the zones over participants."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin

from gazefold.analyses.zones.clustering import Clusters, fit_kmeans, list_zone_names
from gazefold.analyses.zones.feature_space import FeatureSpace
from gazefold.analyses.zones.result import ZoneStability
from gazefold.analyses.zones.settings import MAX_PAIRWISE_WINDOWS, MIN_WINDOW_COUNT, subsample_indices
from gazefold.stats.bootstrap import Interval

_RESAMPLE_COUNT = 50
_RESTART_COUNT = 3
_MIN_FAMILY_COUNT = 4


def estimate_stability(
    space: FeatureSpace, zones: Clusters, family_codes: np.ndarray, seed: int
) -> ZoneStability | None:
    """Refit on bootstrap samples of families, and compare the labels of the out-of-bag windows.

    `family_codes` has one element per clustered window. Returns None if there are too few families.
    """
    subset = subsample_indices(len(family_codes), MAX_PAIRWISE_WINDOWS, seed)
    space, reference = replace(space, values=space.values[subset]), zones.labels[subset]
    families, family_codes = np.unique(family_codes[subset], return_inverse=True)
    if len(families) < _MIN_FAMILY_COUNT:
        return None
    rng, cluster_count = np.random.default_rng(seed), len(zones.centers)
    rand_indices, jaccard_indices = [], []
    for _ in range(_RESAMPLE_COUNT):
        draw_counts = np.bincount(rng.integers(len(families), size=len(families)), minlength=len(families))[
            family_codes
        ]
        in_bag, is_out_of_bag = np.repeat(np.arange(len(family_codes)), draw_counts), draw_counts == 0
        if len(in_bag) < MIN_WINDOW_COUNT or not is_out_of_bag.any():
            continue
        points = space.standardize_values(in_bag)
        refitted = fit_kmeans(
            points[in_bag], space.features, cluster_count, int(rng.integers(2**32)), _RESTART_COUNT
        )
        labels = pairwise_distances_argmin(points[is_out_of_bag], refitted.centers)
        rand_indices.append(adjusted_rand_score(reference[is_out_of_bag], labels))
        jaccard_indices.append(_compute_jaccard_indices(reference[is_out_of_bag], labels, cluster_count))
    if not rand_indices:
        return None
    low, median, high = np.percentile(rand_indices, [2.5, 50, 97.5])
    return ZoneStability(
        resamples=len(rand_indices),
        windows=len(subset),
        adjusted_rand=Interval(value=median, low=low, high=high),
        jaccard=dict(
            zip(
                list_zone_names(cluster_count),
                np.ma.vstack(jaccard_indices).mean(axis=0).tolist(),
                strict=True,
            )
        ),
    )


def _compute_jaccard_indices(first: np.ndarray, second: np.ndarray, cluster_count: int) -> np.ma.MaskedArray:
    """Return each cluster's Jaccard index between two labelings, masked where both lack the cluster."""
    intersection_sizes = np.bincount(first[first == second], minlength=cluster_count)
    return np.ma.divide(
        intersection_sizes, np.bincount(np.r_[first, second], minlength=cluster_count) - intersection_sizes
    )
