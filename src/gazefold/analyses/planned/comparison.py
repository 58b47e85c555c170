"""A window or time-course analysis: its planned model, and the same model with each confounder added."""

from dataclasses import dataclass

import polars as pl

from gazefold.analyses.planned.design import Design, build_design
from gazefold.analyses.planned.measures.timeline import TimeBins
from gazefold.analyses.planned.observations import Observations
from gazefold.analyses.planned.result import Adjustment, PlannedResult
from gazefold.analyses.planned.robustness import ConfounderSearch
from gazefold.analyses.planned.tables import build_point_table, summarize_cells
from gazefold.analyses.planned.time_course import compute_time_courses
from gazefold.analyses.planned.window import compute_window_effects
from gazefold.config.analyses import AnalysisConfig
from gazefold.stats.contrasts import EstimationError


@dataclass(frozen=True)
class Comparison:
    config: AnalysisConfig
    bins: TimeBins
    confounders: ConfounderSearch

    def compute_result(self, observations: Observations) -> tuple[PlannedResult, Observations]:
        """Return the tests and descriptive statistics, and the observations that the model uses."""
        design = self._build_design(observations, self.confounders.cohort.participants.select("participant"))
        result = self._fit_design(design)
        names = list(dict.fromkeys(name for term in design.terms for name in term.between_variables))
        tables = self.confounders.find_adjustments(design.observations, names) if names else {}
        refits = [self._refit_design(design, description, table) for description, table in tables.items()]
        effects = [
            effect.model_copy(
                update={"adjustments": [refit[effect.term] for refit in refits if effect.term in refit]}
            )
            for effect in result.effects
        ]
        update = {"effects": effects, "cells": summarize_cells(design), "covariates": design.covariate_names}
        return result.model_copy(update=update), design.observations

    def _build_design(self, observations: Observations, confounder: pl.DataFrame) -> Design:
        """Adjust for `confounder`, and for the site unless the analysis names it."""
        participants, covariates = self.confounders.cohort.participants, confounder.drop("site", strict=False)
        names = (*self.config.compare, *self.config.covariates)
        if all(observations.variables[name].values.name != "site" for name in names):
            covariates = participants.select("participant", "site").join(covariates, on="participant")
        return build_design(self.config, observations, participants, covariates)

    def _fit_design(self, design: Design) -> PlannedResult:
        if self.config.type == "window":
            effects, notes = compute_window_effects(self.config, design)
            return PlannedResult(
                settings=self.config,
                effects=effects,
                notes=notes,
                points=build_point_table(design),
                score_name=design.score.name if design.score else None,
            )
        seed = self.confounders.cohort.resolved_study.evaluation.seed
        effects, time_courses = compute_time_courses(self.config, design, self.bins, seed)
        time_ms = self.bins.list_edges(design.observations.values.shape[1])[:-1]
        return PlannedResult(
            settings=self.config, effects=effects, time_courses=time_courses, time_ms=time_ms
        )

    def _refit_design(
        self, design: Design, description: str, confounder: pl.DataFrame
    ) -> dict[str, Adjustment]:
        """Return the adjusted terms between participants, or none if the model already has `confounder`."""
        terms = [term.name for term in design.terms if term.between_variables]
        try:
            adjusted = self._build_design(design.observations, confounder)
            effects = (
                [] if adjusted.matrix.shape == design.matrix.shape else self._fit_design(adjusted).effects
            )
        except EstimationError as error:
            return dict.fromkeys(terms, Adjustment(adjusted_for=description, message=str(error)))
        return {
            item.term: Adjustment(adjusted_for=description, effect=item)
            for item in effects
            if item.term in terms
        }
