"""A batch of packed sequences on a device. There is no padding, and so no mask."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gazefold.methods._torch.batches import copy_to_device


class BatchLayout:
    """The mapping between the rows of a batch, one per fixation, and its sequences."""

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self.starts = np.cumsum(lengths) - lengths
        self.sequence_indices = np.repeat(np.arange(len(lengths)), lengths)
        self.row_count = len(self.sequence_indices)
        # For each row, the number of fixations that precede and follow it in its sequence.
        self.preceding_counts = np.arange(self.row_count) - self.starts[self.sequence_indices]
        self.following_counts = lengths[self.sequence_indices] - 1 - self.preceding_counts
        self._pooling_indices = self.to_tensor(self.sequence_indices)

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return copy_to_device(array, self.device)

    def pool_mean(self, x: Tensor) -> Tensor:
        sums = x.new_zeros(len(self.lengths), x.shape[1]).index_add_(0, self._pooling_indices, x)
        return sums / self.to_tensor(self.lengths)[:, None]

    def pool_max(self, x: Tensor) -> Tensor:
        index = self._pooling_indices[:, None].expand_as(x)
        return x.new_empty(len(self.lengths), x.shape[1]).scatter_reduce(
            0, index, x, "amax", include_self=False
        )


@dataclass(frozen=True)
class Batch:
    layout: BatchLayout
    # One row per fixation. The two inputs differ only in the variants of Table II.
    temporal_input: Tensor
    structural_input: Tensor
    aoi: np.ndarray
    position_px: np.ndarray
    # Indices into the stimulus embedding, if the model has one.
    stimulus: Tensor | None = None
