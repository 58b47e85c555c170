"""Alternative window lengths, models and cluster counts (Tables 1 to 3 of the paper)."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from operator import call

import numpy as np
import polars as pl
from sklearn.cluster import HDBSCAN
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from gazefold._utils.workers import map_tasks
from gazefold.analyses.zones.clustering import Clusters, fit_kmeans
from gazefold.analyses.zones.feature_space import FeatureSpace, build_feature_space
from gazefold.analyses.zones.result import (
    ClusterCountValidity,
    ClusteringComparison,
    ModelValidity,
    ValidityIndices,
    WindowLengthValidity,
)
from gazefold.analyses.zones.settings import (
    COMPARED_CLUSTERS,
    MAX_PAIRWISE_WINDOWS,
    MAX_SEARCH_WINDOWS,
    MIN_WINDOW_COUNT,
    ZoneSettings,
    subsample_indices,
)
from gazefold.analyses.zones.validity import compute_silhouettes, compute_validity_indices
from gazefold.analyses.zones.ward import fit_ward

# The paper does not state this parameter. Its smallest HDBSCAN cluster has this size.
_HDBSCAN_MIN_CLUSTER_SIZE = 30


def start_pairwise_models(space: FeatureSpace, settings: ZoneSettings) -> Iterator[tuple[str, np.ndarray]]:
    """Return an iterator of the name and labels of each model with quadratic cost, fitted on a subsample.

    Worker processes start these slow fits at once. Without workers, the iterator fits them.
    """
    points = space.standardize_values()
    points = points[subsample_indices(len(points), MAX_PAIRWISE_WINDOWS, settings.seed)]
    fit_functions = {
        "Agglomerative": partial(fit_ward, points, settings.clusters),
        "HDBSCAN": partial(HDBSCAN(_HDBSCAN_MIN_CLUSTER_SIZE, copy=True).fit_predict, points),
    }
    return zip(fit_functions, map_tasks(call, fit_functions.values()), strict=True)


def compare_clusterings(
    space: FeatureSpace,
    zones: Clusters,
    by_length: Mapping[int, ValidityIndices],
    pairwise_labels: Iterable[tuple[str, np.ndarray]],
    settings: ZoneSettings,
) -> ClusteringComparison:
    """Score the alternatives. The scores are descriptive: `settings` alone determines the zones.

    `by_length` has the results of `score_window_length`, and `pairwise_labels` of `start_pairwise_models`.
    """
    points, cluster_count, seed = space.standardize_values(), settings.clusters, settings.seed
    subset = subsample_indices(len(points), MAX_PAIRWISE_WINDOWS, seed)
    # Keyed by K for K-means, and by name for the other models.
    full_labels: dict[int | str, np.ndarray] = {
        k: zones.labels if k == cluster_count else fit_kmeans(points, space.features, k, seed).labels
        for k in sorted({*COMPARED_CLUSTERS, cluster_count})
    }
    full_labels["GMM"] = _fit_gaussian_mixture(points, cluster_count, seed)
    subset_labels = {key: labels[subset] for key, labels in full_labels.items()} | dict(pairwise_labels)
    silhouettes = compute_silhouettes(points[subset], list(subset_labels.values()))
    indices = {
        key: compute_validity_indices(points, full_labels[key], silhouette)
        if key in full_labels
        else compute_validity_indices(points[subset], labels, silhouette)
        for (key, labels), silhouette in zip(subset_labels.items(), silhouettes, strict=True)
    }
    by_length = dict(sorted({**by_length, settings.window_ms: indices[cluster_count]}.items()))
    by_model = {"K-means": indices[cluster_count]} | {
        key: row for key, row in indices.items() if isinstance(key, str)
    }
    return ClusteringComparison(
        window_lengths=[WindowLengthValidity(window_ms=key, **dict(row)) for key, row in by_length.items()],
        models=[ModelValidity(model=key, **dict(row)) for key, row in by_model.items()],
        cluster_counts=[
            ClusterCountValidity(k=key, **dict(row)) for key, row in indices.items() if isinstance(key, int)
        ],
    )


def _fit_gaussian_mixture(points: np.ndarray, cluster_count: int, seed: int) -> np.ndarray:
    # An unconverged mixture is still a valid clustering to score.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianMixture(cluster_count, random_state=seed)
        return model.fit(points[subsample_indices(len(points), MAX_SEARCH_WINDOWS, seed)]).predict(points)


def score_window_length(windows: pl.DataFrame, length_ms: int, settings: ZoneSettings) -> ValidityIndices:
    """Cluster `windows`, which are `length_ms` long, and score the clusters."""
    space = build_feature_space(windows, length_ms, settings)
    if (window_count := len(space.values)) < MIN_WINDOW_COUNT:
        return ValidityIndices(windows=window_count)
    points = space.standardize_values()
    subset = subsample_indices(window_count, MAX_PAIRWISE_WINDOWS, settings.seed)
    labels = fit_kmeans(points, space.features, settings.clusters, settings.seed).labels
    (silhouette,) = compute_silhouettes(points[subset], [labels[subset]])
    return compute_validity_indices(points, labels, silhouette)
