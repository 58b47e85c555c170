import numpy as np
import pytest
from builders import build_fixation_cohort
from hypothesis import given
from hypothesis import strategies as st

from gazefold import InputError
from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.splits import assign_folds, make_outer_splits


@given(st.integers(0, 2**31 - 1), st.lists(st.integers(5, 40), min_size=2, max_size=4))
def test_folds_are_stratified_and_grouped_by_family(seed, stratum_sizes):
    strata = np.repeat(np.arange(len(stratum_sizes)), stratum_sizes)
    folds = assign_folds(strata, np.arange(len(strata)), 5, seed)
    for stratum in np.unique(strata):
        assert np.ptp(np.bincount(folds[strata == stratum], minlength=5)) <= 1
    assert np.ptp(np.bincount(folds)) < len(stratum_sizes)
    families = np.random.default_rng(seed).integers(0, len(strata), len(strata))
    grouped_folds = assign_folds(strata, families, 5, seed)
    assert len(set(zip(families, grouped_folds, strict=True))) == len(set(families))


def test_sheet_folds_are_used_unless_they_split_a_family():
    folds = [str(index % 3 + 1) for index in range(20)]
    splits = make_outer_splits(cohort := build_fixation_cohort(fold=folds), EvaluationConfig())
    assert [(split.repeat, split.fold, list(split.test)) for split in splits] == [
        (0, index + 1, cohort.participant_ids[index::3]) for index in range(3)
    ]
    with pytest.raises(InputError, match="one family"):
        make_outer_splits(
            build_fixation_cohort(fold=folds, family=["a", "a"] + [None] * 18), EvaluationConfig()
        )


def test_class_smaller_than_fold_count_is_rejected():
    with pytest.raises(InputError, match=r'"ASD" has 3 participant.*too few for 5 folds'):
        make_outer_splits(build_fixation_cohort(cases=3), EvaluationConfig())
