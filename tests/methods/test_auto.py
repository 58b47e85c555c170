from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort, compute_held_out_auc
from hypothesis import given
from hypothesis import strategies as st
from reading_task import write_reading_study
from scipy.special import expit, logit
from sklearn.kernel_ridge import KernelRidge

from gazefold.config.study import read_study
from gazefold.core.target import compute_class_weights
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.features.distributions import compute_drift_distribution
from gazefold.features.dynamics import compute_dynamics_features
from gazefold.features.fixation_statistics import add_saccades
from gazefold.methods._stacking import fit_meta_learner
from gazefold.methods.auto import ridge
from gazefold.methods.auto.method import Auto
from gazefold.methods.features.method import compute_feature_table
from gazefold.methods.preparation import prepare_participants
from gazefold.preprocessing.cohort import load_cohort


class UncachedAuto(Auto):
    """Writing each simulated participant to the cache takes longer than the fits."""


AUTO = UncachedAuto()


def replace_fixations(cohort, transform_fixations):
    labeled = cohort.recordings.fixations.join(
        cohort.participants["participant", "label"], on="participant", maintain_order="left"
    )
    return replace(
        cohort, recordings=replace(cohort.recordings, fixations=transform_fixations(labeled).drop("label"))
    )


@given(st.integers(0, 1000))
def test_closed_form_scores_match_leave_one_family_out_refits(seed):
    rng = np.random.default_rng(seed)
    x, labels = rng.normal(size=(14, 5)), np.arange(14) % 3 // 2
    families = np.unique(rng.integers(9, size=14), return_inverse=True)[1]
    _, held_out_scores = ridge._fit_kernel_ridge(
        x @ x.T, 2.0 * labels - 1, compute_class_weights(labels), families
    )
    kernel, weights = x @ x.T + ridge._INTERCEPT_VARIANCE, compute_class_weights(labels)
    for family in set(families):
        is_training = families != family
        reference = KernelRidge(ridge._RIDGE_PENALTY, kernel="precomputed")
        reference.fit(
            kernel[is_training][:, is_training], 2.0 * labels[is_training] - 1, weights[is_training]
        )
        np.testing.assert_allclose(
            held_out_scores[~is_training], reference.predict(kernel[~is_training][:, is_training]), atol=1e-8
        )


def simulate_held_out_predictions(seed):
    """Return labels, predicted probabilities and true probabilities, with one informative score of three."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(2300) < 0.25).astype(int)
    base_scores = rng.normal(size=(len(labels), 3)) / 2 + np.outer(labels - 0.5, [0.6, 0, 0])
    weights, intercept = fit_meta_learner(base_scores[:300], labels[:300])
    true_log_odds = base_scores[:, 0] * 0.6 / 0.5**2
    return np.array([labels, expit(intercept + base_scores @ weights), expit(true_log_odds)])[:, 300:]


def test_stack_is_calibrated_and_selects_informative_score():
    labels, probability, true_probability = np.hstack(
        [simulate_held_out_predictions(seed) for seed in range(10)]
    )
    assert abs(probability - true_probability).mean() < 0.09
    for low in (0, 0.25, 0.5, 0.75):
        band, weights = (
            (probability > low) & (probability <= low + 0.25),
            compute_class_weights(labels.astype(int)),
        )
        assert abs(np.average((labels - probability)[band], weights=weights[band])) < 0.04


def test_detects_spatial_difference_with_equal_marginals():
    def invert_y_by_class(table):
        side = pl.when(pl.col("label") == 1).then(1).otherwise(-1) * (pl.col("x_px") - 500).sign()
        return table.with_columns(
            y_px=400 + side * (pl.col("y_px") - 400).abs() * (pl.col("trial") % 2 * 2 - 1)
        )

    assert (
        compute_held_out_auc(
            AUTO, replace_fixations(build_fixation_cohort(15, 15, trials=4), invert_y_by_class)
        )
        > 0.9
    )


def test_classifies_reading_task_in_arbitrary_units_without_screen(tmp_path):
    assert compute_held_out_auc(AUTO, load_cohort(read_study(write_reading_study(tmp_path, 30)))) > 0.9


def test_class_specific_stimuli_do_not_leak_label():
    def rename_stimuli_by_class(table):
        class_specific_name = pl.format("{} for {}", "stimulus", "label")
        return table.with_columns(
            stimulus=pl.when(pl.col("trial") > 1).then(class_specific_name).otherwise("stimulus")
        )

    cohorts = (
        replace_fixations(build_fixation_cohort(12, 24, seed=seed), rename_stimuli_by_class)
        for seed in range(15)
    )
    assert 0.43 <= np.mean([compute_held_out_auc(AUTO, cohort) for cohort in cohorts]) <= 0.57


def test_contributions_sum_to_log_odds(small_cohort):
    prepared, _ = prepare_participants(AUTO, small_cohort.recordings)
    state = AUTO.fit(build_training_set(AUTO, prepared, small_cohort, small_cohort.participant_ids), 0)
    contributions = AUTO.explain(state, prepared)["contributions"]
    contributions = contributions.group_by("participant", maintain_order=True).agg(pl.sum("log_odds"))
    log_odds = logit(AUTO.predict(state, prepared)["probability"].to_numpy())
    np.testing.assert_allclose(contributions["log_odds"] + state.values["intercept"], log_odds, atol=1e-6)


def test_features_ignore_displacement_across_tracking_loss():
    recordings = build_fixation_cohort(1, 0, trials=1, length=40).recordings
    is_continuous = pl.row_index() % 10 > 0
    original = recordings.fixations.with_columns(after_saccade=is_continuous)
    shifted = original.with_columns(pl.col("x_px") + 5000 * (pl.row_index() // 10))
    first, second = (
        compute_dynamics_features(add_saccades(table, recordings.trials)[0]) for table in (original, shifted)
    )
    saccade_features = [name for name in first if "amplitude" in name or "bias" in name]
    assert len(saccade_features) > 10
    assert [second[name] for name in saccade_features] == pytest.approx(
        [first[name] for name in saccade_features]
    )

    time = np.arange(0, 6000, 20.0)
    samples = recordings.trials.select("participant", "visit", "trial").join(
        pl.DataFrame({"time_ms": time, "x_px": time / 10, "y_px": time / 20}), how="cross"
    )
    is_lost = pl.col("time_ms").is_between(3000, 3100)
    displaced = samples.with_columns(
        pl.when(~is_lost).then(pl.col("x_px", "y_px") - 900 * (pl.col("time_ms") > 3000))
    )
    for samples_with_gap in (displaced, displaced.drop_nulls("x_px")):
        drifts = (
            compute_drift_distribution(table, recordings.trials)["drift"]
            for table in (samples, samples_with_gap)
        )
        np.testing.assert_allclose(*drifts, atol=1e-9)


def test_the_feature_table_from_prepared_arrays_equals_the_computed_one(small_cohort):
    recordings, method = small_cohort.recordings, Auto()
    prepared, _ = prepare_participants(method, recordings)
    reused = compute_feature_table(recordings, [(method, prepared)])
    assert reused.to_frame().equals(compute_feature_table(recordings).to_frame())
