"""Extraction of trial variables from the columns of a table."""

import numpy as np
import polars as pl

from gazefold._utils.frames import mark_changes
from gazefold.io.segmentation import IDENTIFIER_COLUMNS

# Prefix of the role of each trial variable, which separates its name from the other roles.
VARIABLE_PREFIX = "variable "
# Data Viewer's values of a variable that a trial did not set.
_UNSET_VALUES = [".", "UNDEFINED", "UNDEFINEDnull"]


def extract_variables(rows: pl.DataFrame, are_configured: bool) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return `rows` and the table for `RawRecording.variables`.

    A change in a configured variable starts a trial. Any other variable is kept only if it is constant within
    each trial.
    """
    roles = [role for role in rows.columns if role.startswith(VARIABLE_PREFIX)]
    if roles and are_configured:
        rows = rows.with_columns(block=pl.struct(*roles, pl.col("^block$")).hash())
    elif roles:
        roles = find_constant_roles(rows, roles)
    if not roles or rows.is_empty():
        return rows, None
    values = (
        pl.exclude("row")
        .replace(_UNSET_VALUES, None)
        .name.map(lambda role: role.removeprefix(VARIABLE_PREFIX))
    )
    changes = rows.select("row", *(role for role in roles if role != f"{VARIABLE_PREFIX}row"))
    return rows, changes.filter(mark_changes(rows, roles)).select("row", values)


def find_constant_roles(rows: pl.DataFrame, roles: list[str]) -> list[str]:
    """Return the `roles` that change only where an identifier changes or the clock restarts."""
    is_start = mark_changes(rows, [name for name in (*IDENTIFIER_COLUMNS, "block") if name in rows])
    if time_role := next((role for role in ("time", "start", "order") if role in rows), None):
        is_start[1:] |= np.diff(rows[time_role].to_numpy()) < 0
    return [role for role in roles if not (mark_changes(rows, [role]) & ~is_start).any()]
