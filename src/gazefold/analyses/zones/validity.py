"""Internal cluster validity indices."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score

from gazefold.analyses.zones.result import ValidityIndices

NOISE = -1
# Number of distances per block, sized to fit the CPU cache.
_BLOCK_DISTANCES = 1 << 18


def compute_validity_indices(
    points: np.ndarray, labels: np.ndarray, silhouette: float | None
) -> ValidityIndices:
    """Combine a precomputed `silhouette` with the cluster sizes and the linear-time indices."""
    is_assigned = labels != NOISE
    sizes = np.unique(labels[is_assigned], return_counts=True)[1]
    members = points[is_assigned], labels[is_assigned]
    is_scorable = 1 < len(sizes) < sizes.sum()
    return ValidityIndices(
        windows=len(labels),
        clusters=len(sizes),
        noise=int((~is_assigned).sum()),
        sizes=sizes.tolist(),
        davies_bouldin=davies_bouldin_score(*members) if is_scorable else None,
        calinski_harabasz=calinski_harabasz_score(*members) if is_scorable else None,
        silhouette=silhouette,
    )


def compute_silhouettes(points: np.ndarray, labelings: Sequence[np.ndarray]) -> list[float | None]:
    """Return the mean silhouette of each labeling, excluding noise, from one pass over the distances."""
    memberships = [labels[:, None] == np.unique(labels[labels != NOISE]) for labels in labelings]
    sums = _sum_distances(points, np.hstack(memberships))
    edges = np.cumsum([members.shape[1] for members in memberships])[:-1]
    return list(map(_compute_mean_silhouette, np.split(sums, edges, axis=1), memberships, strict=True))


def _sum_distances(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Sum the distances from each point to the members of each column of the mask `members`."""
    squared_norms, ones = (points**2).sum(axis=1), np.ones(len(points))
    # One product gives |a|² - 2ab + |b|².
    left, right = (
        np.column_stack([-2 * points, squared_norms, ones]),
        np.vstack([points.T, ones, squared_norms]),
    )
    weights, sums = members.astype(float), np.zeros(members.shape)
    step = int(_BLOCK_DISTANCES**0.5)
    blocks = [slice(start, start + step) for start in range(0, len(points), step)]
    for index, rows in enumerate(blocks):
        for columns in blocks[index:]:
            distances = left[rows] @ right[:, columns]
            np.sqrt(np.abs(distances, out=distances), out=distances)
            sums[rows] += distances @ weights[columns]
            if columns != rows:
                sums[columns] += distances.T @ weights[rows]
    return sums


def _compute_mean_silhouette(sums: np.ndarray, members: np.ndarray) -> float | None:
    sizes, is_assigned = members.sum(axis=0), members.any(axis=1)
    if not 1 < len(sizes) < sizes.sum():
        return None
    sums, members = sums[is_assigned], members[is_assigned]
    neighbor_counts = members @ sizes - 1
    within = sums[members] / np.maximum(neighbor_counts, 1)
    nearest = np.where(members, np.inf, sums / sizes).min(axis=1)
    larger = np.maximum(within, nearest)
    return float(
        np.divide(nearest - within, larger, np.zeros(len(sums)), where=neighbor_counts * larger > 0).mean()
    )
