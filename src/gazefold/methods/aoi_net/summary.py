"""Group-level results of AOI-Net on held-out participants, each weighted equally within its class."""

import polars as pl
from pydantic import Field

from gazefold.core.result import Result, Statistic
from gazefold.methods.reporting import HeldOutPredictions

# As in Fig. 4.
_MIN_TRANSITION_PROBABILITY = 0.05
_MAX_NODE_COUNT = 12
_OTHER_AOIS = "Other AOIs"


class AoiNode(Result):
    """An AOI in one class's transition graph."""

    aoi: str
    """Name of the AOI. Beyond 12 AOIs, those with least fixation time are merged as "Other AOIs"."""
    dwell_share: Statistic = Field(alias="attention")
    """Proportion of fixation time in the AOI, averaged over the class's participants."""


class AoiEdge(Result):
    """A transition between AOIs. Those with a probability under 0.05 are omitted."""

    source: str
    """The AOI of the earlier fixation."""
    target: str
    """The AOI of the next fixation, which can be the same."""
    probability: float = Field(alias="strength")
    """Probability that a fixation in `source` is followed by one in `target`."""


class TransitionGraph(Result):
    """The AOI transition graph of one class."""

    nodes: list[AoiNode]
    edges: list[AoiEdge]


class AoiImportance(Result):
    """The change in the predicted probability that is due to an AOI, found by removing its fixations."""

    aoi: str
    """Name of the AOI."""
    mean_absolute: Statistic = Field(alias="pull")
    """Mean absolute change, with equal weight for both classes."""
    mean_signed: Statistic = Field(alias="toward_own_class")
    """Mean change, which is positive if the AOI moves the probability toward the true class."""


class GateWeights(Result):
    """The weight that the gate gives to the structural (graph) expert in one class, from 0 to 1."""

    structural: list[float]
    """Each participant's mean weight."""
    mean: Statistic
    """The mean of those weights."""
    quartiles: list[Statistic]
    """Their first and third quartiles."""


class AOINetSummary(Result):
    """The `details` of `aoi-net`.

    Attributes
    ----------
    grid_size : int
        Cells per side of the grid that substituted for AOIs in any fold, or 0.
    only_grid : bool
        Whether all folds used the grid.
    features : list of str
        The fixation features that any fold used.
    incomplete_count : int
        Number of participants without one of these features or without AOI definitions.
    graphs : list of TransitionGraph
        By class index.
    importance : list of AoiImportance
        In descending order of mean absolute effect.
    gate : list of GateWeights
        By class index. It is empty for a variant without a gate.
    """

    grid_size: int = Field(alias="grid")
    only_grid: bool
    features: list[str]
    incomplete_count: int = Field(alias="lacking")
    graphs: list[TransitionGraph]
    importance: list[AoiImportance]
    gate: list[GateWeights]


def summarize_explanations(held_out: HeldOutPredictions, has_gate: bool) -> AOINetSummary:
    inputs = held_out.explanations["inputs"]
    # The tables have rows for each repeat. With these weights, a sum is a mean over one class.
    weights = (
        inputs.group_by("participant")
        .len("repeat_count")
        .join(held_out.participants.select("participant", "label"), on="participant")
        .select("participant", "label", weight=1 / (pl.col("repeat_count") * pl.len().over("label")))
    )
    aois, transitions = (
        held_out.explanations[name].join(weights, on="participant", maintain_order="left")
        for name in ("aois", "transitions")
    )
    grid_sizes = inputs["grid"].unique().to_list()
    return AOINetSummary.model_validate(
        {
            "grid_size": max(grid_sizes),
            "only_grid": 0 not in grid_sizes,
            "features": inputs["features"].explode().unique(maintain_order=True).to_list(),
            "incomplete_count": inputs.filter("has_missing_input")["participant"].n_unique(),
            "graphs": _build_transition_graphs(aois, transitions),
            "importance": _compute_aoi_importance(aois),
            "gate": _summarize_gate_weights(held_out) if has_gate else [],
        }
    )


def _sum_weighted(value: pl.Expr) -> pl.Expr:
    return (value * pl.col("weight")).sum().round(6)


def _build_transition_graphs(aois: pl.DataFrame, transitions: pl.DataFrame) -> list[TransitionGraph]:
    dwell_share = _sum_weighted(pl.col("dwell_share"))
    ranked = aois.group_by("aoi").agg(dwell_share).sort("dwell_share", "aoi", descending=[True, False])["aoi"]
    node_names = ranked.head(
        _MAX_NODE_COUNT - 1 if len(ranked) > _MAX_NODE_COUNT else _MAX_NODE_COUNT
    ).to_list()

    def merge_rare_aois(column: str) -> pl.Expr:
        return (
            pl.when(pl.col(column).is_in(node_names))
            .then(column)
            .otherwise(pl.lit(_OTHER_AOIS))
            .alias(column)
        )

    nodes = aois.group_by("label", merge_rare_aois("aoi")).agg(dwell_share).sort("aoi")
    edges = (
        transitions.group_by("label", merge_rare_aois("source"), merge_rare_aois("target"))
        .agg(probability=_sum_weighted(pl.col("share")))
        .with_columns((pl.col("probability") / pl.sum("probability").over("label", "source")).round(6))
        .filter(pl.col("probability").fill_nan(0) >= _MIN_TRANSITION_PROBABILITY)
        .sort("source", "target")
    )
    return [
        TransitionGraph.model_validate(
            {
                "nodes": nodes.filter(label=label).drop("label"),
                "edges": edges.filter(label=label).drop("label"),
            }
        )
        for label in (0, 1)
    ]


def _compute_aoi_importance(aois: pl.DataFrame) -> pl.DataFrame:
    contribution = pl.col("contribution") / 2  # the weights sum to 1 in each of the two classes
    importance = aois.group_by("aoi").agg(
        mean_absolute=_sum_weighted(contribution.abs()),
        mean_signed=_sum_weighted(contribution * (2 * pl.col("label") - 1)),
    )
    return importance.sort("mean_absolute", "aoi", descending=[True, False])


def _summarize_gate_weights(held_out: HeldOutPredictions) -> list[GateWeights]:
    mean_weights = held_out.samples.group_by("participant").agg(pl.mean("gate_structural").round(6))
    participants = held_out.participants.join(mean_weights, on="participant", maintain_order="left")
    return [
        GateWeights.model_validate(
            {
                "structural": weights.to_list(),
                "mean": weights.mean(),
                "quartiles": [weights.quantile(quantile, "linear") for quantile in (0.25, 0.75)],
            }
        )
        for weights in (participants.filter(label=label)["gate_structural"] for label in (0, 1))
    ]
