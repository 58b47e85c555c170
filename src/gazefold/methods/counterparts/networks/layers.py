"""Layers that several counterparts share. Sequences are batch × steps × width."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gazefold.methods.counterparts.inputs import InputProfile

DROPOUT_RATE = 0.1
HEAD_COUNT = 4

type Attend = Callable[[Tensor, Tensor], Tensor]


def select_top(scores: Tensor, count: int) -> Tensor:
    """Mark the `count` highest of n scores as one-hot rows: ... × n becomes ... × count × n."""
    return scores.topk(count).indices[..., None] == torch.arange(scores.shape[-1], device=scores.device)


def compute_amplitudes(x: Tensor) -> Tensor:
    """Compute each sequence's amplitude spectrum, averaged over its width, without a gradient."""
    return torch.fft.rfft(x.detach(), dim=1).abs().mean(dim=2)


def split_into_patches(x: Tensor, patch_length: int) -> Tensor:
    """Cut each channel of `x` into patches: batch × channels × patches × `patch_length`."""
    return pad(x.mT, (0, -x.shape[1] % patch_length)).unflatten(2, (-1, patch_length))


def create_embedding(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.1 * torch.randn(shape))


def build_position_encoding(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] * 10_000 ** -(torch.arange(0, width, 2) / width)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def build_feed_forward(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))


def build_classifier(input_size: int) -> nn.Module:
    """Build the head of Time-Series-Library's classifiers, which reads all tokens side by side."""
    return nn.Sequential(nn.Flatten(), nn.GELU(), nn.Dropout(DROPOUT_RATE), nn.Linear(input_size, 2))


class StepConvolution(nn.Conv1d):
    """A centered convolution along the steps."""

    def __init__(self, input_size: int, output_size: int, kernel_size: int) -> None:
        super().__init__(input_size, output_size, kernel_size, padding=kernel_size // 2)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT).mT


class StepEmbedding(nn.Module):
    """Embeds each fixation with its two neighbors, and adds a sinusoidal position encoding."""

    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__()
        self.convolution = StepConvolution(profile.channel_count, width, 3)
        self.positions = nn.Buffer(build_position_encoding(profile.length, width), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.convolution(x) + self.positions


def apply_dense_attention(scores: Tensor, values: Tensor) -> Tensor:
    return scores.softmax(dim=-1) @ values


class Attention(nn.Module):
    """Multi-head attention of `x` to `memory`. Their leading dimensions are broadcast.

    `attend` maps the scaled scores (... × heads × queries × keys) and the values to the heads' outputs.
    """

    def __init__(self, width: int, attend: Attend = apply_dense_attention) -> None:
        super().__init__()
        self.attend, self.scale = attend, (width // HEAD_COUNT) ** -0.5
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        projections = self.query(x) * self.scale, *self.key_value(memory).chunk(2, dim=-1)
        query, key, value = (part.unflatten(-1, (HEAD_COUNT, -1)).transpose(-2, -3) for part in projections)
        return self.output(self.attend(query @ key.mT, value).transpose(-2, -3).flatten(-2))


class AttentionLayer(nn.Module):
    """A post-norm Transformer layer in which `x` attends to `memory`, by default to itself."""

    def __init__(self, width: int, attend: Attend = apply_dense_attention) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(width, attend), build_feed_forward(width)
        self.attention_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        x = self.attention_norm(x + self.attention(x, x if memory is None else memory))
        return self.output_norm(x + self.feed_forward(x))
