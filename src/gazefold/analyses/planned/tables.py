"""Tidy tables and descriptive statistics of the planned analyses."""

from itertools import product

import numpy as np
import polars as pl

from gazefold.analyses.planned.design import Design
from gazefold.analyses.planned.measures.timeline import GazeTimeline, TimeBins
from gazefold.analyses.planned.observations import Observations
from gazefold.analyses.planned.result import CellSummary, Effect, PlannedResult, PlannedResults
from gazefold.analyses.planned.variables import ParticipantVariables
from gazefold.config.analyses import AnalysisConfig
from gazefold.core.cohort import TRIAL_KEY, Cohort
from gazefold.features.aoi_metrics import compute_aoi_metrics
from gazefold.stats.contrasts import compute_critical_t, sum_by_code


def build_trial_table(
    observations: Observations, bins: TimeBins, participants: ParticipantVariables
) -> pl.DataFrame:
    """Return a row for each trial, or each trial and time bin, that has a value."""
    units = participants.join_to_units(observations.units)
    return _convert_to_long(units, observations.values, observations.weights, bins)


def build_participant_table(
    config: AnalysisConfig, observations: Observations, bins: TimeBins, participants: ParticipantVariables
) -> pl.DataFrame:
    """Return the mean of each participant in each compared condition, and for reliability at each visit."""
    factors = (observations.variables[name] for name in config.compare)
    names = ["participant", *(["visit"] if config.type == "reliability" else [])]
    keys = list(dict.fromkeys([*names, *(item.values.name for item in factors if item.levels is not None)]))
    units = participants.join_to_units(observations.units)
    units = units.drop(set(observations.units.columns).difference(keys))
    first_rows = units.select(pl.int_range(pl.len()).alias("row"), pl.struct(keys).alias("key"))
    codes = first_rows.select(pl.first("row").over("key").rank("dense") - 1).to_series().to_numpy()
    means = observations.compute_means(codes.astype(int))
    cells = units.group_by(keys, maintain_order=True).agg(map(_summarize_column, units.drop(keys)))
    return _convert_to_long(cells.select(units.columns), means, np.isfinite(means), bins).drop("weight")


def _summarize_column(column: pl.Series) -> pl.Expr:
    """Return the one value of a sheet column or, if it differs between visits, the mean of numbers."""
    values = pl.col(column.name)
    otherwise = values.mean() if column.dtype.is_float() else None
    return pl.when(values.n_unique() == 1).then(values.first()).otherwise(otherwise)


def _convert_to_long(
    units: pl.DataFrame, values: np.ndarray, weights: np.ndarray, bins: TimeBins
) -> pl.DataFrame:
    rows, columns = np.nonzero(weights)
    times = {"time_ms": np.array(bins.list_edges(values.shape[1]))[columns]} if bins.width_ms else {}
    measured = pl.DataFrame(times | {"value": values[rows, columns], "weight": weights[rows, columns]})
    return _append_columns(units[rows], measured)


def _append_columns(variables: pl.DataFrame, measured: pl.DataFrame) -> pl.DataFrame:
    """Stack the columns. A user's variable that has the name of a measured column gets a suffix."""
    return variables.rename({name: f"{name}_variable" for name in measured.columns}, strict=False).hstack(
        measured
    )


def build_trial_aoi_table(
    cohort: Cohort, timeline: GazeTimeline, participants: ParticipantVariables
) -> pl.DataFrame | None:
    """Return a row for each trial and each AOI or AOI group that it shows, or None without AOIs."""
    trials = cohort.recordings.trials
    if trials is None or "aois" not in trials.columns:
        return None
    times, rules = timeline.measure_tracked_time(TimeBins()), cohort.resolved_study.aoi_rules
    groups = {aoi: rules.get_group(aoi) for aoi in times["aoi"].drop_nulls().unique()}
    levels = {
        "aoi": ("aois", times),
        "group": ("aoi_groups", times.with_columns(pl.col("aoi").replace(groups))),
    }
    cells = pl.concat(
        trials.select(*TRIAL_KEY, level=pl.lit(level), aoi=column)
        .with_row_index("row")
        .explode("aoi")
        .drop_nulls("aoi")
        .join(
            table.group_by("row", "aoi").agg(looking_ms=pl.sum("duration_ms")),
            on=("row", "aoi"),
            how="left",
            maintain_order="left",
        )
        for level, (column, table) in levels.items()
        if column in trials.columns
    )
    cells = (
        cells.join(
            times.group_by("row").agg(tracked_ms=pl.sum("duration_ms")),
            on="row",
            how="left",
            maintain_order="left",
        )
        .with_columns(pl.col("looking_ms", "tracked_ms").fill_null(0))
        .with_columns(aoi_share=(pl.col("looking_ms") / pl.col("tracked_ms")).fill_nan(None))
        .sort("row", maintain_order=True)
    )
    if (metrics := compute_aoi_metrics(cohort.recordings)) is not None:
        key = (*TRIAL_KEY, "level", "aoi")
        cells = cells.join(
            metrics.drop("stimulus"), on=key, how="left", nulls_equal=True, maintain_order="left"
        )
    units = participants.join_to_units(trials.select(*TRIAL_KEY, "stimulus", *cohort.variables))
    return _append_columns(units[cells["row"]], cells.drop("row", *TRIAL_KEY))


def build_point_table(design: Design) -> pl.DataFrame:
    """Return each participant's mean in each condition of a window analysis, for plots."""
    means = design.compute_means()[..., 0]
    rows, columns = np.nonzero(np.isfinite(means))
    return pl.DataFrame(
        {
            "participant": design.observations.participant_ids[rows],
            "group": pl.Series(design.groups)[design.group_codes[rows]],
            "condition": pl.Series(design.conditions)[columns],
            "value": means[rows, columns],
        }
        | ({"score": design.score.values[rows]} if design.score else {})
    )


def summarize_cells(design: Design) -> list[CellSummary]:
    """Describe the participants' means by group and condition. The interval treats a family as one unit."""
    means, cells = np.ma.masked_invalid(design.compute_means()), []
    for (group_code, group), (condition_code, condition) in product(
        enumerate(design.groups), enumerate(design.conditions)
    ):
        values = means[design.group_codes == group_code, condition_code]
        families = design.family_codes[design.group_codes == group_code]
        counts, mean = values.count(axis=0), values.mean(axis=0)
        family_counts = np.count_nonzero(sum_by_code(~np.ma.getmaskarray(values), families), axis=0)
        dfs = np.where(family_counts > 1, family_counts - 1, np.nan)
        squares = np.sum(sum_by_code((values - mean).filled(0), families) ** 2, axis=0)
        margin = compute_critical_t(dfs) * np.sqrt(squares * family_counts / dfs) / np.maximum(counts, 1)
        mean = mean.filled(np.nan)
        cells.append(
            CellSummary(
                group=group,
                condition=condition,
                participants=counts,
                mean=mean,
                deviation=np.sqrt(
                    np.ma.var(values, axis=0).filled(np.nan)
                    * counts
                    / np.where(counts > 1, counts - 1, np.nan)
                ),
                low=mean - margin,
                high=mean + margin,
            )
        )
    return cells


def build_effect_table(results: PlannedResults) -> pl.DataFrame:
    """Return every effect and its adjusted versions, with effect sizes and replication sample sizes."""

    def describe_effect(effect: Effect) -> dict[str, str | float | None]:
        size, replication = effect.effect_size, effect.replication
        return effect.model_dump(exclude={"term", "effect_size", "replication", "adjustments"}) | {
            "effect_size": size.value if size else None,
            "effect_size_low": size.low if size else None,
            "effect_size_high": size.high if size else None,
            "replication_participants": replication.participants if replication else None,
            "replication_is_per_group": replication.is_per_group if replication else None,
        }

    rows = [
        {"analysis": name, "term": effect.term, "adjusted_for": adjusted_for} | describe_effect(version)
        for name, result in results.analyses.items()
        for effect in result.effects
        for adjusted_for, version in [
            (None, effect),
            *((item.adjusted_for, item.effect) for item in effect.adjustments),
        ]
        if version is not None
    ]
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def build_analysis_tables(result: PlannedResult) -> dict[str, pl.DataFrame]:
    """Return the tables of one analysis's directory, by file stem."""
    is_time_course = result.settings.type == "time-course"
    tables = {
        "trial_bins" if is_time_course else "trials" if result.trials else "visits": result.trial_table,
        "participant_bins" if is_time_course else "participants": result.participant_table,
    }
    if courses := result.time_courses:
        cluster_schema = {"term": pl.String} | dict.fromkeys(("start_ms", "end_ms", "mass", "p"), pl.Float64)
        bins = pl.concat(
            pl.DataFrame(
                {"term": item.term, "time_ms": result.time_ms, "estimate": item.estimate, "t": item.t}
            )
            for item in courses
        ).fill_nan(None)
        clusters = [{"term": item.term} | dict(cluster) for item in courses for cluster in item.clusters]
        for name, table in {"bins": bins, "clusters": pl.DataFrame(clusters, cluster_schema)}.items():
            tables[name] = table if len(courses) > 1 else table.drop("term")
    if curves := result.reliability_curves:
        tables["reliability"] = pl.DataFrame(
            {
                "level": curve.label or None,
                "trials": trials,
                "participants": count,
                "reliability": point.value,
                "low": point.low,
                "high": point.high,
            }
            for curve in curves
            for trials, count, point in zip(curve.trials, curve.participants, curve.reliability, strict=True)
        )
    return {name: _convert_whole_times(table) for name, table in tables.items() if table is not None}


def _convert_whole_times(table: pl.DataFrame) -> pl.DataFrame:
    """Write 100 rather than 100.0, so that the column joins with integer times in other software."""
    times = table.select(
        pl.selectors.by_name("time_ms", "start_ms", "end_ms", require_all=False) & pl.selectors.float()
    )
    return table.with_columns(column.cast(pl.Int64) for column in times if (column % 1 == 0).all())
