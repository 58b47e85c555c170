"""ROCKET features of variable-length sequences, computed by aeon."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from aeon.transformations.collection.convolution_based import Rocket

from gazefold.methods._sequences.windows import WindowIndex
from gazefold.preprocessing.continuity import expand_row_spans

_WINDOW_BATCH_SIZE = 2048


class Kernels(NamedTuple):
    """Random kernels, with the fields in the order of aeon's `Rocket.kernels`. Each yields two features."""

    weights: np.ndarray
    lengths: np.ndarray
    biases: np.ndarray
    dilations: np.ndarray
    paddings: np.ndarray
    channel_counts: np.ndarray
    channels: np.ndarray

    @classmethod
    def generate_random(cls, kernel_count: int, channel_count: int, window_length: int, seed: int) -> Self:
        rocket = Rocket(kernel_count, normalise=False, random_state=seed % 2**31)
        return cls(*rocket.fit(_make_dummy_series(channel_count, window_length)).kernels)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(np.array(arrays[f"kernels.{name}"]) for name in cls._fields))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"kernels.{name}": array for name, array in self._asdict().items()}

    def select_subset(self, indices: np.ndarray) -> Self:
        def select_ragged(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
            return values[expand_row_spans((np.cumsum(sizes) - sizes)[indices], sizes[indices])]

        return type(self)(
            select_ragged(self.weights, self.lengths * self.channel_counts),
            self.lengths[indices],
            self.biases[indices],
            self.dilations[indices],
            self.paddings[indices],
            self.channel_counts[indices],
            select_ragged(self.channels, self.channel_counts),
        )


def _make_dummy_series(channel_count: int, window_length: int) -> np.ndarray:
    """Aeon's `fit` uses only the input's shape, but rejects a constant series."""
    return np.tile(np.arange(window_length, dtype=np.float32), (1, channel_count, 1))


def apply_kernels(
    kernels: Kernels, values: np.ndarray, lengths: np.ndarray, window_length: int
) -> np.ndarray:
    """Compute one row of features per sequence. `values` holds the concatenated fixations.

    aeon requires equal lengths, so the features of a sequence are the mean over its windows.
    """
    # Normalizing each series would remove the absolute fixation positions and durations.
    rocket = Rocket(1, normalise=False).fit(_make_dummy_series(values.shape[1], window_length))
    rocket.kernels = tuple(kernels)
    index = WindowIndex.from_lengths(lengths, window_length)
    features = np.zeros((len(lengths), 2 * len(kernels.lengths)), np.float32)
    for batch_start in range(0, len(index.rows), _WINDOW_BATCH_SIZE):
        batch = slice(batch_start, batch_start + _WINDOW_BATCH_SIZE)
        windows = index.gather_values(values, batch)
        # The public `transform` validates its input, and rejects a trial with a near-zero variance.
        window_features = rocket._transform(np.ascontiguousarray(windows.transpose(0, 2, 1)))
        for row, sequence_index in zip(window_features, index.sequence_indices[batch].tolist(), strict=True):
            features[sequence_index] += row
    features /= index.counts[:, None]
    return features
