"""A counterpart's network together with its input encoding, and its training."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gazefold.core.target import compute_class_weights
from gazefold.methods._sequences.encoder import SequenceEncoder, select_indicator_aois
from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods._sequences.settings import TrainingSettings
from gazefold.methods._sequences.training import (
    compute_participant_loss,
    shuffle_into_batches,
    split_off_validation,
    train_sequence_network,
)
from gazefold.methods._sequences.windows import select_window_length
from gazefold.methods._torch.batches import copy_to_device
from gazefold.methods._torch.devices import use_deterministic_algorithms, use_seed
from gazefold.methods._torch.state import export_weights, load_weights
from gazefold.methods.counterparts.inputs import LENGTH_MULTIPLE, InputProfile, build_windows
from gazefold.methods.fitting import Prepared, State, TrainingSet

_INFERENCE_BATCH_SIZE = 256

type NetworkBuilder = Callable[[InputProfile], nn.Module]


@dataclass(frozen=True)
class WindowModel:
    encoder: SequenceEncoder
    # The AOIs that have an indicator channel.
    aois: list[str]
    profile: InputProfile
    network: nn.Module

    @classmethod
    def from_state(cls, state: State, build_network: NetworkBuilder, device: torch.device) -> Self:
        profile = InputProfile(**state.values["profile"])
        with use_seed(0):
            network = load_weights(build_network(profile), state.arrays).to(device)
        return cls(SequenceEncoder.from_state(state), state.values["aois"], profile, network)

    def to_state(self, **values: object) -> State:
        arrays = export_weights(self.network)
        return self.encoder.to_state(arrays, aois=self.aois, profile=asdict(self.profile), **values)

    @torch.no_grad()
    def score_sequences(self, sequences: PackedSequences) -> np.ndarray:
        """Return each sequence's probability, which is the mean over its windows."""
        windows, index = build_windows(sequences, self.aois, self.profile.length)
        device = next(self.network.parameters()).device
        batches = copy_to_device(windows, device).split(_INFERENCE_BATCH_SIZE)
        with use_deterministic_algorithms(device):
            probability = torch.cat([self.network(batch) for batch in batches]).softmax(dim=1)[:, 1]
        return np.bincount(index.sequence_indices, probability.cpu().numpy()) / index.counts

    def predict(self, prepared: Prepared) -> pl.DataFrame:
        """Score participants separately: rounding depends on the batch, and could change a top-k choice."""
        probabilities = [
            self.score_sequences(self.encoder.transform({participant_id: arrays}))
            for participant_id, arrays in prepared.items()
        ]
        return self.encoder.transform(prepared).build_scores(list(prepared), np.concatenate(probabilities))


def train_window_model(
    build_network: NetworkBuilder,
    training: TrainingSet,
    settings: TrainingSettings,
    seed: int,
    device: torch.device,
) -> State:
    """Train by AOI-Net's protocol, with class-balanced cross-entropy in which every trial counts once."""
    encoder = SequenceEncoder.fit(training.prepared, training.labels, grid_size=1)
    training, validation = split_off_validation(training, seed)
    sequences = encoder.transform(training.prepared)
    aois = select_indicator_aois(encoder, sequences)
    length = -(-select_window_length(sequences.lengths) // LENGTH_MULTIPLE) * LENGTH_MULTIPLE
    windows, index = build_windows(sequences, aois, length)
    profile = InputProfile.from_windows(windows)
    with use_seed(seed):
        model = WindowModel(encoder, aois, profile, build_network(profile).to(device))

    sequence_labels = training.labels[sequences.participant_indices].astype(np.int64)
    sequence_weights = (compute_class_weights(sequence_labels) / index.counts).astype(np.float32)
    inputs = copy_to_device(windows, device)
    labels = copy_to_device(sequence_labels[index.sequence_indices], device)
    weights = copy_to_device(sequence_weights[index.sequence_indices], device)

    def generate_batches(rng: np.random.Generator) -> Iterator[dict[str, Tensor]]:
        for indices in shuffle_into_batches(len(windows), settings.batch_size, rng):
            yield {"indices": copy_to_device(indices, device)}

    def compute_loss(batch: dict[str, Tensor]) -> Tensor:
        x, y, weight = (tensor.index_select(0, batch["indices"]) for tensor in (inputs, labels, weights))
        return (weight * cross_entropy(model.network(x), y, reduction="none")).mean()

    compute_validation_loss = None
    if validation:
        compute_validation_loss = partial(
            _compute_validation_loss, model, encoder.transform(validation.prepared), validation.labels
        )
    history = train_sequence_network(
        model.network, generate_batches, compute_loss, compute_validation_loss, settings, seed, is_static=True
    )
    return model.to_state(selected_epoch=history.selected_epoch)


def _compute_validation_loss(model: WindowModel, sequences: PackedSequences, labels: np.ndarray) -> float:
    return compute_participant_loss(model.score_sequences(sequences), sequences.participant_indices, labels)
