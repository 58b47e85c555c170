"""3×3 convolutions that multiply each unique token by the kernel once.

Most of a scanpath image is blank, and identical patches have identical tokens. After the first convolution,
positions with identical 3×3 neighborhoods do too. An output is a sum of nine token-by-tap products, so the
products of the unique tokens determine it. The result is the full, exact feature map, so BatchNorm statistics
equal those of the dense convolution.
"""

from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag, linear

from gazefold.methods.glcf.network import Convolution, convolve_dense

_TAP_COUNT = 9
_PADDING_ID = -1
# Each new matrix shape compiles a kernel and fragments the heap, so row counts are rounded up.
_ROW_MULTIPLE = 64
# Above this fraction of unique tokens, the dense convolution is at least as fast.
MAX_UNIQUE_FRACTION = 0.85


def build_convolutions(keys: np.ndarray) -> tuple[Convolution, Convolution]:
    """Build both convolutions for a batch. `keys` (batch × rows × columns) are equal for equal patches."""
    first = _TokenIndex(keys.ravel(), keys.shape)
    # A neighborhood viewed as one void scalar sorts much faster than a row.
    second = _TokenIndex(first.neighborhoods.view(f"V{first.neighborhoods[0].nbytes}").ravel(), keys.shape)
    return first.select_convolution(), second.select_convolution()


class _TokenIndex:
    """The first position of each unique token, and the token IDs in each position's 3×3 neighborhood."""

    def __init__(self, keys: np.ndarray, shape: tuple[int, ...]) -> None:
        _, positions, token_ids = np.unique(keys, return_index=True, return_inverse=True)
        self.unique_positions = np.pad(positions, (0, -len(positions) % _ROW_MULTIPLE))
        padded = np.pad(
            token_ids.astype(np.int32).reshape(shape), ((0, 0), (1, 1), (1, 1)), constant_values=_PADDING_ID
        )
        self.neighborhoods = sliding_window_view(padded, (3, 3), axis=(1, 2)).reshape(-1, _TAP_COUNT).copy()

    def select_convolution(self) -> Convolution:
        is_dense = len(self.unique_positions) > MAX_UNIQUE_FRACTION * len(self.neighborhoods)
        return convolve_dense if is_dense else self._convolve_unique

    def _convolve_unique(self, x: Tensor, kernel: Tensor) -> Tensor:
        batch_size, width, row_count, column_count = x.shape
        tokens = (
            x.permute(0, 2, 3, 1).reshape(-1, width).index_select(0, torch.from_numpy(self.unique_positions))
        )
        products = linear(tokens, kernel.view(-1, width))
        sums = _SumRows.apply(products.view(-1, kernel.shape[2]), self._build_selection_matrix())
        return sums.view(batch_size, row_count, column_count, -1).permute(0, 3, 1, 2)

    def _build_selection_matrix(self) -> sparse.csr_array:
        """Build the boolean positions × products matrix that selects the terms of each output."""
        in_bounds = self.neighborhoods != _PADDING_ID
        indices = (self.neighborhoods * _TAP_COUNT + np.arange(_TAP_COUNT))[in_bounds]
        offsets = np.r_[0, in_bounds.sum(axis=1).cumsum()]
        shape = len(self.neighborhoods), len(self.unique_positions) * _TAP_COUNT
        return sparse.csr_array((np.ones(len(indices), bool), indices, offsets), shape)


class _SumRows(torch.autograd.Function):
    """`selection @ rows`. PyTorch's backward pass of `embedding_bag` is slow and accumulates in bfloat16."""

    @staticmethod
    def forward(context: Any, rows: Tensor, selection: sparse.csr_array) -> Tensor:
        context.selection = selection
        return _sum_rows(rows, selection)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _sum_rows(gradient.contiguous(), context.selection.T.tocsr()), None


def _sum_rows(rows: Tensor, selection: sparse.csr_array) -> Tensor:
    indices, offsets = torch.from_numpy(selection.indices), torch.from_numpy(selection.indptr)
    return embedding_bag(indices, rows.detach(), offsets, mode="sum", include_last_offset=True)
