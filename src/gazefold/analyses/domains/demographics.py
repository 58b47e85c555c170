"""Participant-level tests of sex balance and of accuracy by sex and age (ASD-UANet paper, §3.1.3, §5.6)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from pydantic import Field
lazy from scipy import stats

from gazefold.core.result import Result, Statistic
from gazefold.core.target import DECISION_THRESHOLD
from gazefold.methods.base import MAIN_OUTPUT
from gazefold.stats.bands import make_bands
from gazefold.stats.group_tests import AnovaTerm, compute_anova
from gazefold.stats.significance import compute_mcnemar_p

# The paper's age bands are 2 to 6 and 7 to 11 years.
_PAPER_AGE_CUT_POINT = 7
# A column with more levels is not a sex column, and Tukey's test of its cells would take minutes.
_MAX_LEVEL_COUNT = 4


class UniformityTest(Result):
    """A χ² goodness-of-fit test against equal counts."""

    counts: list[int]
    """The observed numbers of participants."""
    chi_squared: Statistic
    """The χ² statistic against equal counts."""
    p: Statistic
    """The p value of that statistic."""


class ClassBalance(UniformityTest):
    """Counts of the positive and the negative class within one sex."""

    sex: str
    """The sex, as the cohort records it."""


class DomainBalance(UniformityTest):
    """Counts of the sexes within one domain."""

    domain: str | None
    """Name of the domain."""


class IndependenceTest(Result):
    """A χ² test of independence, without continuity correction."""

    chi_squared: Statistic
    """The χ² statistic."""
    df: int
    """Its degrees of freedom."""
    p: Statistic
    """Its p value."""


class SexBalance(Result):
    """The distribution of sex over classes and domains."""

    sexes: list[str]
    """The values of sex, in the order of each domain's `counts`."""
    classes: list[ClassBalance]
    domains: list[DomainBalance]
    sex_against_domain: IndependenceTest | None


class TukeyComparison(Result):
    """Tukey's test of the accuracy in two cells of sex and age band."""

    first: str
    """Name of the first cell."""
    second: str
    """Name of the second cell."""
    difference: float
    """The accuracy in `first` minus that in `second`, as a proportion."""
    p: Statistic
    """The p value, adjusted for all pairs of cells."""


class McNemarComparison(Result):
    """The ensemble against one of its members, within one sex."""

    sex: str
    """The sex, as the cohort records it."""
    member: str
    """Name of the member."""
    only_ensemble: int
    """Number of participants whom only the ensemble classified correctly."""
    only_member: int
    """Number of participants whom only the member classified correctly."""
    p: float
    """Unadjusted p value of the exact McNemar test."""


class SubgroupAccuracy(Result):
    """Accuracy by output and sex-by-age cell. The ANOVA and Tukey tests refer to the main output."""

    cell_sizes: dict[str, int] = Field(alias="cells")
    """Number of participants, by cell."""
    accuracy: dict[str, dict[str, float]]
    """Proportion of participants who were classified correctly, by output and then by cell."""
    anova: list[AnovaTerm]
    tukey: list[TukeyComparison]
    mcnemar: list[McNemarComparison]


def compute_uniformity_test(counts: Sequence[int]) -> UniformityTest:
    result = stats.chisquare(counts)
    return UniformityTest(counts=counts, chi_squared=result.statistic, p=result.pvalue)


def compute_sex_balance(participants: pl.DataFrame, faces: pl.DataFrame) -> SexBalance | None:
    """Test the classes within each sex, the sexes within each domain, and sex against domain."""
    table = (
        faces.sort("domain_order")
        .unique("participant", keep="first", maintain_order=True)
        .select("participant", "domain")
        .join(participants, on="participant", maintain_order="left")
        .drop_nulls("sex")
    )
    sexes = table["sex"].unique().sort().to_list()
    if not 2 <= len(sexes) <= _MAX_LEVEL_COUNT:
        return None
    class_counts = {sex: [table.filter(sex=sex, label=label).height for label in (1, 0)] for sex in sexes}
    sex_counts = {
        domain: [rows.filter(sex=sex).height for sex in sexes]
        for (domain,), rows in table.group_by("domain", maintain_order=True)
    }
    independence = None
    if len(sex_counts) > 1:
        result = stats.chi2_contingency(list(sex_counts.values()), correction=False)
        independence = IndependenceTest(chi_squared=result.statistic, df=result.dof, p=result.pvalue)
    return SexBalance(
        sexes=sexes,
        classes=[
            ClassBalance(sex=sex, **dict(compute_uniformity_test(counts)))
            for sex, counts in class_counts.items()
        ],
        domains=[
            DomainBalance(domain=domain, **dict(compute_uniformity_test(counts)))
            for domain, counts in sex_counts.items()
        ],
        sex_against_domain=independence,
    )


def compute_subgroup_accuracy(predictions: pl.DataFrame) -> SubgroupAccuracy | None:
    """Compute accuracy by sex and age from rows of `output, participant, label, probability, sex, age`."""
    predictions = predictions.with_columns(
        is_correct=(pl.col("probability") >= DECISION_THRESHOLD) == (pl.col("label") == 1),
        age_band=_label_age_bands(predictions.filter(output=MAIN_OUTPUT)["age"]),
    )
    factors = [
        name
        for name in ("sex", "age_band")
        if 2 <= predictions[name].drop_nulls().n_unique() <= _MAX_LEVEL_COUNT
    ]
    complete_rows = predictions.drop_nulls(factors).sort("age", "participant")
    if not factors or complete_rows.is_empty():
        return None
    if "sex" in factors:
        complete_rows = complete_rows.sort("sex", maintain_order=True)
    complete_rows = complete_rows.with_columns(
        pl.col("is_correct").cast(float), cell=pl.concat_str(factors, separator=", ")
    )
    main_rows = complete_rows.filter(output=MAIN_OUTPUT)
    cells = {
        cell: rows["is_correct"].to_numpy()
        for (cell,), rows in main_rows.group_by("cell", maintain_order=True)
    }
    accuracy = complete_rows.group_by("output", "cell").agg(pl.mean("is_correct")).sort("cell")
    return SubgroupAccuracy(
        cell_sizes={cell: len(values) for cell, values in cells.items()},
        accuracy={
            output: dict(accuracy.filter(output=output).drop("output").rows())
            for output in predictions["output"].unique(maintain_order=True)
        },
        anova=compute_anova(
            main_rows["is_correct"].to_numpy(), {name: main_rows[name].to_numpy() for name in factors}
        ),
        tukey=_compare_cells(cells),
        mcnemar=_compare_with_members(predictions) if "sex" in factors else [],
    )


def _label_age_bands(ages: pl.Series) -> pl.Expr:
    """Cut at the paper's age, or at the median of `ages` if that would leave a band empty."""
    values, cut_point = ages.drop_nulls().to_numpy(), float(_PAPER_AGE_CUT_POINT)
    if len(values) and not values.min() < cut_point <= values.max():
        cut_point = float(np.median(values))
    return pl.coalesce(
        pl.when(band.contains_values(pl.col("age"))).then(pl.lit(band.label))
        for band in make_bands([cut_point])
    )


def _compare_cells(cells: dict[str, np.ndarray]) -> list[TukeyComparison]:
    """Apply Tukey's test to the cells with at least two participants, largest absolute difference first."""
    cells = {name: values for name, values in cells.items() if len(values) > 1}
    if len(cells) < 2 or not any(values.std() for values in cells.values()):
        return []
    result = stats.tukey_hsd(*cells.values())
    comparisons = [
        TukeyComparison(first=first, second=second, difference=result.statistic[i, j], p=result.pvalue[i, j])
        for (i, first), (j, second) in combinations(enumerate(cells), 2)
    ]
    return sorted(comparisons, key=lambda comparison: -abs(comparison.difference))


def _compare_with_members(predictions: pl.DataFrame) -> list[McNemarComparison]:
    main_rows = predictions.filter(output=MAIN_OUTPUT).select("participant", is_ensemble_correct="is_correct")
    counts = (
        predictions.filter(pl.col("output") != MAIN_OUTPUT)
        .drop_nulls("sex")
        .join(main_rows, on="participant")
        .group_by("sex", member="output")
        .agg(
            only_ensemble=(pl.col("is_ensemble_correct") & ~pl.col("is_correct")).sum(),
            only_member=(pl.col("is_correct") & ~pl.col("is_ensemble_correct")).sum(),
        )
        .sort("sex", "member")
    )
    return [
        McNemarComparison(**row, p=compute_mcnemar_p(row["only_ensemble"], row["only_member"]))
        for row in counts.to_dicts()
    ]
