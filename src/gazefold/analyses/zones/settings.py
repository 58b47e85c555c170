"""Settings of the zone analysis, and the size limits that bound its runtime."""

import numpy as np
from pydantic import Field

from gazefold.config.base import ConfigTable

COMPARED_WINDOWS_MS = (1000, 2000, 2500, 3000)
COMPARED_CLUSTERS = (2, 3, 4, 5, 6)
MAX_LOST_SHARE = 0.5
# Subsample size for steps with quadratic cost. The paper has 9,149 windows.
MAX_PAIRWISE_WINDOWS = 10_000
# Subsample size for the K-means restarts and the Gaussian mixture.
MAX_SEARCH_WINDOWS = 50_000
MIN_WINDOW_COUNT = 30


class ZoneSettings(ConfigTable):
    """Settings of the zone analysis.

    Attributes
    ----------
    as_published : bool, default False
        Treat lost samples as gaze at the exported position, for comparison with the paper.
    window_ms : int, default 1000
        Window length in ms, from 100 to 60,000.
    clusters : int, default 4
        Number of zones, from 2 to 12.
    seed : int, default 0
        Seed for initialization, subsampling and resampling.
    """

    as_published: bool = False
    window_ms: int = Field(1000, ge=100, le=60_000)
    clusters: int = Field(4, ge=2, le=12)
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def lengths_ms(self) -> list[int]:
        return sorted({*COMPARED_WINDOWS_MS, self.window_ms})


def subsample_indices(row_count: int, max_count: int, seed: int) -> np.ndarray:
    """Return all row indices or, above `max_count` rows, a sorted random sample of that size."""
    if row_count <= max_count:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(seed).choice(row_count, max_count, replace=False))
