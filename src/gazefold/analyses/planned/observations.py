"""The values of one analysis, with the variables of the trials that they come from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from gazefold.analyses.planned.measures.resolution import Measure
from gazefold.analyses.planned.variables import Variable
from gazefold.config.analyses import AnalysisConfig
from gazefold.core.exclusions import Exclusion, ExclusionCode, ExclusionUnit, count_exclusions
from gazefold.stats.contrasts import EstimationError, sum_by_code


@dataclass(frozen=True)
class Observations:
    """A measure for each unit (a trial, or a row of `[[measures]]`) and time bin.

    Attributes
    ----------
    units : polars.DataFrame
        `participant`, `visit` and, for trials, `trial`, `stimulus` and the trial variables.
    values, weights : numpy.ndarray of shape (unit, bin)
        Both are 0 where the measure is undefined.
    variables : dict of str to Variable
        The variables that the analysis names, with a value for each unit.
    exclusions : tuple of Exclusion
        The cohort's units and participants that the analysis omits.
    """

    units: pl.DataFrame
    values: np.ndarray
    weights: np.ndarray
    variables: dict[str, Variable]
    exclusions: tuple[Exclusion, ...] = ()

    @property
    def participant_ids(self) -> pl.Series:
        """The distinct IDs, in order of appearance."""
        return self.units["participant"].unique(maintain_order=True)

    @property
    def participant_codes(self) -> np.ndarray:
        """Each unit's index into `participant_ids`. A participant's units are adjacent."""
        return self.units["participant"].rle_id().to_numpy().astype(int)

    def select_units(self, is_selected: pl.Series | np.ndarray, reason: str) -> Self:
        """Keep some units, and record `reason` for the others and for each participant who has none left."""
        mask = pl.Series(is_selected).fill_null(False)
        if mask.all():
            return self
        units, dropped = self.units.filter(mask), self.units.filter(~mask).select("participant")
        if units.is_empty():
            raise EstimationError(f"No data remain after this exclusion: {reason}.")
        unit: ExclusionUnit = "trial" if "trial" in units.columns else "row"
        lost_participants = dropped.unique(maintain_order=True).join(
            units, on="participant", how="anti", maintain_order="left"
        )
        return replace(
            self,
            units=units,
            values=self.values[mask],
            weights=self.weights[mask],
            variables={
                name: replace(item, values=item.values.filter(mask)) for name, item in self.variables.items()
            },
            exclusions=(
                *self.exclusions,
                *count_exclusions(dropped, unit, reason, ExclusionCode.NOT_APPLICABLE),
                *count_exclusions(lost_participants, "participant", reason, ExclusionCode.NOT_APPLICABLE),
            ),
        )

    def compute_means(self, codes: np.ndarray) -> np.ndarray:
        """Return the weighted mean of the units of each code, of shape (code, bin), with NaN for no data."""
        totals = sum_by_code(self.weights, codes)
        return sum_by_code(self.values * self.weights, codes) / np.where(totals > 0, totals, np.nan)


def collect_observations(
    config: AnalysisConfig, measure: Measure, variables: dict[str, Variable]
) -> Observations:
    """Compute the measure, and keep the selected units that have it and every variable."""
    table = measure.compute_values()
    rows, bins = table["row"].to_numpy(), table["bin"].to_numpy()
    values, weights = np.zeros((2, measure.units.height, bins.max(initial=0) + 1))
    values[rows, bins], weights[rows, bins] = table["value"], table["weight"]
    observations = Observations(measure.units, values, weights, variables)
    if measure.is_applicable is not None:
        observations = observations.select_units(measure.is_applicable, "the stimulus does not have the AOI")
    for name, variable in variables.items():
        observations = observations.select_units(
            observations.variables[name].values.is_not_null(), f"{name} is missing"
        )
        if variable.levels is not None:
            is_selected = observations.variables[name].values.is_in(variable.levels)
            observations = observations.select_units(is_selected, f"another value of {name}")
    observations = observations.select_units(
        observations.weights.any(axis=1), f"{config.measure} is undefined"
    )
    # A level without any value, such as filler trials without the AOI, counts only if `where` asks for it.
    variables = {
        name: replace(item, levels=[level for level in item.levels if level in item.values])
        if item.levels and name not in config.where
        else item
        for name, item in observations.variables.items()
    }
    return replace(observations, variables=variables)
