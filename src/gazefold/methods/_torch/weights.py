"""Sources of backbone weights. Settings and cache keys use this module, so it must not import PyTorch."""

import hashlib
from functools import cache
from pathlib import Path

from gazefold.config.weights import HUB_WEIGHTS, UNTRAINED_WEIGHTS
from gazefold.exceptions import InputError

ORIGINAL_VIT = "vit_base_patch16_224.orig_in21k"


def resolve_checkpoint_path(weights: str) -> Path | None:
    """Return the checkpoint file that `weights` names, or None for "hub" and "untrained"."""
    if weights in (HUB_WEIGHTS, UNTRAINED_WEIGHTS):
        return None
    path = Path(weights).expanduser()
    if not path.is_file():
        raise InputError(
            f'weights = "{weights}", but {path.absolute()} is not a file. '
            f'Give the path of a checkpoint, or "{HUB_WEIGHTS}" to download it.'
        )
    return path


def compute_weights_fingerprint(name: str, weights: str) -> list[str]:
    """Identify a backbone in cache keys and saved models. A checkpoint file is identified by its SHA-256."""
    if (path := resolve_checkpoint_path(weights)) is None:
        return [name, weights]
    file_stat = path.stat()
    return [name, _compute_checksum(path.resolve(), file_stat.st_size, file_stat.st_mtime_ns)]


@cache
def _compute_checksum(path: Path, size: int, mtime_ns: int) -> str:
    """Hash the file. `size` and `mtime_ns` only invalidate the memoized result."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
