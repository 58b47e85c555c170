"""TimesNet (Wu et al., 2023): 2D convolutions on a sequence that is folded at its dominant periods."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, pad

from gazefold.methods.counterparts.inputs import PERIOD_COUNT, InputProfile
from gazefold.methods.counterparts.networks.layers import (
    StepEmbedding,
    build_classifier,
    compute_amplitudes,
)

_KERNEL_SIZES = (1, 3)
_BLOCK_COUNT = 2


def build_fold_matrices(length: int) -> Tensor:
    """Build a (steps · taps) × steps matrix for each frequency from 1 to `length // 2`.

    It selects each step's 2D neighborhood when the sequence is folded into rows of one period. Unlike a
    reshape, it lets each sequence of a batch have its own periods.
    """
    periods = (length // torch.arange(1, length // 2 + 1))[:, None, None, None]
    steps, offsets = torch.arange(length), torch.arange(_KERNEL_SIZES[-1]) - _KERNEL_SIZES[-1] // 2
    rows = steps[:, None, None] // periods + offsets[:, None]
    columns = steps[:, None, None] % periods + offsets
    sources = (rows * periods + columns).where((columns >= 0) & (columns < periods), -1)
    return (sources.flatten(1)[..., None] == steps).float()


class Inception(nn.Module):
    """The mean of 2D convolutions of several sizes, computed as one convolution with their mean kernel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv2d(width, width, size) for size in _KERNEL_SIZES)

    def forward(self, x: Tensor, folds: Tensor) -> Tensor:
        branches = cast("list[nn.Conv2d]", self.branches)
        kernels = [
            pad(branch.weight, [(_KERNEL_SIZES[-1] - branch.kernel_size[0]) // 2] * 4) for branch in branches
        ]
        kernel = torch.stack(kernels).mean(dim=0).permute(0, 2, 3, 1).flatten(1)
        bias = torch.stack([cast("Tensor", branch.bias) for branch in branches]).mean(dim=0)
        return linear((folds @ x).unflatten(-2, (x.shape[-2], -1)).flatten(-2), kernel, bias)


class TimesBlock(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.folds = nn.Buffer(build_fold_matrices(length), persistent=False)
        self.first, self.second, self.norm = Inception(width), Inception(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        amplitudes, indices = compute_amplitudes(x)[:, 1:].topk(PERIOD_COUNT)
        folds = self.folds.index_select(0, indices.flatten()).unflatten(0, indices.shape)
        by_period = self.second(gelu(self.first(x[:, None], folds)), folds)
        return self.norm(x + (by_period * amplitudes.softmax(dim=1)[..., None, None]).sum(dim=1))


class TimesNetNetwork(nn.Sequential):
    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__(
            StepEmbedding(profile, width),
            *(TimesBlock(profile.length, width) for _ in range(_BLOCK_COUNT)),
            build_classifier(profile.length * width),
        )
