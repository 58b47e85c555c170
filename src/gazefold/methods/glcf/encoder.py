"""The frozen backbone, whose outputs are computed once per image and cached."""

import hashlib
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from timm.models import VisionTransformer
from torch import Tensor

from gazefold.exceptions import InputError
from gazefold.methods._torch.backbones import load_backbone, normalize_pixels
from gazefold.methods._torch.batches import split_into_batches
from gazefold.methods._torch.devices import use_deterministic_algorithms, use_mixed_precision
from gazefold.methods._torch.memory import retain_freed_memory
from gazefold.methods._torch.weights import compute_weights_fingerprint

_BATCH_SIZE = 16


@lru_cache(maxsize=1)
def _load_frozen_backbone(name: str, weights: str, fingerprint: tuple[str, ...], device: torch.device) -> Any:
    """`fingerprint` invalidates the memoized network when the checkpoint file changes."""
    backbone = load_backbone(name, weights).requires_grad_(False)
    return backbone.to(device, memory_format=torch.channels_last)


class Encoder:
    """Maps images to `features`, one row per image. If `with_tokens` is true, a ViT also gives:

    - `tokens`: its output for each patch, images × rows × columns × width;
    - `patches`: the embedding of each unique patch;
    - `patch_rows`: each patch's row index in `patches`;
    - `patch_keys`: a hash of each patch's pixels, comparable across participants.
    """

    def __init__(
        self, name: str, weights: str, device: torch.device, mixed_precision: bool, with_tokens: bool
    ) -> None:
        fingerprint = tuple(compute_weights_fingerprint(name, weights))
        self._backbone = _load_frozen_backbone(name, weights, fingerprint, device)
        self._device, self._mixed_precision, self._with_tokens = device, mixed_precision, with_tokens
        if with_tokens and not isinstance(self._backbone, VisionTransformer):
            raise InputError(f'backbone = "{name}" is not a Vision Transformer, which this method requires.')
        self.input_size: int = self._backbone.pretrained_cfg["input_size"][-1]

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """Encode uint8 `pixels` of shape images × `input_size` × `input_size` × 3."""
        with retain_freed_memory(), use_deterministic_algorithms(self._device):
            batches = split_into_batches(np.arange(len(pixels)), _BATCH_SIZE)
            outputs = [self._encode_batch(pixels[indices]) for indices in batches]
            arrays = {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}
            return arrays | self._embed_patches(pixels) if self._with_tokens else arrays

    def _to_input(self, pixels: np.ndarray) -> Tensor:
        return normalize_pixels(torch.tensor(pixels, device=self._device), self._backbone)

    def _encode_batch(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        backbone = self._backbone
        with use_mixed_precision(self._device, self._mixed_precision):
            output = backbone.forward_features(self._to_input(pixels))
            tensors = {"features": backbone.forward_head(output, pre_logits=True).float()}
        if self._with_tokens:
            tokens = output[:, backbone.num_prefix_tokens :]
            tensors["tokens"] = tokens.unflatten(1, backbone.patch_embed.grid_size).half()
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def _embed_patches(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        embedding = self._backbone.patch_embed
        (row_count, column_count), (height, width) = embedding.grid_size, embedding.patch_size
        patches = pixels.reshape(-1, row_count, height, column_count, width, 3).swapaxes(2, 3)
        patches = patches.reshape(-1, height, width, 3)
        keys = np.frombuffer(b"".join(hashlib.sha256(patch).digest()[:8] for patch in patches), np.int64)
        _, unique_indices, patch_rows = np.unique(keys, return_index=True, return_inverse=True)
        batches = split_into_batches(unique_indices, _BATCH_SIZE * row_count * column_count)
        inputs = (self._to_input(patches[indices]) for indices in batches)
        tokens = torch.cat([embedding.norm(embedding.proj(batch).flatten(1)).half() for batch in inputs])
        return {
            "patches": tokens.cpu().numpy(),
            "patch_rows": patch_rows.reshape(-1, row_count, column_count),
            "patch_keys": keys.reshape(-1, row_count, column_count),
        }
