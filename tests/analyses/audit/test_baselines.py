from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from audit_builders import build_cohort
from builders import build_fixation_cohort

from gazefold.analyses.audit.baselines import fit_baselines
from gazefold.analyses.audit.confounds import measure_confounds
from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits
from gazefold.preprocessing.cohort import load_cohort
from gazefold.stats.metrics import compute_roc_auc


def fit_cohort_baselines(cohort, **evaluation):
    return fit_baselines(
        measure_confounds(cohort), cohort, make_outer_splits(cohort, EvaluationConfig(**evaluation))
    )


def compute_baseline_aucs(cohort, **evaluation):
    labels = cohort.participants["label"].to_numpy()
    return {
        name: compute_roc_auc(labels, b.scores)
        for name, b in fit_cohort_baselines(cohort, **evaluation).items()
    }


def make_dates(day_offsets):
    return [date(2024, 1, 1) + timedelta(int(offset)) for offset in day_offsets]


def test_baselines_detect_nonlinear_batch_and_interaction_effects():
    rng = np.random.default_rng(0)
    age, day, male = rng.uniform(3, 11, 80), rng.integers(0, 240, 80), rng.random(80) < 0.5
    assert compute_baseline_aucs(build_cohort(abs(age - 7) > 2, age=age))["demographics"] > 0.9
    assert compute_baseline_aucs(build_cohort(day // 40 % 2, date=make_dates(day)))["date"] > 0.85
    interaction_aucs = compute_baseline_aucs(
        build_cohort((age > 7) ^ male, age=age, site=np.where(male, "north", "south"))
    )
    assert (
        interaction_aucs["all"] > 0.9 > 0.7 > max(interaction_aucs["demographics"], interaction_aucs["site"])
    )


def test_unrelated_confounds_are_at_chance():
    def compute_null_auc(seed):
        rng = np.random.default_rng(seed)
        columns = {"age": rng.uniform(3, 11, 50), "date": make_dates(rng.integers(0, 99, 50))}
        return compute_baseline_aucs(build_cohort(rng.permutation(50) < 15, **columns), repeats=1, seed=seed)[
            "all"
        ]

    assert 0.43 < np.mean([compute_null_auc(seed) for seed in range(30)]) < 0.57


def test_missingness_is_a_predictor():
    labels = np.arange(40) % 2
    ages = [None if label and row > 3 else 5.0 + row % 3 for row, label in enumerate(labels)]
    assert compute_baseline_aucs(build_cohort(labels, age=ages))["demographics"] > 0.9


def test_score_is_independent_of_test_fold_labels():
    rng = np.random.default_rng(0)
    labels = np.arange(30) % 2
    columns = {"age": labels + rng.normal(size=30), "fold": [str(row % 3) for row in range(30)]}
    before, after = (
        fit_cohort_baselines(build_cohort(variant, **columns))["all"].scores
        for variant in (labels, np.r_[1, labels[1:]])
    )
    assert (before[::3] == after[::3]).all() and (before != after).any()


@pytest.mark.parametrize(
    ("column", "values"), [("tracker", ("SMI", "Tobii")), ("screen_width_px", (1280.0, 1920.0))]
)
def test_site_baseline_includes_tracker_setup(column, values):
    cohort = build_fixation_cohort()
    assert "site" not in measure_confounds(cohort)
    cases = cohort.participants.filter(label=1)["participant"].to_list()
    setup = pl.when(pl.col("participant").is_in(cases)).then(pl.lit(values[0])).otherwise(pl.lit(values[1]))
    trials = cohort.recordings.trials.with_columns(setup.alias(column))
    cohort = replace(cohort, recordings=replace(cohort.recordings, trials=trials))
    assert compute_baseline_aucs(cohort)["site"] == 1 and fit_cohort_baselines(cohort)["site"].is_disjoint


def test_singleton_dates_are_not_disjoint():
    labels = np.arange(40) % 2
    assert not fit_cohort_baselines(build_cohort(labels, date=make_dates(range(40))))["date"].is_disjoint
    assert fit_cohort_baselines(build_cohort(labels, date=make_dates(np.arange(40) % 10)))["date"].is_disjoint


def test_noise_baseline_detects_jitter_but_not_gaze_effect(small_cohort):
    assert "noise" not in measure_confounds(small_cohort)
    samples = small_cohort.recordings.samples
    is_case = pl.col("participant").is_in(small_cohort.participants.filter(label=1)["participant"].to_list())
    jitter = pl.Series(np.random.default_rng(0).normal(0, 15, samples.height)) * is_case
    noisy = replace(small_cohort.recordings, samples=samples.with_columns(x_px=pl.col("x_px") + jitter))
    assert compute_baseline_aucs(replace(small_cohort, recordings=noisy))["noise"] > 0.95


@pytest.mark.parametrize(
    ("name", "minimum_aucs"),
    [("etsp", {"date": 0.85, "ink": 0.80}), ("cilia", {"data-loss": 0.78, "stimulus-set": 0.70})],
)
def test_baselines_detect_confounds_in_public_studies(shared_data, name, minimum_aucs):
    aucs = compute_baseline_aucs(load_cohort(read_study(shared_data / name)))
    assert all(aucs[confound] >= minimum_auc for confound, minimum_auc in minimum_aucs.items()), aucs
