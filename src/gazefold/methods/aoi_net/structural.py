"""The structural expert: a GCN over temporal and same-AOI edges (§III-C)."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from gazefold.methods.aoi_net.graph import (
    LearnedAdjacency,
    UnweightedAdjacency,
    assign_aoi_cliques,
    build_knn_edges,
    build_temporal_edges,
)
from gazefold.methods.aoi_net.layout import Batch
from gazefold.methods.aoi_net.settings import Settings

_FACTOR_COUNT = 4


class HalfDropout(nn.Module):
    """Dropout with p = 0.5. One 64-bit draw masks eight elements, which beats `nn.Dropout` on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        random_bits = torch.empty(x.numel() // 8 + 1, dtype=torch.int64, device=x.device).random_()
        return x * (random_bits.view(torch.uint8)[: x.numel()] & 2).view_as(x).to(x.dtype)


class StructuralExpert(nn.Module):
    def __init__(self, input_size: int, output_size: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        widths = [input_size, *[output_size // 2] * (settings.graph_layers - 1), output_size]
        self.layers = nn.ModuleList(_create_graph_layer(*pair) for pair in pairwise(widths))
        self.dropout = HalfDropout()
        if settings.edges in ("dynamic", "weighted"):
            self.factors = nn.Linear(input_size, _FACTOR_COUNT)
            # Both variants are initialized to the full AOI graph.
            nn.init.normal_(self.factors.weight, std=0.01)
            nn.init.zeros_(self.factors.bias)
            self.factors.bias.data[0] = 0.2 if settings.edges == "dynamic" else 0

    def forward(self, batch: Batch, g: Tensor) -> Tensor:
        adjacency = self._build_adjacency(batch, g)
        for depth, layer in enumerate(self.layers):
            g = layer(adjacency(self.dropout(g) if depth else g)).relu_()  # Eq. 12
        return batch.layout.pool_mean(g)

    def _build_adjacency(self, batch: Batch, x: Tensor) -> UnweightedAdjacency | LearnedAdjacency:
        layout, edges = batch.layout, self.settings.edges
        if edges == "temporal":
            return UnweightedAdjacency(layout, np.arange(layout.row_count), build_temporal_edges(layout))
        if edges == "knn":
            knn_edges = build_knn_edges(layout, batch.position_px, self.settings.neighbours)
            return UnweightedAdjacency(layout, np.arange(layout.row_count), knn_edges)
        cliques = assign_aoi_cliques(layout, batch.aoi)
        if edges == "aoi":
            return UnweightedAdjacency(layout, cliques, build_temporal_edges(layout))
        return LearnedAdjacency(layout, cliques, build_temporal_edges(layout), self.compute_edge_factors(x))

    def compute_edge_factors(self, x: Tensor) -> Tensor:
        if self.settings.edges == "weighted":
            return self.factors(x).sigmoid() * (2 / _FACTOR_COUNT**0.5)
        # Each fixation gets a learned category, and AOI edges join only fixations of the same category.
        soft = self.factors(x).softmax(dim=1)
        hard = nn.functional.one_hot(soft.argmax(dim=1), _FACTOR_COUNT)
        return hard + (soft - soft.detach())  # a straight-through gradient


def _create_graph_layer(input_size: int, output_size: int) -> nn.Linear:
    layer = nn.Linear(input_size, output_size)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
