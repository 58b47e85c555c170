"""Feature contributions to the log odds of a linear model, per participant and averaged."""

from functools import lru_cache

import numpy as np
import polars as pl
from pydantic import Field

from gazefold.core.result import Result, Statistic
from gazefold.features.table import align_features, get_statistic_name
from gazefold.methods.fitting import Prepared
from gazefold.methods.reporting import HeldOutPredictions

_NAME_COLUMNS = {"participant": pl.String, "feature": pl.String}


class FeatureImportance(Result):
    """Mean contribution of one statistic to held-out log odds, or to the predicted outcome.

    Attributes
    ----------
    feature : str
        Name of the statistic.
    mean_absolute : float
        Mean absolute contribution.
    mean_signed : float
        Mean contribution, positive toward the participant's true class or side of the mean outcome.
    """

    feature: str
    mean_absolute: Statistic = Field(alias="pull")
    mean_signed: Statistic = Field(alias="toward_own_class")


class FeatureSummary(Result):
    """The `details` of `features` and `auto`.

    Attributes
    ----------
    importance : list of FeatureImportance
        In descending order of mean absolute contribution.
    """

    importance: list[FeatureImportance]


def build_contributions_table(
    prepared: Prepared, feature_names: list[str], contributions: np.ndarray
) -> pl.DataFrame:
    """Sum `contributions` (participants × features) by statistic. `value` is null for a non-scalar one."""
    names, indicators = _index_statistics(tuple(feature_names))
    columns = {
        "participant": [participant_id for participant_id in prepared for _ in names],
        "feature": names * len(prepared),
        "value": align_features(prepared, names).ravel(),
        "log_odds": (contributions @ indicators).ravel(),
    }
    return pl.DataFrame(columns, schema_overrides=_NAME_COLUMNS, nan_to_null=True)


@lru_cache(maxsize=8)
def _index_statistics(feature_names: tuple[str, ...]) -> tuple[list[str], np.ndarray]:
    """Return the sorted names of the statistics, and the features × statistics indicator matrix."""
    statistic_names = np.array([get_statistic_name(name) for name in feature_names], dtype=str)
    names, statistic_indices = np.unique(statistic_names, return_inverse=True)
    return names.tolist(), np.eye(len(names))[statistic_indices]


def summarize_contributions(held_out: HeldOutPredictions) -> FeatureSummary:
    """Average each contrast's contributions over the held-out participants who take part in it."""
    participants, target = held_out.participants, held_out.target
    directions = pl.concat(
        participants.filter(contrast.rows).select(
            "participant", contrast=index, direction=np.sign(contrast.target.encode_response(contrast.values))
        )
        for index, contrast in enumerate(target.split_values(target.get_values(participants)))
    )
    contributions = held_out.explanations["contributions"].join(directions, on=["participant", "contrast"])
    prediction_count = held_out.samples.join(directions, on="participant").height
    importance = contributions.group_by("feature").agg(
        mean_absolute=pl.col("log_odds").abs().sum() / prediction_count,
        mean_signed=(pl.col("log_odds") * pl.col("direction")).sum() / prediction_count,
    )
    importance = importance.sort("mean_absolute", "feature", descending=[True, False])
    return FeatureSummary.model_validate({"importance": importance})
