"""ASD-UANet's `details` in `results.json`."""

import polars as pl
from pydantic import Field

from gazefold.core.result import Result
from gazefold.methods.reporting import HeldOutPredictions
from gazefold.methods.uanet.settings import HEATMAP_SIZE


class MemberWeight(Result):
    """A member's weight in the main ensemble, over the fits that include it."""

    member: str
    """Name of the member: its network and training domain."""
    fit_count: int = Field(alias="fits")
    """Number of fits whose main ensemble includes the member."""
    mean: float
    """Its mean weight, from 0 to 1."""
    minimum: float = Field(alias="least")
    """Its lowest weight."""
    maximum: float = Field(alias="most")
    """Its highest weight."""


class EnsembleSummary(Result):
    """The `details` of `asd-uanet`."""

    weights: list[MemberWeight]
    heatmaps: list[list[list[float]]] = Field(alias="heat")
    """By class index, the mean 14 × 14 Grad-CAM map of the evidence for that class in its participants."""


def summarize_ensemble(held_out: HeldOutPredictions) -> EnsembleSummary:
    weight = pl.col("weight")
    weights = (
        held_out.explanations["weights"]
        .unique(["repeat", "fold", "member"], maintain_order=True)
        .group_by("member", maintain_order=True)
        .agg(fit_count=pl.len(), mean=weight.mean(), minimum=weight.min(), maximum=weight.max())
        .sort("member")
    )
    maps = held_out.explanations["grad_cam"].join(held_out.participants, on="participant")
    maps = maps.with_columns(weight=1 / pl.len().over("participant"))
    heatmaps = []
    for label, sign in enumerate((-1, 1)):
        rows = maps.filter(label=label)
        rectified = (rows["heat"].to_numpy() * sign).clip(0)
        mean = rows["weight"].to_numpy() @ rectified / max(rows["participant"].n_unique(), 1)
        heatmaps.append(mean.reshape(HEATMAP_SIZE, HEATMAP_SIZE).round(4).tolist())
    return EnsembleSummary(weights=[MemberWeight(**row) for row in weights.to_dicts()], heatmaps=heatmaps)
