"""The reliability of a measure within a visit, and between two visits."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import polars as pl

from gazefold.analyses.planned.observations import Observations
from gazefold.analyses.planned.result import Effect, PlannedResult, ReliabilityCurve
from gazefold.analyses.planned.variables import order_visits
from gazefold.config.analyses import AnalysisConfig
from gazefold.stats.contrasts import EstimationError
from gazefold.stats.reliability import Reliability, compute_icc, compute_split_half


def compute_reliabilities(
    config: AnalysisConfig, observations: Observations, sheet_visits: Sequence[str], seed: int
) -> PlannedResult:
    """Compute separate coefficients for each level of `compare`."""
    effects, curves, notes, points = [], [], [], []
    selection = next((item for item in observations.variables.values() if item.values.name == "visit"), None)
    visits = (selection and selection.levels) or order_visits(observations.units["visit"], sheet_visits)
    for label, subset in _iter_subsets(config, observations):
        suffix = f" ({label})" if label else ""
        try:
            split_half, curve = _compute_split_half(subset, visits, seed)
            effects.append(_describe_reliability(f"split-half{suffix}", split_half))
            curves.append(
                ReliabilityCurve(
                    label=label,
                    trials=list(curve),
                    reliability=[point.coefficient for point in curve.values()],
                    participants=[point.participant_count for point in curve.values()],
                )
            )
        except EstimationError as error:
            notes.append(f"No split-half reliability{suffix}. {error}")
        try:
            scores = _tabulate_visits(subset, visits[:2])
            pairs = scores.pivot("condition", index="participant", values="value").drop("participant")
            effects.append(_describe_reliability(f"ICC(2,1){suffix}", compute_icc(pairs.to_numpy())))
            points.append(scores.with_columns(group=pl.lit(label)))
        except EstimationError as error:
            notes.append(f"No ICC{suffix}. {error}")
    if not effects:
        raise EstimationError(" ".join(notes))
    visit_points = pl.concat(points) if points else None
    return PlannedResult(
        settings=config, effects=effects, reliability_curves=curves, notes=notes, points=visit_points
    )


def _iter_subsets(config: AnalysisConfig, observations: Observations) -> Iterator[tuple[str, Observations]]:
    # The ICC compares the visits in any case.
    factors = [
        observations.variables[name]
        for name in config.compare
        if observations.variables[name].values.name != "visit"
    ]
    if continuous := [factor.name for factor in factors if factor.levels is None]:
        raise EstimationError(f'"{continuous[0]}" is continuous; reliability is computed within categories.')
    for levels in product(*(factor.levels or [] for factor in factors)):
        is_selected = np.ones(observations.units.height, dtype=bool)
        for factor, level in zip(factors, levels, strict=True):
            is_selected &= (factor.values == level).to_numpy()
        if is_selected.any():
            yield ", ".join(levels), observations.select_units(is_selected, "another level")


def _compute_split_half(
    observations: Observations, visits: list[str], seed: int
) -> tuple[Reliability, dict[int, Reliability]]:
    """Use each participant's first visit. An item is one presentation of a stimulus."""
    if "trial" not in observations.units.columns:
        raise EstimationError("Ready-made scores have no trials.")
    ranks = {visit: rank for rank, visit in enumerate(visits)}
    rank = pl.col("visit").replace_strict(ranks, default=-1, return_dtype=pl.Int64)
    is_first_visit = observations.units.select(rank == rank.min().over("participant")).to_series()
    observations = observations.select_units(is_first_visit, "a later visit")
    presentations = observations.units.select(
        "stimulus", repeat=pl.int_range(pl.len()).over("participant", "stimulus")
    )
    items = presentations.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
    participants = observations.participant_codes
    values, weights = np.zeros((2, participants.max() + 1, items.max() + 1))
    values[participants, items], weights[participants, items] = (
        observations.values[:, 0],
        observations.weights[:, 0],
    )
    return compute_split_half(values, weights, seed)


def _tabulate_visits(observations: Observations, visits: list[str]) -> pl.DataFrame:
    """Return `participant`, `condition` (the visit) and `value` for those who have both visits."""
    if len(visits) < 2:
        raise EstimationError(
            "It needs two visits. Check {visit} or the visit column, and remove any only_visit."
        )
    keys = observations.units.select("participant", condition="visit")
    codes = keys.select(pl.struct(pl.all()).rle_id()).to_series().to_numpy()
    scores = keys.unique(maintain_order=True).with_columns(value=observations.compute_means(codes)[:, 0])
    scores = scores.filter(pl.col("condition").is_in(visits)).filter(pl.len().over("participant") == 2)
    if scores.is_empty():
        raise EstimationError(f"No participant has both visit {visits[0]} and visit {visits[1]}.")
    return scores.sort(pl.col("condition") == visits[1], maintain_order=True)


def _describe_reliability(term: str, reliability: Reliability) -> Effect:
    test, is_f = reliability.test, reliability.test.numerator_df > 1
    return Effect(
        term=term,
        participants=reliability.participant_count,
        estimate=reliability.coefficient.value,
        low=reliability.coefficient.low,
        high=reliability.coefficient.high,
        statistic_name="F" if is_f else "t",
        statistic=test.statistic,
        df=test.df,
        numerator_df=test.numerator_df if is_f else None,
        p=test.p,
    )
