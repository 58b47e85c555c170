"""A member's network (the paper's Figure 3), and its Grad-CAM maps."""

import copy
import math
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gazefold.methods._torch.backbones import load_backbone, normalize_pixels

_HIDDEN_WIDTH = 512
_DROPOUT_RATE = 0.5


class Trunk(nn.Module):
    """Maps uint8 NHWC crops to the backbone's last feature maps, also NHWC."""

    # If true, BatchNorm keeps its pretrained running statistics. Its affine parameters still train.
    freezes_batch_statistics = False

    def __init__(self, backbone: Any, image_px: int | None) -> None:
        super().__init__()
        self.backbone = backbone.to(memory_format=torch.channels_last)
        config = backbone.pretrained_cfg
        self.input_size = (
            image_px if image_px and not config.get("fixed_input_size") else config["input_size"][1]
        )

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.freezes_batch_statistics)

    def forward(self, crops: Tensor) -> Tensor:
        images = normalize_pixels(crops, self.backbone)
        if images.shape[-1] != self.input_size:
            images = interpolate(images, self.input_size, mode="bilinear", antialias=True)
        maps = self.backbone.forward_features(images)
        if maps.ndim == 3:  # transformer output: prefix tokens, then patch tokens
            size = math.isqrt(maps.shape[1] - getattr(self.backbone, "num_prefix_tokens", 0))
            return maps[:, -size * size :].unflatten(1, (size, size))
        return maps if getattr(self.backbone, "output_fmt", None) == "NHWC" else maps.permute(0, 2, 3, 1)


@lru_cache(maxsize=12)
def load_cached_trunk(network: str, weights: str, image_px: int | None, fingerprint: str = "") -> Trunk:
    """Load a shared, read-only CPU trunk. `fingerprint` invalidates it when the checkpoint changes."""
    return Trunk(load_backbone(network, weights), image_px).eval().requires_grad_(False)


def copy_trainable_trunk(shared: Trunk) -> Trunk:
    return copy.deepcopy(shared).requires_grad_(True)


def copy_trunk_structure(shared: Trunk) -> Trunk:
    """Copy the modules but share the parameters, which may be replaced but not modified in place."""
    return copy.deepcopy(shared, {id(tensor): tensor for tensor in shared.parameters()})


class Head(nn.Module):
    """Maps pooled features to two logits. With `as_published`, `mean` stays 0 and `deviation` 1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("deviation", torch.ones(feature_count))
        self.dense = nn.Linear(feature_count, _HIDDEN_WIDTH)
        self.dropout = nn.Dropout(_DROPOUT_RATE)
        self.output = nn.Linear(_HIDDEN_WIDTH, 2)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.output(self.dropout(self.dense((pooled - self.mean) / self.deviation).relu()))


def pool_feature_maps(maps: Tensor) -> Tensor:
    return maps.mean(dim=(1, 2))


def compute_grad_cam(head: Head, maps: Tensor, size: int) -> np.ndarray:
    """Compute Grad-CAM of the log odds without the ReLU, as photographs × size × size.

    Pooling gives every cell of a map the same gradient, so only the head is differentiated.
    """
    with torch.enable_grad():
        pooled = pool_feature_maps(maps).requires_grad_()
        logits = head(pooled)
        (gradient,) = torch.autograd.grad((logits[:, 1] - logits[:, 0]).sum(), pooled)
    heatmaps = torch.einsum("nyxc,nc->nyx", maps, gradient)
    return interpolate(heatmaps[:, None], size, mode="bilinear")[:, 0].cpu().numpy()
