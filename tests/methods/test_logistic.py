import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from gazefold.core.target import compute_class_weights
from gazefold.methods.features.logistic import C_GRID, compute_regularization_path


@pytest.mark.parametrize(("row_count", "feature_count"), [(60, 8), (30, 200)])
def test_regularization_path_matches_scikit_learn(row_count, feature_count):
    rng = np.random.default_rng(0)
    labels = (np.arange(row_count) % 4 == 0).astype(int)
    x = rng.normal(size=(row_count, feature_count)) + labels[:, None] * 0.5
    training_rows = [np.arange(row_count)[5:], np.arange(row_count)[:-9]]
    log_odds = compute_regularization_path(x, labels, training_rows)
    for fold, train_rows in enumerate(training_rows):
        for c_index, c in enumerate(C_GRID):
            model = LogisticRegression(tol=1e-10, max_iter=9999)
            model.fit(x[train_rows], labels[train_rows], c * compute_class_weights(labels[train_rows]))
            np.testing.assert_allclose(log_odds[:, fold, c_index], model.decision_function(x), atol=0.05)
