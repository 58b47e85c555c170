from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort, compute_held_out_auc
from sklearn.neighbors import KNeighborsClassifier

from gazefold import Method, SklearnMethod
from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import fit_splits
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.base import scores
from gazefold.methods.features.method import FeaturesMethod
from gazefold.methods.fitting import State
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.stats.metrics import compute_roc_auc


class MemorizingMethod(Method):
    """A nearest-neighbor lookup that is correct on its training set and at chance elsewhere."""

    name = "memorizing"

    def prepare(self, recordings):
        return {"signature": recordings.fixations["x_px"].to_numpy()[:1]}

    def fit(self, training, seed):
        signatures = np.concatenate([arrays["signature"] for arrays in training.prepared.values()])
        return State({"signatures": signatures, "labels": training.labels})

    def predict(self, state, prepared):
        nearest = [np.abs(state.arrays["signatures"] - a["signature"]).argmin() for a in prepared.values()]
        return scores(list(prepared), state.arrays["labels"][nearest])


def predict_splits(method, cohort, splits):
    return fit_splits(
        method, prepare_participants(method, cohort.recordings)[0], cohort, splits, JobRunner()
    ).participants


def test_memorizing_method_exceeds_chance_only_with_leakage():
    aucs = [
        compute_held_out_auc(MemorizingMethod(), build_fixation_cohort(25, 25, seed=seed), seed)
        for seed in range(20)
    ]
    assert 0.43 < np.mean(aucs) < 0.57
    cohort = build_fixation_cohort(25, 25)
    leaky_splits = [
        replace(split, train=tuple(cohort.participant_ids))
        for split in make_outer_splits(cohort, EvaluationConfig())
    ]
    predictions = predict_splits(MemorizingMethod(), cohort, leaky_splits)
    assert compute_roc_auc(predictions["label"].to_numpy(), predictions["probability"].to_numpy()) == 1


@pytest.mark.parametrize("name", ["features", "auto"])
def test_test_participant_does_not_affect_other_predictions(name):
    cohort, method = build_fixation_cohort(effect=1.5), create_method(name)
    split = make_outer_splits(cohort, EvaluationConfig())[0]
    expected = predict_splits(method, cohort, [split])["probability"]

    def predict_after_modifying(participant_id):
        is_modified = pl.col("participant") == participant_id
        relabeled = cohort.participants.with_columns(label=pl.col("label") ^ is_modified.cast(int))
        rescaled = cohort.recordings.fixations.with_columns(
            pl.col("x_px", "duration_ms") * (1 + 9 * is_modified)
        )
        changes = {"participants": relabeled}, {"recordings": replace(cohort.recordings, fixations=rescaled)}
        return [
            predict_splits(method, replace(cohort, **change), [split])["probability"] for change in changes
        ]

    relabeled, rescaled = predict_after_modifying(split.test[0])
    assert relabeled.equals(expected)
    assert rescaled[1:].equals(expected[1:]) and rescaled[0] != expected[0]
    assert not any(changed.equals(expected) for changed in predict_after_modifying(split.train[0]))


class UncachedFeatures(FeaturesMethod):
    pass


@pytest.mark.parametrize(("cases", "controls"), [(25, 25), (20, 100)])
def test_auc_is_at_chance_without_an_effect(cases, controls):
    cohorts = (build_fixation_cohort(cases, controls, seed=seed) for seed in range(20))
    assert (
        0.43
        < np.mean([compute_held_out_auc(UncachedFeatures(), cohort, folds=3) for cohort in cohorts])
        < 0.57
    )


@pytest.mark.parametrize("method", [create_method("features"), SklearnMethod(KNeighborsClassifier(15))])
def test_threshold_is_invariant_to_class_imbalance(method):
    cohort = build_fixation_cohort(15, 75, effect=3)
    predictions = predict_splits(method, cohort, make_outer_splits(cohort, EvaluationConfig(repeats=1)))
    positive_rates = (
        predictions.group_by("label").agg((pl.col("probability") >= 0.5).mean()).sort("label")["probability"]
    )
    assert positive_rates[0] < 0.35 and positive_rates[1] > 0.65
