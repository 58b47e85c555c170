"""Loading of timm backbones."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import load_state_dict
from torch import Tensor

from gazefold.exceptions import InputError, MissingDependencyError
from gazefold.methods._torch.devices import use_seed
from gazefold.methods._torch.original_vit import convert_transformers_keys, download_original_vit
from gazefold.methods._torch.weights import (
    HUB_WEIGHTS,
    ORIGINAL_VIT,
    compute_weights_fingerprint,
    resolve_checkpoint_path,
)

_PRE_LOGITS_PREFIX = "pre_logits.fc."

# huggingface_hub logs every retry; the final error is sufficient.
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def load_backbone(name: str, weights: str = HUB_WEIGHTS, **options: Any) -> Any:
    """Load the timm model `name` without its classifier, on the CPU and in evaluation mode.

    `weights` is "hub", a checkpoint's path, or "untrained" for seeded random weights.
    `options` are passed to `timm.create_model`.
    """
    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained()):
        raise InputError(f'timm has no model "{name}". `timm.list_models()` lists the valid names.')
    path = _find_checkpoint(name, weights)
    is_timm_download = weights == HUB_WEIGHTS and path is None
    options.setdefault("num_classes", 0)
    with use_seed(0), _convert_download_errors(name) if is_timm_download else nullcontext():
        network = timm.create_model(name, pretrained=is_timm_download, **options)
    if path is not None:
        _load_checkpoint(network, name, path)
    return network.eval()


def read_pre_logits(name: str, weights: str) -> dict[str, Tensor]:
    """Return the `weight` and `bias` of a ViT's pre-logits layer, or nothing if its checkpoint has none."""
    path = _find_checkpoint(name, weights)
    if path is None or path.suffix.lower() == ".npz":
        return {}
    return _read_cached_pre_logits(path, compute_weights_fingerprint(name, weights)[1])


@lru_cache(maxsize=1)
def _read_cached_pre_logits(path: Path, fingerprint: str) -> dict[str, Tensor]:
    """`fingerprint` invalidates the memoized tensors when the checkpoint file changes."""
    return {
        key.removeprefix(_PRE_LOGITS_PREFIX): tensor.clone()
        for key, tensor in _read_checkpoint(path).items()
        if key.startswith(_PRE_LOGITS_PREFIX)
    }


def _find_checkpoint(name: str, weights: str) -> Path | None:
    """Return the checkpoint file, or None if the weights are random or timm downloads them."""
    if (name, weights) != (ORIGINAL_VIT, HUB_WEIGHTS):
        return resolve_checkpoint_path(weights)
    with _convert_download_errors(name):
        return download_original_vit()


@contextmanager
def _convert_download_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # timm and huggingface_hub share no exception base class
        cause = str(error).strip().partition("\n")[0]
        raise MissingDependencyError(
            f'The weights of "{name}" could not be downloaded ({cause}). Download the checkpoint on '
            'another computer, and set weights = "PATH" in the method\'s settings.'
        ) from None


def _read_checkpoint(path: Path) -> dict[str, Tensor]:
    return convert_transformers_keys(load_state_dict(str(path)))


def _load_checkpoint(network: Any, name: str, path: Path) -> None:
    """Load directly, since `create_model` parses every ViT checkpoint as `.npz` and ignores missing keys."""
    try:
        if path.suffix.lower() == ".npz":
            network.load_pretrained(str(path))
            return
        missing_keys = network.load_state_dict(_read_checkpoint(path), strict=False).missing_keys
    except Exception as error:  # each checkpoint format raises different exceptions
        cause = " ".join(str(error).split())[:200]
        raise InputError(f'{path} is not a checkpoint of "{name}": {cause}') from None
    if missing_keys:
        raise InputError(f'{path} is not a checkpoint of "{name}": the key {missing_keys[0]} is missing.')


def normalize_pixels(pixels: Tensor, backbone: Any) -> Tensor:
    """Convert uint8 NHWC `pixels` to NCHW, standardized with the backbone's pretraining statistics."""
    mean, std = (torch.tensor(backbone.pretrained_cfg[key], device=pixels.device) for key in ("mean", "std"))
    return ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)
