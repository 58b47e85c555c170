import numpy as np
import pytest
from audit_builders import audit_scores, build_cohort, build_evaluation

from gazefold.analyses.audit.result import AuditResult
from gazefold.analyses.audit.subgroups import compute_imbalance_p_values, find_subgroups
from gazefold.analyses.sites.analysis import SiteAnalysis
from gazefold.core.splits import make_site_splits


def test_subgroup_metrics_show_sensitivity_difference():
    labels, is_female = np.arange(120) % 2, np.arange(120) >= 80
    ages = [None] * 6 + np.tile([3.0, 4, 6, 7, 9, 10], 19).tolist()
    covariates = {"ethnicity": ["a", "b", "c"] * 40}
    cohort = build_cohort(labels, covariates, sex=np.where(is_female, "f", "m"), age=ages)
    rows = audit_scores(cohort, np.where(is_female, -1, 2 * labels - 1)).subgroups["given"]
    by_value = {row.value: row for row in rows}
    assert (by_value["f"].participants, by_value["f"].positives) == (40, 20)
    assert [by_value[sex].sensitivity.value for sex in "fm"] == [0, 1]
    for column in ("sex", "age", "ethnicity"):
        assert sum(row.participants for row in rows if row.column == column) == 120
    assert by_value["not known"].participants == 6 and by_value["5 to under 8"].participants == 38


def test_serialization_round_trip_preserves_band_bounds():
    labels = np.arange(30) % 2
    cohort = build_cohort(labels, sex=list("mmf") * 10, age=np.linspace(3, 12, 30))
    serialized = audit_scores(cohort, labels - 0.5).to_dict()
    assert AuditResult.model_validate(serialized).to_dict() == serialized
    assert {(row["column"], "low" in row) for row in serialized["subgroups"]["given"]} == {
        ("sex", False),
        ("age", True),
    }


def test_fisher_p_values_match_hypergeometric_probabilities():
    cohort = build_cohort([1] * 4 + [0] * 4, sex=list("mmmffffm"), site=list("aaaabbcc"))
    p_values = compute_imbalance_p_values(find_subgroups(cohort), cohort, 0)
    assert p_values == {"sex": pytest.approx(34 / 70), "site": pytest.approx(2 / 70, abs=0.01)}


def test_site_split_excludes_relatives_and_missing_sites_from_training():
    sites = ["a"] * 4 + ["b"] * 4 + ["c"] * 2 + [None]
    cohort = build_cohort(
        [0, 1] * 4 + [1, 1, 0], site=sites, family=["x", None, None, None, "x"] + [None] * 6
    )
    split, participant_ids = make_site_splits(cohort.participants, 0)["a"], tuple(cohort.participant_ids)
    assert (split.test, split.train) == (participant_ids[:4], participant_ids[5:10])


def test_site_containing_entire_class_is_untested():
    labels = np.arange(20) % 2
    cohort = build_cohort(labels, site=np.where(labels, "clinic", np.tile(["a", "a", "b", "b"], 5)))
    result = SiteAnalysis().compute(build_evaluation(cohort, labels - 0.5))["given"]
    assert result.untested == ["clinic"]
    assert [row.specificity.value for row in result.sites] == [1, 1]
