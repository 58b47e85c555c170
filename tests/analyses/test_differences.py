from dataclasses import replace

import numpy as np
import pytest
from builders import build_fixation_cohort
from statsmodels.regression.linear_model import OLS

from gazefold.analyses.differences.analysis import compute_group_differences
from gazefold.config.audit import AuditConfig
from gazefold.config.study import Study


def test_age_adjustment_removes_a_confounded_difference():
    rng = np.random.default_rng(0)
    labels = build_fixation_cohort(100, 100, length=2).participants["label"].to_numpy()
    age = 6 + 2 * labels + rng.normal(size=200)
    cohort = build_fixation_cohort(100, 100, length=2, age=age)
    features = cohort.covariates.with_columns(
        confounded=age + rng.normal(size=200), direct=labels + rng.normal(size=200)
    )
    direct, confounded = compute_group_differences(features, cohort).features
    assert direct.effect.low < 1 < direct.effect.high and direct.p_holm < 0.01
    assert confounded.effect.low < 0 < confounded.effect.high


def test_differences_are_adjusted_for_site_and_declared_confounders():
    rng = np.random.default_rng(0)
    cohort = build_fixation_cohort(60, 60, trials=1, length=2)
    labels = cohort.participants["label"].to_numpy()
    is_north, iq = rng.random(120) < 0.2 + 0.6 * labels, rng.normal(100 - 15 * labels, 15)
    cohort = replace(
        cohort,
        participants=cohort.participants.with_columns(site=np.where(is_north, "north", "south")),
        covariates=cohort.covariates.with_columns(iq=iq, department=labels.astype(str)),
        resolved_study=Study().model_copy(update={"audit": AuditConfig(confounds=["iq", "department"])}),
    )
    values = 3 * is_north - iq / 10 + rng.normal(size=120)
    result = compute_group_differences(cohort.participants.select("participant", value=values), cohort)
    expected = OLS(values, np.column_stack([labels, np.ones(120), is_north, iq])).fit()
    assert (result.adjusted_for, result.not_adjusted_for) == (["site", "iq"], ["department"])
    assert result.features[0].p == pytest.approx(expected.pvalues[0])
