"""Voting weights and subgroup statistics, against the paper, worked examples and statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazefold.analyses.domains.demographics import compute_subgroup_accuracy, compute_uniformity_test
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.uanet.domains import split_domains
from gazefold.methods.uanet.voting import (
    build_paper_ensemble,
    compute_accuracy_and_loss,
    compute_fppr_weights,
    list_candidate_ensembles,
)


def test_fppr_weights_of_two_members():
    # (1 + 0.9/1.5)/2 = 0.8 and (0.1 + 0.6/1.5)/2 = 0.25, which sum to 1.05.
    assert compute_fppr_weights(np.array([0.6, 0.9])) == pytest.approx([5 / 21, 16 / 21])


def test_fppr_weights_of_table_6_members():
    # Fractions of 2.81 are 0.338078, 0.327402 and 0.334520; Eq. 3 then gives these, which sum to 1.055.
    expected = np.array([0.669039, 0.168701, 0.217260]) / 1.055
    assert compute_fppr_weights(np.array([0.95, 0.92, 0.94])) == pytest.approx(expected, abs=1e-6)


def test_lower_loss_breaks_accuracy_tie():
    accuracies, losses = compute_accuracy_and_loss(
        np.array([[0.4, 0.4, 0.6], [0.1, 0.1, 0.9], [0.1, 0.1, 0.1]]), np.array([0, 0, 1])
    )
    assert accuracies.tolist() == [1, 1, 0.5]
    assert compute_fppr_weights(accuracies, losses).argsort().tolist() == [2, 0, 1]


@given(st.lists(st.integers(0, 20), min_size=1, max_size=8))
def test_fppr_weights_sum_to_one_and_best_has_majority(twentieths):
    accuracies = np.array(twentieths) / 20
    weights = compute_fppr_weights(accuracies)
    assert weights.sum() == pytest.approx(1)
    assert weights[accuracies.argmax()] >= 0.5
    assert (np.diff(accuracies[weights.argsort()]) >= 0).all()


def test_candidate_ensembles_match_table_5():
    def format_ensemble(ensemble):
        return "+".join(member.network + (member.domain or "") for member in ensemble)

    table = [
        format_ensemble(ensemble) for ensemble in list_candidate_ensembles("XRM", "12") if len(ensemble) > 1
    ]
    same_domain = [e.replace("d", d) for d in "12" for e in ("Xd+Rd+Md", "Xd+Rd", "Xd+Md", "Rd+Md")]
    assert table == [*same_domain, "X1+X2", "R1+R2", "M1+M2", "X1+R2"]
    assert format_ensemble(build_paper_ensemble("XRM", "12")) == "X1+R2"
    assert format_ensemble(build_paper_ensemble("XRM", [None])) == "X+R+M"


def build_training(labels, families, domains):
    prepared = {
        str(index): {
            "domain": np.array(list(photograph_domains)),
            "domain_order": np.array([-ord(name) for name in photograph_domains]),
        }
        for index, photograph_domains in enumerate(domains)
    }
    return TrainingSet(prepared, np.array(labels), np.array(families), [None] * len(labels))


@given(st.integers(0, 10_000))
def test_domain_splits_do_not_separate_families(seed):
    rng = np.random.default_rng(seed)
    training = build_training(np.arange(40) % 2, rng.integers(0, 30, 40), rng.choice(["a", "b", "ab"], 40))
    splits = split_domains(training, seed)
    assert [split.domain for split in splits] == ["b", "a"]
    train_families, validation_families = (
        {family for split in splits for family in training.families[getattr(split, part)]}
        for part in ("train_indices", "validation_indices")
    )
    assert not train_families & validation_families


def test_single_class_domain_has_no_member():
    labels = [0, 1] * 6
    assert [split.domain for split in split_domains(build_training(labels, range(12), "ab" * 6), 0)] == [None]
    assert [
        split.domain for split in split_domains(build_training(labels, range(12), "aaaaaaababab"), 0)
    ] == ["a"]


@pytest.mark.parametrize(
    ("counts", "chi_squared", "p"),
    [((7, 10), 0.53, 0.467), ((24, 10), 5.76, 0.016), ((19, 10), 2.79, 0.095), ((87, 43), 14.89, 0)],
)
def test_uniformity_test_matches_paper(counts, chi_squared, p):
    result = compute_uniformity_test(counts)
    assert (round(result.chi_squared, 2), round(result.p, 3)) == (chi_squared, p)


@pytest.fixture
def predictions():
    rng = np.random.default_rng(0)
    sex, age, label = (
        rng.choice(["F", "M"], 120, p=[0.3, 0.7]),
        rng.integers(2, 12, 120),
        rng.integers(0, 2, 120),
    )
    is_correct = rng.random(120) < np.where(sex == "F", 0.5, 0.95)
    columns = {"sex": sex, "age": age, "label": label, "is_correct": is_correct, "older": age >= 7}
    return pl.DataFrame(columns).with_columns(
        participant=pl.int_range(120).cast(str),
        probability=np.where(is_correct, label, 1 - label),
        output=pl.lit("main"),
    )


def test_anova_matches_statsmodels(predictions):
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    columns = pd.DataFrame(predictions.cast({"is_correct": float}).to_dict(as_series=False))
    expected = anova_lm(ols("is_correct ~ C(sex) + C(older)", columns).fit(), typ=2)
    actual = compute_subgroup_accuracy(predictions).anova
    assert [row.p for row in actual] == pytest.approx(expected["PR(>F)"][:2].tolist())


def test_simulated_accuracy_gap_between_sexes_is_detected(predictions):
    member = predictions.with_columns(output=pl.lit("member"), probability=pl.col("label").cast(pl.Int64))
    result = compute_subgroup_accuracy(pl.concat([predictions, member]))
    assert list(result.cell_sizes) == ["F, under 7", "F, 7 and over", "M, under 7", "M, 7 and over"]
    younger_female = predictions.filter(sex="F", older=False)["is_correct"]
    assert result.accuracy["main"]["F, under 7"] == younger_female.mean()
    assert [row.p < 0.05 for row in result.anova] == [True, False]
    assert result.tukey[0].p < 0.05
    assert result.mcnemar[0].only_member == (~predictions.filter(sex="F")["is_correct"]).sum()
    assert (
        compute_subgroup_accuracy(predictions.with_columns(sex=pl.lit(None, str), age=pl.lit(None, float)))
        is None
    )
