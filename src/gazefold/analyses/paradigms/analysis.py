"""Performance on each paradigm, and with each paradigm omitted (AOI-Net paper, Table I and §IV-H)."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl
from pydantic import Field

from gazefold.analyses.base import Analysis
from gazefold.config.patterns import find_matching_pattern
from gazefold.core.cohort import Cohort, Recordings
from gazefold.core.result import Result
from gazefold.evaluation.cross_validation import MethodEvaluation, cross_validate_method
from gazefold.evaluation.experiment import CrossValidation, Evaluation
from gazefold.evaluation.pooling import pool_participants
from gazefold.exceptions import InputError
from gazefold.report.section import Section
from gazefold.stats.bootstrap import Estimate


class ParadigmMetrics(Result):
    """Metrics for one paradigm, or the `reason` why there are none."""

    paradigm: str
    """Name of the paradigm."""
    participants: int = 0
    """Number of participants who were scored."""
    positives: int = 0
    """Number of them in the positive class."""
    metrics: dict[str, Estimate] | None = None
    """Participant-level metrics, by name."""
    reason: str | None = None
    """Why there are no metrics, or null."""


class MethodParadigms(Result):
    """One method's metrics by paradigm."""

    alone: list[ParadigmMetrics]
    """The cross-validated predictions, pooled over only that paradigm's stimuli."""
    missing: list[ParadigmMetrics]
    """The cross-validated predictions, pooled over all other stimuli."""
    separate_models: list[ParadigmMetrics] = Field(alias="own_model")
    """Results of a model that was trained and tested on only that paradigm."""


class ParadigmResult(Result):
    """Performance on each group of stimuli in `[stimuli.paradigms]`."""

    stimuli: dict[str, list[str]]
    """Names of the matching stimuli, by paradigm."""
    ungrouped: list[str]
    """Stimuli that are in no paradigm."""
    unmatched: list[str]
    """Patterns that match no stimulus."""
    methods: dict[str, MethodParadigms]
    """Performance by method name."""


class ParadigmAnalysis(Analysis[Evaluation, ParadigmResult]):
    """Evaluates each method on the groups of stimuli in `[stimuli.paradigms]`."""

    name = "paradigms"
    input_type = Evaluation
    order = 10

    def is_applicable(self, data: Evaluation) -> bool:
        return bool(data.study.stimuli.paradigms)

    def compute(self, data: Evaluation) -> ParadigmResult:
        paradigms = data.study.stimuli.paradigms
        tables = [table for table in data.cohort.recordings.get_tables().values() if "stimulus" in table]
        stimuli = sorted({name for table in tables for name in table["stimulus"].drop_nulls().unique()})
        stimuli_by_paradigm = {
            name: [stimulus for stimulus in stimuli if find_matching_pattern(patterns, stimulus)]
            for name, patterns in paradigms.items()
        }
        nonempty_paradigms = {name: members for name, members in stimuli_by_paradigm.items() if members}
        return ParadigmResult(
            stimuli=stimuli_by_paradigm,
            ungrouped=sorted(set(stimuli).difference(*stimuli_by_paradigm.values())),
            unmatched=[
                pattern
                for patterns in paradigms.values()
                for pattern in patterns
                if not any(find_matching_pattern([pattern], stimulus) for stimulus in stimuli)
            ],
            methods={
                name: _evaluate_paradigms(method, nonempty_paradigms, data)
                for name, method in data.methods.items()
            },
        )

    def build_section(self, result: ParadigmResult, data: Evaluation) -> Section:
        context = {"analysis": result, "target": data.cohort.target, "method_results": data.results}
        return Section(__package__, "section.html", context)


def _evaluate_paradigms(
    method: MethodEvaluation, stimuli_by_paradigm: Mapping[str, list[str]], evaluation: Evaluation
) -> MethodParadigms:
    samples = method.held_out.samples
    alone: list[ParadigmMetrics] = []
    missing: list[ParadigmMetrics] = []
    separate_models = []
    for paradigm, stimuli in stimuli_by_paradigm.items():
        in_paradigm = pl.col("stimulus").is_in(stimuli).fill_null(False)
        if samples["stimulus"].count():
            for rows, mask in ((alone, in_paradigm), (missing, ~in_paradigm)):
                predictions = pool_participants(samples.filter(mask), evaluation.cohort)
                rows.append(_estimate_paradigm_metrics(paradigm, predictions, evaluation))
        if evaluation.study.evaluation.model_per_paradigm and isinstance(evaluation, CrossValidation):
            separate_models.append(_evaluate_separate_model(paradigm, stimuli, method, evaluation))
    return MethodParadigms(alone=alone, missing=missing, separate_models=separate_models)


def _evaluate_separate_model(
    paradigm: str, stimuli: list[str], method: MethodEvaluation, evaluation: CrossValidation
) -> ParadigmMetrics:
    cohort = _select_stimuli(evaluation.cohort, stimuli)
    try:
        refitted = cross_validate_method(method.method, cohort, evaluation.splits, evaluation.runner)
    except InputError as error:  # a paradigm with too little data must not abort the run
        return ParadigmMetrics(paradigm=paradigm, reason=str(error))
    return _estimate_paradigm_metrics(paradigm, refitted.held_out.participants, evaluation)


def _estimate_paradigm_metrics(
    paradigm: str, predictions: pl.DataFrame, evaluation: Evaluation
) -> ParadigmMetrics:
    if predictions.is_empty():
        return ParadigmMetrics(paradigm=paradigm, reason="Nobody has a score.")
    return ParadigmMetrics(
        paradigm=paradigm,
        participants=predictions.height,
        positives=int(predictions["label"].sum()),
        metrics=evaluation.estimate_metrics(predictions),
    )


def _select_stimuli(cohort: Cohort, stimuli: list[str]) -> Cohort:
    tables = {
        name: table.filter(pl.col("stimulus").is_in(stimuli))
        for name, table in cohort.recordings.get_tables().items()
        if "stimulus" in table
    }
    nonempty_tables = {name: table for name, table in tables.items() if table.height}
    return replace(cohort, recordings=Recordings(**nonempty_tables))
