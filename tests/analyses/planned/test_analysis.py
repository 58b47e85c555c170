"""Planned analyses of whole cohorts: variables, adjustments, refusals and the published values."""

import numpy as np
import polars as pl
import pytest
from planned_builders import load_score_cohort
from statsmodels.regression.linear_model import OLS

from gazefold import InputError, analyze_cohort, load_cohort, read_study
from gazefold.analyses.planned.plots import plot_analysis

EYES = {"name": "eyes", "measure": "aoi_share", "aoi": "eyes", "compare": "group"}


@pytest.fixture(scope="module")
def score_cohort(tmp_path_factory):
    """Age explains the score and differs between the groups, which have no effect of their own."""
    rng, index = np.random.default_rng(0), np.arange(60)
    sheet = pl.DataFrame(
        {
            "id": [f"P{number}" for number in index],
            "Diagnosis": np.where(index < 30, "ASD", "TD"),
            "months": (rng.normal(40, 5, 60) + 8 * (index < 30)).round(1),
            "clinic": np.where(index % 3, "north", "south"),
            "copy": np.where(index < 30, "yes", "no"),
            "rare": np.where(index < 2, "yes", "no"),
            "ados": [f"{value:.1f}".replace(".", ",") for value in rng.uniform(1, 9, 60)],
            "severity": ["not done", *(str(number % 6) for number in range(59))],
            "iq": ["untestable", *map(str, range(70, 129))],
        }
    )
    scores = pl.DataFrame(
        {
            "participant": sheet["id"],
            "score": sheet["months"] + 3 * (index % 3 == 0) + rng.normal(size=60),
            "flat": 1.5,
        }
    )
    settings = 'label = "Diagnosis"\npositive = "ASD"\nage = "months"\nsite = "clinic"'
    return load_score_cohort(tmp_path_factory.mktemp("scores"), sheet, scores, settings)


def analyze_score(cohort, **settings):
    return analyze_cohort(cohort, [{"name": "test", "measure": "score"} | settings]).analyses["test"]


def test_covariates_and_site_are_adjusted_for(score_cohort):
    result = analyze_score(score_cohort, compare="Diagnosis", covariates="months")
    table = result.participant_table
    design = np.column_stack([table["group"] == "ASD", table["age"], table["site"] == "north", np.ones(60)])
    expected = OLS(table["value"].to_numpy(), design).fit(cov_type="HC2")
    (effect,) = result.effects
    assert (effect.term, result.covariates) == ("Diagnosis (ASD - TD)", ["months", "site"])
    assert (effect.estimate, effect.statistic) == pytest.approx((expected.params[0], expected.tvalues[0]))


def test_a_confounder_that_the_audit_finds_is_shown_beside_the_effect(score_cohort):
    (effect,) = analyze_score(score_cohort, compare="group").effects
    (adjustment,) = effect.adjustments
    assert adjustment.adjusted_for == "age"
    assert effect.effect_size.low > 0.5 > abs(adjustment.effect.effect_size.value)


def test_where_orders_the_levels(score_cohort):
    (effect,) = analyze_score(score_cohort, compare="group", where={"group": ["td", "ASD"]}).effects
    assert effect.term == "group (TD - ASD)"
    assert effect.estimate < 0


def test_a_sheet_column_with_decimal_commas_is_a_score(score_cohort):
    result = analyze_score(score_cohort, compare="ados")
    assert result.effects[0].effect_size_name == "r"
    assert len(plot_analysis(result).axes[0].collections[0].get_offsets()) == 60


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"compare": "group", "covariates": "copy"}, "singular"),
        ({"compare": "group", "measure": "flat"}, "singular"),
        ({"compare": "rare"}, "too few participants in yes: 2"),
        ({"compare": "group", "model": "mixed"}, "needs repeated trials"),
        ({"compare": "group", "where": {"copy": "yes"}}, 'only the value "ASD"'),
        ({"type": "reliability"}, "needs two visits"),
    ],
)
def test_an_undetermined_model_gives_a_message_and_no_number(score_cohort, settings, expected):
    result = analyze_score(score_cohort, **settings)
    assert expected in result.message
    assert result.effects == []


@pytest.mark.parametrize(("name", "word"), [("iq", "untestable"), ("severity", "not done")])
def test_a_word_among_numbers_is_refused(score_cohort, name, word):
    with pytest.raises(InputError, match=f'"{name}" contains "{word}"'):
        analyze_score(score_cohort, compare="group", covariates=name)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"aoi": "eye"}, 'aoi is "eye"; expected "body", "eyes", "mouth" or "object". Did you mean "eyes"'),
        ({"compare": "grup"}, 'compare is "grup"; expected "group", "age", "sex"'),
        ({"measure": "aoi_shar"}, 'Did you mean "aoi_share"'),
        ({"where": {"sex": "x"}}, 'where.sex is "x"; expected "female" or "male"'),
        ({"type": "time-course", "bin_ms": 0.1}, "the limit is 5,000"),
        ({"aoi": []}, "needs aoi"),
        ({"chance": 0.5}, "without compare"),
        ({"name": "EYES"}, 'already used by the analysis "eyes"'),
    ],
)
def test_invalid_settings_are_refused(small_cohort, settings, expected):
    with pytest.raises(InputError, match=expected):
        analyze_cohort(small_cohort, [EYES, EYES | {"name": "second"} | settings])


def test_p_values_are_adjusted_over_the_planned_tests_only(small_cohort):
    description = EYES | {"name": "no test", "compare": []}
    results = analyze_cohort(small_cohort, [EYES, EYES | {"name": "body", "aoi": "body"}, description])
    first, second, third = results.tests.sort("p", nulls_last=True).to_dicts()
    assert first["p_adjusted"] == pytest.approx(2 * first["p"])
    assert second["p_adjusted"] == pytest.approx(max(second["p"], first["p_adjusted"]))
    assert (third["p"], third["p_adjusted"]) == (None, None)
    assert results.analyses["eyes"].effects[0].adjustments[0].adjusted_for == "lost tracking"


def test_word_recognition_matches_eyetrackingr(shared_data):
    directory = shared_data / "word-recognition"
    window, course = analyze_cohort(load_cohort(read_study(directory), labelled=False)).analyses.values()
    expected, (actual,) = pl.read_csv(directory / "expected-paired-t.csv"), course.time_courses
    assert (window.participants, window.trials, window.participant_table.height) == (27, 122, 54)
    assert np.transpose([course.time_ms, actual.estimate, actual.t]) == pytest.approx(
        expected.to_numpy(), abs=1e-4
    )
    assert [(item.start_ms, item.end_ms) for item in actual.clusters] == [(16100, 19300), (19400, 20800)]
    assert [round(cell.mean[0], 2) for cell in window.cells] == [0.76, 0.42]
    assert (window.effects[0].statistic, window.effects[0].df) == pytest.approx((7.6, 26), abs=0.05)


@pytest.mark.parametrize(
    ("name", "measure", "expected"),
    [("geopref", "geometric_percent", (0.515, 529)), ("osie-retest", "fixation_duration_ms", (0.520, 60))],
)
def test_published_iccs(shared_data, name, measure, expected):
    study = read_study(shared_data / name)
    study = study.model_copy(
        update={"participants": study.participants.model_copy(update={"only_visit": None})}
    )
    settings = {"name": "retest", "type": "reliability", "measure": measure}
    effect = analyze_cohort(load_cohort(study, labelled=False), [settings]).analyses["retest"].effects[-1]
    assert (round(effect.estimate, 3), effect.participants) == expected


@pytest.fixture(scope="module")
def crossover_cohort(tmp_path_factory):
    """The drug adds 5 to the score, and half of the participants take it at each visit."""
    rng, index, visit = np.random.default_rng(0), np.repeat(np.arange(20), 2), np.tile([1, 2], 20)
    is_drug, ados = index % 2 == visit % 2, rng.uniform(1, 9, 40).round(1)
    sheet = pl.DataFrame(
        {
            "id": [f"P{number}" for number in index],
            "Session": visit,
            "Diagnosis": np.where(index < 10, "ASD", "TD"),
            "group": np.where(index % 2, "early", "late"),
            "months": 20 + index + 12 * visit,
            "treatment": np.where(is_drug, "drug", "placebo"),
            "ados": ados,
        }
    )
    scores = pl.DataFrame(
        {"participant": sheet["id"], "visit": visit, "score": 5 * is_drug + rng.normal(0, 0.1, 40)}
    ).with_columns(value=2 * ados + rng.normal(0, 0.01, 40))
    settings = 'label = "Diagnosis"\nvisit = "Session"\nage = "months"'
    return load_score_cohort(tmp_path_factory.mktemp("crossover"), sheet, scores, settings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"compare": "treatment", "covariates": "age"}, ("treatment (drug - placebo)", 5)),
        ({"compare": "ados", "measure": "value", "where": {"Session": "2"}}, ("ados", 2)),
        ({"compare": "ados", "measure": "value"}, ("ados", 2)),
        ({"compare": "group", "where": {"visit": "1"}}, ("group (early - late)", 5)),
    ],
)
def test_sheet_values_are_taken_per_visit(crossover_cohort, settings, expected):
    (effect,) = analyze_score(crossover_cohort, **settings).effects
    assert (effect.term, effect.estimate) == (expected[0], pytest.approx(expected[1], abs=0.1))


def test_tables_have_the_sheet_values_of_each_visit(crossover_cohort):
    result = analyze_score(crossover_cohort, compare="treatment")
    assert result.trial_table["age"][:2].to_list() == [32, 44]
    assert result.participant_table["treatment", "age"][:2].rows() == [("placebo", 32), ("drug", 44)]


def test_the_trial_number_is_a_compared_condition_or_a_continuous_covariate(small_cohort):
    compared = EYES | {"compare": "trial"}
    adjusted = EYES | {"name": "adjusted", "covariates": "trial"}
    first, second = analyze_cohort(small_cohort, [compared, adjusted]).analyses.values()
    assert "trial (1 - 2)" in [effect.term for effect in first.effects]
    assert "varies within participants" in second.message


def test_a_time_course_plots_the_terms_with_the_smallest_p(small_cohort):
    settings = {"type": "time-course", "compare": ["trial", "group"], "permutations": 99, "bin_ms": 500}
    result = analyze_cohort(small_cohort, [EYES | settings]).analyses["eyes"]
    titles = {axes.get_title("left") for axes in plot_analysis(result).axes[1:]}
    shown, hidden = (
        [item.p for item in result.effects if (item.term in titles) is flag] for flag in (True, False)
    )
    assert len(shown) == 3
    assert max(shown) <= min(hidden)
    assert "group (ASD - TD)" in titles
