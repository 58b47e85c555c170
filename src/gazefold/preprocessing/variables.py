"""Copying of trial variables from the trials table to other tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gazefold.config.study import Study
from gazefold.core.schemas import get_user_column_name
from gazefold.preprocessing.continuity import find_trial_spans
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode


def add_variables(table: pl.DataFrame, trials: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Append the columns `names` of `trials` to a table that is sorted by trial, if it lacks them."""
    if not (names := [name for name in names if name not in table]):
        return table
    _, row_counts = find_trial_spans(table, trials)
    return table.hstack(trials[names][np.repeat(np.arange(trials.height, dtype=np.uint32), row_counts)])


def broadcast_variables(data: PreprocessingResult, study: Study, mode: ExclusionMode) -> PreprocessingResult:
    """Copy the variables to every table with rows of trials.

    An export can contain dozens of variables, so a cohort copies only those that `variables` names.
    """
    sources = (*study.gaze, *study.fixations)
    declared_names = {get_user_column_name(name) for source in sources for name in source.variables or ()}
    names = [name for name in data.variables if mode is ExclusionMode.MARK or name in declared_names]
    tables = data.recordings.get_row_tables()
    return data.replace_tables(
        **{name: add_variables(table, data.recordings.get_trials(), names) for name, table in tables.items()}
    )
