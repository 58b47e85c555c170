"""The `analyze` command."""

from pathlib import Path

import gazefold
from gazefold.cli.options import DEFAULT_OUTPUT_DIRECTORY, OutputDirectoryOption, StudyArgument
from gazefold.cli.terminal import print_table
lazy from gazefold.analyses.planned.result import PlannedResults
lazy from gazefold.analyses.planned.sections import (
    CLUSTER_CAVEAT,
    build_overview_table,
    build_robustness_table,
)
lazy from gazefold.workflows.analyze import AnalyzeResult
lazy from gazefold.workflows.demo import ANALYSES_DIRECTORY_NAME


def analyze(study: StudyArgument, out: OutputDirectoryOption = DEFAULT_OUTPUT_DIRECTORY) -> None:
    """Test the study's planned [[analyses]], and write a report and a Word file."""
    output = gazefold.analyze(study, out)
    print(output.result.cohort.name)
    _print_results(output.result)
    print(f"Report: {output.report.resolve()}\nWord file: {output.document.resolve()}")


def print_demo_results(output_directory: Path) -> None:
    """Print the planned analyses that `demo` wrote."""
    directory = output_directory / ANALYSES_DIRECTORY_NAME
    print("\nPlanned analyses of the same simulated study, as `gazefold analyze` writes them:")
    _print_results(AnalyzeResult.model_validate_json((directory / "results.json").read_bytes()))
    print(f"Their report: {(directory / 'report.html').resolve()}")


def _print_results(results: PlannedResults) -> None:
    overview = build_overview_table(results)
    print_table(overview.header, overview.rows)
    for name, result in results.analyses.items():
        if result.message:
            print(f'The analysis "{name}" has no result. {result.message}')
        for note in result.notes:
            print(f"{name}: {note}")
        if result.settings.type == "window" and (table := build_robustness_table(result)):
            print(f"Robustness of {name}:")
            print_table(table.header, table.rows)
    if any(result.time_courses for result in results.analyses.values()):
        print(CLUSTER_CAVEAT)
