"""Tests of zone measures against groups and covariates, with one value per participant or family."""

from itertools import product

import numpy as np
import polars as pl
from scipy import stats

from gazefold.analyses.zones.participants import (
    format_departures_column,
    format_share_column,
    format_transition_column,
)
from gazefold.analyses.zones.result import (
    AdjustedGroupTest,
    CorrelationTest,
    CovariateAssociations,
    GroupAssociations,
    GroupTest,
    ZoneAssociations,
)
from gazefold.core.cohort import Cohort
from gazefold.core.splits import encode_families
from gazefold.stats.group_tests import MIN_GROUP_SIZE, compare_groups, select_rank_test
from gazefold.stats.significance import adjust_holm

MIN_CLUSTERED_WINDOWS = 10
MIN_TRANSITIONS = 5
_MIN_CORRELATION_SIZE = 6
_MAX_PERMUTATION_TEST_SIZE = 20


def compute_associations(
    participant_table: pl.DataFrame, cohort: Cohort, zone_names: list[str], seed: int
) -> ZoneAssociations:
    """Run all tests. The rows of `participant_table` must be in the order of `cohort.participants`."""
    measures = _define_measures(zone_names)
    class_name = pl.col("label").replace_strict(dict(enumerate(cohort.classes)), default=None)
    participants = pl.DataFrame(
        {
            "group": cohort.participants.select(pl.coalesce(class_name, "group")).to_series(),
            "family": encode_families(cohort.participants),
        }
    ).hstack(participant_table.select("lost_share", **measures))
    is_included = participant_table["clustered_windows"] >= MIN_CLUSTERED_WINDOWS
    covariate_results, untested_reasons = [], {}
    for column in cohort.covariates.drop("participant"):
        if not column.dtype.is_numeric():
            untested_reasons[column.name] = "it is not numeric"
            continue
        rows = participants.with_columns(covariate=column).filter(is_included).drop_nulls("covariate")
        if tests := _test_covariate(rows, list(measures), seed):
            covariate_results.append(CovariateAssociations(column=column.name, tests=tests))
        else:
            untested_reasons[column.name] = (
                f"no group has {_MIN_CORRELATION_SIZE} participants in whom it varies"
            )
    participants = participants.filter(is_included)
    families = _average_siblings(participants)
    return ZoneAssociations(
        too_few_windows=participant_table.filter(~is_included)["participant"].to_list(),
        has_families=families.height < participants.height,
        group=_test_groups(families, list(measures)),
        columns=covariate_results,
        not_tested=untested_reasons,
        with_lost_share={
            name: _compute_spearman_rho(families.drop_nulls(name), name, "lost_share") for name in measures
        },
    )


def _define_measures(zone_names: list[str]) -> dict[str, pl.Expr]:
    """Return expressions by report title. A rate is null below `MIN_TRANSITIONS` transitions."""

    def mask_rate(rate_column: str, count_column: str) -> pl.Expr:
        return pl.when(pl.col(count_column) >= MIN_TRANSITIONS).then(rate_column)

    shares = {f"{name} share": pl.col(format_share_column(name)) for name in zone_names}
    transitions = {
        f"{source} to {target}": mask_rate(
            format_transition_column(source, target), format_departures_column(source)
        )
        for source, target in product(zone_names, repeat=2)
    }
    return shares | {"Switch rate": mask_rate("switch_rate", "transitions")} | transitions


def _average_siblings(participants: pl.DataFrame) -> pl.DataFrame:
    """Replace the siblings of each group with their mean, because they are not independent."""
    return participants.group_by("group", "family").mean().sort("group", "family")


def _test_groups(families: pl.DataFrame, measures: list[str]) -> GroupAssociations | None:
    families = families.drop_nulls("group").filter(pl.len().over("group") >= MIN_GROUP_SIZE)
    groups = families.partition_by("group")
    if len(groups) < 2:
        return None
    tests = [test for measure in measures if (test := _test_measure(groups, measure)).p is not None]
    adjusted_p_values = adjust_holm([test.p for test in tests if test.p is not None])
    return GroupAssociations(
        groups=[members["group"][0] for members in groups],
        test=select_rank_test(len(groups)),
        lost_share=_test_measure(groups, "lost_share"),
        tests=[
            AdjustedGroupTest(**dict(test), p_holm=p)
            for test, p in zip(tests, adjusted_p_values, strict=True)
        ],
    )


def _test_measure(groups: list[pl.DataFrame], measure: str) -> GroupTest:
    samples = [members[measure].drop_nulls().to_numpy() for members in groups]
    is_testable = min(map(len, samples)) >= MIN_GROUP_SIZE and np.ptp(np.concatenate(samples)) > 0
    return GroupTest(
        measure=measure,
        participants=list(map(len, samples)),
        medians=[np.median(values) if len(values) else None for values in samples],
        p=compare_groups(samples).p if is_testable else None,
    )


def _test_covariate(participants: pl.DataFrame, measures: list[str], seed: int) -> list[CorrelationTest]:
    """Correlate within each group, so that a group difference in the covariate cannot confound the test."""
    tests = []
    for members, measure in product(_average_siblings(participants).partition_by("group"), measures):
        rows = members.drop_nulls(measure)
        if (rho := _compute_spearman_rho(rows, measure, "covariate")) is not None:
            p = _compute_spearman_p(rows[measure].to_numpy(), rows["covariate"].to_numpy(), seed)
            tests.append((measure, rows["group"][0], rows.height, rho, p))
    adjusted_p_values = adjust_holm([p for *_, p in tests])
    return [
        CorrelationTest(measure=measure, group=group, participants=count, rho=rho, p=p, p_holm=p_holm)
        for (measure, group, count, rho, p), p_holm in zip(tests, adjusted_p_values, strict=True)
    ]


def _compute_spearman_rho(rows: pl.DataFrame, first: str, second: str) -> float | None:
    if rows.height < _MIN_CORRELATION_SIZE or min(rows[first].n_unique(), rows[second].n_unique()) < 2:
        return None
    return rows.select(pl.corr(first, second, method="spearman")).item()


def _compute_spearman_p(first: np.ndarray, second: np.ndarray, seed: int) -> float:
    """Use a permutation test for small samples, for which the t approximation is anticonservative."""
    method = stats.PermutationMethod(rng=seed) if len(first) <= _MAX_PERMUTATION_TEST_SIZE else None
    return stats.pearsonr(stats.rankdata(first), stats.rankdata(second), method=method).pvalue
