"""The covariates of the robustness checks: lost tracking, and the confounders that the audit finds."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gazefold._utils.formatting import join_phrases
from gazefold.analyses.planned.observations import Observations
from gazefold.core.cohort import Cohort
from gazefold.preprocessing.quality import compute_participant_quality
lazy from gazefold.analyses.audit.design import find_confounders

LOST_TRACKING = "lost tracking"
# A set of stimuli has an indicator for each, which are too many for a linear model.
_INDICATOR_COMPONENT_COUNT = 2


@dataclass(frozen=True)
class ConfounderSearch:
    """Finds the covariates for each analysis of a cohort. Analyses of the same groups share one audit."""

    cohort: Cohort
    _results: dict[tuple, dict[str, pl.DataFrame]] = field(default_factory=dict)

    def find_adjustments(self, observations: Observations, names: list[str]) -> dict[str, pl.DataFrame]:
        """Return tables of `participant` and covariates, by description, for the between variables `names`.

        The audit compares two classes. It is applied to each level against the others, and to the halves of
        a continuous variable.
        """
        tables = {}
        if self.cohort.recordings.samples is not None:
            quality = compute_participant_quality(self.cohort.recordings)
            tables[LOST_TRACKING] = quality.select("participant", "lost_share")
        is_first_unit = observations.units["participant"].is_first_distinct()
        for name in names:
            variable = observations.variables[name]
            values = variable.values.filter(is_first_unit)
            levels = variable.levels or []
            splits = [values == level for level in levels[: 1 if len(levels) == 2 else None]]
            for labels in splits or [values > values.median()]:
                confounders = self._run_audit(observations.participant_ids, labels)
                for description, table in confounders.items():
                    if values.name in table.columns:  # a variable is not a confounder of itself
                        table = table.drop(values.name)
                        description = join_phrases(table.columns[1:])
                    if "lost_share" not in table.columns:
                        tables[description] = _encode_confounder(table)
        return {description: table for description, table in tables.items() if table.width > 1}

    def _run_audit(self, participant_ids: pl.Series, labels: pl.Series) -> dict[str, pl.DataFrame]:
        if (key := (*participant_ids, *labels)) not in self._results:
            others = set(self.cohort.participant_ids).difference(participant_ids)
            cohort = self.cohort.exclude_participants(dict.fromkeys(others, "not in the analysis"))
            label = pl.col("participant").replace_strict(participant_ids, labels.cast(pl.Int64))
            participants = cohort.participants.with_columns(label=label, outcome=None)
            self._results[key] = find_confounders(
                replace(cohort, participants=participants, classes=("0", "1"))
            )
        return self._results[key]


def _encode_confounder(table: pl.DataFrame) -> pl.DataFrame:
    """Convert dates to days, and indicators to their first principal components."""
    indicators = table.select(pl.col(pl.Boolean)).to_numpy().astype(float)
    table = table.drop(pl.selectors.boolean()).with_columns(pl.col(pl.Date).cast(pl.Int32))
    if not indicators.size:
        return table
    vectors, scales, _ = np.linalg.svd(indicators - indicators.mean(axis=0), full_matrices=False)
    components = vectors[:, scales > 1e-9].T[:_INDICATOR_COMPONENT_COUNT]
    return table.with_columns(
        pl.Series(f"component {i}", values.round(9)) for i, values in enumerate(components)
    )
