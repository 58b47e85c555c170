"""Test whether a method predicts the target beyond a confounder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, logit, stdtr

from gazefold.analyses.audit.baselines import Baseline
from gazefold.analyses.audit.confounder_test import run_full_confounder_test
from gazefold.analyses.audit.gaussian_process import compute_loo_residuals
from gazefold.analyses.audit.kernel_terms import KernelTerm
from gazefold.analyses.audit.result import AddedValue
from gazefold.analyses.audit.step_terms import add_step_term
from gazefold.core.cohort import Cohort
from gazefold.core.target import Contrast
from gazefold.evaluation.performance import get_family_codes
from gazefold.stats.bootstrap import bootstrap_statistic
from gazefold.stats.logistic import fit_univariate_logistic
from gazefold.stats.metrics import compute_weighted_auc
from gazefold.stats.regression_metrics import compute_correlation_limits, compute_weighted_correlation
from gazefold.stats.significance import ALPHA
from gazefold.stats.small_sample import Limits, compute_auc_limits, compute_effective_size, widen_estimate
from gazefold.stats.target_metrics import create_scorer

_PROBABILITY_MARGIN = 0.02


@dataclass(frozen=True)
class _ContrastData:
    """The inputs of one adjustment, with a row for each scored participant of one contrast."""

    values: np.ndarray
    scores: np.ndarray
    baseline_scores: np.ndarray
    terms: Sequence[KernelTerm]
    is_comparable: np.ndarray


@dataclass(frozen=True)
class _Adjustment:
    """One contrast, adjusted for one confounder."""

    # Maps bootstrap weights to the adjusted metric.
    compute_metric: Callable[[np.ndarray], np.ndarray]
    # The effective sample size of each class, or of all participants.
    sizes: list[float]
    p: float


def compute_added_value(
    predictions: pl.DataFrame, baselines: Mapping[str, Baseline], cohort: Cohort, seed: int
) -> dict[str, AddedValue]:
    """Compare a method's table of pooled predictions with each baseline.

    Each contrast is adjusted separately. The adjusted metrics are averaged, and the smallest p value gets a
    Bonferroni correction.
    """
    target = cohort.target
    is_scored = cohort.participants["participant"].is_in(predictions["participant"].to_list()).to_numpy()
    values, scores = target.get_values(predictions), target.get_scores(predictions)
    scorer, contrasts = create_scorer(target, values), target.split_values(values)
    adjust_contrast, compute_limits = (
        (_adjust_classes, _compute_class_limits)
        if target.class_names
        else (_adjust_outcome, _compute_outcome_limits)
    )
    adjustments = {
        name: [
            adjust_contrast(
                _select_contrast_data(baseline, cohort, is_scored, scores, contrast, index, seed), seed
            )
            for index, contrast in enumerate(contrasts)
        ]
        for name, baseline in baselines.items()
    }

    def compute_statistics(weights: np.ndarray) -> dict[str, np.ndarray]:
        performance, statistics = scorer.compute_primary(scores, weights), {}
        contrast_weights = [weights if rows.all() else weights.T[rows].T for _, rows, _ in contrasts]
        for name, baseline in baselines.items():
            baseline_performance = scorer.compute_primary(baseline.scores[is_scored], weights)
            statistics[f"{name} difference"] = performance - baseline_performance
            pairs = zip(adjustments[name], contrast_weights, strict=True)
            statistics[f"{name} adjusted"] = np.mean(
                [row.compute_metric(part) for row, part in pairs], axis=0
            )
        return statistics

    estimates = bootstrap_statistic(
        compute_statistics, scorer.strata, get_family_codes(predictions, cohort), seed
    )
    results = {}
    for name, rows in adjustments.items():
        # Each class takes part in one contrast with each other class.
        sizes = np.sum([row.sizes for row in rows], axis=0) / max(len(target.class_names) - 1, 1)
        estimate, p = estimates[f"{name} adjusted"], min(1.0, len(rows) * min(row.p for row in rows))
        adjusted = widen_estimate(estimate, compute_limits(estimate.value, sizes))
        results[name] = AddedValue(
            metric=target.primary_metric,
            p=p,
            difference=estimates[f"{name} difference"],
            adjusted=adjusted,
            effective_participant_count=sizes.sum(),
            is_significant=p <= ALPHA and adjusted.low > target.chance_level,
        )
    return results


def _select_contrast_data(
    baseline: Baseline,
    cohort: Cohort,
    is_scored: np.ndarray,
    scores: np.ndarray,
    contrast: Contrast,
    index: int,
    seed: int,
) -> _ContrastData:
    cohort_rows = np.flatnonzero(is_scored)[contrast.rows]
    contrast_scores = cohort.target.split_scores(scores)[index]
    terms: Sequence[KernelTerm] = [
        replace(term, features=term.features[is_scored]) for term in baseline.terms
    ]
    # The other targets' tests are more sensitive to small residual confounding than that of two classes.
    if cohort.target.kind != "binary":
        # Participants outside the pair of classes have a score too, and help to locate a step.
        terms = add_step_term(terms, contrast_scores, seed)
    return _ContrastData(
        values=contrast.values,
        scores=contrast_scores[contrast.rows],
        baseline_scores=cohort.target.split_scores(baseline.scores)[index][cohort_rows],
        terms=[_select_term_rows(term, contrast.rows) for term in terms],
        is_comparable=baseline.get_comparable_rows(index)[cohort_rows],
    )


def _select_term_rows(term: KernelTerm, rows: np.ndarray) -> KernelTerm:
    """Apply the mask `rows`. The regression has no intercept, so a pair of classes is centered again."""
    features = term.features[rows]
    return replace(term, features=features if rows.all() else features - features.mean(axis=0))


def _adjust_classes(data: _ContrastData, seed: int) -> _Adjustment:
    """Combine two adjustments of the ROC-AUC.

    It ranks the residuals of the scores regressed on the confounder, and it weights participants by
    propensity score overlap (Li et al., 2018).
    """
    labels, baseline_log_odds = data.values, _compute_bounded_log_odds(data.baseline_scores)
    intercept, slope = fit_univariate_logistic(labels, baseline_log_odds)
    if slope < 0:  # an artifact of cross-validating an uninformative baseline
        intercept, slope = logit(labels.mean()), 0.0
    propensity_log_odds = intercept + slope * baseline_log_odds
    overlap_weights = np.abs(labels - expit(propensity_log_odds)) * data.is_comparable
    residuals = compute_loo_residuals(data.terms, _compute_bounded_log_odds(data.scores), seed)
    return _Adjustment(
        partial(compute_weighted_auc, labels, residuals, fixed_weights=overlap_weights),
        [compute_effective_size(overlap_weights[labels == label]) for label in (0, 1)],
        run_full_confounder_test(labels, data.scores, propensity_log_odds, seed),
    )


def _adjust_outcome(data: _ContrastData, seed: int) -> _Adjustment:
    """Regress both the outcome and the prediction on the confounder, and correlate the residuals.

    The p value is from a one-sided t test of the mean product of the residuals.
    """
    outcome_residuals, score_residuals = (
        compute_loo_residuals(data.terms, values, seed) for values in (data.values, data.scores)
    )
    products, count = outcome_residuals * score_residuals, len(data.values)
    standard_error = products.std(ddof=1) / np.sqrt(count)
    return _Adjustment(
        partial(compute_weighted_correlation, outcome_residuals, score_residuals),
        [count],
        float(stdtr(count - 1, -products.mean() / standard_error)) if standard_error else 1.0,
    )


def _compute_class_limits(auc: float, sizes: np.ndarray) -> Limits:
    return compute_auc_limits(auc, *sizes)


def _compute_outcome_limits(correlation: float, sizes: np.ndarray) -> Limits:
    return compute_correlation_limits(correlation, sizes.sum())


def _compute_bounded_log_odds(probability: np.ndarray) -> np.ndarray:
    return logit(_PROBABILITY_MARGIN + (1 - 2 * _PROBABILITY_MARGIN) * probability)
