"""Binning of a numeric variable, such as age, into labeled intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Band:
    """The half-open interval [`low`, `high`). None is an unbounded end."""

    low: float | None
    high: float | None

    @property
    def label(self) -> str:
        """Text such as "under 7" or "7 to under 9"."""
        if self.low is None:
            return "all" if self.high is None else f"under {self.high:g}"
        return f"{self.low:g} and over" if self.high is None else f"{self.low:g} to under {self.high:g}"

    def contains_values[T: (pl.Series, pl.Expr)](self, values: T) -> T:
        """Return a Boolean mask, which is null where `values` is null."""
        low, high = -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
        return values.is_between(low, high, "left")


def make_bands(cut_points: Sequence[float]) -> list[Band]:
    """Partition the real line at ascending `cut_points`."""
    return [Band(low, high) for low, high in pairwise([None, *cut_points, None])]


def compute_rounded_cut_points(values: np.ndarray, band_count: int) -> list[float]:
    """Return up to `band_count - 1` quantiles of `values`, rounded to a power of ten below their range."""
    step = 10 ** np.floor(np.log10(np.ptp(values) / 4 or 1))
    quantiles = np.quantile(values, np.arange(1, band_count) / band_count)
    cut_points = np.unique(np.round(quantiles / step) * step).round(9)
    return [point for point in cut_points.tolist() if values.min() < point <= values.max()]
