"""Windows of equal length, for the models that cannot read sequences of any length."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazefold.preprocessing.continuity import expand_row_spans

# The minimum exceeds ROCKET's maximum kernel length, 11.
_MIN_WINDOW_LENGTH = 12
_MAX_WINDOW_LENGTH = 64


def select_window_length(lengths: np.ndarray) -> int:
    """Return the 90th percentile of the training sequence `lengths`, clipped to the supported range."""
    return int(np.clip(np.percentile(lengths, 90), _MIN_WINDOW_LENGTH, _MAX_WINDOW_LENGTH))


@dataclass(frozen=True)
class WindowIndex:
    """A short sequence is one window, padded at its end. A long one is covered by evenly spaced windows."""

    # The number of windows of each sequence, and the sequence of each window.
    counts: np.ndarray
    sequence_indices: np.ndarray
    # Windows × steps: the row of each step among the concatenated fixations, and whether it has one.
    rows: np.ndarray
    is_valid: np.ndarray

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, window_length: int) -> Self:
        counts = -(-lengths // window_length)
        sequence_indices = np.repeat(np.arange(len(lengths)), counts)
        ranks = expand_row_spans(np.zeros_like(counts), counts)
        offsets = (
            ranks * (lengths - window_length)[sequence_indices] // (counts - 1).clip(1)[sequence_indices]
        )
        steps = offsets[:, None] + np.arange(window_length)
        is_valid = steps < lengths[sequence_indices, None]
        starts = np.cumsum(lengths) - lengths
        return cls(counts, sequence_indices, (starts[sequence_indices, None] + steps) * is_valid, is_valid)

    def gather_values(self, values: np.ndarray, windows: slice = slice(None)) -> np.ndarray:
        """Return windows × steps × channels of the fixations' `values`. Padding is 0, the training mean."""
        return values[self.rows[windows]] * self.is_valid[windows, :, None]
