"""The two experts, their gate and the classifier (§III-D)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gazefold.methods.aoi_net.layout import Batch
from gazefold.methods.aoi_net.settings import Settings
from gazefold.methods.aoi_net.structural import HalfDropout, StructuralExpert
from gazefold.methods.aoi_net.temporal import TemporalExpert, TransformerExpert

_WIDTH = 128
_HIDDEN_WIDTH = 64
_STIMULUS_WIDTH = 8


class NetworkOutput(NamedTuple):
    logits: Tensor
    embedding: Tensor
    # The weights of the temporal and the structural expert.
    gate: Tensor


class AOINet(nn.Module):
    def __init__(
        self, settings: Settings, feature_count: int, aoi_count: int = 0, stimulus_count: int = 0
    ) -> None:
        """`aoi_count` is the number of AOI indicator columns in the temporal expert's input."""
        super().__init__()
        if settings.stimulus:
            # Index 0 is any stimulus that was not in the training set. Its embedding stays zero.
            self.stimuli = nn.Embedding(stimulus_count + 1, _STIMULUS_WIDTH, padding_idx=0)
            nn.init.zeros_(self.stimuli.weight)
            feature_count += _STIMULUS_WIDTH
        self.temporal = (
            TransformerExpert(feature_count + aoi_count, _WIDTH)
            if settings.temporal == "transformer"
            else TemporalExpert(feature_count + aoi_count, _WIDTH, settings.kernel_size)
        )
        self.structural = (
            None if settings.edges == "none" else StructuralExpert(feature_count, _WIDTH, settings)
        )
        self.gate = None
        if settings.has_gate:
            self.gate = nn.Sequential(
                nn.Linear(2 * _WIDTH, _HIDDEN_WIDTH), nn.ReLU(), nn.Linear(_HIDDEN_WIDTH, 2)
            )
        self.head = nn.Sequential(
            nn.Linear(_WIDTH, _HIDDEN_WIDTH), nn.ReLU(), HalfDropout(), nn.Linear(_HIDDEN_WIDTH, 2)
        )

    def forward(self, batch: Batch) -> NetworkOutput:
        sequence, nodes = batch.temporal_input, batch.structural_input
        if batch.stimulus is not None:
            embedded_stimulus = self.stimuli(batch.stimulus)
            sequence, nodes = (
                torch.cat([sequence, embedded_stimulus], dim=1),
                torch.cat([nodes, embedded_stimulus], dim=1),
            )
        h = self.temporal(batch.layout, sequence)
        if self.structural is None:
            return NetworkOutput(self.head(h), h, torch.eye(1, 2, device=h.device).expand(len(h), 2))
        g = self.structural(batch, nodes)
        if self.gate is None:
            omega = h.new_full((len(h), 2), 0.5)
        else:
            omega = self.gate(torch.cat([h, g], dim=1)).softmax(dim=1)
        z = omega[:, :1] * h + omega[:, 1:] * g  # Eq. 13
        return NetworkOutput(self.head(z), z, omega)
