"""The network together with its input encoding."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from gazefold.methods._sequences.encoder import SequenceEncoder, append_aoi_indicators
from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods._torch.devices import use_deterministic_algorithms, use_seed
from gazefold.methods._torch.state import export_weights, load_weights
from gazefold.methods.aoi_net.layout import Batch, BatchLayout
from gazefold.methods.aoi_net.network import AOINet
from gazefold.methods.aoi_net.settings import Settings
from gazefold.methods.aoi_net.stimuli import StimulusNorms
from gazefold.methods.fitting import Prepared, State

# Inference is fastest when a batch's activations fit in the CPU cache.
_FIXATIONS_PER_INFERENCE_BATCH = 2048


def split_by_fixation_count(
    indices: np.ndarray, lengths: np.ndarray, fixation_count: int
) -> list[np.ndarray]:
    """Split sequence `indices` into batches of about `fixation_count` fixations, at sequence boundaries."""
    batch_indices = (np.cumsum(lengths[indices]) - 1) // fixation_count
    return np.split(indices, np.flatnonzero(np.diff(batch_indices)) + 1) if batch_indices[-1] else [indices]


@dataclass
class AOINetModel:
    settings: Settings
    encoder: SequenceEncoder
    # The AOIs that have an indicator column in the temporal expert's input.
    aois: list[str]
    norms: StimulusNorms | None
    device: torch.device
    seed: int = 0

    def __post_init__(self) -> None:
        # Stimulus norms append a residual for each feature.
        self.feature_names = self.encoder.features * (2 if self.norms else 1)
        stimulus_count = len(self.norms.names) if self.norms else 0
        with use_seed(self.seed):
            network = AOINet(self.settings, len(self.feature_names), len(self.aois), stimulus_count)
            self.network = network.to(self.device)

    @classmethod
    def from_state(cls, state: State, settings: Settings, device: torch.device) -> Self:
        norms = StimulusNorms.from_state(state) if settings.stimulus else None
        model = cls(settings, SequenceEncoder.from_state(state), state.values["aois"], norms, device)
        load_weights(model.network, state.arrays, "network.")
        return model

    def to_state(self, **values: object) -> State:
        norms = self.norms.to_state() if self.norms else State()
        arrays = export_weights(self.network, "network.") | norms.arrays
        return self.encoder.to_state(arrays, aois=self.aois, **norms.values, **values)

    def encode_sequences(self, prepared: Prepared) -> PackedSequences:
        sequences = self.encoder.transform(prepared)
        return self.norms.append_residuals(sequences) if self.norms else sequences

    def build_batch(self, sequences: PackedSequences) -> Batch:
        layout = BatchLayout(sequences.lengths, self.device)
        features = layout.to_tensor(sequences.features)
        return Batch(
            layout,
            layout.to_tensor(append_aoi_indicators(sequences, self.aois)) if self.aois else features,
            features,
            sequences.aoi,
            sequences.position_px,
            layout.to_tensor(self.norms.encode_stimuli(sequences)[layout.sequence_indices])
            if self.norms
            else None,
        )

    @torch.no_grad()
    def score_sequences(self, sequences: PackedSequences) -> tuple[np.ndarray, np.ndarray]:
        """Return each sequence's probability and the gate weight of its structural expert."""
        outputs = []
        for indices in split_by_fixation_count(
            np.arange(len(sequences)), sequences.lengths, _FIXATIONS_PER_INFERENCE_BATCH
        ):
            with use_deterministic_algorithms(self.device):
                output = self.network(self.build_batch(sequences.select_sequences(indices)))
            outputs.append(torch.stack([output.logits.softmax(dim=1)[:, 1], output.gate[:, 1]]))
        probability, structural_weight = torch.cat(outputs, dim=1).cpu().numpy().astype(float)
        return probability, structural_weight
