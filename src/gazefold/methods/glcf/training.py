"""Training of GLCF-Net and its baselines on encoded images (the paper's Table 1, §2.2.2 and §2.4.3)."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gazefold.core.splits import make_inner_splits
from gazefold.features.image_statistics import estimate_background_color
from gazefold.methods._torch.batches import (
    ConcatenatedArray,
    copy_to_device,
    sample_balanced_indices,
    split_into_batches,
)
from gazefold.methods._torch.training import TrainingHistory, train_network
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.glcf.dataset import Batch, EncodedImages, compute_logits
from gazefold.methods.glcf.encoder import Encoder
from gazefold.methods.glcf.network import GlcfNetwork
from gazefold.methods.glcf.settings import ImageSettings

_FINAL_LEARNING_RATE_RATIO = 0.01
# The momentum reaches this value within the steps that precede the capture of a CUDA graph.
_BATCH_NORM_MOMENTUM = 0.1
_ROTATION_PROBABILITY = 0.5
_MAX_ROTATION_DEG = 10.0
# A 7:1:2 split uses one eighth of the non-test participants for validation.
_VALIDATION_FOLD_COUNT = 8


class ImageLoader:
    """Labeled batches of a training set. `rotation_encoder` re-encodes randomly rotated images."""

    def __init__(
        self, training: TrainingSet, network: nn.Module, rotation_encoder: Encoder | None = None
    ) -> None:
        participants = list(training.prepared.values())
        self._device, self._with_tokens = next(network.parameters()).device, isinstance(network, GlcfNetwork)
        self._images = EncodedImages(participants, self._with_tokens, self._device)
        self._training, self._rotation_encoder = training, rotation_encoder
        self._labels = training.labels[self._images.participant_indices].astype(np.int64)
        if rotation_encoder is not None:
            self._pixels = ConcatenatedArray(participants, "pixels", torch.device("cpu"))

    def generate_batches(self, rng: np.random.Generator, batch_size: int) -> Iterator[Batch]:
        epoch_indices = sample_balanced_indices(self._images.image_counts, self._training.labels, rng)
        for indices in split_into_batches(epoch_indices, batch_size):
            if self._rotation_encoder is None:
                yield self._get_batch(indices)
            else:
                yield self._get_rotated_batch(indices, self._rotation_encoder, rng)

    def compute_balanced_loss(self, network: nn.Module, batch_size: int) -> float:
        """Compute the expected loss under the balanced sampler."""
        batches = map(self._get_batch, split_into_batches(np.arange(len(self._images)), batch_size))
        losses = torch.cat(
            [
                cross_entropy(compute_logits(network, batch), batch["label"], reduction="none")
                for batch in batches
            ]
        )
        weights = (self._training.weights / self._images.image_counts)[self._images.participant_indices]
        return float(np.average(losses.float().cpu().numpy(), weights=weights))

    def _get_batch(self, indices: np.ndarray) -> Batch:
        return self._images[indices] | {"label": copy_to_device(self._labels[indices], self._device)}

    def _get_rotated_batch(self, indices: np.ndarray, encoder: Encoder, rng: np.random.Generator) -> Batch:
        batch = self._get_batch(indices)
        rotated_rows = np.flatnonzero(rng.random(len(indices)) < _ROTATION_PROBABILITY)
        if len(rotated_rows):
            angles_deg = rng.uniform(-_MAX_ROTATION_DEG, _MAX_ROTATION_DEG, len(rotated_rows))
            originals = self._pixels[indices[rotated_rows]].numpy()
            pixels = np.stack(list(map(rotate_image, originals, angles_deg, strict=True)))
            encoded = EncodedImages([encoder(pixels)], self._with_tokens, self._device)
            for name, values in encoded[np.arange(len(rotated_rows))].items():
                batch[name][rotated_rows] = values
        return batch


def rotate_image(pixels: np.ndarray, angle_deg: float) -> np.ndarray:
    """Rotate with nearest-neighbor resampling. Color encodes velocity, so it must not be interpolated."""
    background = tuple(estimate_background_color(pixels).tolist())
    return np.asarray(Image.fromarray(pixels).rotate(angle_deg, fillcolor=background))


def fit_network(
    network: nn.Module,
    training: TrainingSet,
    settings: ImageSettings,
    seed: int,
    rotation_encoder: Encoder | None,
) -> TrainingHistory:
    """Train `network` in place on its current device."""
    compute_validation_loss: Callable[[], float] | None = None
    if settings.choose_epoch and (
        splits := make_inner_splits(training.labels, training.families, _VALIDATION_FOLD_COUNT, seed)
    ):
        training, validation = map(training.select_participants, splits[0])
        validation_loader = ImageLoader(validation, network)
        compute_validation_loss = partial(
            validation_loader.compute_balanced_loss, network, settings.batch_size
        )
    loader = ImageLoader(training, network, rotation_encoder)
    batch_norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    step_numbers = count(1)

    def compute_loss(batch: Batch) -> Tensor:
        # Start with a cumulative average: a small study has too few steps to decay the initial variance of 1.
        momentum = max(_BATCH_NORM_MOMENTUM, 1 / next(step_numbers))
        for batch_norm in batch_norms:
            batch_norm.momentum = momentum
        return cross_entropy(compute_logits(network, batch), batch["label"])

    optimizer = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    final_learning_rate = settings.learning_rate * _FINAL_LEARNING_RATE_RATIO
    return train_network(
        network,
        partial(loader.generate_batches, batch_size=settings.batch_size),
        compute_loss,
        optimizer,
        epochs=settings.epochs,
        seed=seed,
        scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs, final_learning_rate),
        compute_validation_loss=compute_validation_loss,
        mixed_precision=settings.precision == "auto" and isinstance(network, GlcfNetwork),
        is_static=True,
    )
