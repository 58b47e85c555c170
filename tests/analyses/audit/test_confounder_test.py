from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from gazefold.analyses.audit.confounder_test import (
    run_full_confounder_test,
    sample_conditional_permutations,
)
from gazefold.stats.logistic import fit_univariate_logistic


@pytest.mark.parametrize(
    ("seed", "effect", "expected_p"),
    [(0, 0, 0.487), (1, 0, 0.347), (2, 0.3, 0.465), (3, 0.3, 0.061), (4, 0.6, 0.022), (5, 1.2, 0.006)],
)
def test_p_values_match_mlconfound(seed, effect, expected_p):
    """Expected values: mlconfound 0.21.3, 2,000 permutations, the cases of benchmarks/audit_peer.py."""
    rng = np.random.default_rng(seed)
    labels = np.arange(60) % 2
    confound = labels + rng.normal(size=60)
    prediction = confound + effect * labels + rng.normal(size=60)
    intercept, slope = fit_univariate_logistic(labels, confound)
    p = run_full_confounder_test(
        labels, prediction, intercept + slope * confound, 0, permutation_count=20_000
    )
    assert p == pytest.approx(expected_p, abs=4 * np.sqrt(p * (1 - p) / 2000))


@given(st.lists(st.floats(-4, 4), min_size=6, max_size=6), st.integers(1, 5))
def test_permutation_frequencies_are_proportional_to_odds(log_odds, positives):
    log_odds = np.array(log_odds)
    odds = {rows: np.exp(log_odds[list(rows)].sum()) for rows in combinations(range(6), positives)}
    permutations = sample_conditional_permutations(log_odds, positives, 0, 4000)
    counts = Counter(map(tuple, np.nonzero(permutations)[1].reshape(-1, positives).tolist()))
    assert (permutations.sum(axis=1) == positives).all()
    for rows, assignment_odds in odds.items():
        assert counts[rows] / 4000 == pytest.approx(assignment_odds / sum(odds.values()), abs=0.035)


def test_univariate_logistic_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(0, 2, 200), rng.uniform(0.5, 2, 200)
    x = 30 + 5 * (labels + rng.normal(size=200))
    model = LogisticRegression(tol=1e-10, max_iter=1000).fit(x[:, None], labels, 1e6 * weights)
    assert fit_univariate_logistic(labels, x, weights) == pytest.approx(
        (model.intercept_[0], model.coef_[0, 0]), rel=0.01
    )
