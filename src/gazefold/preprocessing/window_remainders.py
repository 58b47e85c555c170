"""The step of `convert` that returns the rows outside a time window to their trial.

Until this step they are separate trials, so that quality and fixations inside the window equal an analysis's.
"""

import polars as pl

from gazefold.core.cohort import TRIAL_KEY
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.variables import add_variables

_OWNER_NUMBER = pl.coalesce("remainder_of", "trial").alias("trial")


def merge_window_remainders(data: PreprocessingResult) -> PreprocessingResult:
    """Give the remainders their trial's number, and add `in_window` to every table with rows of trials."""
    trials = data.recordings.trials
    if trials is None or "remainder_of" not in trials:
        return data
    if not trials["remainder_of"].count():
        return data.replace_tables(trials=trials.drop("remainder_of"))
    tables = {}
    for name, table in data.recordings.get_row_tables().items():
        table = add_variables(table, trials, ["remainder_of"])
        table = table.with_columns(_OWNER_NUMBER, in_window=pl.col("remainder_of").is_null())
        time_column = "time_ms" if "time_ms" in table else "start_ms"
        tables[name] = table.drop("remainder_of").sort(*TRIAL_KEY, time_column, maintain_order=True)
    # A trial with no row inside its window is represented by a remainder, which is marked as left out.
    merged_trials = trials.with_columns(_OWNER_NUMBER).unique(TRIAL_KEY, keep="first", maintain_order=True)
    return data.replace_tables(**tables, trials=merged_trials.drop("remainder_of").sort(TRIAL_KEY))
