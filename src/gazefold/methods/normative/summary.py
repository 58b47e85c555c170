"""The held-out measures of `normative`."""

import polars as pl

from gazefold.core.result import Result, Statistic
from gazefold.methods.normative.model import MEASURES
from gazefold.methods.reporting import HeldOutPredictions


class ParticipantMeasures(Result):
    """One participant's measures, averaged over repeats. They are NaN without a usable moment.

    Attributes
    ----------
    participant : str
        The participant's ID.
    label : int
        0 for a control, and 1 for the positive class.
    proximity_index : float
        The controls' density at the participant's gaze, divided by its peak and averaged over time.
    gaze_log_likelihood_ratio : float
        Mean log of the positive class's density over the controls', relative to the classes' midpoint.
    proximity_to_controls : float
        Mean log of the controls' density, relative to the classes' midpoint.
    """

    participant: str
    label: int
    proximity_index: Statistic
    gaze_log_likelihood_ratio: Statistic
    proximity_to_controls: Statistic


class NormativeSummary(Result):
    """The `details` of `normative`.

    Attributes
    ----------
    participants : list of ParticipantMeasures
    """

    participants: list[ParticipantMeasures]


def summarize_measures(held_out: HeldOutPredictions) -> NormativeSummary:
    means = held_out.samples.group_by("participant").agg(pl.mean("proximity_index", *MEASURES).round(6))
    labels = held_out.participants.select("participant", "label")
    return NormativeSummary.model_validate(
        {"participants": labels.join(means, on="participant", maintain_order="left")}
    )
