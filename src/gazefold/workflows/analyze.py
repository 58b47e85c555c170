"""The `analyze` workflow: load a study, compute its planned analyses, and write the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from gazefold._utils.output import write_csv, write_json
from gazefold._utils.staging import REPORT_FILE_NAMES, stage_output_directory
from gazefold.analyses.planned.analysis import AnalysisSettings, CohortAnalyzer, select_analyses
from gazefold.analyses.planned.heatmaps import build_heatmap_plots
from gazefold.analyses.planned.measures.resolution import validate_measure_names
from gazefold.analyses.planned.result import PlannedResults
from gazefold.analyses.planned.sections import build_overview_table, build_result_blocks
from gazefold.analyses.planned.tables import build_analysis_tables, build_effect_table, build_trial_aoi_table
from gazefold.analyses.planned.write_up import describe_analyses
from gazefold.analyses.summary.analysis import build_cohort_section, summarize_cohort
from gazefold.analyses.summary.manuscript import build_flow_chart, build_participant_table
from gazefold.analyses.summary.procedure import describe_procedure
from gazefold.analyses.summary.result import CohortSummary
from gazefold.config.analyses import AnalysisConfig
from gazefold.config.study import read_study
from gazefold.core.cohort import Cohort
from gazefold.core.provenance import Provenance, collect_provenance
from gazefold.exceptions import InputError
from gazefold.preprocessing.cohort import load_cohort
from gazefold.report.blocks import Block, Heading, build_block_section
from gazefold.report.document import Report
from gazefold.report.references import find_cited_references
from gazefold.report.word import WORD_FILE_NAME, write_word_document

_OUTPUT_FILE_NAMES = (*REPORT_FILE_NAMES, WORD_FILE_NAME, "tests.csv", "effects.csv")


class AnalyzeResult(Provenance, PlannedResults):
    """The contents of `results.json`: the analyses, the cohort and the provenance."""

    format: Literal[1] = 1
    """Version of the schema. It changes when a key is removed or changes its meaning."""
    cohort: CohortSummary


@dataclass(frozen=True)
class AnalyzeOutput:
    """The result of `analyze`, and the directory of its files."""

    output_directory: Path
    result: AnalyzeResult

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The contents of `results.json`."""
        return self.result.to_dict()

    @property
    def tests(self) -> pl.DataFrame:
        """The contents of `tests.csv`."""
        return self.result.tests

    @property
    def report(self) -> Path:
        """The path of `report.html`."""
        return self.output_directory / "report.html"

    @property
    def document(self) -> Path:
        """The path of `report.docx`."""
        return self.output_directory / WORD_FILE_NAME

    def __repr__(self) -> str:
        return f"AnalyzeOutput(analyses={list(self.result.analyses)}, report={str(self.report)!r})"

    def _repr_html_(self) -> str:
        return self.tests._repr_html_()


def analyze(
    study: str | Path, out: str | Path = "results", *, analyses: AnalysisSettings | None = None
) -> AnalyzeOutput:
    """Compute a study's planned analyses, and write the report, the Word document and the tables.

    Parameters
    ----------
    study : str or pathlib.Path
        The study file, or its directory. It needs no labels.
    out : str or pathlib.Path, default "results"
        Output directory.
    analyses : sequence of dict, optional
        Tables with the keys of `[[analyses]]`, in place of those in the study file.

    Returns
    -------
    AnalyzeOutput
        The typed `result`, the table `tests`, and the paths `report` and `document`.

    Raises
    ------
    InputError
        If the study or an analysis is invalid, or no analysis has a result.
    """
    config = read_study(study)
    config = config.model_copy(update={"analyses": select_analyses(config, analyses)})
    validate_measure_names(config)
    with stage_output_directory(Path(out), "analyze", _OUTPUT_FILE_NAMES) as directory:
        cohort = load_cohort(config, labelled=False)
        result = write_analyses(cohort, config.analyses, collect_provenance(config, cohort), directory)
    return AnalyzeOutput(Path(out), result)


def write_analyses(
    cohort: Cohort, configs: Sequence[AnalysisConfig], provenance: Provenance, directory: Path
) -> AnalyzeResult:
    """Compute the analyses of a loaded cohort, and write every output file into `directory`."""
    analyzer = CohortAnalyzer.from_cohort(cohort, configs)
    analyses = analyzer.compute_results(configs).analyses
    if all(item.message for item in analyses.values()):
        raise InputError(
            " ".join(
                f'The analysis "{name}" has no result. {item.message}' for name, item in analyses.items()
            )
        )
    result = AnalyzeResult(analyses=analyses, cohort=summarize_cohort(cohort), **dict(provenance))
    tables = {
        "tests": result.tests,
        "effects": build_effect_table(result),
        "trial_aois": build_trial_aoi_table(cohort, analyzer.timeline, analyzer.participants),
    }
    for item in analyses.values():
        tables |= {
            f"{item.settings.directory_name}/{name}": table
            for name, table in build_analysis_tables(item).items()
        }
    for name, table in tables.items():
        if table is not None and table.width:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            write_csv(table, directory / f"{name}.csv")
    write_json(result, directory / "results.json")
    _write_documents(result, analyzer, directory)
    return result


def _write_documents(result: AnalyzeResult, analyzer: CohortAnalyzer, directory: Path) -> None:
    cohort, analyses = analyzer.cohort, result.analyses.values()
    findings: list[Block] = [Heading("Results"), build_overview_table(result)]
    findings += [block for item in analyses for block in build_result_blocks(item)]
    if heatmaps := build_heatmap_plots(cohort, analyzer.participants, [item.settings for item in analyses]):
        findings += [Heading("Heat maps"), *heatmaps]
    paragraphs = [" ".join(describe_procedure(cohort)), *describe_analyses(result)]
    methods: list[Block] = [Heading("Methods"), *paragraphs]
    references: list[Block] = [Heading("References"), *find_cited_references(paragraphs)]
    flow_chart = build_flow_chart(
        result.cohort, {item.settings.name: item.participants for item in analyses if not item.message}
    )
    sections = [
        build_block_section([*findings, *methods, Heading("Participant flow"), flow_chart, *references]),
        build_cohort_section(result.cohort),
    ]
    Report(cohort.name, sections, "gazefold report: planned analyses").write_html(directory)
    participants: list[Block] = [Heading("Participants"), build_participant_table(result.cohort), flow_chart]
    write_word_document(cohort.name, [*methods, *participants, *findings, *references], directory)
