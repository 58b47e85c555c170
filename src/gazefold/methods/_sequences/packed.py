"""Variable-length sequences, concatenated without padding."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from gazefold.methods.base import scores
from gazefold.preprocessing.continuity import expand_row_spans


@dataclass(frozen=True)
class PackedSequences:
    # One row per fixation. `features` is standardized, and `aoi` indexes `aoi_names`.
    features: np.ndarray
    aoi: np.ndarray
    position_px: np.ndarray
    # One row per sequence. A sequence without a stimulus has the stimulus "".
    lengths: np.ndarray
    participant_indices: np.ndarray
    stimuli: np.ndarray
    aoi_names: list[str]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        """The row index of each sequence's first fixation."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def sequence_indices(self) -> np.ndarray:
        """The sequence index of each fixation."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def select_sequences(self, indices: np.ndarray) -> Self:
        lengths = self.lengths[indices]
        return self.select_fixations(expand_row_spans(self.starts[indices], lengths), lengths, indices)

    def select_fixations(self, rows: np.ndarray, lengths: np.ndarray, source_indices: np.ndarray) -> Self:
        """Pack `rows` into sequences of `lengths`, with the metadata of the sequences `source_indices`."""
        return replace(
            self,
            features=self.features[rows],
            aoi=self.aoi[rows],
            position_px=self.position_px[rows],
            lengths=lengths,
            participant_indices=self.participant_indices[source_indices],
            stimuli=self.stimuli[source_indices],
        )

    def build_scores(
        self, participant_ids: list[str], probability: np.ndarray, **extras: np.ndarray
    ) -> pl.DataFrame:
        """Build the result of `Method.predict`. `sample` is the sequence's index within its participant."""
        return scores(
            [participant_ids[index] for index in self.participant_indices],
            probability,
            sample=np.arange(len(self)) - np.searchsorted(self.participant_indices, self.participant_indices),
            stimulus=pl.Series([name or None for name in self.stimuli.tolist()], dtype=pl.String),
            **extras,
        )
