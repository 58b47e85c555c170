"""The analyses registered in the entry point group `gazefold.analyses`."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from gazefold._utils.plugins import find_entry_points
from gazefold.analyses.base import Analysis
from gazefold.core.cohort import Cohort
from gazefold.evaluation.experiment import Evaluation
from gazefold.report.section import Section

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnalysisOutput:
    """The result of an analysis and its report section."""

    result: object
    section: Section
    order: int


def load_analyses() -> list[Analysis]:
    """Instantiate the registered analyses, sorted by `order`."""
    analyses = [entry_point.load()() for entry_point in find_entry_points("gazefold.analyses").values()]
    return sorted(analyses, key=lambda analysis: analysis.order)


def run_analyses(evaluation: Evaluation) -> dict[str, AnalysisOutput]:
    """Compute each registered analysis that is applicable to `evaluation` or to its cohort, by name."""
    outputs = {}
    for analysis, data in _iter_applicable_analyses(evaluation):
        if evaluation.cohort.target.kind in analysis.target_kinds:
            _logger.info("Computing analysis %s", analysis.name)
            result = analysis.compute(data)
            outputs[analysis.name] = AnalysisOutput(
                result, analysis.build_section(result, data), analysis.order
            )
    return outputs


def list_unsupported_analyses(evaluation: Evaluation) -> list[str]:
    """Name the analyses that suit the data and the settings, but not the kind of target."""
    return [
        analysis.name
        for analysis, _ in _iter_applicable_analyses(evaluation)
        if evaluation.cohort.target.kind not in analysis.target_kinds
    ]


def _iter_applicable_analyses(evaluation: Evaluation) -> Iterator[tuple[Analysis, object]]:
    # Provided predictions are audited only: they have no scores by trial, stimulus or image.
    for analysis in load_analyses() if evaluation.is_held_out else ():
        data = evaluation.cohort if analysis.input_type is Cohort else evaluation
        if isinstance(data, analysis.input_type) and analysis.is_applicable(data):
            yield analysis, data
