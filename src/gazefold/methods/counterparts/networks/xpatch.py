"""xPatch (Stitsyuk & Choi, 2025): a linear stream for the trend, and a patch CNN for the remainder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gazefold.methods.counterparts.inputs import LENGTH_MULTIPLE, InputProfile
from gazefold.methods.counterparts.networks.layers import build_classifier

_SMOOTHING_FACTOR = 0.3
_PATCH_LENGTH = LENGTH_MULTIPLE
_PATCH_STRIDE = _PATCH_LENGTH // 2


def build_ema_matrix(length: int) -> Tensor:
    """Build the matrix of the exponential moving average s₀ = x₀, sₜ = α xₜ + (1 − α) sₜ₋₁."""
    steps = torch.arange(length)
    decays = ((1 - _SMOOTHING_FACTOR) ** (steps[:, None] - steps)).tril()
    return decays * torch.where(steps == 0, 1, _SMOOTHING_FACTOR)


class SeasonalStream(nn.Module):
    """A depthwise separable CNN on overlapping patches, which act as its channels."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        count, size = length // _PATCH_STRIDE, _PATCH_LENGTH**2

        def append_activation(layer: nn.Module) -> nn.Module:
            return nn.Sequential(layer, nn.GELU(), nn.BatchNorm1d(count))

        self.embed = append_activation(nn.Linear(_PATCH_LENGTH, size))
        self.depthwise = append_activation(
            nn.Conv1d(count, count, _PATCH_LENGTH, _PATCH_LENGTH, groups=count)
        )
        self.skip = nn.Linear(size, _PATCH_LENGTH)
        self.pointwise = append_activation(nn.Conv1d(count, count, 1))
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(count * _PATCH_LENGTH, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, series: Tensor) -> Tensor:
        patches = self.embed(pad(series, (0, _PATCH_STRIDE)).unfold(1, _PATCH_LENGTH, _PATCH_STRIDE))
        return self.head(self.pointwise(self.depthwise(patches) + self.skip(patches)))


def _build_trend_stream(length: int, width: int) -> nn.Module:
    """Build linear layers with average pooling and layer normalization, and no activation function."""
    return nn.Sequential(
        *(nn.Linear(length, 4 * width), nn.AvgPool1d(2), nn.LayerNorm(2 * width)),
        *(nn.Linear(2 * width, width), nn.AvgPool1d(2), nn.LayerNorm(width // 2)),
        nn.Linear(width // 2, width),
    )


class XPatchNetwork(nn.Module):
    """All channels pass through the same streams independently. Only the classifier combines them."""

    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__()
        self.ema = nn.Buffer(build_ema_matrix(profile.length), persistent=False)
        self.seasonal = SeasonalStream(profile.length, width)
        self.trend = _build_trend_stream(profile.length, width)
        self.merge = nn.Linear(2 * width, width)
        self.classifier = build_classifier(profile.channel_count * width)

    def forward(self, x: Tensor) -> Tensor:
        series = x.mT.flatten(0, 1)
        trend = series @ self.ema.T
        streams = torch.cat([self.seasonal(series - trend), self.trend(trend)], dim=1)
        return self.classifier(self.merge(streams).unflatten(0, (len(x), -1)))
