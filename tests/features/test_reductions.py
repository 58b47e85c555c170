import numpy as np
import polars as pl
import pytest

from gazefold.features import reductions


@pytest.mark.parametrize("seed", range(20))
def test_reductions_match_polars(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.r_[np.arange(6), rng.integers(6, size=seed)])
    values = np.where(rng.random(len(groups)) < 0.3, np.nan, rng.normal(size=len(groups)))
    table = pl.DataFrame({"group": groups, "value": values}, nan_to_null=True)
    for function, expression in [
        (reductions.compute_group_means, pl.mean),
        (reductions.compute_group_medians, pl.median),
        (reductions.compute_group_variances, pl.var),
    ]:
        expected = table.group_by("group").agg(expression("value")).sort("group")["value"]
        np.testing.assert_allclose(function(values, groups), expected)
    assert reductions.compute_finite_mean(values) == pytest.approx(table["value"].mean())
    assert reductions.compute_finite_median(values) == pytest.approx(table["value"].median())
