"""Performance and class balance by sex, age band, site and covariate."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
lazy from scipy import stats

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.analyses.audit.result import AnySubgroupResult, BandResult, SubgroupResult
from gazefold.core.cohort import Cohort
from gazefold.evaluation.experiment import Evaluation
from gazefold.stats.bands import Band, compute_rounded_cut_points, make_bands

_MAX_LEVEL_COUNT = 12
# A numeric column with at most this many distinct values is treated as categorical.
_MAX_NUMERIC_CODE_COUNT = 6
_BAND_COUNT = 3
_MONTE_CARLO_RESAMPLES = 9999


@dataclass(frozen=True)
class Subgroup:
    """The participants with one level, or one band of values, of a sheet column."""

    column: str
    value: str
    participant_ids: list[str]
    band: Band | None = None
    is_missing: bool = False


def find_subgroups(cohort: Cohort, excluded_columns: Collection[str] = ()) -> dict[str, list[Subgroup]]:
    """Partition the participants by each column. The partitions depend on neither labels nor scores."""
    participant_ids = cohort.participants["participant"]
    columns = {
        name: cohort.participants[name]
        for name in ("sex", "age", "site")
        if cohort.participants[name].count()
    }
    columns |= cohort.covariates.drop("participant", *excluded_columns, strict=False).to_dict()
    subgroups = {}
    for name, column in columns.items():
        if not column.count():
            continue
        is_continuous = column.dtype.is_numeric() and (
            name == "age" or column.n_unique() > _MAX_NUMERIC_CODE_COUNT
        )
        subgroups[name] = (_split_into_bands if is_continuous else _split_into_levels)(
            column, participant_ids
        )
        if column.has_nulls():
            missing_ids = participant_ids.filter(column.is_null()).to_list()
            subgroups[name].append(Subgroup(name, "not known", missing_ids, is_missing=True))
    return subgroups


def _split_into_bands(column: pl.Series, participant_ids: pl.Series) -> list[Subgroup]:
    """Split at the rounded tertiles, omitting empty bands."""
    bands = make_bands(compute_rounded_cut_points(column.drop_nulls().to_numpy(), _BAND_COUNT))
    return [
        Subgroup(column.name, band.label, member_ids, band)
        for band in bands
        if (member_ids := participant_ids.filter(band.contains_values(column)).to_list())
    ]


def _split_into_levels(column: pl.Series, participant_ids: pl.Series) -> list[Subgroup]:
    """Return a subgroup for each of the most frequent levels, and one for the remainder."""
    text = column.cast(pl.String).rename("value")
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    levels = text.drop_nulls().value_counts().sort("count", "value", descending=[True, False])["value"]
    masks = [(level, text == level) for level in sorted(levels[:_MAX_LEVEL_COUNT], key=get_natural_sort_key)]
    if rare_levels := levels[_MAX_LEVEL_COUNT:].to_list():
        masks.append((f"{len(rare_levels)} other values", text.is_in(rare_levels)))
    return [Subgroup(column.name, value, participant_ids.filter(mask).to_list()) for value, mask in masks]


def evaluate_subgroups(
    predictions: pl.DataFrame, subgroups: Mapping[str, Sequence[Subgroup]], evaluation: Evaluation
) -> list[AnySubgroupResult]:
    """Compute one method's metrics in each subgroup that has a scored participant."""
    results: list[AnySubgroupResult] = []
    for subgroup in chain.from_iterable(subgroups.values()):
        rows = predictions.filter(pl.col("participant").is_in(subgroup.participant_ids))
        if rows.is_empty():
            continue
        fields = dict(evaluation.evaluate_subgroup(rows), column=subgroup.column, value=subgroup.value)
        if subgroup.band is None:
            results.append(SubgroupResult(**fields))
        else:
            results.append(BandResult(**fields, low=subgroup.band.low, high=subgroup.band.high))
    return results


def compute_imbalance_p_values(
    subgroups: Mapping[str, Sequence[Subgroup]], cohort: Cohort, seed: int
) -> dict[str, float | None]:
    """Test whether the target differs between the subgroups of each column."""
    target = cohort.target
    value_by_id = dict(cohort.participants["participant", target.column].rows())
    p_values: dict[str, float | None] = {}
    for name, partition in subgroups.items():
        samples = [
            np.array([value_by_id[participant_id] for participant_id in subgroup.participant_ids])
            for subgroup in partition
            if not subgroup.is_missing
        ]
        if len(samples) < 2 or not np.ptp(np.concatenate(samples)):
            p_values[name] = None
        elif target.class_names:
            p_values[name] = _test_class_balance(samples, seed)
        else:
            p_values[name] = float(stats.kruskal(*samples).pvalue)
    return p_values


def _test_class_balance(samples: Sequence[np.ndarray], seed: int) -> float:
    """Run Fisher's test of class against subgroup: exact for a 2 × 2 table, and otherwise Monte Carlo."""
    classes = np.unique(np.concatenate(samples))
    contingency = np.array([(labels[:, None] == classes).sum(axis=0) for labels in samples])
    monte_carlo = stats.MonteCarloMethod(n_resamples=_MONTE_CARLO_RESAMPLES, rng=np.random.default_rng(seed))
    return float(
        stats.fisher_exact(contingency, method=None if contingency.size == 4 else monte_carlo).pvalue
    )
