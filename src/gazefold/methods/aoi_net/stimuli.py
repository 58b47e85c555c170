"""Per-stimulus feature means and sample weights for `aoi-net:stimulus`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods.fitting import State

# With fewer viewers in a class, the identity of a stimulus would predict the label.
_MIN_VIEWERS_PER_CLASS = 3
# Pseudocount that shrinks each stimulus mean toward the overall mean.
_PRIOR_FIXATION_COUNT = 10


def compute_within_stimulus_weights(stimulus: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Compute sample weights that balance the classes within each stimulus."""
    counts = np.zeros((stimulus.max() + 1, 2))
    np.add.at(counts, (stimulus, labels), 1)
    # Proportional to the harmonic mean of the class counts, which is 0 for a single-class stimulus.
    weights = (counts.prod(axis=1) / counts.sum(axis=1).clip(1))[stimulus] / counts[stimulus, labels]
    return weights / weights.mean()


@dataclass(frozen=True)
class StimulusNorms:
    names: list[str]
    # Row i holds the feature means on `names[i - 1]`. Row 0 is zero, for all other stimuli.
    means: np.ndarray

    @classmethod
    def fit(cls, sequences: PackedSequences, labels: np.ndarray) -> Self:
        """`labels` has one entry per participant."""
        names, stimulus_indices = np.unique(sequences.stimuli, return_inverse=True)
        pairs = np.unique(np.column_stack([stimulus_indices, sequences.participant_indices]), axis=0)
        viewer_counts = np.zeros((len(names), 2))
        np.add.at(viewer_counts, (pairs[:, 0], labels[pairs[:, 1]]), 1)
        selected_names = names[(viewer_counts.min(axis=1) >= _MIN_VIEWERS_PER_CLASS) & (names != "")].tolist()
        norms = cls(
            selected_names, np.zeros((len(selected_names) + 1, sequences.features.shape[1]), np.float32)
        )
        codes = norms.encode_stimuli(sequences)[sequences.sequence_indices]
        np.add.at(norms.means, codes, sequences.features)
        norms.means[:] /= np.bincount(codes, minlength=len(norms.means))[:, None] + _PRIOR_FIXATION_COUNT
        norms.means[0] = 0
        return norms

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state.values["stimuli"], state.arrays["stimulus_means"])

    def to_state(self) -> State:
        return State({"stimulus_means": self.means}, {"stimuli": self.names})

    def encode_stimuli(self, sequences: PackedSequences) -> np.ndarray:
        """Return each sequence's row index in `means`."""
        codes = {name: code for code, name in enumerate(self.names, start=1)}
        return np.array([codes.get(name, 0) for name in sequences.stimuli.tolist()])

    def append_residuals(self, sequences: PackedSequences) -> PackedSequences:
        """Append each feature's difference from its stimulus mean."""
        means = self.means[self.encode_stimuli(sequences)[sequences.sequence_indices]]
        return replace(sequences, features=np.hstack([sequences.features, sequences.features - means]))
