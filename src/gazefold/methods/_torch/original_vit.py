"""The original ImageNet-21k ViT-B/16. Only its Transformers checkpoint still has the pre-logits layer."""

import re
from collections.abc import Mapping
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor

_REPOSITORY = "google/vit-base-patch16-224-in21k"
# With a fixed revision, a downloaded checkpoint is found without a network request.
_REVISION = "b4569560a39a0f1af58e3ddaf17facf20ab919b0"
# Patterns of the keys in Transformers, and their replacements in timm. They are applied in order.
_KEY_REPLACEMENTS = {
    r"^vit\.": "",
    r"^embeddings\.cls_token": "cls_token",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^encoder\.layer": "blocks",
    r"attention\.attention": "attn",
    r"attention\.output\.dense": "attn.proj",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"^layernorm": "norm",
    r"^pooler\.dense": "pre_logits.fc",
}


def download_original_vit() -> Path:
    return Path(hf_hub_download(_REPOSITORY, "model.safetensors", revision=_REVISION))


def convert_transformers_keys(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Convert a ViT's state dictionary from Transformers to timm. Any other is returned unchanged."""
    if not any(key.endswith("embeddings.cls_token") for key in weights):
        return dict(weights)
    converted = {}
    for key, tensor in weights.items():
        for pattern, replacement in _KEY_REPLACEMENTS.items():
            key = re.sub(pattern, replacement, key)
        converted[key] = tensor
    for key in [key for key in converted if ".query." in key]:
        projections = [converted.pop(key.replace("query", name)) for name in ("query", "key", "value")]
        converted[key.replace("query", "qkv")] = torch.cat(projections)
    return converted
