"""Nearest-neighbor search by Pearson correlation."""

from collections.abc import Iterator

import numpy as np

_BLOCK_ROW_COUNT = 256


def normalize_rows(rows: np.ndarray) -> np.ndarray:
    """Center each row and scale it to unit norm, so that a dot product is a correlation."""
    centered = rows - rows.mean(axis=-1, keepdims=True)
    return centered / (np.linalg.norm(centered, axis=-1, keepdims=True) + 1e-6)


def find_nearest_pairs(
    queries: np.ndarray, references: np.ndarray, participant_codes: np.ndarray
) -> Iterator[tuple[int, int, float]]:
    """Pair each query row with the most correlated reference row of another participant.

    Both arrays hold normalized rows. Yields the lower row index, the higher one and the correlation.
    """
    participant_rows = {code: np.flatnonzero(participant_codes == code) for code in set(participant_codes)}
    for start in range(0, len(queries), _BLOCK_ROW_COUNT):
        for index, row in enumerate(queries[start : start + _BLOCK_ROW_COUNT] @ references.T, start):
            row[participant_rows[participant_codes[index]]] = -np.inf
            nearest = int(row.argmax())
            yield min(index, nearest), max(index, nearest), float(row[nearest])
