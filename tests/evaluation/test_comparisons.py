import numpy as np

from gazefold.evaluation.comparisons import compare_pair
from gazefold.stats.significance import adjust_holm


def test_comparisons_match_table_8_of_the_glcf_net_paper():
    labels, differences = np.arange(54) % 2, []
    for counts in ([41, 6, 2, 5], [38, 9, 3, 4], [40, 7, 2, 5], [41, 6, 4, 3]):
        first, second = (
            np.where(np.repeat(is_correct, counts), labels, 1 - labels)
            for is_correct in ([1, 1, 0, 0], [1, 0, 1, 0])
        )
        differences.append(compare_pair(labels, first, second, np.arange(54), 0))
        assert list(differences[-1].counts.to_dict().values()) == counts
    assert [round(row.accuracy_difference.value, 3) for row in differences] == [0.074, 0.111, 0.093, 0.037]
    p_values = [row.p for row in differences]
    assert np.round(p_values, 3).tolist() == [0.289, 0.146, 0.180, 0.754]
    assert np.round(adjust_holm(p_values), 3).tolist() == [0.584, 0.584, 0.584, 0.754]
