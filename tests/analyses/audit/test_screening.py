import numpy as np
import pytest
from audit_builders import build_cohort, build_evaluation
from scipy.special import expit
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from gazefold.analyses.audit.result import SampleSize
from gazefold.analyses.audit.screening import (
    compute_calibration,
    compute_predictive_values,
    estimate_sample_sizes,
    evaluate_at_specificity,
    select_default_prevalences,
)
from gazefold.stats.bootstrap import Interval
from gazefold.stats.target_metrics import estimate_metrics


def test_predictive_values_follow_bayes_rule():
    rate = Interval(value=0.9, low=0.8, high=1.0)
    result = compute_predictive_values(rate, rate, 0.01)
    assert result.positive.to_dict() == pytest.approx({"value": 9 / 108, "low": 8 / 206, "high": 1})
    assert result.negative.value == pytest.approx(891 / 892)


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_calibration_uses_balanced_class_weights(scale):
    rng = np.random.default_rng(0)
    labels = (rng.random(8000) < 0.2).astype(int)
    result = compute_calibration(labels, expit(scale * (labels - 0.5 + rng.normal(size=8000))))
    assert result.slope == pytest.approx(1 / scale, rel=0.1) and abs(result.intercept) < 0.1
    assert (max(abs(row.observed - row.probability) for row in result.bins) < 0.06) == (scale == 1)


def test_threshold_from_training_folds_attains_target_specificity():
    labels = np.arange(400) % 2
    log_odds = 1.28 * labels + np.random.default_rng(0).normal(size=400)
    result = evaluate_at_specificity(build_evaluation(build_cohort(labels), log_odds), "given")
    assert result.specificity.value == pytest.approx(0.9, abs=0.02)
    assert result.sensitivity.low < 0.5 < result.sensitivity.high


def test_small_cohort_reports_required_control_count():
    labels = np.arange(20) % 2
    result = evaluate_at_specificity(build_evaluation(build_cohort(labels), labels), "given")
    assert result.to_dict() == {"wanted": 0.9, "controls_needed": 9}


def test_halving_interval_width_quadruples_sample_size():
    sample_sizes = estimate_sample_sizes(Interval(value=0.85, low=0.75, high=0.95), 49)
    assert sample_sizes[0] == SampleSize(half_width=0.05, participant_count=200)


def test_default_interval_is_inflated_and_has_nonzero_width():
    labels = np.arange(200) % 2
    scores = expit(np.random.default_rng(0).normal(size=200))
    auc = estimate_metrics(labels, scores, np.arange(200), 0)["roc_auc"]
    assert (auc.high - auc.low) / (auc.paper_high - auc.paper_low) == pytest.approx(2**0.5, abs=0.06)
    perfect = estimate_metrics(labels[:20], labels[:20].astype(float), np.arange(20), 0)
    assert perfect["sensitivity"].low == pytest.approx(0.6915, abs=1e-4) and perfect["roc_auc"].low < 0.9


def test_intercept_is_calibration_in_the_large():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    log_odds = (3 * rng.normal(labels)).clip(-6, 6)
    expected = GLM(labels, np.ones(200), Binomial(), offset=log_odds).fit().params[0]
    assert compute_calibration(labels, expit(log_odds)).intercept == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("ASD", True), ("Autistic", True), ("non-ASD", False), ("Bilingual", False), ("patients", False)],
)
def test_autism_prevalence_applies_only_to_autism(name, expected):
    assert (1 / 31 in select_default_prevalences(name)) == expected
