"""Evaluations: the held-out predictions of methods on a cohort, which every further analysis takes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import polars as pl
from pydantic import Field

from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.core.result import Result, create_optional_field
from gazefold.core.splits import Split, make_outer_splits
from gazefold.evaluation.cross_validation import MethodEvaluation, cross_validate_method, fit_splits
from gazefold.evaluation.method_results import RESULT_TYPES, AnyMethodResult
from gazefold.evaluation.method_selection import DEFAULT_METHOD, Methods, select_methods
from gazefold.evaluation.performance import (
    SubgroupMetrics,
    build_metrics_table,
    compute_fold_metrics,
    get_family_codes,
    summarize_folds,
)
from gazefold.evaluation.runner import JobRunner
from gazefold.evaluation.time_estimate import log_time_estimate
from gazefold.exceptions import MissingDependencyError
from gazefold.methods.reporting import HeldOutPredictions
from gazefold.stats.bootstrap import CROSS_VALIDATION_VARIANCE_INFLATION, Estimate
from gazefold.stats.target_metrics import estimate_metrics

_logger = logging.getLogger(__name__)


class EvaluationProtocol(Result):
    """How predictions were obtained. An external validation has no folds, repeats or training seeds."""

    folds: int
    """The number of folds."""
    repeats: int
    """The number of repeats of the cross-validation."""
    given_folds: bool
    """Whether the folds came from a column of the sheet."""
    is_external: bool = Field(alias="external")
    """Whether a saved model was validated on another study."""
    is_provided: bool | None = create_optional_field("provided")
    """Present, and true, if the scores were computed elsewhere and given to `gazefold audit`."""
    seed: int
    """The seed of the folds and of the resampling."""
    training_seeds: list[int]
    """The seed of each fit, by repeat and then fold."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Predictions of methods for participants that they were not trained on.

    Attributes
    ----------
    study : Study
    cohort : Cohort
    methods : dict of str to MethodEvaluation
        By method name, in the order requested.
    variance_inflation : float
        Factor by which intervals allow for the variance of training.
    is_held_out : bool
        False if it is unknown whether the participants were training data.
    """

    study: Study
    cohort: Cohort
    methods: dict[str, MethodEvaluation]

    variance_inflation: ClassVar[float]
    is_held_out: ClassVar[bool] = True

    @property
    def seed(self) -> int:
        """The seed of the folds and of the bootstrap."""
        return self.study.evaluation.seed

    @property
    def predictions(self) -> dict[str, pl.DataFrame]:
        """For each method, `participant`, the target's `column` and `score_columns`, and `spread`."""
        return {name: evaluation.held_out.participants for name, evaluation in self.methods.items()}

    @cached_property
    def results(self) -> dict[str, AnyMethodResult]:
        """The metrics, ROC curve and details of each method, computed on first access."""
        return {name: self._build_method_result(evaluation) for name, evaluation in self.methods.items()}

    def estimate_metrics(self, predictions: pl.DataFrame) -> dict[str, Estimate]:
        """Bootstrap all metrics for rows of a table of `predictions`."""
        target = self.cohort.target
        return estimate_metrics(
            target.get_values(predictions),
            target.get_scores(predictions),
            get_family_codes(predictions, self.cohort),
            self.seed,
            target=target,
            variance_inflation=self.variance_inflation,
        )

    def evaluate_subgroup(self, predictions: pl.DataFrame) -> SubgroupMetrics:
        """Compute counts and the headline metrics for rows of a table of `predictions`."""
        metrics, target = self.estimate_metrics(predictions), self.cohort.target
        return SubgroupMetrics(
            participants=predictions.height,
            positives=int(predictions["label"].sum()) if target.kind == "binary" else None,
            **{name: metrics[name] for name in target.headline_metrics},
        )

    def get_performance(self, method_name: str) -> Estimate:
        """Return a method's primary metric: the ROC-AUC, its macro average, or r."""
        return self.results[method_name].metrics[self.cohort.target.primary_metric]

    def describe_protocol(self) -> EvaluationProtocol:
        """Describe the folds and seeds."""
        splits = self.splits if isinstance(self, CrossValidation) else ()
        return EvaluationProtocol(
            folds=len({split.fold for split in splits}),
            repeats=len({split.repeat for split in splits}),
            given_folds=self.cohort.participants["fold"].count() > 0,
            is_external=isinstance(self, ExternalValidation),
            is_provided=None if self.is_held_out else True,
            seed=self.seed,
            training_seeds=[split.seed for split in splits],
        )

    def _build_method_result(self, evaluation: MethodEvaluation) -> AnyMethodResult:
        method, held_out = evaluation.method, evaluation.held_out
        fold_metrics, target = compute_fold_metrics(held_out.samples, self.cohort), self.cohort.target
        return RESULT_TYPES[target.kind].from_predictions(
            held_out.participants,
            target,
            metrics=self.estimate_metrics(held_out.participants),
            description=method.describe(self.cohort.recordings, target),
            references=method.references,
            settings=method.settings.model_dump(mode="json"),
            folds=fold_metrics.to_dicts(),
            fold_summary=summarize_folds(fold_metrics),
            unscored=evaluation.unscored,
            section=method.section,
            details=method.summarize(held_out),
        )

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {', '.join(self.methods)} on {self.cohort.name!r}: "
            f"{self.cohort.participants.height} participants>"
        )

    def _repr_html_(self) -> str:
        return build_metrics_table(self.results)._repr_html_()


@dataclass(frozen=True, repr=False)
class CrossValidation(Evaluation):
    """Methods cross-validated on the same splits. See `Evaluation` for the inherited attributes.

    Attributes
    ----------
    splits : sequence of Split
    runner : JobRunner
        Runs the further fits that analyses request.
    skipped_methods : dict of str to str
        Reason for each method of `"all"` whose extra or pretrained weights are missing.
    """

    splits: Sequence[Split]
    runner: JobRunner
    skipped_methods: dict[str, str] = field(default_factory=dict)

    variance_inflation: ClassVar[float] = CROSS_VALIDATION_VARIANCE_INFLATION

    def refit_method(self, evaluation: MethodEvaluation, splits: Sequence[Split]) -> HeldOutPredictions:
        """Fit a method on other `splits` of its prepared data, without explanations."""
        method, prepared = evaluation.method, evaluation.prepared
        return fit_splits(method, prepared, self.cohort, splits, self.runner, explain=False)


@dataclass(frozen=True, repr=False)
class ExternalValidation(Evaluation):
    """Predictions of a model that was trained on another study. No method can be refitted."""

    variance_inflation: ClassVar[float] = 1.0


@dataclass(frozen=True, repr=False)
class ProvidedPredictions(Evaluation):
    """Scores that were computed elsewhere. Nothing is known about their training."""

    # They may come from a cross-validation, so they get its wider intervals.
    variance_inflation: ClassVar[float] = CROSS_VALIDATION_VARIANCE_INFLATION
    is_held_out: ClassVar[bool] = False


def cross_validate_methods(
    study: Study,
    cohort: Cohort,
    methods: Methods = DEFAULT_METHOD,
    *,
    device: str = "auto",
    scheduler: str | None = None,
) -> CrossValidation:
    """Cross-validate methods on the same folds. `gazefold.cross_validate` adds the leakage checks."""
    selected_methods = select_methods(methods, study, cohort, device)
    runner, splits = JobRunner(scheduler), make_outer_splits(cohort, study.evaluation)
    log_time_estimate(selected_methods, cohort.recordings, len(splits))
    evaluations: dict[str, MethodEvaluation] = {}
    skipped_methods = {}
    for selected in selected_methods:
        name = selected.method.label
        try:
            evaluations[name] = cross_validate_method(selected.method, cohort, splits, runner)
        except MissingDependencyError as error:
            if not selected.is_optional or (selected is selected_methods[-1] and not evaluations):
                raise
            _logger.info("Skipping %s: %s", name, error)
            skipped_methods[name] = str(error)
    return CrossValidation(study, cohort, evaluations, splits, runner, skipped_methods)
