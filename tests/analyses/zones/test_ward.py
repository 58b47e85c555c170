import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from gazefold.analyses.zones.ward import fit_ward

SEEDS, DIMENSIONS, CLUSTER_COUNTS = st.integers(0, 2**32), st.integers(1, 7), st.integers(2, 12)


@given(SEEDS, DIMENSIONS, CLUSTER_COUNTS)
def test_labels_equal_those_of_scikit_learn(seed, dimension, cluster_count):
    points = np.random.default_rng(seed).standard_t(3, (150, dimension))
    expected = AgglomerativeClustering(cluster_count).fit_predict(points)
    np.testing.assert_array_equal(fit_ward(points, cluster_count), expected)


@given(SEEDS, DIMENSIONS, CLUSTER_COUNTS)
def test_repeated_points_form_the_clusters_of_scikit_learn(seed, dimension, cluster_count):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(30, dimension)).repeat(rng.integers(1, 9, 30), axis=0)
    expected = AgglomerativeClustering(cluster_count).fit_predict(points)
    assert adjusted_rand_score(fit_ward(points, cluster_count), expected) == 1


def test_dendrogram_may_be_deeper_than_the_recursion_limit():
    points = np.vstack([np.zeros((1500, 2)), np.ones((3, 2))])
    assert sorted(np.bincount(fit_ward(points, 2))) == [3, 1500]
