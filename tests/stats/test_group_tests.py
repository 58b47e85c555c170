import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.formula.api import ols
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.anova import anova_lm

from gazefold.stats.group_tests import compute_anova, fit_group_effect
from gazefold.stats.significance import compute_mcnemar_p


@given(st.integers(0, 2**31 - 1))
def test_anova_equals_the_type_2_table_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    factors = {"sex": rng.permutation(["f"] * 9 + ["m"] * 21), "band": rng.permutation(["a", "b", "c"] * 10)}
    values = rng.normal(size=30)
    expected = anova_lm(ols("y ~ sex + band", pd.DataFrame(factors | {"y": values})).fit(), typ=2)
    terms = compute_anova(values, factors)
    assert [(term.factor, term.df) for term in terms] == [("sex", (1, 26)), ("band", (2, 26))]
    assert [term.p for term in terms] == pytest.approx(expected["PR(>F)"].iloc[:2].tolist())


def test_anova_omits_aliased_factors_and_perfect_fits():
    levels = np.array(["a", "b"] * 5)
    assert compute_anova(np.arange(10.0), {"first": levels, "second": levels}) == []
    assert compute_anova(np.ones(10), {"first": levels}) == []


def test_mcnemar_without_discordant_pairs_is_not_significant():
    assert compute_mcnemar_p(0, 0) == 1


@pytest.mark.parametrize("family_size", [1, 2])
def test_group_effect_matches_statsmodels(family_size):
    rng = np.random.default_rng(4)
    design = np.column_stack([np.arange(41) % 3 == 0, np.ones(41), rng.normal(size=41)])
    values, families = design @ [0.5, 3, 1] + rng.normal(size=41), np.arange(41) // family_size
    options = {"cov_type": "cluster", "cov_kwds": {"groups": families}, "use_t": True}
    expected = OLS(values, design).fit(**(options if family_size > 1 else {}))
    actual = fit_group_effect(values, design, families)
    np.testing.assert_allclose(
        [actual.effect.value, actual.effect.low, actual.effect.high],
        np.r_[expected.params[0], expected.conf_int()[0]] / np.sqrt(expected.scale),
    )
    assert actual.p == pytest.approx(expected.pvalues[0])
