"""The statistics of the planned analyses, against peers and plain implementations."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planned_builders import build_null_design
from planned_references import MIXED_MODELS, PERMUTATION_COUNT, REFERENCE_PATH, simulate_time_courses
from scipy import linalg, stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.multivariate import test_mvmean as compute_hotelling_test
from statsmodels.stats.power import TTestIndPower, TTestPower

from gazefold.analyses.planned.measures.timeline import TimeBins
from gazefold.analyses.planned.time_course import compute_time_courses
from gazefold.analyses.planned.window import compute_window_effects
from gazefold.stats.cluster_permutation import (
    compute_effective_scores,
    compute_label_permutation_test,
    compute_sign_flip_test,
)
from gazefold.stats.contrasts import EstimationError, compute_robust_test
from gazefold.stats.mixed_model import MixedModel
from gazefold.stats.power import compute_correlation_sample_size, compute_sample_size
from gazefold.stats.reliability import compute_icc, compute_split_half
from gazefold.stats.significance import adjust_holm

REFERENCES = json.loads(REFERENCE_PATH.read_text())
SEEDS = st.integers(0, 10_000)


def assert_equals_t_test(effect, expected):
    assert (effect.statistic, effect.df, effect.p) == pytest.approx(
        (expected.statistic, expected.df, expected.pvalue)
    )
    assert (effect.low, effect.high) == pytest.approx(expected.confidence_interval())


def test_two_groups_give_welchs_test_and_cohens_d():
    config, design = build_null_design(1, compare="group")
    (effect,), _ = compute_window_effects(config, design)
    first, second = (design.compute_means()[design.group_codes == code, 0, 0] for code in (0, 1))
    assert_equals_t_test(effect, stats.ttest_ind(first, second, equal_var=False))
    pooled_t = stats.ttest_ind(first, second).statistic
    assert effect.effect_size.value == pytest.approx(pooled_t * np.sqrt(1 / len(first) + 1 / len(second)))


def test_two_conditions_give_the_paired_test():
    config, design = build_null_design(1, compare="condition")
    (effect,), _ = compute_window_effects(config, design)
    assert_equals_t_test(effect, stats.ttest_rel(*design.compute_means()[..., 0].T))
    assert (effect.effect_size_name, effect.effect_size.value) == (
        "dz",
        pytest.approx(effect.statistic / 40**0.5),
    )


def test_interaction_is_welchs_test_of_the_differences():
    config, design = build_null_design(2, compare=["group", "condition"])
    effect = compute_window_effects(config, design)[0][-1]
    differences = design.compute_means()[..., 0] @ [1, -1]
    assert effect.term == "group (ASD - TD):condition (a - b)"
    assert_equals_t_test(effect, stats.ttest_ind(differences[:14], differences[14:], equal_var=False))


def test_three_conditions_give_hotellings_test():
    config, design = build_null_design(3, compare="three_conditions")
    omnibus, *pairs = compute_window_effects(config, design)[0]
    expected = compute_hotelling_test(np.diff(design.compute_means()[..., 0]))
    assert (omnibus.statistic, omnibus.p, len(pairs)) == pytest.approx(
        (expected.statistic, expected.pvalue, 3)
    )


def test_three_groups_give_the_eta_squared_of_a_one_way_anova():
    config, design = build_null_design(3, compare="three_groups")
    expected = OLS(design.compute_means().ravel(), design.matrix, hasconst=True).fit().rsquared
    assert compute_window_effects(config, design)[0][0].effect_size.value == pytest.approx(expected)


def test_a_score_gives_the_ols_slope_and_pearsons_r():
    config, design = build_null_design(4, compare="score")
    (effect,), _ = compute_window_effects(config, design)
    x, y = design.score.values.to_numpy(), design.compute_means().ravel()
    expected = OLS(y, np.column_stack([x, np.ones(len(x))])).fit(cov_type="HC2")
    assert (effect.estimate, effect.statistic) == pytest.approx((expected.params[0], expected.tvalues[0]))
    assert effect.effect_size.value == pytest.approx(np.corrcoef(x, y)[0, 1])


@given(SEEDS)
def test_robust_test_equals_its_definition_with_full_matrices(seed):
    rng = np.random.default_rng(seed)
    families = rng.permutation(np.arange(24) % 15)
    design = np.column_stack([np.ones(24), rng.normal(size=(24, 3))])
    values, hypothesis = rng.normal(size=24), rng.normal(size=(2, 4))
    maker, weights = np.eye(24) - design @ np.linalg.pinv(design), hypothesis @ np.linalg.pinv(design)
    maps = np.array(
        [
            weights[:, rows] @ np.linalg.inv(linalg.sqrtm(maker[np.ix_(rows, rows)])) @ maker[rows]
            for rows in (families == family for family in range(15))
        ]
    )
    estimate, scores = weights @ values, maps @ values
    maps = np.linalg.inv(linalg.sqrtm(np.einsum("fcn,fdn->cd", maps, maps))) @ maps
    pairs = np.einsum("fcn,gdn->fgcd", maps, maps)
    df = 6 / (np.einsum("fgcd,fgdc->", pairs, pairs) + np.einsum("fgcc,fgdd->", pairs, pairs))
    f = estimate @ np.linalg.solve(scores.T @ scores, estimate) * (df - 1) / (2 * df)
    result = compute_robust_test(values[:, None], design, hypothesis, families, np.zeros(24, dtype=int))
    assert (result.statistic, result.df) == pytest.approx((f, df - 1))


@pytest.mark.parametrize("name", MIXED_MODELS)
def test_mixed_models_agree_with_lmertest(name):
    config, design = build_null_design(0, model="mixed", **MIXED_MODELS[name][0])
    expected_terms = {term: row for term, row in REFERENCES["lmerTest"][name].items() if term != "age"}
    effects = compute_window_effects(config, design)[0]
    for effect, expected in zip(effects[: len(expected_terms)], expected_terms.values(), strict=True):
        f = effect.statistic if effect.statistic_name == "F" else effect.statistic**2
        assert (f, effect.p) == pytest.approx((expected["f"], expected["p"]), rel=1e-3)
        # The degrees of freedom of an F test depend slightly on the basis of its contrasts.
        assert effect.df == pytest.approx(expected["df"], rel=1e-2 if effect.statistic_name == "F" else 1e-3)


def test_mixed_model_without_participant_variance_is_refused():
    values = np.tile([0.0, 1.0, 3.0], 10)
    with pytest.raises(EstimationError, match="singular"):
        MixedModel.fit(values, np.ones((30, 1)), {"participant": np.arange(30) // 3})


@pytest.mark.parametrize("name", ["one sample", "Welch"])
def test_clusters_agree_with_mne(name):
    first, second = simulate_time_courses()
    if name == "Welch":
        result = compute_label_permutation_test(
            np.vstack([first, second]), np.arange(37) < 15, PERMUTATION_COUNT, 0
        )
    else:
        result = compute_sign_flip_test(first, PERMUTATION_COUNT, 0)
    actual, expected = np.array(result.clusters), np.array(REFERENCES["MNE"][name])
    assert abs(actual[:, :3]) == pytest.approx(expected[:, :3])
    # Four standard errors of the difference between two Monte Carlo estimates.
    tolerances = 4 * np.sqrt(2 * expected[:, 3] * (1 - expected[:, 3]) / PERMUTATION_COUNT)
    assert np.all(abs(actual[:, 3] - expected[:, 3]) <= tolerances)


@given(SEEDS)
def test_t_values_omit_missing_bins_and_ignore_the_unit(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((30, 4)) < 0.2, np.nan, rng.normal(size=(30, 4)))
    welch = stats.ttest_ind(values[:12], values[12:], equal_var=False, nan_policy="omit").statistic
    assert compute_label_permutation_test(1e3 * values + 1e6, np.arange(30) < 12, 99, 0).t == pytest.approx(
        welch, abs=1e-6
    )
    one_sample = stats.ttest_1samp(values, 0, nan_policy="omit").statistic
    assert compute_sign_flip_test(1e-6 * values, 99, 0).t == pytest.approx(one_sample)


def test_effective_scores_sum_to_the_adjusted_coefficient():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(20), rng.normal(size=(20, 2))])
    values = np.where(rng.random((20, 3)) < 0.2, np.nan, rng.normal(size=(20, 3)))
    scores = compute_effective_scores(values, design, np.array([0.0, 1, 0]))
    expected = [OLS(column, design, missing="drop").fit().params[1] for column in values.T]
    assert scores.estimates == pytest.approx(expected)
    assert np.nansum(scores.contributions, axis=0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "expected_test"),
    [
        ({"compare": "condition"}, "t"),
        ({"compare": "group", "families": "concordant"}, "Welch"),
        ({"compare": "group", "families": "discordant"}, "score"),
        ({"compare": "group", "covariates": "age"}, "score"),
    ],
)
def test_time_courses_find_an_inserted_effect(settings, expected_test):
    config, design = build_null_design(5, type="time-course", permutations=499, **settings)
    is_first_level = design.observations.variables[config.compare[0]].values.is_in(["a", "ASD"]).to_numpy()
    values = design.observations.values + 0.6 * np.outer(is_first_level, np.arange(20) // 5 == 1)
    design = replace(design, observations=replace(design.observations, values=values))
    (effect,), (course,) = compute_time_courses(config, design, TimeBins(0, 2000, 100), 0)
    largest = max(course.clusters, key=lambda cluster: cluster.mass)
    assert (course.test, effect.p) == (expected_test, largest.p)
    assert largest.p < 0.01
    assert largest.start_ms <= 500 < 1000 <= largest.end_ms


@pytest.mark.filterwarnings("ignore")
def test_icc_agrees_with_pingouin():
    import pingouin

    rng = np.random.default_rng(0)
    scores = rng.normal(size=(25, 1)) + rng.normal(size=(25, 2)) + [0, 0.6]
    table = pd.DataFrame(scores).reset_index().melt("index")
    expected = pingouin.intraclass_corr(table, "index", "variable", "value").iloc[1]
    result = compute_icc(scores)
    assert (result.coefficient.value, result.test.p) == pytest.approx((expected["ICC"], expected["pval"]))
    assert [result.coefficient.low, result.coefficient.high] == pytest.approx(expected.iloc[-1], abs=0.005)


def test_split_half_recovers_the_true_reliability_despite_item_effects():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(800, 1)) + 2 * rng.normal(size=(800, 12)) + 5 * rng.normal(size=12)
    split_half, curve = compute_split_half(values, np.ones_like(values), 0)
    assert split_half.coefficient.value == pytest.approx(12 / 16, abs=0.04)
    assert [point.coefficient.value for point in curve.values()] == pytest.approx(
        [k / (k + 4) for k in range(1, 7)], abs=0.05
    )


@pytest.mark.parametrize("effect_size", [0.2, 0.5, -1.39])
def test_sample_sizes_agree_with_statsmodels(effect_size):
    for group_count, power in {1: TTestPower(), 2: TTestIndPower()}.items():
        expected = power.solve_power(abs(effect_size), alpha=0.05, power=0.8)
        assert compute_sample_size(effect_size, group_count) == np.ceil(expected)


@pytest.mark.parametrize("p_values", [[], [0.04, 0.001, 0.7, 0.04, 0.013, 0.6]])
def test_holm_agrees_with_statsmodels(p_values):
    expected = multipletests(p_values, method="holm")[1].tolist() if p_values else []
    assert adjust_holm(p_values) == pytest.approx(expected)


def test_sample_sizes_at_the_extremes():
    assert (compute_sample_size(0), compute_sample_size(50, 2)) == (None, 3)
    assert (compute_correlation_sample_size(0), compute_correlation_sample_size(0.3)) == (None, 85)
