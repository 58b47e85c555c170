"""`[methods.glcf-net]`, and the same table for each of its baselines."""

from typing import Literal

from pydantic import Field

from gazefold.config.base import ConfigTable
from gazefold.config.weights import HUB_WEIGHTS


class ImageSettings(ConfigTable):
    """The defaults are the paper's Table 1 and §2.4.3."""

    images: Literal["auto", "files", "samples", "fixations"] = "auto"
    """The source of the scanpath images. `auto` selects the first one that a participant has, in this order.
    """
    backbone: str | None = None
    """Another timm model in place of the paper's. `glcf-net` and `vit-b16` need a ViT."""
    weights: str = HUB_WEIGHTS
    """`hub` downloads the pretrained weights from Hugging Face. The alternatives are the path of a
    `.safetensors`, `.pth` or `.bin` checkpoint, and `untrained` for tests.
    """
    precision: Literal["auto", "float32"] = "auto"
    """`auto` uses bfloat16 if the CPU or GPU supports it."""
    epochs: int = Field(20, ge=1, le=10_000)
    """The number of epochs."""
    batch_size: int = Field(16, ge=1, le=1024)
    """The number of images in a training step."""
    learning_rate: float = Field(1e-4, gt=0, le=1)
    """The initial learning rate of AdamW. It decays to a hundredth on a cosine schedule, once in each epoch.
    """
    weight_decay: float = Field(1e-4, ge=0, le=1)
    """The weight decay of AdamW."""
    rotation: bool = False
    """Whether to rotate each training image by up to 10°, with a probability of 0.5."""
    choose_epoch: bool = False
    """Whether to keep the epoch with the lowest loss on an eighth of the training participants, instead of
    the last.
    """
