"""The significance level, McNemar's test and multiple-testing correction."""

from collections.abc import Sequence

import numpy as np
lazy from statsmodels.stats.contingency_tables import mcnemar

ALPHA = 0.05


def compute_mcnemar_p(only_first: int, only_second: int) -> float:
    """Return the exact two-sided p value for the two counts of discordant pairs."""
    return float(mcnemar([[0, only_first], [only_second, 0]], exact=True).pvalue)


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm-adjusted p values in the order of `p_values`."""
    # Importing statsmodels' `multipletests` would take a quarter of the run time of `analyze`.
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
