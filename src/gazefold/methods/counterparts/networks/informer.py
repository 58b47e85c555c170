"""Informer's encoder (Zhou et al., 2021): ProbSparse self-attention and self-attention distilling."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, max_pool1d

from gazefold.methods.counterparts.inputs import InputProfile
from gazefold.methods.counterparts.networks.layers import (
    AttentionLayer,
    StepConvolution,
    StepEmbedding,
    apply_dense_attention,
    build_classifier,
    select_top,
)

_SAMPLING_FACTOR = 3


class ProbSparseAttention(nn.Module):
    """Only the c · ln(length) queries with the least uniform scores attend. The rest get the mean value."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.active_count = min(length, _SAMPLING_FACTOR * math.ceil(math.log(length)))
        # The keys that estimate each query's sparsity are drawn once, so that a score is reproducible.
        self.is_sampled = nn.Buffer(select_top(torch.rand(length, length), self.active_count).any(dim=1))

    def forward(self, scores: Tensor, values: Tensor) -> Tensor:
        detached = scores.detach()
        maxima = detached.where(self.is_sampled, -torch.inf).amax(dim=-1)
        sparsity = maxima - (detached * self.is_sampled).mean(dim=-1)
        is_active = select_top(sparsity, self.active_count).any(dim=-2)
        return apply_dense_attention(scores, values).where(
            is_active[..., None], values.mean(dim=-2, keepdim=True)
        )


class Distilling(nn.Module):
    """Halves the number of steps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution, self.norm = StepConvolution(width, width, 3), nn.BatchNorm1d(width)

    def forward(self, x: Tensor) -> Tensor:
        return max_pool1d(elu(self.norm(self.convolution(x).mT)), 3, stride=2, padding=1).mT


class InformerNetwork(nn.Sequential):
    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__(
            StepEmbedding(profile, width),
            AttentionLayer(width, ProbSparseAttention(profile.length)),
            Distilling(width),
            AttentionLayer(width, ProbSparseAttention(profile.length // 2)),
            build_classifier(profile.length // 2 * width),
        )
