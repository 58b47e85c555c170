from itertools import pairwise

import numpy as np
import pytest
from aeon.transformations.collection.convolution_based import Rocket
from builders import build_fixation_cohort, compute_held_out_auc
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from gazefold.core.target import compute_class_weights
from gazefold.methods.registry import create_method
from gazefold.methods.rocket.detach import RidgeSolver, fit_pruned_ridge, generate_pruned_models
from gazefold.methods.rocket.transform import Kernels, apply_kernels


def test_features_match_aeon_for_variable_lengths():
    values = np.random.default_rng(0).normal(2, 1, (12 + 5 + 30 + 1, 3)).astype(np.float32)
    exact, short, long, single = np.split(values, [12, 17, 47])
    padded = [np.pad(sequence, [(0, 12 - len(sequence)), (0, 0)]) for sequence in (short, single)]
    series = np.stack([exact, *padded, long[:12], long[9:21], long[18:]]).transpose(0, 2, 1)
    expected = Rocket(20, normalise=False, random_state=4).fit_transform(series)
    kernels, lengths = Kernels.generate_random(20, 3, 12, seed=4), np.array([12, 5, 30, 1])
    actual = apply_kernels(kernels, values, lengths, 12)
    np.testing.assert_allclose(actual, [*expected[:2], expected[3:].mean(axis=0), expected[2]], atol=1e-5)
    pruned = apply_kernels(kernels.select_subset(np.array([3, 17])), values, lengths, 12)
    np.testing.assert_array_equal(pruned, actual[:, [6, 7, 34, 35]])


def test_each_step_matches_scikit_learn_and_prunes_smallest_coefficients():
    rng = np.random.default_rng(0)
    labels = (np.arange(30) < 8).astype(int)
    x = (rng.normal(size=(30, 60)) * rng.uniform(0.5, 5, 60) + 3).astype(np.float32)
    weights = compute_class_weights(labels)
    standardized = StandardScaler().fit_transform(x.astype(float), sample_weight=weights)
    models = list(generate_pruned_models(RidgeSolver(x, labels), 0.1))
    assert [len(models[index].columns) for index in (0, 1, -1)] == [60, 57, 1]
    for model, next_model in pairwise(models):
        reference = Ridge(alpha=0.1 * 30).fit(standardized[:, model.columns], 2 * labels - 1, weights)
        np.testing.assert_allclose(
            model.compute_margins(x), reference.predict(standardized[:, model.columns]), atol=1e-4
        )
        largest_columns = model.columns[np.argsort(-np.abs(reference.coef_))[: len(next_model.columns)]]
        assert set(next_model.columns) == set(largest_columns)


def test_pruning_retains_signal_and_probabilities_are_calibrated():
    rng = np.random.default_rng(1)
    labels = (rng.random(4000) < 0.2).astype(int)
    x = rng.normal(size=(4000, 100)).astype(np.float32)
    x[:, [10, 20]] += labels[:, None]
    model, hyperparameters = fit_pruned_ridge(x, labels, np.arange(4000) % 3 == 0, trade_off=0.1)
    assert {10, 20} <= set(model.columns) and hyperparameters.kept_share < 0.25
    # With equal class weights, the true log odds are the two features' sum minus 1.
    slope, intercept = np.polyfit(x[:, 10] + x[:, 20] - 1, model.compute_margins(x), 1)
    assert (slope, intercept) == pytest.approx((1, 0), abs=0.2)


def test_separates_simulated_groups():
    cohort = build_fixation_cohort(15, 15, effect=5, trials=6)
    assert compute_held_out_auc(create_method("rocket", {"rocket": {"kernels": 100}}), cohort, folds=3) > 0.85
