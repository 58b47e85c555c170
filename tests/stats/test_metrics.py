import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve

from gazefold.core.target import compute_class_weights
from gazefold.stats.bootstrap import Estimate, draw_resample_counts
from gazefold.stats.metrics import compute_roc_curve, compute_weighted_metrics
from gazefold.stats.target_metrics import estimate_metrics


def test_metrics_match_the_glcf_net_paper():
    labels = np.repeat([0, 0, 1, 1], [25, 3, 22, 4])
    probabilities = np.repeat([0.1, 0.9, 0.9, 0.1], [25, 3, 22, 4])
    metrics = estimate_metrics(labels, probabilities, np.arange(54), 20260716)
    expected = {"accuracy": 0.87, "precision": 0.88, "sensitivity": 0.846, "specificity": 0.893, "f1": 0.863}
    assert {name: round(metrics[name].value, 3) for name in expected} == expected
    assert metrics["accuracy"].paper_low == pytest.approx(0.778, abs=0.001)
    # The exact 97.5th percentile is at the step from 51 to 52 of 54. The paper reports 51.
    assert round(metrics["accuracy"].paper_high * 54) in (51, 52)


@given(st.integers(0, 2**31 - 1))
def test_weighted_metrics_equal_scikit_learn_on_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    labels, probabilities = rng.permutation([0] * 14 + [1] * 6), rng.random(20).round(1)
    counts = rng.integers(1, 4, 20)
    metrics = compute_weighted_metrics(labels, probabilities, counts[None].astype(float))
    labels, probabilities = np.repeat(labels, counts), np.repeat(probabilities, counts)
    assert metrics["roc_auc"][0] == pytest.approx(roc_auc_score(labels, probabilities))
    expected_brier = brier_score_loss(labels, probabilities, sample_weight=compute_class_weights(labels))
    assert metrics["brier"][0] == pytest.approx(expected_brier)


def test_bootstrap_resamples_families_within_strata():
    counts = np.vstack(list(draw_resample_counts(np.array([1, 1, 1, 0, 0]), np.array([7, 7, 2, 3, 4]), 0)))
    assert counts.shape == (10_000, 5)
    assert (counts[:, 0] == counts[:, 1]).all()
    assert (counts[:, 1:3].sum(axis=1) == 2).all() and (counts[:, 3:].sum(axis=1) == 2).all()
    assert counts.std(axis=0).min() > 0.5


def test_undefined_estimate_round_trips_as_null():
    auc = estimate_metrics(np.ones(4, dtype=int), np.full(4, 0.7), np.arange(4), 0)["roc_auc"]
    assert set(auc.to_dict().values()) == {None}
    assert np.isnan(Estimate.model_validate(auc.to_dict()).value)


@pytest.mark.parametrize("seed", range(3))
def test_roc_curve_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.permutation(30) % 2, rng.random(30).round(1)
    actual = compute_roc_curve(labels, scores)
    expected = roc_curve(labels, scores, drop_intermediate=False)[:2]
    np.testing.assert_array_equal([actual.false_positive_rate, actual.sensitivity], expected)
