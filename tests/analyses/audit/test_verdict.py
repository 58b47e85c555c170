import re
from datetime import date, timedelta

import numpy as np
import pytest
from audit_builders import audit_scores, build_cohort, build_evaluation
from builders import build_fixation_cohort
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.neighbors import KNeighborsClassifier

from gazefold import SklearnMethod
from gazefold.analyses.audit.analysis import audit_evaluation
from gazefold.analyses.audit.leaky_split import evaluate_leaky_split
from gazefold.analyses.audit.permutation import is_decision_stable, permute_labels, start_permutation_test
from gazefold.analyses.audit.sections import build_audit_sections
from gazefold.analyses.audit.verdict import build_verdict, determine_conclusion, reconcile_added_value
from gazefold.evaluation.experiment import ExternalValidation
from gazefold.methods.registry import create_method


def get_conclusion(audit):
    return audit.methods["given"].conclusion, " ".join(audit.verdict["given"])


def test_sum_of_confounds_is_detected_only_by_joint_baseline():
    rng = np.random.default_rng(0)
    age, north = rng.normal(size=300), rng.random(300) < 0.5
    log_odds = 1.5 * age + 3 * (north - 0.5)
    cohort = build_cohort(rng.random(300) < expit(log_odds), age=age, site=np.where(north, "north", "south"))
    audit = audit_scores(cohort, log_odds + rng.normal(0, 0.3, 300))
    added_value = audit.methods["given"].added_value
    assert added_value["confound:demographics"].is_significant and added_value["confound:site"].is_significant
    conclusion, text = get_conclusion(audit)
    assert (
        conclusion == "not-shown-to-add"
        and "site (ROC-AUC" in text
        and "does not show that confounding explains" in text
    )


def test_true_effect_is_detected_despite_confound():
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    cohort = build_cohort(labels, age=labels + rng.normal(size=120))
    conclusion, text = get_conclusion(audit_scores(cohort, 2 * labels - 1 + rng.normal(size=120)))
    assert (
        conclusion == "adds"
        and "not matched on age" in text
        and "not measured" in text
        and "valid" not in text
    )


def test_disjoint_sites_are_inseparable():
    labels = np.arange(40) % 2
    cohort = build_cohort(labels, site=np.where(labels, "clinic", "school"))
    conclusion, text = get_conclusion(audit_scores(cohort, 4 * labels - 2.0))
    assert conclusion == "inseparable" and "Recording both groups at every site" in text


@pytest.mark.parametrize("log_odds", [np.zeros(40), np.random.default_rng(0).normal(size=40)])
def test_no_signal_is_not_above_chance(log_odds):
    assert get_conclusion(audit_scores(build_cohort(np.arange(40) % 2), log_odds))[0] == "not-above-chance"


def test_configured_covariate_is_included_in_baseline():
    rng = np.random.default_rng(0)
    labels = np.arange(80) % 2
    iq = 100 - 25 * labels + rng.normal(0, 15, 80)
    cohort, log_odds = build_cohort(labels, {"IQ": iq}), (88 - iq) / 15
    assert get_conclusion(audit_scores(cohort, log_odds))[0] == "adds"
    conclusion, text = get_conclusion(audit_scores(cohort, log_odds, confounds="IQ"))
    assert conclusion == "not-shown-to-add" and "add to IQ" in text


def test_external_validation_skips_refitting():
    labels = np.array([0, 0, 1, 1, 1, 0])
    cohort = build_cohort(labels, age=np.arange(6.0), fold=["a", "a", "a", "b", "b", "b"])
    evaluation = build_evaluation(cohort, labels - 0.5, permutations=19, leaky_split=True)
    audit = audit_evaluation(ExternalValidation(evaluation.study, cohort, evaluation.methods))
    assert "confound:all" in audit.baselines
    assert audit.methods["given"].permutation is audit.leaky_split is None


def run_simulated_permutation_test(effect, cases=10, **audit):
    evaluation = build_evaluation(
        build_fixation_cohort(cases, effect=effect), create_method("features"), **audit
    )
    return start_permutation_test(evaluation, "features")()


def test_default_permutation_test_stops_early():
    effect_result, null_result = run_simulated_permutation_test(5), run_simulated_permutation_test(0)
    assert (effect_result.permutation_count, effect_result.p) == (39, 1 / 40)
    assert 0.35 < np.mean(effect_result.null_values) < 0.57
    assert null_result.permutation_count == 19 and null_result.p > 0.1
    assert (
        run_simulated_permutation_test(0, permutations=21).permutation_count == 21
        and run_simulated_permutation_test(5, permutations=0) is None
    )


def test_separation_is_not_claimed_if_interval_includes_chance():
    labels = np.arange(24) % 2
    audit = audit_scores(build_cohort(labels), labels + np.linspace(-1.8, 1.8, 24), permutations=99)
    conclusion, text = get_conclusion(audit)
    assert audit.methods["given"].permutation.p <= 0.05
    assert conclusion == "not-above-chance" and "no separation is claimed" in text


@pytest.mark.parametrize(
    ("count", "exceedance_count", "expected"),
    [(19, 0, False), (39, 1, False), (19, 6, True), (199, 2, True), (199, 10, False), (199, 20, True)],
)
def test_permutation_decision_is_unstable_near_alpha(count, exceedance_count, expected):
    null_values = np.arange(count) / count
    assert is_decision_stable(1 - (exceedance_count + 0.5) / count, null_values) == expected


def test_no_exceedance_is_stable_only_far_from_null_distribution():
    null_values = np.linspace(0.35, 0.65, 39)
    assert is_decision_stable(0.85, null_values) and not is_decision_stable(0.66, null_values)


def test_few_shared_days_limit_the_effective_sample():
    days = np.arange(68) // 2
    labels = np.where(days < 4, np.arange(68), days) % 2
    dates = [date(2024, 1, 1) + timedelta(int(day)) for day in days]
    audit = audit_scores(build_cohort(labels, date=dates), 2.0 * (days % 2) - 1 + np.arange(68) / 1000)
    conclusion, text = get_conclusion(audit)
    assert conclusion == "not-shown-to-add" and "share 4 of the 34 recording days" in text
    assert 4 < audit.methods["given"].added_value["confound:all"].effective_participant_count <= 8
    assert "effective sample of" in text


def test_interleaved_dates_are_not_described_as_non_overlapping():
    days = np.arange(40) % 10
    cohort = build_cohort(days % 2, date=[date(2024, 1, 1) + timedelta(int(day)) for day in days])
    conclusion, text = get_conclusion(audit_scores(cohort, 2.0 * (days % 2) - 1))
    assert conclusion == "inseparable" and "share none of the 10 recording days" in text
    assert "do not overlap" not in text


@pytest.fixture(scope="module")
def confounded_run():
    labels = np.arange(24) % 2
    cohort = build_cohort(labels, age=np.arange(24.0), site=list("abc") * 8)
    evaluation = build_evaluation(cohort, labels - 0.5)
    return evaluation, audit_evaluation(evaluation)


@given(st.booleans(), st.data())
def test_headline_never_contradicts_table(confounded_run, is_above_chance, data):
    evaluation, audit = confounded_run

    def draw_flags(rows, *fields):
        return {
            name: row.model_copy(update={field: data.draw(st.booleans()) for field in fields})
            for name, row in rows.items()
        }

    baselines = draw_flags(audit.baselines, "is_above_chance")
    if inseparable_name := data.draw(st.none() | st.sampled_from(list(baselines))):
        baselines[inseparable_name] = baselines[inseparable_name].model_copy(update={"is_inseparable": True})
    added_value = audit.methods["given"].added_value
    if data.draw(st.booleans()):
        added_value = draw_flags(added_value, "is_significant")
    added_value = reconcile_added_value(added_value, baselines, is_above_chance)
    conclusion = determine_conclusion(is_above_chance, added_value, baselines)
    method_audit = audit.methods["given"].model_copy(
        update={"added_value": added_value, "conclusion": conclusion, "is_above_chance": is_above_chance}
    )
    audit = audit.model_copy(update={"baselines": baselines, "methods": {"given": method_audit}})
    metrics = evaluation.results["given"].metrics
    headline, *reasons = build_verdict("given", metrics, method_audit, audit, evaluation.cohort.target)
    html = build_audit_sections(audit, evaluation).confounds.render_html()
    rows = re.findall(r'class="term"[^>]*>([^<]+)<.*?<td>(yes|not shown|cannot tell)</td>', html, re.DOTALL)
    answers = {name.lower(): answer for name, answer in rows}

    assert ("and adds information" in headline) == (answers["all confounders together"] == "yes")
    assert ("and adds information" in headline) == (set(answers.values()) == {"yes"})
    if "better than chance" in headline:
        assert "yes" not in answers.values()
    else:
        assert ("coincides with" in headline) == bool(inseparable_name)
    for sentence in (headline, *reasons):
        if "not shown to add" in sentence:
            assert all(answer != "yes" for name, answer in answers.items() if name in sentence)


@given(st.integers(0, 2**31 - 1))
def test_permutation_preserves_family_label_counts(seed):
    rng = np.random.default_rng(seed)
    labels, families = rng.integers(0, 2, 40), np.unique(rng.integers(0, 20, 40), return_inverse=True)[1]
    permuted = permute_labels(labels, families, rng)
    before, after = (
        sorted(zip(np.bincount(families), np.bincount(families, variant), strict=True))
        for variant in (labels, permuted)
    )
    assert before == after and (permuted != labels).any()


def test_leaky_split_inflates_accuracy_without_effect():
    cohort = build_fixation_cohort(8, 8, trials=4, length=400)
    result = evaluate_leaky_split(
        build_evaluation(cohort, SklearnMethod(KNeighborsClassifier(1), "nearest"))
    )["nearest"]
    assert result.unit_count == 64
    assert result.leaky.accuracy > result.by_participant.accuracy + 0.1
