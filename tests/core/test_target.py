import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.class_weight import compute_sample_weight

from gazefold.core.target import compute_class_weights


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40).map(np.array))
def test_class_weights_equal_scikit_learn(labels):
    assert compute_class_weights(labels) == pytest.approx(compute_sample_weight("balanced", labels))
