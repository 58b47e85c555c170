"""Quantify the optimism of splitting by trial or image, which leaks participants into the test folds."""

from dataclasses import replace

import polars as pl

from gazefold.analyses.audit.result import LeakySplitResult, SplitMetrics
from gazefold.core.cohort import TRIAL_KEY, Cohort, Recordings
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import fit_splits
from gazefold.evaluation.experiment import CrossValidation
from gazefold.methods.base import Method
from gazefold.methods.fitting import Prepared
from gazefold.methods.preparation import prepare_participants
from gazefold.stats.target_metrics import create_scorer


def evaluate_leaky_split(evaluation: CrossValidation) -> dict[str, LeakySplitResult]:
    """Score single trials or images with each method, split at random and split by participant."""
    if evaluation.cohort.recordings.get_tables().keys() == {"measures"}:
        return {}
    grouped_units = _build_unit_cohort(evaluation.cohort)
    participants = grouped_units.participants.with_columns(family=pl.lit(None, pl.String))
    ungrouped_units = replace(grouped_units, participants=participants)
    results = {}
    for name, method_evaluation in evaluation.methods.items():
        method = method_evaluation.method
        prepared, _ = prepare_participants(
            evaluation.runner.configure_for_preparation(method), grouped_units.recordings
        )
        results[name] = LeakySplitResult(
            unit_count=len(prepared),
            leaky=_cross_validate_units(method, prepared, ungrouped_units, evaluation),
            by_participant=_cross_validate_units(method, prepared, grouped_units, evaluation),
        )
    return results


def _cross_validate_units(
    method: Method, prepared: Prepared, unit_cohort: Cohort, evaluation: CrossValidation
) -> SplitMetrics:
    splits = make_outer_splits(unit_cohort, evaluation.study.evaluation.model_copy(update={"repeats": 1}))
    predictions = fit_splits(
        method, prepared, unit_cohort, splits, evaluation.runner, explain=False
    ).participants
    target = unit_cohort.target
    scorer = create_scorer(target, target.get_values(predictions))
    metrics = scorer.compute_point_metrics(target.get_scores(predictions))
    return SplitMetrics(**{name: metrics[name] for name in SplitMetrics.model_fields if name in metrics})


def _build_unit_cohort(cohort: Cohort) -> Cohort:
    """Make each trial or image a participant, whose family is the original participant or family.

    Ready-made measures are omitted, because they belong to no single trial.
    """
    tables, unit_tables = {}, []
    for name, table in replace(cohort.recordings, measures=None).get_tables().items():
        key_columns = TRIAL_KEY if "trial" in table.columns else ("participant", "visit", "checksum")
        table = table.with_columns(unit=pl.struct(key_columns).struct.json_encode())
        unit_tables.append(table.select("participant", "unit").unique(maintain_order=True))
        tables[name] = table.with_columns(participant="unit").drop("unit")
    family = pl.coalesce("family " + pl.col("family"), "participant " + pl.col("participant"))
    participants = (
        cohort.participants.with_columns(family=family, fold=pl.lit(None, pl.String))
        .join(
            pl.concat(unit_tables).unique(maintain_order=True), on="participant", maintain_order="left_right"
        )
        .with_columns(participant="unit")
        .drop("unit")
    )
    covariates = participants.select("participant")
    return replace(cohort, participants=participants, covariates=covariates, recordings=Recordings(**tables))
