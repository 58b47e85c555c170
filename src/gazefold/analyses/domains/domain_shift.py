"""Pixel intensities of face crops by class and domain (ASD-UANet paper, Figures 1 and 2)."""

import numpy as np
import polars as pl
from PIL import Image
from pydantic import Field

from gazefold.core.result import Result, Statistic
from gazefold.stats.group_tests import compare_groups
lazy from gazefold.preprocessing.faces.crops import load_face_crop

_BIN_COUNT = 32


class IntensityGroup(Result):
    """The grey levels of the cropped faces of one class in one domain."""

    domain: str | None
    """Name of the domain."""
    label: int
    """0 for the negative class, and 1 for the positive class."""
    participant_count: int = Field(alias="participants")
    """Number of participants."""
    photograph_count: int = Field(alias="photographs")
    """Number of photographs."""
    brightness: float
    """Mean over participants of the mean grey level, from 0 (black) to 1 (white)."""
    std: Statistic = Field(alias="deviation")
    """Standard deviation of that level over participants."""
    histogram: list[float]
    """Proportion of pixels in each of 32 equal bins from black to white, averaged over participants."""


class DomainShift(Result):
    """Differences in the brightness of the photographs between classes and between domains."""

    groups: list[IntensityGroup]
    class_p: float | None
    """Kruskal–Wallis p value for the participants' mean brightness between the classes."""
    domain_p: float | None
    """The same between the domains, without participants who have photographs in several."""


def compute_domain_shift(faces: pl.DataFrame, participants: pl.DataFrame) -> DomainShift:
    """Summarize the intensities of the crops, with equal weight for each participant."""
    images = (
        Image.fromarray(load_face_crop(row)["crop"]).convert("L") for row in faces.iter_rows(named=True)
    )
    counts = np.array([image.histogram() for image in images])
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    photographs = (
        faces.with_row_index()
        .with_columns(
            brightness=frequencies @ np.linspace(0, 1, 256), weight=1 / pl.len().over("participant", "domain")
        )
        .join(participants.select("participant", "label"), on="participant", maintain_order="left")
        .sort("domain_order", "label", maintain_order=True)
    )
    groups = []
    for (domain, label), rows in photographs.group_by("domain", "label", maintain_order=True):
        means = rows.group_by("participant", maintain_order=True).agg(pl.mean("brightness"))["brightness"]
        histogram = np.average(frequencies[rows["index"]], axis=0, weights=rows["weight"])
        groups.append(
            IntensityGroup(
                domain=domain,
                label=label,
                participant_count=len(means),
                photograph_count=rows.height,
                brightness=means.mean(),
                std=means.std(),
                histogram=histogram.reshape(_BIN_COUNT, -1).sum(axis=1).round(5),
            )
        )
    # A participant with photographs in two domains would violate the independence of the samples.
    single_domain = photographs.filter(pl.col("domain").n_unique().over("participant") == 1)
    return DomainShift(
        groups=groups,
        class_p=_compute_brightness_p(photographs, "label"),
        domain_p=_compute_brightness_p(single_domain, "domain"),
    )


def _compute_brightness_p(photographs: pl.DataFrame, group_column: str) -> float | None:
    means = photographs.group_by("participant", group_column).agg(pl.mean("brightness"))
    samples = [rows["brightness"].to_numpy() for rows in means.partition_by(group_column)]
    if len(samples) < 2 or means["brightness"].n_unique() < 2:
        return None
    return round(compare_groups(samples, "Kruskal–Wallis").p, 12)
