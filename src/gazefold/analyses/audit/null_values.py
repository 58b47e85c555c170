"""The primary metric of a method that is refitted on permuted labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, islice
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from gazefold._utils.plugins import is_builtin
from gazefold._utils.progress import track_progress
from gazefold._utils.workers import map_tasks
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.jobs import PREDICTIONS, Job, JobResult
from gazefold.evaluation.pooling import pool_samples, round_scores
from gazefold.methods._contrasts import build_score_table
from gazefold.methods.base import Method
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.refits import BatchRefitter, Refit
from gazefold.stats.target_metrics import create_scorer

_PERMUTATIONS_PER_JOB = 20
# The memory of a batch of refits is quadratic in the number of participants.
_MAX_BATCH_PARTICIPANT_COUNT = 500
_NULL_VALUES = "null_values"


class Permutation(NamedTuple):
    labels: np.ndarray
    fold_indices: np.ndarray

    def build_refits(self, dataset: TrainingSet, seed: int) -> Iterator[Refit]:
        permuted = replace(dataset, labels=self.labels)
        for fold in np.unique(self.fold_indices).tolist():
            training_rows, test_rows = (
                np.flatnonzero(mask) for mask in (self.fold_indices != fold, self.fold_indices == fold)
            )
            training, test = map(permuted.select_participants, (training_rows, test_rows))
            yield Refit(training, training_rows, test.prepared, test_rows, seed + fold)


@dataclass(frozen=True)
class _BatchJob:
    """All refits of several permutations."""

    method: BatchRefitter
    dataset: TrainingSet
    permutations: Sequence[Permutation]
    seed: int

    is_trivial: ClassVar[bool] = False

    def run(self) -> JobResult:
        groups = [
            list(permutation.build_refits(self.dataset, self.seed)) for permutation in self.permutations
        ]
        scores = iter(
            self.method.predict_refits(self.dataset, [refit for group in groups for refit in group])
        )
        null_values = []
        for permutation, refits in zip(self.permutations, groups, strict=True):
            samples = build_score_table(
                [participant_id for refit in refits for participant_id in refit.test],
                self.dataset.target,
                np.concatenate(list(islice(scores, len(refits)))),
            )
            null_values.append(compute_pooled_metric(samples, self.dataset, permutation.labels))
        return {_NULL_VALUES: pl.DataFrame({"value": null_values})}

    def compute_cache_key(self) -> None:
        return None


def start_refits(
    method: Method,
    dataset: TrainingSet,
    permutations: Sequence[Permutation],
    evaluation: CrossValidation,
    in_background: bool,
) -> Iterator[float]:
    """Yield each permutation's metric. With `in_background`, idle workers may begin before the iteration."""
    description = f"Refitting {method.label} on permuted labels"
    # A subclass may override `fit`, which its inherited `predict_refits` would not call.
    if not (
        isinstance(method, BatchRefitter)
        and is_builtin(type(method).__module__)
        and len(dataset.prepared) <= _MAX_BATCH_PARTICIPANT_COUNT
    ):
        return _refit_separately(method, dataset, permutations, evaluation, description)
    jobs = [
        _BatchJob(method, dataset, batch, evaluation.seed)
        for batch in batched(permutations, _PERMUTATIONS_PER_JOB, strict=False)
    ]
    results = (
        track_progress(map_tasks(_BatchJob.run, jobs), description, len(jobs))
        if in_background
        else evaluation.runner.run(jobs, description)
    )
    return (value for result in results for value in result[_NULL_VALUES]["value"])


def _refit_separately(
    method: Method,
    dataset: TrainingSet,
    permutations: Sequence[Permutation],
    evaluation: CrossValidation,
    description: str,
) -> Iterator[float]:
    groups = [
        [
            Job(method, refit.training, refit.test, refit.seed, explain=False)
            for refit in permutation.build_refits(dataset, evaluation.seed)
        ]
        for permutation in permutations
    ]
    results = iter(evaluation.runner.run([job for jobs in groups for job in jobs], description))
    for jobs, permutation in zip(groups, permutations, strict=True):
        tables = [result[PREDICTIONS] for result in islice(results, len(jobs))]
        yield compute_pooled_metric(pl.concat(tables, how="diagonal_relaxed"), dataset, permutation.labels)


def compute_pooled_metric(samples: pl.DataFrame, dataset: TrainingSet, labels: np.ndarray) -> float:
    """Compute the primary metric from the rows of `Method.predict` for all participants of `dataset`."""
    target = dataset.target
    pooled = pool_samples(samples, target=target)
    row_indices = {participant_id: index for index, participant_id in enumerate(pooled["participant"])}
    scores = target.get_scores(pooled.select(round_scores(pl.col(target.score_columns), target)))
    order = [row_indices[participant_id] for participant_id in dataset.prepared]
    return create_scorer(target, labels).compute_point_primary(scores[order])
