"""Batches of encoded images, and the forward pass on a batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gazefold._utils.cache import Arrays
from gazefold.methods._torch.batches import ConcatenatedArray
from gazefold.methods.glcf.deduplicated_convolution import build_convolutions
from gazefold.methods.glcf.network import DENSE_CONVOLUTIONS, GlcfNetwork, GlcfOutput

# `features` and, for GLCF-Net, `tokens`, `patches` and `patch_keys`, each with one row per image.
Batch = dict[str, Tensor]


class EncodedImages:
    """Participants' `Encoder` outputs, concatenated. Indexing with image indices gives a `Batch`."""

    def __init__(self, participants: Sequence[Arrays], with_tokens: bool, device: torch.device) -> None:
        names = ("features", "tokens", "patch_keys") if with_tokens else ("features",)
        self._columns = {name: ConcatenatedArray(participants, name, device) for name in names}
        self.image_counts = self._columns["features"].sample_counts
        self.participant_indices = self._columns["features"].participant_indices
        self._patches = ConcatenatedArray(participants, "patches", device) if with_tokens else None
        if self._patches is not None:
            pairs = zip(participants, self._patches.offsets, strict=True)
            self._patch_rows = np.concatenate([arrays["patch_rows"] + offset for arrays, offset in pairs])

    def __len__(self) -> int:
        return len(self.participant_indices)

    def __getitem__(self, indices: np.ndarray) -> Batch:
        batch = {name: column[indices] for name, column in self._columns.items()}
        if self._patches is not None:
            patch_rows = self._patch_rows[indices]
            batch["patches"] = self._patches[patch_rows.ravel()].unflatten(0, patch_rows.shape)
        return batch


def run_glcf_network(network: GlcfNetwork, batch: Batch) -> GlcfOutput:
    """Run the forward pass. Patches are deduplicated only on a CPU: a GPU's dense convolution is faster."""
    device_type = batch["tokens"].device.type
    is_autocast = device_type in ("cpu", "cuda") and torch.is_autocast_enabled(device_type)
    dtype = torch.get_autocast_dtype(device_type) if is_autocast else torch.float32
    convolutions = (
        build_convolutions(batch["patch_keys"].numpy()) if device_type == "cpu" else DENSE_CONVOLUTIONS
    )
    return network(batch["patches"].to(dtype), batch["tokens"].to(dtype), batch["features"], convolutions)


def compute_logits(network: torch.nn.Module, batch: Batch) -> Tensor:
    if isinstance(network, GlcfNetwork):
        return run_glcf_network(network, batch).logits
    return network(batch["features"])
