"""Computation of a cohort's planned analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gazefold._utils.progress import track_progress
from gazefold.analyses.planned.comparison import Comparison
from gazefold.analyses.planned.measures.resolution import Measure, resolve_measure
from gazefold.analyses.planned.measures.timeline import GazeTimeline
from gazefold.analyses.planned.observations import collect_observations
from gazefold.analyses.planned.reliability import compute_reliabilities
from gazefold.analyses.planned.result import Effect, PlannedResult, PlannedResults
from gazefold.analyses.planned.robustness import ConfounderSearch
from gazefold.analyses.planned.tables import (
    build_participant_table,
    build_trial_table,
)
from gazefold.analyses.planned.variables import ParticipantVariables, Variable, resolve_variables
from gazefold.analyses.summary.analysis import summarize_exclusions
from gazefold.config.analyses import AnalysisConfig
from gazefold.config.base import validate_model
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.exceptions import InputError
from gazefold.stats.contrasts import EstimationError
from gazefold.stats.significance import adjust_holm

type AnalysisSettings = Sequence[AnalysisConfig | Mapping[str, Any]]


def analyze_cohort(cohort: Cohort, analyses: AnalysisSettings | None = None) -> PlannedResults:
    """Compute planned analyses. No classifier is trained, and no file is written.

    Parameters
    ----------
    cohort : Cohort
        From `load_cohort(study, labelled=False)`.
    analyses : sequence of dict, optional
        Tables with the keys of `[[analyses]]`. The default is those of the cohort's study file.

    Returns
    -------
    PlannedResults
        `tests` has every term's test, with p values adjusted over these analyses. An analysis that the data
        do not determine has a `message` and no test.

    Raises
    ------
    InputError
        If an analysis is invalid, or names a measure, an AOI or a variable that the cohort does not have.
    """
    configs = select_analyses(cohort.resolved_study, analyses)
    return CohortAnalyzer.from_cohort(cohort, configs).compute_results(configs)


def select_analyses(study: Study, analyses: AnalysisSettings | None) -> list[AnalysisConfig]:
    """Validate `analyses`, or return those of `study` if it is None."""
    configs = (
        study.analyses
        if analyses is None
        else validate_model(Study, {"analyses": analyses}, "analyses").analyses
    )
    if not configs:
        raise InputError(
            f"{study.path} has no [[analyses]]. Add a table with name, type, measure and compare for each "
            "planned test, as in the commented example that `gazefold init` writes."
        )
    return configs


@dataclass(frozen=True)
class CohortAnalyzer:
    """A cohort, with the intermediate tables that its analyses share."""

    cohort: Cohort
    timeline: GazeTimeline
    participants: ParticipantVariables
    confounders: ConfounderSearch

    @classmethod
    def from_cohort(cls, cohort: Cohort, configs: Sequence[AnalysisConfig]) -> CohortAnalyzer:
        participants = ParticipantVariables.from_cohort(cohort, configs)
        return cls(cohort, GazeTimeline(cohort.recordings), participants, ConfounderSearch(cohort))

    def compute_results(self, configs: Sequence[AnalysisConfig]) -> PlannedResults:
        """Validate the names in every analysis, and only then compute them."""
        plans = [(config, *self._resolve_names(config)) for config in configs]
        results = [self._compute_result(*plan) for plan in track_progress(plans, "Analysing")]
        tested_p_values = [
            effect.p for result in results for effect in result.effects if np.isfinite(effect.p)
        ]
        adjusted_p_values = iter(adjust_holm(tested_p_values))

        def add_adjusted_p(effect: Effect) -> Effect:
            return effect.model_copy(
                update={"p_adjusted": next(adjusted_p_values)} if np.isfinite(effect.p) else {}
            )

        return PlannedResults(
            analyses={
                result.settings.name: result.model_copy(
                    update={"effects": list(map(add_adjusted_p, result.effects))}
                )
                for result in results
            }
        )

    def _resolve_names(self, config: AnalysisConfig) -> tuple[Measure, dict[str, Variable]]:
        try:
            measure = resolve_measure(config, self.cohort, self.timeline)
            return measure, resolve_variables(config, measure.units, self.participants)
        except InputError as error:
            raise InputError(
                f'{self.cohort.resolved_study.path}, analysis "{config.name}": {error}'
            ) from None

    def _compute_result(
        self, config: AnalysisConfig, measure: Measure, variables: dict[str, Variable]
    ) -> PlannedResult:
        try:
            observations = collect_observations(config, measure, variables)
            if config.type == "reliability":
                seed = self.cohort.resolved_study.evaluation.seed
                result = compute_reliabilities(config, observations, self.cohort.visits, seed)
            else:
                comparison = Comparison(config, measure.bins, self.confounders)
                result, observations = comparison.compute_result(observations)
        except EstimationError as error:
            return PlannedResult(settings=config, measure=measure.title, message=str(error))
        update = {
            "measure": measure.title,
            "participants": len(observations.participant_ids),
            "trials": observations.units.height if "trial" in observations.units.columns else None,
            "exclusions": summarize_exclusions(replace(self.cohort, exclusions=observations.exclusions)),
            "trial_table": build_trial_table(observations, measure.bins, self.participants),
            "participant_table": build_participant_table(
                config, observations, measure.bins, self.participants
            ),
        }
        return result.model_copy(update=update)
