"""Aggregation of the held-out predictions of a scanpath image method."""

import numpy as np
import polars as pl

from gazefold.core.target import DECISION_THRESHOLD
from gazefold.methods.glcf.result import (
    ClassMaps,
    GateComparison,
    GateWeights,
    HeldOutImage,
    ImageProbabilities,
    ImageSummary,
    Misclassification,
)
from gazefold.methods.reporting import HeldOutPredictions
from gazefold.stats.group_tests import compare_groups


def summarize_images(held_out: HeldOutPredictions) -> ImageSummary:
    return ImageSummary(
        source=held_out.samples["source"][0],
        image_probabilities=_collect_image_probabilities(held_out),
        misclassified=_find_misclassifications(held_out),
        gate=_compare_gate_weights(held_out) if "gate" in held_out.samples else None,
        mean_maps=_compute_class_maps(held_out),
        examples=_select_examples(held_out),
    )


def _collect_image_probabilities(held_out: HeldOutPredictions) -> list[ImageProbabilities]:
    images = (
        held_out.samples.group_by("participant", "sample", maintain_order=True)
        .agg(pl.mean("probability").round(4))
        .group_by("participant")
        .agg(images="probability")
    )
    table = held_out.participants.join(images, on="participant").sort("label", "probability", "participant")
    return [ImageProbabilities(**row) for row in table.to_dicts()]


def _find_misclassifications(held_out: HeldOutPredictions) -> list[Misclassification]:
    repeats = (
        held_out.samples.group_by("participant", "repeat", maintain_order=True)
        .agg(pl.mean("probability").round(6), image_count=pl.len())
        .group_by("participant")
        .agg(pl.first("image_count"), by_repeat="probability")
    )
    table = (
        held_out.participants.filter((pl.col("probability") >= DECISION_THRESHOLD) != (pl.col("label") == 1))
        .with_columns(distance=(pl.col("probability") - DECISION_THRESHOLD).abs())
        .join(repeats, on="participant")
        .sort("distance", "participant", descending=[True, False])
    )
    return [Misclassification(**row) for row in table.to_dicts()]


def _compare_gate_weights(held_out: HeldOutPredictions) -> GateComparison | None:
    means = held_out.samples.group_by("participant").agg(pl.mean("gate").round(6))
    means = held_out.participants.join(means, on="participant", maintain_order="left")
    negative, positive = groups = [means.filter(label=label)["gate"] for label in (0, 1)]
    if negative.is_empty() or positive.is_empty():
        return None
    test = compare_groups([positive.to_numpy(), negative.to_numpy()])
    return GateComparison(
        groups=[GateWeights(values=group.to_list(), mean=group.mean(), std=group.std()) for group in groups],
        u=test.statistic,
        p=test.p,
    )


def _compute_class_maps(held_out: HeldOutPredictions) -> list[ClassMaps]:
    maps = held_out.explanations["mean_maps"].drop("repeat", "fold")
    if not (map_names := maps.drop("participant").columns):
        return []
    maps = maps.join(held_out.participants, on="participant", maintain_order="left")
    return [
        ClassMaps(label=label, **{name: np.mean(rows[name].to_list(), axis=0).round(5) for name in map_names})
        for (label,), rows in maps.sort("label", maintain_order=True).group_by("label", maintain_order=True)
    ]


def _select_examples(held_out: HeldOutPredictions) -> list[HeldOutImage]:
    """Select the lowest- and highest-scored image of each class in the first repeat."""
    table = (
        held_out.explanations["examples"]
        .filter(pl.col("repeat") == pl.min("repeat"))
        .join(held_out.participants.select("participant", "label"), on="participant")
        .sort("label", "log_odds", "participant", "sample")
        .filter(pl.col("label").is_first_distinct() | pl.col("label").is_last_distinct())
    )
    return [HeldOutImage(**row) for row in table.to_dicts()]
