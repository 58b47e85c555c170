"""Ward's agglomerative clustering in linear memory. scikit-learn needs 0.8 GB for 10,000 points."""

import heapq
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist


@dataclass(order=True, frozen=True)
class _Cluster:
    """A node of the dendrogram. Clusters sort in the order in which they are formed."""

    # The increase in the sum of squares that formed the cluster; -1 for a single point.
    cost: float
    # The index of one of its points.
    index: int
    children: tuple[_Cluster, ...] = field(default=(), compare=False)

    def list_point_indices(self) -> list[int]:
        nodes = [self]
        for node in nodes:  # recursion would exceed Python's limit if many points are equal
            nodes.extend(node.children)
        return [node.index for node in nodes if not node.children]


def fit_ward(points: np.ndarray, cluster_count: int) -> np.ndarray:
    """Return the labels of scikit-learn's `AgglomerativeClustering(cluster_count)`."""
    clusters = [_build_dendrogram(points)]
    # Undo the latest merges. Positions in the heap are the labels.
    while len(clusters) < cluster_count:
        earlier, later = sorted(clusters[0].children)
        heapq.heappush_max(clusters, earlier)
        heapq.heapreplace_max(clusters, later)
    labels = np.empty(len(points), dtype=int)
    for label, cluster in enumerate(clusters):
        labels[cluster.list_point_indices()] = label
    return labels


def _build_dendrogram(points: np.ndarray) -> _Cluster:
    """Follow a chain of nearest neighbors, and merge each mutually nearest pair (Murtagh, 1983)."""
    clusters = [_Cluster(-1, index) for index in range(len(points))]
    centers, inverse_sizes = np.array(points, dtype=float, order="C"), np.ones(len(points))
    chain: list[int] = []
    while (count := len(clusters)) > 1:
        chain = chain or [0]
        current = chain[-1]
        costs = cdist(centers[current : current + 1], centers[:count], "sqeuclidean")[0]
        costs /= inverse_sizes[:count] + inverse_sizes[current]
        costs[current] = np.inf
        nearest = int(costs.argmin())
        if len(chain) == 1 or costs[nearest] < costs[chain[-2]]:
            chain.append(nearest)
            continue
        first, second = sorted(chain[-2:])
        clusters[first] = _Cluster(
            costs[chain[-2]], clusters[first].index, (clusters[first], clusters[second])
        )
        size = 1 / inverse_sizes[first] + 1 / inverse_sizes[second]
        # In this form, the center of equal points has no rounding error.
        centers[first] += (centers[second] - centers[first]) / (inverse_sizes[second] * size)
        inverse_sizes[first] = 1 / size
        # Rounding can put a cluster in the chain twice, so the chain is cut at the pair's first occurrence.
        del chain[min(chain.index(first), chain.index(second)) :]
        # The last cluster moves to the freed index.
        last = count - 1
        clusters[second], centers[second], inverse_sizes[second] = (
            clusters[last],
            centers[last],
            inverse_sizes[last],
        )
        clusters.pop()
        chain = [second if index == last else index for index in chain]
    return clusters[0]
