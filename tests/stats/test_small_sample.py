import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from gazefold.stats.metrics import compute_weighted_auc
from gazefold.stats.small_sample import compute_auc_limits, compute_mean_limits
from gazefold.stats.target_metrics import estimate_metrics


@given(st.integers(1, 200), st.data())
def test_binary_mean_limits_equal_clopper_pearson(count, data):
    successes = data.draw(st.integers(0, count))
    expected = stats.binomtest(successes, count).proportion_ci(method="exact")
    assert compute_mean_limits(np.arange(count) < successes) == pytest.approx(tuple(expected), abs=1e-8)


def test_external_sensitivity_has_exact_lower_limit():
    labels = np.repeat([1, 0], 26)
    metrics = estimate_metrics(labels, np.roll(labels, 1) * 0.8 + 0.1, np.arange(52), 0, variance_inflation=1)
    assert metrics["sensitivity"].low == pytest.approx(0.804, abs=0.001)


def test_auc_of_one_pair_is_uninformative():
    auc = estimate_metrics(np.array([0, 1]), np.array([0.2, 0.8]), np.arange(2), 0)["roc_auc"]
    assert auc.value == auc.high == 1 and auc.low < 0.1


@pytest.mark.parametrize("sizes", [(2, 2), (3, 20), (26, 26)])
@pytest.mark.parametrize("true_auc", [0.5, 0.8, 0.97])
def test_auc_limits_cover_binormal_auc(sizes, true_auc):
    rng = np.random.default_rng(0)
    negatives = rng.normal(size=(600, sizes[0], 1))
    positives = rng.normal(2**0.5 * stats.norm.ppf(true_auc), size=(600, 1, sizes[1]))
    limits = np.array([compute_auc_limits(auc, *sizes) for auc in (positives > negatives).mean(axis=(1, 2))])
    assert np.mean((limits[:, 0] <= true_auc) & (true_auc <= limits[:, 1])) >= 0.93


@pytest.mark.parametrize("count", [30, 900])
def test_weighted_auc_equals_scikit_learn_for_small_and_large_classes(count):
    rng = np.random.default_rng(0)
    labels, scores, weights = np.arange(count) % 2, rng.random(count).round(1), rng.random((2, count))
    expected = roc_auc_score(labels, scores, sample_weight=weights[0] * weights[1])
    assert compute_weighted_auc(labels, scores, weights[:1], weights[1])[0] == pytest.approx(expected)
