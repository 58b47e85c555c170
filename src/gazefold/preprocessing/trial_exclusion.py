"""Removal or marking of excluded trials in all tables."""

from enum import Enum, auto

import numpy as np
import polars as pl

from gazefold.core.exclusions import Exclusion, ExclusionCode, ExclusionUnit, count_exclusions
from gazefold.preprocessing.continuity import find_trial_spans
from gazefold.preprocessing.result import PreprocessingResult


class ExclusionMode(Enum):
    """How preprocessing treats the data that the study file excludes.

    Attributes
    ----------
    DROP
        Remove the data, and record each exclusion.
    MARK
        Keep all gaze, and write the reason for an exclusion in the `left_out` column of the trials.
    IGNORE_QUALITY
        As `DROP`, but apply no quality limit and mask no smoothing artifact.
    """

    DROP = auto()
    MARK = auto()
    IGNORE_QUALITY = auto()


def count_exclusions_by_reason(
    table: pl.DataFrame, reasons: pl.Series, unit: ExclusionUnit, code: ExclusionCode
) -> list[Exclusion]:
    """Count the rows of `table` by participant and reason. `reasons` is null for an included row."""
    return [
        exclusion
        for reason in reasons.drop_nulls().unique(maintain_order=True)
        for exclusion in count_exclusions(table.filter(reasons.eq_missing(reason)), unit, reason, code)
    ]


def exclude_trials(
    data: PreprocessingResult, reasons: pl.Series, code: ExclusionCode, mode: ExclusionMode
) -> PreprocessingResult:
    """Drop or mark the trials whose entry in `reasons` is not null. A marked trial keeps its first reason."""
    trials = data.recordings.get_trials()
    if mode is ExclusionMode.MARK:
        first_reason = pl.coalesce("^left_out$", reasons.cast(pl.String))
        return data.replace_tables(trials=trials.with_columns(left_out=first_reason))
    if not reasons.count():
        return data
    is_included = reasons.is_null()
    tables = data.recordings.get_tables() | {"trials": trials.filter(is_included)}
    for name, table in data.recordings.get_row_tables().items():
        _, row_counts = find_trial_spans(table, trials)
        tables[name] = table.filter(np.repeat(is_included.to_numpy(), row_counts))
    return data.replace_tables(**tables).extend_log(
        count_exclusions_by_reason(trials, reasons, "trial", code)
    )
