"""Training of AOI-Net, with early stopping on validation participants."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gazefold.core.target import compute_class_weights
from gazefold.methods._sequences.encoder import SequenceEncoder, select_frequent_aois
from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods._sequences.training import (
    compute_participant_loss,
    shuffle_into_batches,
    split_off_validation,
    train_sequence_network,
)
from gazefold.methods.aoi_net.losses import compute_total_loss
from gazefold.methods.aoi_net.model import AOINetModel, split_by_fixation_count
from gazefold.methods.aoi_net.settings import Settings
from gazefold.methods.aoi_net.stimuli import StimulusNorms, compute_within_stimulus_weights
from gazefold.methods.fitting import State, TrainingSet

_MAX_AOI_INDICATORS = 64
# Larger batches are split, which bounds the memory used for long sequences.
_FIXATIONS_PER_BATCH = 32_768


def train_model(training: TrainingSet, settings: Settings, seed: int, device: torch.device) -> State:
    """Train for up to `settings.epochs`, or for all of them if there are too few participants to validate."""
    encoder = SequenceEncoder.fit(training.prepared, training.labels, settings.grid)
    training, validation = split_off_validation(training, seed)
    standardized = encoder.transform(training.prepared)
    aois = select_frequent_aois(standardized, _MAX_AOI_INDICATORS) if settings.has_aoi_indicators else []
    norms = StimulusNorms.fit(standardized, training.labels) if settings.stimulus else None
    model = AOINetModel(settings, encoder, aois, norms, device, seed)

    sequences = model.encode_sequences(training.prepared)
    labels = training.labels[sequences.participant_indices].astype(np.int64)
    weights = (
        compute_within_stimulus_weights(norms.encode_stimuli(sequences), labels)
        if norms
        else compute_class_weights(labels)
    ).astype(np.float32)
    is_pupil_feature = np.array([name.startswith("pupil") for name in model.feature_names])

    def generate_batches(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, PackedSequences]]:
        for batch_indices in shuffle_into_batches(len(sequences), settings.batch_size, rng):
            for indices in split_by_fixation_count(batch_indices, sequences.lengths, _FIXATIONS_PER_BATCH):
                selected = sequences.select_sequences(indices)
                if settings.pupil_noise:
                    # Baseline pupil size identifies a participant, so the network would memorize it.
                    offsets = rng.normal(0, settings.pupil_noise, (len(selected), 1))
                    selected.features[:] += offsets[selected.sequence_indices] * is_pupil_feature
                if len(selected.features) > 1:  # BatchNorm requires at least two rows
                    yield indices, selected

    def compute_loss(selection: tuple[np.ndarray, PackedSequences]) -> Tensor:
        indices, batch = selection[0], model.build_batch(selection[1])
        batch_labels, batch_weights = map(batch.layout.to_tensor, (labels[indices], weights[indices]))
        return compute_total_loss(model.network(batch), batch_labels, batch_weights, settings)

    compute_validation_loss = None
    if validation:
        validation_sequences = model.encode_sequences(validation.prepared)
        compute_validation_loss = partial(
            _compute_validation_loss, model, validation_sequences, validation.labels
        )
    history = train_sequence_network(
        model.network, generate_batches, compute_loss, compute_validation_loss, settings, seed
    )
    return model.to_state(kept_epoch=history.selected_epoch)


def _compute_validation_loss(model: AOINetModel, sequences: PackedSequences, labels: np.ndarray) -> float:
    return compute_participant_loss(
        model.score_sequences(sequences)[0], sequences.participant_indices, labels
    )
