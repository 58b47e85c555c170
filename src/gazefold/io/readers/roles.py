"""Expressions on the role columns of a table reader."""

import re
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from gazefold._utils.frames import convert_to_mask, filter_rows
from gazefold.io.table import Table

NOT_GAZE = "a marker, message, click or key, not gaze"
NO_ROWS = pl.lit(False)


def get_role_column(rows: pl.DataFrame, role: str) -> pl.Expr:
    """Return the column of `role`, or nulls if the file lacks it."""
    return pl.col(role) if role in rows else pl.repeat(None, pl.len(), dtype=pl.String)


def match_role_prefix(table: Table, role: str, pattern: str) -> pl.Expr:
    """Return a mask of the rows whose `role` text starts with the regex `pattern`, ignoring case."""
    matching_values = [
        value for value in table.unique_values.get(role, ()) if re.match(pattern, value, re.IGNORECASE)
    ]
    return pl.col(role).is_in(matching_values, nulls_equal=True) if matching_values else NO_ROWS


def recode_role(
    table: Table,
    role: str,
    recode: Callable[[str], object],
    dtype: pl.DataType | type[pl.DataType] = pl.String,
) -> pl.Expr:
    """Apply `recode` once to each unique value of `role`."""
    values = {value: recode(value) for value in table.unique_values[role]}
    changed_values = [value for value in values if values[value] != value]
    if not values:
        return pl.lit(None, dtype).alias(role)
    if dtype == pl.String and not any(values[value] for value in changed_values):
        return (
            pl.when(~pl.col(role).is_in(changed_values)).then(pl.col(role))
            if changed_values
            else pl.col(role)
        )
    # This is several times as fast as `replace_strict`.
    indices = pl.col(role).cast(pl.Enum(table.unique_values[role]), strict=False).to_physical()
    return pl.lit(pl.Series(role, list(values.values()), dtype)).gather(indices)


def label_fixation_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Derive `event` for a format that only numbers its fixations, in `event_index`."""
    if "event_index" not in rows:
        return rows
    return rows.with_columns(event=pl.when(pl.col("event_index").is_not_null()).then(pl.lit("fixation")))


def exclude_rows(
    rows: pl.DataFrame, exclusion_masks: Mapping[str, pl.Expr], dropped: Counter[str]
) -> pl.DataFrame:
    """Remove the masked rows, and count each in `dropped` under the first reason that applies."""
    conditions = [mask.alias(reason) for reason, mask in exclusion_masks.items() if mask is not NO_ROWS]
    is_excluded = np.zeros(rows.height, dtype=bool)
    for flags in rows.select(conditions) if conditions else ():
        mask = convert_to_mask(flags)
        dropped[flags.name] += int((mask & ~is_excluded).sum())
        is_excluded |= mask
    return filter_rows(rows, ~is_excluded)
