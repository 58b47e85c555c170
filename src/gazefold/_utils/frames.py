"""Data frame operations that bypass Polars' query engine, whose fixed cost dominates on small frames."""

from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

# Above this row count, processing the columns in parallel outweighs the cost of waking the threads.
_MAX_SERIAL_ROWS = 30_000


def drop_columns(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Return `frame` without those of `names` that it has."""
    return frame[:, [name for name in frame.columns if name not in names]]


def assign_columns(frame: pl.DataFrame, columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Return `frame` with `columns` replaced or appended."""
    frame = frame.clone()
    for column in columns:
        if column.name in frame:
            frame.replace_column(frame.get_column_index(column.name), column)
        else:
            frame.insert_column(frame.width, column)
    return frame


def filter_rows(frame: pl.DataFrame, is_included: np.ndarray) -> pl.DataFrame:
    """Return the rows of `frame` where `is_included` is true."""
    if is_included.all():
        return frame
    mask = pl.Series(is_included)
    if frame.height > _MAX_SERIAL_ROWS:
        return frame.filter(mask)
    return pl.DataFrame([column.filter(mask) for column in frame.get_columns()])


def gather_rows(frame: pl.DataFrame, indices: np.ndarray) -> pl.DataFrame:
    """Return the rows of `frame` at the non-negative `indices`."""
    row_indices = pl.Series(indices.astype(np.uint32, copy=False))
    if len(indices) > _MAX_SERIAL_ROWS:
        return frame[row_indices]
    return pl.DataFrame([column[row_indices] for column in frame.get_columns()])


def convert_to_mask(flags: pl.Series, null_value: bool = False) -> np.ndarray:
    """Convert a Boolean series to an array, with `null_value` in place of null."""
    return (flags.fill_null(null_value) if flags.has_nulls() else flags).to_numpy()


def convert_to_matrix(frame: pl.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Return the numeric columns `names` as rows × columns, with NaN in place of null."""
    return np.array([frame[name].to_numpy() for name in names]).T


def mark_changes(rows: pl.DataFrame, key_columns: Collection[str]) -> np.ndarray:
    """Return a mask of the first row and of each row that differs from its predecessor in `key_columns`."""
    is_start = np.zeros(rows.height, dtype=bool)
    is_start[:1] = True
    for column in map(rows.get_column, key_columns):
        if column.null_count() < len(column):
            compare = pl.Series.ne_missing if column.has_nulls() else pl.Series.ne
            is_start[1:] |= compare(column[1:], column[:-1]).to_numpy()
    return is_start
