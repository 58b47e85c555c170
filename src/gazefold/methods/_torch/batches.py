"""Batch sampling and indexing of participants' arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

# An array is preloaded if it fits in this fraction of free GPU memory or, without CUDA, in this many bytes.
_MAX_GPU_MEMORY_FRACTION = 0.3
_MAX_PRELOAD_BYTES = 256 << 20


def split_into_batches(indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return [indices[start : start + batch_size] for start in range(0, len(indices), batch_size)]


def copy_to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy without blocking on CUDA, where a blocking copy waits for all queued kernels."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def sample_balanced_indices(
    sample_counts: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw one epoch of sample indices with replacement (GLCF-Net paper, §2.4.3).

    `sample_counts` and `labels` have one entry per participant. Classes are equally likely, and so are the
    participants within a class.
    """
    weights = np.repeat(1 / (sample_counts * np.bincount(labels)[labels]), sample_counts)
    return rng.choice(len(weights), len(weights), p=weights / weights.sum())


class ConcatenatedArray:
    """The array `name` of several participants, concatenated on axis 0. Indexing gives a tensor on `device`.

    Data too large to preload are read per batch from the source arrays, which may be memory-mapped.
    """

    def __init__(
        self, participants: Sequence[Mapping[str, np.ndarray]], name: str, device: torch.device
    ) -> None:
        self._participants, self._name, self._device = participants, name, device
        sizes = [(len(arrays[name]), arrays[name].nbytes) for arrays in participants]
        self.sample_counts, byte_counts = np.array(sizes).T
        self.participant_indices = np.repeat(np.arange(len(participants)), self.sample_counts)
        self.offsets = np.cumsum(self.sample_counts) - self.sample_counts
        max_bytes = (
            _MAX_GPU_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[0]
            if device.type == "cuda"
            else _MAX_PRELOAD_BYTES
        )
        self._preloaded = None
        if byte_counts.sum() <= max_bytes:
            self._preloaded = torch.cat(
                [torch.tensor(arrays[name], device=device) for arrays in participants]
            )

    def __len__(self) -> int:
        return len(self.participant_indices)

    def __getitem__(self, indices: np.ndarray) -> Tensor:
        if self._preloaded is not None:
            return self._preloaded.index_select(0, copy_to_device(indices, self._device))
        participant_indices, first_array = (
            self.participant_indices[indices],
            self._participants[0][self._name],
        )
        batch = np.empty((len(indices), *first_array.shape[1:]), first_array.dtype)
        for index in np.unique(participant_indices):
            mask = participant_indices == index
            batch[mask] = self._participants[index][self._name][indices[mask] - self.offsets[index]]
        return copy_to_device(batch, self._device)
