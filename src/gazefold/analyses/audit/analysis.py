"""Compose the checks into the audit of an evaluation."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import polars as pl
from threadpoolctl import threadpool_limits

from gazefold.analyses.audit import screening
from gazefold.analyses.audit.added_value import compute_added_value
from gazefold.analyses.audit.baselines import Baseline, fit_baselines
from gazefold.analyses.audit.confounds import get_baseline_name, measure_confounds
from gazefold.analyses.audit.design import evaluate_baselines, make_baseline_splits
from gazefold.analyses.audit.label_leakage import find_label_leakage
from gazefold.analyses.audit.leaky_split import evaluate_leaky_split
from gazefold.analyses.audit.permutation import start_permutation_test
from gazefold.analyses.audit.result import (
    AuditResult,
    DesignAudit,
    MethodAudit,
    PermutationTest,
    PredictiveValues,
)
from gazefold.analyses.audit.subgroups import compute_imbalance_p_values, evaluate_subgroups, find_subgroups
from gazefold.analyses.audit.verdict import build_verdict, determine_conclusion, reconcile_added_value
from gazefold.core.cohort import Cohort
from gazefold.evaluation.experiment import CrossValidation, Evaluation
from gazefold.stats.significance import ALPHA

_logger = logging.getLogger(__name__)

# By method name, the function that finishes its permutation test.
type _PendingTests = Mapping[str, Callable[[], PermutationTest | None]]


def audit_evaluation(evaluation: Evaluation) -> AuditResult:
    """Test whether chance, a confounder or label leakage could explain each method's performance.

    Parameters
    ----------
    evaluation : Evaluation
        A cross-validation, an external validation or provided predictions.
        The `[audit]` table of its study holds the settings.
        The checks that refit a method run only for a cross-validation.

    Returns
    -------
    AuditResult
        The baselines, and each method's verdict, tests, screening statistics and subgroup metrics.
    """
    return start_audit(evaluation)()


def start_audit(evaluation: Evaluation) -> Callable[[], AuditResult]:
    """Let idle workers begin the permutation tests, and return a function that finishes the audit."""
    permutation_tests = {
        name: start_permutation_test(evaluation, name)
        for name in evaluation.methods
        if isinstance(evaluation, CrossValidation)
    }
    return partial(_finish_audit, evaluation, permutation_tests)


def _finish_audit(evaluation: Evaluation, permutation_tests: _PendingTests) -> AuditResult:
    _logger.info("Auditing %s", ", ".join(evaluation.methods))
    cohort, settings = _remove_outcome_copies(evaluation.cohort), evaluation.study.audit
    target = cohort.target
    # The matrices are small, so BLAS threads only add synchronization overhead.
    with threadpool_limits(1, "blas"):
        splits = (
            evaluation.splits
            if isinstance(evaluation, CrossValidation)
            else make_baseline_splits(cohort, evaluation.study.evaluation)
        )
        confounds = measure_confounds(cohort, settings.confounds) if splits else {}
        baselines = {
            get_baseline_name(confound): baseline
            for confound, baseline in fit_baselines(confounds, cohort, splits).items()
        }
        label_leakage = find_label_leakage(cohort)
        subgroups = find_subgroups(cohort, excluded_columns=[leakage.column for leakage in label_leakage])
        design = DesignAudit(
            baselines=evaluate_baselines(baselines, cohort, evaluation.seed),
            label_leakage=label_leakage,
            imbalance_p_values=compute_imbalance_p_values(subgroups, cohort, evaluation.seed),
        )
        method_audits = {
            name: _audit_method(name, evaluation, baselines, design, permutation_tests)
            for name in evaluation.methods
        }
        leaky_split = None
        if settings.leaky_split and isinstance(evaluation, CrossValidation):
            leaky_split = evaluate_leaky_split(evaluation)
        return AuditResult(
            **dict(design),
            verdict={
                name: build_verdict(
                    name, evaluation.results[name].metrics, audit, design, target, evaluation.is_held_out
                )
                for name, audit in method_audits.items()
            },
            methods=method_audits,
            subgroups={
                name: evaluate_subgroups(predictions, subgroups, evaluation)
                for name, predictions in evaluation.predictions.items()
            },
            leaky_split=leaky_split,
            baseline_predictions={
                name: cohort.participants.select("participant", target.column).hstack(
                    pl.DataFrame(target.tabulate_scores(baseline.scores))
                )
                for name, baseline in baselines.items()
            },
        )


def _audit_method(
    method_name: str,
    evaluation: Evaluation,
    baselines: Mapping[str, Baseline],
    design: DesignAudit,
    permutation_tests: _PendingTests,
) -> MethodAudit:
    predictions, performance = evaluation.predictions[method_name], evaluation.get_performance(method_name)
    target = evaluation.cohort.target
    added_value = compute_added_value(predictions, baselines, evaluation.cohort, evaluation.seed)
    permutation, operating_point = None, None
    if isinstance(evaluation, CrossValidation):
        if target.kind == "binary":
            operating_point = screening.evaluate_at_specificity(evaluation, method_name)
        permutation = permutation_tests[method_name]()
    is_above_chance = performance.low > target.chance_level and (
        permutation is None or permutation.p <= ALPHA
    )
    added_value = reconcile_added_value(added_value, design.baselines, is_above_chance)
    calibrations = screening.calibrate_contrasts(predictions, target)
    return MethodAudit(
        conclusion=determine_conclusion(is_above_chance, added_value, design.baselines),
        is_above_chance=is_above_chance,
        permutation=permutation,
        added_value=added_value,
        calibration=calibrations[0] if len(calibrations) == 1 else None,
        pairwise_calibration=calibrations if len(calibrations) > 1 else None,
        predictive_values=_list_predictive_values(method_name, evaluation) if target.kind == "binary" else [],
        operating_point=operating_point,
        sample_sizes=screening.estimate_sample_sizes(performance, predictions.height),
    )


def _list_predictive_values(method_name: str, evaluation: Evaluation) -> list[PredictiveValues]:
    metrics = evaluation.results[method_name].metrics
    default_prevalences = screening.select_default_prevalences(evaluation.cohort.classes[1])
    return [
        screening.compute_predictive_values(metrics["sensitivity"], metrics["specificity"], prevalence)
        for prevalence in dict.fromkeys((*evaluation.study.audit.prevalence, *default_prevalences))
    ]


def _remove_outcome_copies(cohort: Cohort) -> Cohort:
    """Blank the age or a covariate that is the outcome itself, and so cannot confound it."""
    if cohort.target.class_names:
        return cohort
    outcomes = cohort.participants["outcome"]

    def blank_copies(table: pl.DataFrame) -> pl.DataFrame:
        columns = table.select(pl.selectors.numeric()).drop("outcome", strict=False)
        return table.with_columns(column.clear(table.height) for column in columns if column.equals(outcomes))

    return replace(
        cohort, participants=blank_copies(cohort.participants), covariates=blank_copies(cohort.covariates)
    )
