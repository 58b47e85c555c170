"""Batched refits against separate calls of `fit` and `predict`."""

from dataclasses import replace

import numpy as np
import pytest
from builders import build_fixation_cohort
from pursuit_task import build_video_cohort

from gazefold.analyses.audit.null_values import Permutation
from gazefold.core.target import BinaryTarget, ContinuousTarget, MulticlassTarget
from gazefold.methods.auto.method import Auto
from gazefold.methods.features.method import FeaturesMethod
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.normative.method import Normative

TARGETS = [BinaryTarget(), MulticlassTarget(("a", "b", "c")), ContinuousTarget()]


def prepare_incomplete_recordings(method, cohort):
    """Remove a random part of each participant's rows, so that the moments have different viewers."""
    rng, prepared = np.random.default_rng(0), {}
    for participant_id, recordings in cohort.recordings.split_by_participant().items():
        name = "fixations" if recordings.samples is None else "samples"
        table = recordings.get_tables()[name]
        prepared[participant_id] = method.prepare(
            replace(recordings, **{name: table.head(int(table.height * rng.uniform(0.2, 1)))})
        )
    return prepared


@pytest.mark.parametrize(
    ("method", "build_cohort"),
    [
        (Auto(), build_fixation_cohort),
        (Auto(), build_video_cohort),
        (Normative(), build_video_cohort),
        (FeaturesMethod(), build_fixation_cohort),
    ],
)
def test_batched_refits_equal_separate_fits(method, build_cohort):
    prepared, rng = prepare_incomplete_recordings(method, build_cohort()), np.random.default_rng(1)
    families = np.arange(len(prepared)) * 2 // 3  # families of one and two
    for target in (target for target in TARGETS if target.kind in method.target_kinds):
        labels = np.arange(len(prepared)) % (len(target.class_names) or 7.0)
        dataset = TrainingSet(prepared, labels, families, [None] * len(prepared), target)
        refits = [
            refit
            for _ in range(2)
            for refit in Permutation(rng.permutation(labels), families % 4).build_refits(dataset, seed=3)
        ]
        for refit, actual in zip(refits, method.predict_refits(dataset, refits), strict=True):
            expected = method.predict(method.fit(refit.training, refit.seed), refit.test)
            np.testing.assert_allclose(actual, target.get_scores(expected), atol=1e-4)


def test_refits_without_a_usable_moment_are_at_chance():
    method, cohort = Normative(), build_fixation_cohort(cases=3, controls=3)
    prepared = {key: method.prepare(data) for key, data in cohort.recordings.split_by_participant().items()}
    dataset = TrainingSet(prepared, np.arange(6) % 2, np.arange(6), [None] * 6)
    refits = list(Permutation(dataset.labels, np.arange(6) // 2).build_refits(dataset, seed=0))
    np.testing.assert_array_equal(method.predict_refits(dataset, refits), 0.5)
