"""K-means clustering, zone names and assignment confidence."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from gazefold.analyses.zones.feature_space import ACTIVITY_FEATURES
from gazefold.analyses.zones.settings import MAX_SEARCH_WINDOWS, subsample_indices

ZONE_COLORS = ("Blue", "Green", "Yellow", "Red")
UNTRACKED = "Untracked"


@dataclass(frozen=True)
class Clusters:
    """Cluster centers and labels, numbered in ascending order of gaze activity."""

    centers: np.ndarray
    labels: np.ndarray


def list_zone_names(cluster_count: int) -> list[str]:
    return (
        list(ZONE_COLORS)
        if cluster_count == len(ZONE_COLORS)
        else [f"Zone {index + 1}" for index in range(cluster_count)]
    )


def fit_kmeans(
    points: np.ndarray, features: list[str], cluster_count: int, seed: int, restart_count: int = 10
) -> Clusters:
    # The caller detects missing clusters from the number of centers.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(cluster_count, n_init=restart_count, random_state=seed)
        model.fit(points[subsample_indices(len(points), MAX_SEARCH_WINDOWS, seed)])
        if len(points) > MAX_SEARCH_WINDOWS:
            model = KMeans(cluster_count, init=model.cluster_centers_).fit(points)
    return sort_clusters(points, model.labels_, features)


def sort_clusters(points: np.ndarray, labels: np.ndarray, features: list[str]) -> Clusters:
    """Renumber the clusters by the mean of their centers over `ACTIVITY_FEATURES`."""
    unique_labels = np.unique(labels)
    centers = np.array([points[labels == label].mean(axis=0) for label in unique_labels])
    activity = centers[:, [name in ACTIVITY_FEATURES for name in features]].mean(axis=1)
    # Rounding and lexicographic tie-breaking make the order independent of floating-point summation.
    order = np.lexsort([*centers.round(9).T[::-1], activity.round(9)])
    return Clusters(centers[order], np.argsort(order)[np.searchsorted(unique_labels, labels)])


def compute_confidence(points: np.ndarray, clusters: Clusters) -> np.ndarray:
    """Return 1 minus the min-max scaled distance to the center (section 3.7). It is not a probability."""
    distance = np.linalg.norm(points - clusters.centers[clusters.labels], axis=1)
    return 1 - (distance - distance.min()) / (np.ptp(distance) or 1)
