"""The input of every counterpart: windows of standardized fixations, and what a network may know of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazefold.methods._sequences.encoder import append_aoi_indicators
from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods._sequences.windows import WindowIndex

# Every window length is a multiple of this, so that it divides into patches.
LENGTH_MULTIPLE = 4
PERIOD_COUNT = 3


def build_windows(sequences: PackedSequences, aois: list[str], length: int) -> tuple[np.ndarray, WindowIndex]:
    """Return windows × steps × channels. The last channel is 1 at a fixation and 0 in the padding."""
    values = np.pad(append_aoi_indicators(sequences, aois), ((0, 0), (0, 1)), constant_values=1)
    index = WindowIndex.from_lengths(sequences.lengths, length)
    return index.gather_values(values), index


@dataclass(frozen=True)
class InputProfile:
    """The shape and the spectrum of the training windows. Saved models store the field names."""

    length: int
    channel_count: int
    # Cycles per window of the strongest frequencies that have distinct periods.
    frequencies: list[int]

    @classmethod
    def from_windows(cls, windows: np.ndarray) -> Self:
        _, length, channel_count = windows.shape
        amplitudes = np.abs(np.fft.rfft(windows[..., :-1], axis=1)).mean(axis=(0, 2))
        frequency_by_period: dict[int, int] = {}
        for frequency in (np.argsort(-amplitudes[1:], kind="stable") + 1).tolist():
            frequency_by_period.setdefault(length // frequency, frequency)
        return cls(length, channel_count, list(frequency_by_period.values())[:PERIOD_COUNT])
