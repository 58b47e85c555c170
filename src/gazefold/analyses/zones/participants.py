"""Per-participant zone shares, transitions and timelines."""

from itertools import product

import polars as pl

from gazefold.analyses.zones.clustering import UNTRACKED
from gazefold.analyses.zones.result import ZoneTimeline
from gazefold.core.cohort import TRIAL_KEY

# Timeline symbol of an untracked window. Clusters are "a", "b" and so on.
UNTRACKED_SYMBOL = "."


def format_share_column(zone: str) -> str:
    return f"{_format_column_prefix(zone)}_share"


def format_transition_column(source: str, target: str) -> str:
    return f"{_format_column_prefix(source)}_to_{_format_column_prefix(target)}"


def format_departures_column(zone: str) -> str:
    return f"from_{_format_column_prefix(zone)}"


def _format_column_prefix(zone: str) -> str:
    return zone.lower().replace(" ", "_")


def summarize_participants(
    windows: pl.DataFrame, participants: pl.DataFrame, names: list[str]
) -> pl.DataFrame:
    """Return one row per participant.

    Shares are of clustered windows, so tracking loss does not bias
    them.

    A transition joins adjacent clustered windows of one trial. `from_A` counts the transitions from A, and
    `A_to_B` is the share of them that end in B.
    """
    cluster, next_cluster = pl.col("cluster_id"), pl.col("_following")
    is_adjacent = pl.all_horizontal(
        pl.col("window_index").diff(-1) == -1, *(pl.col(c).eq_missing(pl.col(c).shift(-1)) for c in TRIAL_KEY)
    )
    indexed_names = list(enumerate(names))
    successors = {index: next_cluster.filter(cluster == index) for index, _ in indexed_names}
    summary = (
        windows.select(
            "participant", "lost_share", cluster, _following=pl.when(is_adjacent).then(cluster.shift(-1))
        )
        .group_by("participant")
        .agg(
            pl.len().alias("windows"),
            cluster.count().alias("clustered_windows"),
            pl.mean("lost_share"),
            cluster.is_null().mean().alias(format_share_column(UNTRACKED)),
            *((cluster == index).mean().alias(format_share_column(name)) for index, name in indexed_names),
            (cluster != next_cluster).count().alias("transitions"),
            (cluster != next_cluster).mean().alias("switch_rate"),
            *(
                successors[index].count().alias(format_departures_column(name))
                for index, name in indexed_names
            ),
            *(
                (successors[first] == second).mean().alias(format_transition_column(source, target))
                for (first, source), (second, target) in product(indexed_names, repeat=2)
            ),
        )
    )
    table = participants.select("participant", "group").join(
        summary, "participant", "left", maintain_order="left"
    )
    return table.with_columns(pl.selectors.integer().fill_null(0))


def compute_mean_transitions(
    participant_table: pl.DataFrame, names: list[str]
) -> dict[str, dict[str, float | None]]:
    """Average each transition probability over the participants for whom it is defined."""
    return {
        source: {
            target: participant_table.select(pl.mean(format_transition_column(source, target))).item()
            for target in names
        }
        for source in names
    }


def encode_timelines(
    windows: pl.DataFrame, participants: pl.DataFrame, cluster_count: int
) -> list[ZoneTimeline]:
    """Encode each participant's windows as a string, in recording order."""
    symbols = {index: chr(ord("a") + index) for index in range(cluster_count)}
    symbol = pl.col("cluster_id").replace_strict(symbols, default=UNTRACKED_SYMBOL).alias("zones")
    sequences = (
        windows.select("participant", symbol).group_by("participant").agg(pl.col("zones").str.join(""))
    )
    ordered = participants.sort("group", nulls_last=True, maintain_order=True).select("participant", "group")
    rows = ordered.join(sequences, on="participant", maintain_order="left")
    return [ZoneTimeline(**row) for row in rows.iter_rows(named=True)]
