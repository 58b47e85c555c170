import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn import metrics

from gazefold.core.target import ContinuousTarget, MulticlassTarget
from gazefold.stats.regression_metrics import compute_correlation_limits
from gazefold.stats.target_metrics import create_scorer, estimate_metrics

THREE_CLASSES = MulticlassTarget(("A", "B", "C"))


@pytest.mark.parametrize("seed", range(10))
def test_regression_metrics_equal_scikit_learn_on_a_resample(seed):
    rng = np.random.default_rng(seed)
    outcomes, counts = rng.normal(1e3, 5, 30), rng.integers(0, 4, 30)
    predictions = outcomes + rng.normal(2, 5, 30)
    actual = create_scorer(ContinuousTarget(), outcomes).compute_metrics(predictions, counts[None])
    resample = outcomes.repeat(counts), predictions.repeat(counts)
    assert actual["r"] == pytest.approx(stats.pearsonr(*resample).statistic)
    assert actual["r2"] == pytest.approx(metrics.r2_score(*resample))
    assert actual["mae"] == pytest.approx(metrics.mean_absolute_error(*resample))


@pytest.mark.parametrize("seed", range(5))
def test_multiclass_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = np.r_[0:3, rng.integers(0, 3, 40)]
    scores = softmax(np.eye(3)[labels] + rng.normal(size=(43, 3)), axis=1)
    actual, rows = create_scorer(THREE_CLASSES, labels).compute_point_metrics(scores), labels != 1
    pairwise_auc = metrics.roc_auc_score(labels[rows] == 2, scores[rows, 2] / scores[rows, 0])
    assert actual["roc_auc:A vs C"] == pytest.approx(pairwise_auc)
    assert actual["roc_auc"] == pytest.approx(
        np.mean([actual[name] for name in THREE_CLASSES.pairwise_metrics])
    )
    assert actual["roc_auc_ovr"] == pytest.approx(metrics.roc_auc_score(labels, scores, multi_class="ovr"))
    assert actual["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(labels, scores.argmax(1))
    )


def test_consistent_pairwise_log_odds_recover_the_probabilities():
    target = MulticlassTarget(("A", "B", "C", "D"))
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), 20)
    log_odds = [np.log(scores / (1 - scores)) for scores in target.split_scores(probabilities)]
    assert target.combine_linear_scores(log_odds) == pytest.approx(probabilities)


def test_correlation_limits_approach_those_of_scipy():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    expected = stats.pearsonr(x, x + noise)
    limits = compute_correlation_limits(expected.statistic, 500)
    assert limits == pytest.approx(tuple(expected.confidence_interval()), abs=1e-3)


def test_a_constant_prediction_has_no_correlation():
    estimates = estimate_metrics(np.arange(8.0), np.full(8, 3.5), np.arange(8), 0, target=ContinuousTarget())
    assert (estimates["r"].value, estimates["r2"].value, estimates["mae"].value) == (0, 0, 2)
    assert estimates["r"].low < 0 < estimates["r"].high
