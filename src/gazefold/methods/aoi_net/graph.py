"""Multiplication by a GCN's normalized adjacency matrix (Eq. 9 to 12), linear in the fixation count.

The fixations of one sequence in one AOI form a clique, so the sum over a fixation's same-AOI neighbors
and its self-loop is the sum over the clique. Only edges between cliques are stored explicitly.
"""

from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import embedding_bag

from gazefold.methods.aoi_net.layout import BatchLayout

# The target and source rows of directed edges, sorted by target. Each edge's reverse is included.
EdgeList = tuple[np.ndarray, np.ndarray]


def assign_aoi_cliques(layout: BatchLayout, aoi: np.ndarray) -> np.ndarray:
    """Return each fixation's clique index: one per combination of sequence and AOI."""
    return np.unique(layout.sequence_indices * (aoi.max() + 1) + aoi, return_inverse=True)[1]


def build_temporal_edges(layout: BatchLayout) -> EdgeList:
    targets, is_successor = np.nonzero(np.column_stack([layout.preceding_counts, layout.following_counts]))
    return targets, targets + 2 * is_successor - 1


def build_knn_edges(layout: BatchLayout, position: np.ndarray, neighbor_count: int) -> EdgeList:
    """Return the temporal edges and the edges to each fixation's nearest neighbors on screen (Table III)."""
    pairs = [np.column_stack(build_temporal_edges(layout))]
    # One tree per sequence makes tie-breaking independent of the batch.
    for start, length in zip(layout.starts.tolist(), layout.lengths.tolist(), strict=True):
        points = position[start : start + length]
        nearest = KDTree(points).query(points, np.arange(1, min(neighbor_count + 1, length) + 1))[1]
        is_neighbor = nearest != np.arange(length)[:, None]
        is_neighbor &= is_neighbor.cumsum(axis=1) <= neighbor_count
        pairs.append(start + np.column_stack([np.nonzero(is_neighbor)[0], nearest[is_neighbor]]))
    targets, sources = np.concatenate(pairs).T
    edge_keys = np.r_[targets * layout.row_count + sources, sources * layout.row_count + targets]
    return np.divmod(np.unique(edge_keys), layout.row_count)


class UnweightedAdjacency:
    """The operator D^-1/2 (A + I) D^-1/2 of a graph of cliques and explicit edges, all of weight 1."""

    def __init__(self, layout: BatchLayout, cliques: np.ndarray, edges: EdgeList) -> None:
        is_between_cliques = cliques[edges[0]] != cliques[edges[1]]  # the clique sums cover the other edges
        targets, sources = edges[0][is_between_cliques], edges[1][is_between_cliques]
        clique_sizes, edge_counts = np.bincount(cliques), np.bincount(targets, minlength=layout.row_count)
        scale = ((clique_sizes[cliques] + edge_counts) ** -0.5).astype(np.float32)
        rows_by_clique = np.argsort(cliques, kind="stable")

        def build_bags(rows: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> tuple[Tensor, ...]:
            return tuple(map(layout.to_tensor, (rows, np.cumsum(counts) - counts, weights)))

        self._clique_bags = build_bags(rows_by_clique, clique_sizes, scale[rows_by_clique])
        self._edge_bags = build_bags(sources, edge_counts, scale[targets] * scale[sources])
        self._cliques, self._scale = layout.to_tensor(cliques), layout.to_tensor(scale)[:, None]

    def __call__(self, x: Tensor) -> Tensor:
        return _SymmetricProduct.apply(x, self)

    def multiply_detached(self, x: Tensor) -> Tensor:
        x = x.detach().contiguous()
        clique_sums = _sum_bags(x, *self._clique_bags).index_select(0, self._cliques)
        return _sum_bags(x, *self._edge_bags).addcmul_(clique_sums, self._scale)


def _sum_bags(x: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, x, offsets, mode="sum", per_sample_weights=weights)


class _SymmetricProduct(torch.autograd.Function):
    """The matrix is symmetric, so the backward pass repeats the product and needs no saved activations."""

    @staticmethod
    def forward(context: Any, x: Tensor, adjacency: UnweightedAdjacency) -> Tensor:
        context.adjacency = adjacency
        return adjacency.multiply_detached(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.adjacency.multiply_detached(gradient), None


class LearnedAdjacency:
    """The normalized adjacency in which the AOI edge (i, j) has weight `factors[i] · factors[j]` (Table III).

    Low-rank weights need only one clique sum per factor. Self-loops and temporal edges have weight 1.
    """

    def __init__(self, layout: BatchLayout, cliques: np.ndarray, edges: EdgeList, factors: Tensor) -> None:
        self._cliques, self._clique_count = layout.to_tensor(cliques), int(cliques.max()) + 1
        self._factors = factors
        self_loops = np.arange(layout.row_count)
        self._targets, self._sources = (layout.to_tensor(np.r_[endpoints, self_loops]) for endpoints in edges)
        # An explicit edge within a clique supplies the difference between 1 and its learned weight.
        is_within_clique = self._cliques[self._targets] == self._cliques[self._sources]
        learned_weights = (factors[self._targets] * factors[self._sources]).sum(1, True)
        self._edge_weights = 1 - is_within_clique[:, None] * learned_weights
        self._scale = self._sum_neighbors(factors.new_ones(layout.row_count, 1)).rsqrt()

    def __call__(self, x: Tensor) -> Tensor:
        return self._scale * self._sum_neighbors(self._scale * x)

    def _sum_neighbors(self, x: Tensor) -> Tensor:
        factors = self._factors[:, :, None]
        terms = factors * x[:, None]
        clique_sums = terms.new_zeros(self._clique_count, *terms.shape[1:]).index_add_(
            0, self._cliques, terms
        )
        sums = (factors * clique_sums.index_select(0, self._cliques)).sum(dim=1)
        return sums.index_add(0, self._targets, self._edge_weights * x.index_select(0, self._sources))
