"""The result of the comparison of several methods."""

from pydantic import Field

from gazefold.core.result import Result
from gazefold.stats.bootstrap import Estimate


class MethodCost(Result):
    """One method's accuracy, and the median wall time of a fit and of scoring one participant."""

    method: str
    accuracy: Estimate
    fit_s: float
    predict_s: float
    devices: list[str]


class SweepPoint(Result):
    """The performance of the method that has `value` for the swept setting."""

    method: str
    """Name of the method, with its variant."""
    value: str
    """The value of the swept setting, as text."""
    accuracy: Estimate
    """Held-out accuracy, from 0 to 1."""
    roc_auc: Estimate
    """Held-out ROC-AUC."""


class MethodComparison(Result):
    """The comparison of several methods. `costs` vary between runs, so they are not serialized."""

    sweeps: dict[str, list[SweepPoint]]
    """Performance at each value of a setting in which the methods differ, by the setting's title."""
    costs: list[MethodCost] = Field(default=[], exclude=True)
