"""Conversion of positions to units that are comparable across screens."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gazefold.preprocessing.continuity import find_trial_runs


class Positions(NamedTuple):
    """Positions relative to the screen center, if it is known. Lost gaze is NaN."""

    x: np.ndarray
    y: np.ndarray
    # Units per px, for each row.
    scale: np.ndarray
    # Degrees if every trial has screen geometry, else the unit of the export.
    unit: str


def normalize_positions(table: pl.DataFrame, trials: pl.DataFrame) -> Positions:
    """Convert `x_px` and `y_px` of `table`, which is sorted by trial."""
    columns = ("screen_width_px", "screen_height_px", "px_per_deg")
    width, height, px_per_deg = look_up_trial_values(table, trials, columns)
    in_degrees = not trials["px_per_deg"].has_nulls()
    scale = 1 / px_per_deg if in_degrees else np.ones(table.height)
    x, y = (
        (table[name].to_numpy() - np.where(np.isnan(size), 0, size / 2)) * scale
        for name, size in (("x_px", width), ("y_px", height))
    )
    return Positions(x, y, scale, "deg" if in_degrees else trials["position_unit"][0])


def look_up_trial_values(table: pl.DataFrame, trials: pl.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    """Return the numeric `columns` of each row's trial, as columns × rows, with NaN for missing values."""
    trial_rows, row_counts = find_trial_runs(table, trials)
    values = np.full((len(columns), trials.height + 1), np.nan)
    values[:, :-1] = [trials[name].to_numpy() for name in columns]
    return np.repeat(values[:, trial_rows], row_counts, axis=1)
