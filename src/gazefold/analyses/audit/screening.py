"""Screening statistics: calibration, predictive values, a target specificity and sample sizes."""

import math
import re

import numpy as np
import polars as pl
from scipy.special import logit

from gazefold.analyses.audit.result import (
    Calibration,
    CalibrationBin,
    OperatingPoint,
    PredictiveValues,
    SampleSize,
    UnattainableOperatingPoint,
)
from gazefold.core.target import Target, compute_class_weights
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.performance import get_family_codes
from gazefold.evaluation.pooling import pool_samples
from gazefold.stats.bootstrap import Interval, bootstrap_statistic
from gazefold.stats.logistic import fit_logistic_intercept, fit_univariate_logistic
from gazefold.stats.small_sample import compute_mean_limits, widen_estimate

# US surveillance of 8-year-olds (Shaw et al., 2025), and the worldwide median (Zeidan et al., 2022).
AUTISM_PREVALENCES = (1 / 31, 1 / 100)
# Round numbers, which a report presents as hypothetical.
_EXAMPLE_PREVALENCES = (1 / 10, 1 / 100)
# ASD and its equivalents, such as TSA in French, TEA in Spanish and TS in the ETSP study.
_AUTISM_NAME_PATTERN = re.compile(r"autis|(?<![a-z])(asd|asc|tsa|tea|ts)(?![a-z])", re.IGNORECASE)
_NEGATION_PATTERN = re.compile(r"\b(no|non|not|without)(?![a-z])", re.IGNORECASE)
_PARTICIPANTS_PER_BIN = 10
_MAX_BIN_COUNT = 10
_TARGET_HALF_WIDTHS = (0.1, 0.05, 0.025, 0.01)


def is_autism_class(class_name: str) -> bool:
    """Return whether a class name denotes autism, so that published prevalences apply to it."""
    return bool(_AUTISM_NAME_PATTERN.search(class_name)) and not _NEGATION_PATTERN.search(class_name)


def select_default_prevalences(positive_class: str) -> tuple[float, ...]:
    """Return the prevalences of autism for a class of that name, and otherwise hypothetical ones."""
    return AUTISM_PREVALENCES if is_autism_class(positive_class) else _EXAMPLE_PREVALENCES


def compute_calibration(labels: np.ndarray, probability: np.ndarray) -> Calibration:
    """Fit the calibration slope and calibration-in-the-large, and compute bins, with balanced weights."""
    weights = compute_class_weights(labels)
    log_odds = logit(probability.clip(0.001, 0.999))
    _, slope = fit_univariate_logistic(labels, log_odds, weights)
    intercept = fit_logistic_intercept(labels, log_odds, weights)
    bin_count = np.clip(len(labels) // _PARTICIPANTS_PER_BIN, 2, _MAX_BIN_COUNT)
    bin_indices = np.searchsorted(np.quantile(probability, np.arange(1, bin_count) / bin_count), probability)
    bins = [
        CalibrationBin(
            participant_count=mask.sum(),
            probability=np.average(probability[mask], weights=weights[mask]),
            observed=np.average(labels[mask], weights=weights[mask]),
        )
        for mask in np.unique(bin_indices)[:, None] == bin_indices
    ]
    return Calibration(slope=slope, intercept=intercept, bins=bins)


def calibrate_contrasts(predictions: pl.DataFrame, target: Target) -> list[Calibration]:
    """Compute the calibration of each pair of classes, or of the outcome."""
    compute = compute_calibration if target.class_names else _compute_outcome_calibration
    contrasts = target.split_values(target.get_values(predictions))
    return [
        compute(contrast.values, scores[contrast.rows])
        for contrast, scores in zip(
            contrasts, target.split_scores(target.get_scores(predictions)), strict=True
        )
    ]


def _compute_outcome_calibration(outcomes: np.ndarray, predictions: np.ndarray) -> Calibration:
    slope = np.cov(outcomes, predictions)[0, 1] / predictions.var(ddof=1) if np.ptp(predictions) else 0.0
    return Calibration(slope=slope, intercept=(outcomes - predictions).mean(), bins=[])


def compute_predictive_values(
    sensitivity: Interval, specificity: Interval, prevalence: float
) -> PredictiveValues:
    """Apply Bayes' rule to the point estimates, to both lower bounds and to both upper bounds."""
    true_positive_rate, true_negative_rate = (
        np.array([rate.value, rate.low, rate.high]) for rate in (sensitivity, specificity)
    )
    true_positive, false_negative = prevalence * true_positive_rate, prevalence * (1 - true_positive_rate)
    true_negative = (1 - prevalence) * true_negative_rate
    false_positive = (1 - prevalence) * (1 - true_negative_rate)
    with np.errstate(invalid="ignore"):
        positive, negative = (
            Interval(value=value, low=low, high=high)
            for value, low, high in (
                true_positive / (true_positive + false_positive),
                true_negative / (true_negative + false_negative),
            )
        )
    return PredictiveValues(
        prevalence=prevalence,
        positive=positive,
        negative=negative,
        predicted_positive_fraction=true_positive[0] + false_positive[0],
        true_positive_fraction=true_positive[0],
    )


def evaluate_at_specificity(
    evaluation: CrossValidation, method_name: str
) -> OperatingPoint | UnattainableOperatingPoint:
    """Threshold each test fold at a quantile of the held-out scores of the controls in the other folds."""
    target, predictions = evaluation.study.audit.specificity, evaluation.predictions[method_name]
    fold_scores = pool_samples(evaluation.methods[method_name].held_out.samples, "repeat", "fold").join(
        predictions.select("participant", "label").with_row_index(), on="participant"
    )
    positive_counts, repeat_counts = np.zeros(predictions.height), np.zeros(predictions.height)
    thresholds = []
    for (repeat, fold), test_rows in fold_scores.group_by("repeat", "fold"):
        controls = fold_scores.filter(pl.col("fold") != fold, repeat=repeat, label=0)["probability"].sort()
        # A new control scores below the k-th smallest of m others with probability k / (m + 1).
        rank = math.ceil(target * (len(controls) + 1) - 1e-9)
        if rank > len(controls):
            required_count = math.ceil(target / (1 - target) - 1e-9)
            return UnattainableOperatingPoint(
                target_specificity=target, required_control_count=required_count
            )
        thresholds.append(controls[rank - 1])
        row_indices = test_rows["index"].to_numpy()
        positive_counts[row_indices] += (test_rows["probability"] > thresholds[-1]).to_numpy()
        repeat_counts[row_indices] += 1
    labels, positive_rate = predictions["label"].to_numpy(), positive_counts / repeat_counts
    is_case, is_control = labels == 1, labels == 0

    def compute_rates(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "sensitivity": weights @ (is_case * positive_rate) / (weights @ is_case),
            "specificity": weights @ (is_control * (1 - positive_rate)) / (weights @ is_control),
        }

    families = get_family_codes(predictions, evaluation.cohort)
    estimates = bootstrap_statistic(compute_rates, labels, families, evaluation.seed)
    return OperatingPoint(
        target_specificity=target,
        threshold=float(np.median(thresholds)),
        sensitivity=widen_estimate(estimates["sensitivity"], compute_mean_limits(positive_rate[is_case])),
        specificity=widen_estimate(
            estimates["specificity"], compute_mean_limits(1 - positive_rate[is_control])
        ),
    )


def estimate_sample_sizes(estimate: Interval, participant_count: int) -> list[SampleSize]:
    """Extrapolate to the next two narrower intervals, assuming a width proportional to 1 / √n."""
    half_width = (estimate.high - estimate.low) / 2
    targets = [target for target in _TARGET_HALF_WIDTHS if target < 0.9 * half_width][:2]
    return [
        SampleSize(
            half_width=target,
            participant_count=10 * math.ceil(participant_count * (half_width / target) ** 2 / 10),
        )
        for target in targets
    ]
