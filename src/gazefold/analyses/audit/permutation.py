"""The label permutation test: permute the labels over participants, reassign folds, and refit."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.special import bdtr, bdtrc, nctdtrit, ndtri

from gazefold._utils import cache
from gazefold.analyses.audit.null_values import Permutation, compute_pooled_metric, start_refits
from gazefold.analyses.audit.result import PermutationTest
from gazefold.core.splits import assign_folds
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.jobs import Job
from gazefold.methods.fitting import TrainingSet
from gazefold.stats.significance import ALPHA

# The default test adds batches until its decision is stable. Refits dominate the runtime of a cheap method,
# so the limit is lower where the interval includes chance and the test cannot change the conclusion.
_MAX_PERMUTATION_COUNT, _MAX_INCONSEQUENTIAL_PERMUTATION_COUNT = 999, 99
# The minimum for a significant result, whose p value is then 0.025.
_MIN_SIGNIFICANT_COUNT = 39
# The accepted probability that unlimited permutations would reverse the decision.
_RESAMPLING_RISK = 0.01
# Participants × folds. A larger study is slow to refit, and its confidence interval is narrow enough.
_MAX_DEFAULT_PROBLEM_SIZE = 1000
_MIN_COUNT, _MAX_BATCH_SIZE = 19, 200
_CACHE_KIND, _CACHE_FILE_NAME = "audit", "test.json"
_MAX_CONSECUTIVE_REJECTIONS = 100


def start_permutation_test(
    evaluation: CrossValidation, method_name: str
) -> Callable[[], PermutationTest | None]:
    """Begin to test the first repeat's primary metric, and return a function that finishes the test.

    That function returns None if the test is disabled, or if no permutation is valid.
    """
    method_evaluation, cohort = evaluation.methods[method_name], evaluation.cohort
    method, prepared = method_evaluation.method, method_evaluation.prepared
    configured_count = evaluation.study.audit.permutations
    fold_count = len({split.fold for split in evaluation.splits})
    is_cheap = method.cheap and len(prepared) * fold_count <= _MAX_DEFAULT_PROBLEM_SIZE
    is_consequential = evaluation.get_performance(method_name).low > cohort.target.chance_level
    default_count = _MAX_PERMUTATION_COUNT if is_consequential else _MAX_INCONSEQUENTIAL_PERMUTATION_COUNT
    max_count = default_count * is_cheap if configured_count is None else configured_count
    if not max_count:
        return lambda: None
    dataset = build_training_set(method, prepared, cohort, cohort.participant_ids)
    observed = compute_pooled_metric(
        method_evaluation.held_out.samples.filter(repeat=0), dataset, dataset.labels
    )
    predefined_folds = _get_predefined_folds(evaluation, list(dataset.prepared))
    cache_key = None
    if job_key := Job(method, dataset, {}, evaluation.seed).compute_cache_key():
        device = evaluation.runner.get_device_identity(method)
        cache_key = cache.compute_cache_key(
            job_key, device, observed, configured_count, max_count, fold_count, predefined_folds
        )
        if entry := cache.get_cache().find_entry(_CACHE_KIND, cache_key):
            return partial(PermutationTest.model_validate_json, (entry / _CACHE_FILE_NAME).read_bytes())

    permutations = islice(
        _generate_permutations(dataset, predefined_folds, fold_count, evaluation.seed), max_count
    )

    def start_batch(size: int, in_background: bool = False) -> Iterator[float]:
        return start_refits(method, dataset, list(islice(permutations, size)), evaluation, in_background)

    first_batch = start_batch(_MIN_SIGNIFICANT_COUNT if is_consequential else _MIN_COUNT, in_background=True)

    def finish_test() -> PermutationTest | None:
        if not (null_values := list(first_batch)):
            return None
        while configured_count is not None or not is_decision_stable(observed, np.array(null_values)):
            # Totals of 19, 39, 79 and so on give round p values.
            if not (batch := list(start_batch(min(len(null_values) + 1, _MAX_BATCH_SIZE)))):
                break
            null_values += batch
        exceedance_count = _count_exceedances(observed, np.array(null_values))
        result = PermutationTest(
            metric=cohort.target.primary_metric,
            observed=observed,
            null_values=null_values,
            permutation_count=len(null_values),
            exceedance_count=exceedance_count,
            p=(1 + exceedance_count) / (1 + len(null_values)),
        )
        if cache_key:
            cache.get_cache().get_or_create(_CACHE_KIND, cache_key, partial(_write_test, result))
        return result

    return finish_test


def _write_test(result: PermutationTest, directory: Path) -> None:
    (directory / _CACHE_FILE_NAME).write_text(result.model_dump_json(), encoding="utf-8")


def is_decision_stable(observed: float, null_values: np.ndarray) -> bool:
    """Return whether further permutations are unlikely to move the p value across `ALPHA`.

    That holds if a binomial test of the exceedances rejects p = `ALPHA`. It also holds if there is no
    exceedance and `observed` is above a normal tolerance limit for the null distribution's critical value.
    """
    count, exceedance_count = len(null_values), _count_exceedances(observed, null_values)
    if exceedance_count and bdtrc(exceedance_count - 1, count, ALPHA) <= _RESAMPLING_RISK:
        return True
    if count < _MIN_SIGNIFICANT_COUNT:
        return False
    factor = nctdtrit(count - 1, ndtri(1 - ALPHA) * count**0.5, 1 - _RESAMPLING_RISK) / count**0.5
    is_extreme = not exceedance_count and observed > null_values.mean() + factor * null_values.std(ddof=1)
    return bool(is_extreme or bdtr(exceedance_count, count, ALPHA) <= _RESAMPLING_RISK)


def _count_exceedances(observed: float, null_values: np.ndarray) -> int:
    return int((null_values >= observed - 1e-12).sum())


def _get_predefined_folds(evaluation: CrossValidation, participant_ids: Sequence[str]) -> np.ndarray | None:
    if not evaluation.cohort.participants["fold"].count():
        return None
    fold_by_id = {participant_id: split.fold for split in evaluation.splits for participant_id in split.test}
    return np.array([fold_by_id[participant_id] for participant_id in participant_ids])


def permute_labels(labels: np.ndarray, families: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Permute labels between whole families of equal size, and within each family."""
    row_indices = np.lexsort((rng.random(len(labels)), families))
    family_sizes = np.bincount(families)[families[row_indices]]
    permuted = labels.copy()
    for size in np.unique(family_sizes):
        member_indices = row_indices[family_sizes == size].reshape(-1, size)
        permuted[member_indices] = rng.permuted(labels[rng.permutation(member_indices)], axis=1)
    return permuted


def _generate_permutations(
    dataset: TrainingSet, predefined_folds: np.ndarray | None, fold_count: int, seed: int
) -> Iterator[Permutation]:
    """Yield permutations, rejecting those in which a training set would lack a class."""
    rng = np.random.default_rng([seed, 7])
    rejection_count = 0
    while rejection_count < _MAX_CONSECUTIVE_REJECTIONS:
        labels = permute_labels(dataset.labels, dataset.families, rng)
        fold_indices = predefined_folds
        if fold_indices is None:
            fold_indices = assign_folds(
                dataset.target.compute_strata(labels), dataset.families, fold_count, int(rng.integers(2**31))
            )
        if all(
            len(np.unique(fold_indices[labels == label])) > 1
            for label in range(len(dataset.target.class_names))
        ):
            rejection_count = 0
            yield Permutation(labels, fold_indices)
        else:
            rejection_count += 1
