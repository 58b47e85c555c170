"""Fitting of one method on a sequence of splits."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gazefold.core.cohort import Cohort
from gazefold.core.splits import Split, encode_families
from gazefold.evaluation.jobs import PREDICTIONS, TIMINGS, Job, JobResult
from gazefold.evaluation.pooling import pool_participants
from gazefold.evaluation.runner import JobRunner
from gazefold.exceptions import InputError
from gazefold.methods.base import Method
from gazefold.methods.fitting import Prepared, TrainingSet
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.reporting import HeldOutPredictions

_logger = logging.getLogger(__name__)
_MIN_TRAINING_SIZE = 2


@dataclass(frozen=True, repr=False)
class MethodEvaluation:
    """The inputs and held-out predictions of one method.

    `unscored` maps the ID of each participant that the method could not score to the reason.
    """

    method: Method
    prepared: Prepared
    held_out: HeldOutPredictions
    unscored: dict[str, str]

    def __repr__(self) -> str:
        scored_count = self.held_out.participants.height
        return f"<MethodEvaluation {self.method.label}: {scored_count} scored, {len(self.unscored)} unscored>"


def cross_validate_method(
    method: Method, cohort: Cohort, splits: Sequence[Split], runner: JobRunner
) -> MethodEvaluation:
    """Prepare every participant for `method`, then fit and predict on each split."""
    if missing_data := method.lacks(cohort.recordings):
        raise InputError(f"{method.label} needs {missing_data}, which this study does not have.")
    _logger.info("Cross-validating %s on %d splits", method.label, len(splits))
    prepared, unscored = prepare_participants(runner.configure_for_preparation(method), cohort.recordings)
    if unscored and not prepared:
        [(reason, _)] = Counter(unscored.values()).most_common(1)
        raise InputError(
            f'Method "{method.label}": all {len(unscored)} participants are unscorable. '
            f"Most frequent reason: {reason}"
        )
    return MethodEvaluation(method, prepared, fit_splits(method, prepared, cohort, splits, runner), unscored)


def fit_splits(
    method: Method,
    prepared: Prepared,
    cohort: Cohort,
    splits: Sequence[Split],
    runner: JobRunner,
    explain: bool = True,
) -> HeldOutPredictions:
    """Fit and predict on each split. Participants that are absent from `prepared` are skipped."""
    splits = [split for split in splits if not set(split.test).isdisjoint(prepared)]
    if not splits:
        raise InputError(
            f'Method "{method.label}": no test participant is scorable. `gazefold check` lists the data read.'
        )
    jobs = [
        Job(
            method,
            build_training_set(method, prepared, cohort, split.train),
            {test_id: prepared[test_id] for test_id in split.test if test_id in prepared},
            split.seed,
            explain,
        )
        for split in splits
    ]
    tables = _concatenate_results(runner.run(jobs, f"Fitting {method.label}"), splits)
    samples, timings = tables.pop(PREDICTIONS), tables.pop(TIMINGS, None)
    target = cohort.target
    scores = target.get_scores(samples)
    if target.class_names and not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError(f"{method.label} returned a probability that is not between 0 and 1")
    if not np.isfinite(scores).all():
        raise ValueError(f"{method.label} returned a prediction that is not finite")
    return HeldOutPredictions(pool_participants(samples, cohort), samples, tables, timings, target)


def build_training_set(
    method: Method, prepared: Prepared, cohort: Cohort, participant_ids: Sequence[str]
) -> TrainingSet:
    """Build the training set of the `participant_ids` that are in `prepared`, in the cohort's order."""
    rows = cohort.participants.filter(pl.col("participant").is_in(list(prepared.keys() & participant_ids)))
    target = cohort.target
    labels = target.get_values(rows)
    if missing_classes := target.find_missing_classes(labels):
        raise InputError(f"{method.label} can use too few {missing_classes[0]} participants to train.")
    if len(labels) < _MIN_TRAINING_SIZE:
        raise InputError(f"{method.label} can use too few participants to train.")
    inputs = {participant_id: prepared[participant_id] for participant_id in rows["participant"]}
    return TrainingSet(inputs, labels, encode_families(rows), rows["site"].to_list(), target)


def _concatenate_results(results: Sequence[JobResult], splits: Sequence[Split]) -> dict[str, pl.DataFrame]:
    tables_by_name = defaultdict(list)
    for result, split in zip(results, splits, strict=True):
        for name, table in result.items():
            tables_by_name[name].append(table.with_columns(repeat=split.repeat, fold=split.fold))
    return {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in tables_by_name.items()}
