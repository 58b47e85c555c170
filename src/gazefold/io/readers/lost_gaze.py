"""Detection of lost gaze: validity flags, blinks, and codes in place of a position."""

from collections.abc import Collection

import numpy as np
import polars as pl

from gazefold._utils.frames import assign_columns, convert_to_mask
from gazefold.io.readers.eyes import EYE_PREFIXES, find_gaze_eyes

# No gaze on a screen is this far from the origin, in pixels or in any larger unit.
MIN_IMPOSSIBLE_MAGNITUDE = 9999
# For positions of unknown scale: the limits of 16-bit integers, repeated nines, and any larger magnitude.
_SENTINEL_MAGNITUDES = [9999.0, 32767.0, 32768.0, 65535.0, 99999.0]
_MIN_UNSCALED_SENTINEL = 999_999
# A code is this many times as frequent as any position next to it, which noisy gaze never is.
_MIN_CODE_FREQUENCY_RATIO = 3
_NEIGHBORHOOD_FRACTION = 0.01
_MAX_NEGATIVE_FRACTION = 0.25
_MAX_CANDIDATE_COUNT = 4


def flag_tracked_eyes(
    rows: pl.DataFrame,
    codes: Collection[float],
    *,
    is_centered: bool,
    has_known_scale: bool,
    stated_code: float | None = None,
) -> pl.DataFrame:
    """Add a Boolean `tracked` role for each eye, or a single one if `rows` has no positions.

    Parameters
    ----------
    rows : polars.DataFrame
        Role columns. An eye is lost where its `valid` or `open` role is false.
    codes : collection of float
        The format's values of both coordinates of a lost eye.
    is_centered : bool
        Whether `codes` are also possible positions, because the origin is not in a corner.
    has_known_scale : bool
        Whether the positions are known to be in pixels or in a larger unit.
    stated_code : float or None, default None
        The study file's `lost`.
    """
    flags = []
    for eye in find_gaze_eyes(rows.columns):
        x, y = rows[f"{eye}x"].to_numpy(), rows[f"{eye}y"].to_numpy()
        magnitude = np.maximum(np.abs(x), np.abs(y))
        is_tracked = magnitude < (MIN_IMPOSSIBLE_MAGNITUDE if has_known_scale else _MIN_UNSCALED_SENTINEL)
        if not has_known_scale and (magnitude >= MIN_IMPOSSIBLE_MAGNITUDE).any():
            is_tracked &= ~(
                np.isin(np.abs(x), _SENTINEL_MAGNITUDES) | np.isin(np.abs(y), _SENTINEL_MAGNITUDES)
            )
        if stated_code is not None:
            combine = np.logical_or if abs(stated_code) >= MIN_IMPOSSIBLE_MAGNITUDE else np.logical_and
            is_tracked &= ~combine(x == stated_code, y == stated_code)
        diagonal = np.flatnonzero((x == y) & is_tracked)
        if not is_centered:
            is_tracked[diagonal[np.isin(x[diagonal], list(codes))]] = False
            diagonal = diagonal[is_tracked[diagonal] & (x[diagonal] < 0)]
        if len(diagonal):
            inferred_codes = _infer_codes(x[is_tracked], y[is_tracked], x[diagonal], codes, is_centered)
            is_tracked[diagonal[np.isin(x[diagonal], inferred_codes)]] = False
        flags.append(pl.Series(f"{eye}tracked", is_tracked & _combine_flags(eye, rows)))
    return assign_columns(rows, flags or [pl.Series("tracked", _combine_flags("", rows))])


def _combine_flags(eye: str, rows: pl.DataFrame) -> np.ndarray:
    """Combine the flags of `eye`. An eye falls back on the binocular flag, and the mean on either eye's."""
    mask = np.ones(rows.height, dtype=bool)
    for flag in ("valid", "open"):
        eyes = [eye] if eye + flag in rows else [""] if eye else EYE_PREFIXES
        if columns := [rows[other + flag] for other in eyes if other + flag in rows]:
            mask &= np.any([convert_to_mask(column, null_value=True) for column in columns], axis=0)
    return mask


def _infer_codes(
    x: np.ndarray, y: np.ndarray, diagonal_values: np.ndarray, codes: Collection[float], is_centered: bool
) -> list[float]:
    """Return the `diagonal_values`, shared by both coordinates of a sample, that are codes and not gaze."""
    values, counts = np.unique(diagonal_values, return_counts=True)
    inferred_codes = []
    for index in np.argsort(-counts)[:_MAX_CANDIDATE_COUNT]:
        value, is_other = values[index], (x != values[index]) | (y != values[index])
        if value not in codes and counts[index] < 2 and value > -999:
            continue
        if not is_other.any():
            inferred_codes.append(value)
            continue
        others = np.column_stack([x[is_other], y[is_other]])
        if value not in codes and (
            value > others.min() if is_centered else (others < 0).mean() > _MAX_NEGATIVE_FRACTION
        ):
            continue
        radius = _NEIGHBORHOOD_FRACTION * np.ptp(others)
        neighbors = others[np.abs(others - value).max(axis=1) <= radius]
        neighbor_counts = np.unique(neighbors, axis=0, return_counts=True)[1]
        if counts[index] > _MIN_CODE_FREQUENCY_RATIO * neighbor_counts.max(initial=0):
            inferred_codes.append(value)
    return inferred_codes
