"""The temporal expert: residual convolutions over consecutive fixations (§III-B), or a Transformer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from gazefold.methods._torch.devices import get_autocast_dtype
from gazefold.methods.aoi_net.layout import BatchLayout

_DILATIONS = (1, 2, 4)
# bfloat16 matrix products are compiled per shape, so row counts are rounded up to few distinct values.
_MIN_ROW_MULTIPLE = 32


def build_window_indices(layout: BatchLayout, kernel_size: int, dilation: int) -> Tensor:
    """Return the rows that a centered kernel reads at each fixation. Index `row_count` is zero padding."""
    row_count = layout.row_count
    row_multiple = max(_MIN_ROW_MULTIPLE, 1 << max(row_count.bit_length() - 5, 0))
    indices = np.full((-(-row_count // row_multiple) * row_multiple, kernel_size), row_count)
    offsets = (np.arange(kernel_size) - kernel_size // 2) * dilation
    is_in_sequence = (offsets >= -layout.preceding_counts[:, None]) & (
        offsets <= layout.following_counts[:, None]
    )
    np.add(np.arange(row_count)[:, None], offsets, out=indices[:row_count], where=is_in_sequence)
    return layout.to_tensor(indices)


def _gather_windows(x: Tensor, window_indices: Tensor, dtype: torch.dtype) -> Tensor:
    padded = x.new_empty(len(x) + 1, x.shape[1], dtype=dtype)
    padded[:-1], padded[-1] = x, 0
    return padded.index_select(0, window_indices.view(-1)).view(len(window_indices), -1)


class _ConvolutionFunction(torch.autograd.Function):
    """A gather and a matrix product. The backward pass uses the flipped kernel, which avoids a scatter."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, window_indices: Tensor, dtype: torch.dtype
    ) -> Tensor:
        windows, weight = _gather_windows(x, window_indices, dtype), weight.to(dtype)
        context.save_for_backward(windows, weight, window_indices)
        return (windows @ weight.flatten(0, 1))[: len(x)].to(x.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        windows, weight, window_indices = context.saved_tensors
        kernel_size, _, output_size = weight.shape
        gradient_windows = _gather_windows(gradient, window_indices, weight.dtype)
        padded_gradient = gradient_windows.view(len(window_indices), kernel_size, output_size)[
            :, kernel_size // 2
        ]
        weight_gradient = (windows.T @ padded_gradient.contiguous()).view_as(weight).to(gradient.dtype)
        if not context.needs_input_grad[0]:
            return None, weight_gradient, None, None
        input_gradient = gradient_windows @ weight.flip(0).transpose(0, 1).flatten(1).T
        return input_gradient[: len(gradient)].to(gradient.dtype), weight_gradient, None, None


class PackedConvolution(nn.Module):
    """`weight` has shape (kernel_size, input_size, output_size). BatchNorm follows, so there is no bias."""

    def __init__(self, input_size: int, output_size: int, kernel_size: int) -> None:
        super().__init__()
        bound = (input_size * kernel_size) ** -0.5  # as in torch.nn.Conv1d
        self.weight = nn.Parameter(torch.empty(kernel_size, input_size, output_size).uniform_(-bound, bound))

    def forward(self, x: Tensor, window_indices: Tensor) -> Tensor:
        # Inference uses full precision, so that a score does not depend on the batch.
        dtype = get_autocast_dtype(x.device) if self.training else x.dtype
        return _ConvolutionFunction.apply(x, self.weight, window_indices, dtype)


class ResidualBlock(nn.Module):
    def __init__(self, input_size: int, output_size: int, kernel_size: int, dilation: int) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.convolution = PackedConvolution(input_size, output_size, kernel_size)
        self.norm = nn.BatchNorm1d(output_size)
        self.skip = nn.Identity() if input_size == output_size else nn.Linear(input_size, output_size)

    def forward(self, layout: BatchLayout, h: Tensor) -> Tensor:
        convolved = self.convolution(h, build_window_indices(layout, self.kernel_size, self.dilation))
        return self.norm(convolved).relu_() + self.skip(h)  # Eq. 3


class TemporalExpert(nn.Module):
    def __init__(self, input_size: int, output_size: int, kernel_size: int) -> None:
        super().__init__()
        widths = (input_size, output_size // 2, output_size, output_size)
        self.blocks = nn.ModuleList(
            ResidualBlock(widths[index], widths[index + 1], kernel_size, dilation)
            for index, dilation in enumerate(_DILATIONS)
        )

    def forward(self, layout: BatchLayout, h: Tensor) -> Tensor:
        for block in self.blocks:
            h = block(layout, h)
        return layout.pool_max(h)


class TransformerExpert(nn.Module):
    """Self-attention over the whole sequence (§IV-G), with about as many parameters as `TemporalExpert`."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        width = output_size // 2
        self.embed, self.project = nn.Linear(input_size, width), nn.Linear(width, output_size)
        self.blocks = nn.ModuleList(_AttentionBlock(width) for _ in range(2))

    def forward(self, layout: BatchLayout, x: Tensor) -> Tensor:
        h = self.embed(x)
        frequencies = 10_000 ** -np.linspace(0, 1, h.shape[1] // 2, endpoint=False)
        angles = layout.to_tensor((layout.preceding_counts[:, None] * frequencies).astype(np.float32))
        h = h + torch.cat([angles.sin(), angles.cos()], dim=1)
        buckets = _build_length_buckets(layout)
        for block in self.blocks:
            h = block(h, buckets)
        return layout.pool_max(self.project(h))


def _build_length_buckets(layout: BatchLayout) -> list[Tensor]:
    """Group sequences by floor(log2(length)) into matrices of row indices, padded with `row_count`."""
    bucket_keys, buckets = np.log2(layout.lengths).astype(int), []
    for key in np.unique(bucket_keys):
        lengths, starts = layout.lengths[bucket_keys == key, None], layout.starts[bucket_keys == key, None]
        steps = np.arange(lengths.max())
        buckets.append(layout.to_tensor(np.where(steps < lengths, starts + steps, layout.row_count)))
    return buckets


class _AttentionBlock(nn.Module):
    def __init__(self, width: int, head_count: int = 4) -> None:
        super().__init__()
        self.head_count = head_count
        # The query-key-value and output projections. Saved models store these attribute names.
        self.roles = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, h: Tensor, buckets: list[Tensor]) -> Tensor:
        qkv, attended = pad(self.roles(h), (0, 0, 0, 1)), h.new_zeros(len(h) + 1, h.shape[1])
        for rows in buckets:
            bucket_qkv = qkv.index_select(0, rows.view(-1)).view(*rows.shape, 3, self.head_count, -1)
            query, key, value = bucket_qkv.permute(2, 0, 3, 1, 4)
            output = scaled_dot_product_attention(query, key, value, (rows < len(h))[:, None, None])
            attended = attended.index_add(0, rows.view(-1), output.transpose(1, 2).reshape(rows.numel(), -1))
        h = h + self.mix(attended[:-1])
        return h + self.feed_forward(h)
