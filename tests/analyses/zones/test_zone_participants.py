from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort
from scipy import stats

from gazefold.analyses.zones.associations import compute_associations
from gazefold.analyses.zones.participants import encode_timelines, summarize_participants

NAMES = ["Zone 1", "Zone 2"]


def parse_windows(lines):
    """Parse strings: "a" and "b" are zones, "." is untracked, " " has no samples, and "|" starts a trial."""
    rows = [
        (participant_id, None, trial, index, {"a": 0, "b": 1}.get(symbol), float(symbol == "."))
        for participant_id, line in lines.items()
        for trial, symbols in enumerate(line.split("|"))
        for index, symbol in enumerate(symbols)
        if symbol != " "
    ]
    columns = ["participant", "visit", "trial", "window_index", "cluster_id", "lost_share"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


def test_shares_exclude_untracked_windows_and_transitions_stay_in_runs():
    windows = parse_windows({"A": "aab.a b|  bb", "B": ".."})
    participants = pl.DataFrame({"participant": ["A", "B", "C"], "group": "ASD"})
    first, untracked, absent = summarize_participants(windows, participants, NAMES).to_dicts()
    assert first == pytest.approx(
        {
            "participant": "A",
            "group": "ASD",
            "windows": 8,
            "clustered_windows": 7,
            "lost_share": 1 / 8,
            "untracked_share": 1 / 8,
            "zone_1_share": 3 / 7,
            "zone_2_share": 4 / 7,
            "transitions": 3,
            "switch_rate": 1 / 3,
            "from_zone_1": 2,
            "from_zone_2": 1,
            "zone_1_to_zone_1": 0.5,
            "zone_1_to_zone_2": 0.5,
            "zone_2_to_zone_1": 0,
            "zone_2_to_zone_2": 1,
        }
    )
    assert (untracked["untracked_share"], untracked["zone_1_share"], absent["windows"]) == (1, None, 0)
    assert [line.zones for line in encode_timelines(windows, participants, 2)] == ["aab.abbb", ".."]


def simulate_associations(seed=0, effect=0.0, score=None, size=24, **columns):
    """Draw a zone probability per participant, so that their 100 windows are correlated."""
    cohort = build_fixation_cohort(size, size, seed=seed, trials=1, length=1, **columns)
    rng, labels = np.random.default_rng([seed, 1]), cohort.participants["label"].to_numpy()
    zone_probabilities = rng.uniform(0.2, 0.6, len(labels)) + effect * labels
    lines = {
        participant_id: "".join(rng.choice(["a", "b"], 100, p=[probability, 1 - probability]))
        for participant_id, probability in zip(cohort.participant_ids, zone_probabilities, strict=True)
    }
    if score:
        cohort = replace(
            cohort,
            covariates=cohort.covariates.with_columns(CARS=pl.Series(score(zone_probabilities, labels))),
        )
    participant_table = summarize_participants(parse_windows(lines), cohort.participants, NAMES)
    return compute_associations(participant_table, cohort, NAMES, seed), participant_table


def test_group_difference_is_tested_over_participants_with_holm_adjustment():
    associations, participant_table = simulate_associations(effect=0.3)
    rows = associations.group.tests
    shares = (participant_table.filter(group=group)["zone_1_share"] for group in ("ASD", "TD"))
    assert (rows[0].measure, rows[0].participants) == ("Zone 1 share", [24, 24])
    assert rows[0].p == pytest.approx(stats.mannwhitneyu(*shares).pvalue)
    smallest = min(rows, key=lambda row: row.p)
    assert smallest.p_holm == pytest.approx(7 * smallest.p) and smallest.p_holm < 0.001


def test_family_wise_error_rate_is_controlled():
    tables = (simulate_associations(seed, size=10)[0].group.tests for seed in range(20))
    assert sum(min(row.p_holm for row in rows) < 0.05 for rows in tables) <= 3


def test_covariate_is_correlated_within_groups():
    associations, _ = simulate_associations(score=lambda zone_probabilities, labels: zone_probabilities)
    row = associations.columns[0].tests[0]
    assert (row.measure, row.group, row.participants) == ("Zone 1 share", "ASD", 24)
    assert row.rho > 0.7 and row.p_holm < 0.01

    noise = np.random.default_rng(0).normal(size=48)
    associations, _ = simulate_associations(
        effect=0.35, score=lambda zone_probabilities, labels: 10 * labels + noise
    )
    assert min(row.p_holm for row in associations.columns[0].tests) > 0.05


def test_small_sample_p_value_respects_permutation_minimum():
    associations, _ = simulate_associations(
        size=6, score=lambda zone_probabilities, labels: zone_probabilities
    )
    assert min(row.p for row in associations.columns[0].tests) >= 2 / 720


def test_siblings_are_averaged_and_text_covariates_skipped():
    cohort = build_fixation_cohort(24, 24, trials=1, length=1)
    families = cohort.participants.select(
        pl.format("{}{}", "group", pl.int_range(pl.len()).over("group") // 2)
    )
    associations, _ = simulate_associations(
        family=families.to_series(), score=lambda zone_probabilities, labels: labels.astype(str)
    )
    assert associations.group.tests[0].participants == [12, 12]
    assert associations.not_tested == {"CARS": "it is not numeric"}
