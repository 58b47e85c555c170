"""The training protocol of AOI-Net and its counterparts: AdamW, stopped by validation participants."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from gazefold.core.splits import make_inner_splits
from gazefold.core.target import compute_class_weights
from gazefold.methods._sequences.settings import TrainingSettings
from gazefold.methods._torch.training import TrainingHistory, train_network
from gazefold.methods.fitting import TrainingSet

# The first inner fold is the validation set.
_INNER_FOLD_COUNT = 5


def split_off_validation(training: TrainingSet, seed: int) -> tuple[TrainingSet, TrainingSet | None]:
    """Return the training and validation sets. The latter is None if there are too few participants."""
    if not (splits := make_inner_splits(training.labels, training.families, _INNER_FOLD_COUNT, seed)):
        return training, None
    return training.select_participants(splits[0][0]), training.select_participants(splits[0][1])


def shuffle_into_batches(sample_count: int, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Draw one epoch of sample indices, in batches whose sizes differ by at most one."""
    return np.array_split(rng.permutation(sample_count), -(-sample_count // batch_size))


def compute_participant_loss(
    probability: np.ndarray, participant_indices: np.ndarray, labels: np.ndarray
) -> float:
    """Compute the class-balanced log loss of the participants' mean `probability` over their sequences."""
    pooled = np.bincount(participant_indices, probability) / np.bincount(participant_indices)
    likelihood = np.where(labels == 1, pooled, 1 - pooled).clip(1e-7)
    return float(np.mean(-compute_class_weights(labels) * np.log(likelihood)))


def train_sequence_network[BatchT](
    network: nn.Module,
    generate_batches: Callable[[np.random.Generator], Iterable[BatchT]],
    compute_loss: Callable[[BatchT], Tensor],
    compute_validation_loss: Callable[[], float] | None,
    settings: TrainingSettings,
    seed: int,
    is_static: bool = False,
) -> TrainingHistory:
    """Train `network` in place. See `train_network` for the parameters."""
    optimizer = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    return train_network(
        network,
        generate_batches,
        compute_loss,
        optimizer,
        epochs=settings.epochs,
        seed=seed,
        compute_validation_loss=compute_validation_loss,
        early_stopping_epochs=settings.patience,
        mixed_precision=False,
        is_static=is_static,
    )
