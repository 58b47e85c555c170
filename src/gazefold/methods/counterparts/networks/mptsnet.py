"""MPTSNet (Mu et al., 2025): local convolutions within periodic segments, and attention between them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gazefold.methods.counterparts.inputs import InputProfile
from gazefold.methods.counterparts.networks.layers import (
    AttentionLayer,
    StepConvolution,
    StepEmbedding,
    build_classifier,
    compute_amplitudes,
    create_embedding,
)

_KERNEL_SIZES = (1, 3, 5, 7)


class LocalExtractor(nn.Module):
    """Convolutions of several sizes, followed by channel and step attention (CBAM)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        branch_width = width // len(_KERNEL_SIZES)
        self.branches = nn.ModuleList(StepConvolution(width, branch_width, size) for size in _KERNEL_SIZES)
        self.channel_attention = nn.Sequential(
            nn.Linear(width, branch_width), nn.ReLU(), nn.Linear(branch_width, width)
        )
        self.step_attention = StepConvolution(2, 1, 7)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([branch(x) for branch in self.branches], dim=2).relu()
        x = x * self.channel_attention(_pool_mean_and_max(x, dim=1)).sum(dim=1, keepdim=True).sigmoid()
        return x * self.step_attention(_pool_mean_and_max(x, dim=2)).sigmoid()


def _pool_mean_and_max(x: Tensor, dim: int) -> Tensor:
    return torch.stack([x.mean(dim), x.amax(dim)], dim)


class PeriodicScale(nn.Module):
    """Attention between the segments of one period. Each whole segment is a token."""

    def __init__(self, length: int, period: int, width: int) -> None:
        super().__init__()
        self.period = period
        self.embed, self.restore = nn.Linear(period * width, width), nn.Linear(width, period * width)
        self.positions = create_embedding(-(-length // period), width)
        self.attention = AttentionLayer(width)

    def forward(self, x: Tensor, local_extractor: nn.Module) -> Tensor:
        batch_size, length, width = x.shape
        segments = pad(x, (0, 0, 0, -length % self.period)).reshape(-1, self.period, width)
        local = (segments + local_extractor(segments)).reshape(batch_size, -1, self.period * width)
        tokens = self.attention(self.embed(local) + self.positions)
        return (local + self.restore(tokens)).view(batch_size, -1, width)[:, :length]


class MptsNetwork(nn.Module):
    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__()
        self.embed = StepEmbedding(profile, width)
        self.frequencies = nn.Buffer(torch.tensor(profile.frequencies), persistent=False)
        self.local_extractor = LocalExtractor(width)
        self.scales = nn.ModuleList(
            PeriodicScale(profile.length, profile.length // frequency, width)
            for frequency in profile.frequencies
        )
        self.step_attention, self.norm = AttentionLayer(width), nn.LayerNorm(width)
        self.classifier = build_classifier(profile.length * width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        weights = compute_amplitudes(x).index_select(1, self.frequencies).softmax(dim=1)
        by_period = torch.stack([scale(x, self.local_extractor) for scale in self.scales], dim=1)
        periodic = (by_period * weights[..., None, None]).sum(dim=1)
        return self.classifier(self.norm(x + periodic + self.step_attention(x)))
