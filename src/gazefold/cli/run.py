"""The `run`, `audit` and `demo` commands."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

import gazefold
from gazefold.cli.analyze import print_demo_results
from gazefold.cli.options import (
    DEFAULT_OUTPUT_DIRECTORY,
    DeviceOption,
    MethodsOption,
    OutputDirectoryOption,
    SchedulerOption,
    SeedOption,
    StudyArgument,
)
from gazefold.cli.terminal import print_table
lazy from gazefold._utils.formatting import format_interval
lazy from gazefold.analyses.audit.result import AuditResult
lazy from gazefold.workflows.results import Results
lazy from gazefold.workflows.run_result import RunResult

_LINE_WIDTH = 79


def run(
    study: StudyArgument,
    method: MethodsOption = None,
    out: OutputDirectoryOption = DEFAULT_OUTPUT_DIRECTORY,
    seed: SeedOption = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="Overrides the study's repeats.")] = None,
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
) -> None:
    """Cross-validate methods on a study, and write a report."""
    _print_results(
        gazefold.run(
            study, method or "auto", out, seed=seed, repeats=repeats, device=device, scheduler=scheduler
        ),
        list_other_methods=not method,
    )


def audit(
    study: StudyArgument,
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="A table of participants' scores.")
    ],
    out: OutputDirectoryOption = DEFAULT_OUTPUT_DIRECTORY,
) -> None:
    """Audit scores that were computed elsewhere."""
    _print_results(gazefold.audit(study, predictions, out), list_other_methods=False)


def demo(method: MethodsOption = None, out: OutputDirectoryOption = DEFAULT_OUTPUT_DIRECTORY) -> None:
    """Simulate a study, then run it."""
    _print_results(gazefold.demo(method or "auto", out), list_other_methods=not method)
    print_demo_results(out)


def _print_results(results: Results[RunResult], list_other_methods: bool) -> None:
    result, target = results.result, results.result.target
    print(result.cohort.name)
    print_table(
        ["Method", "Scored", *(target.metric_titles[metric] for metric in target.headline_metrics)],
        (
            [
                name,
                len(method.participants),
                *(format_interval(method.metrics[key]) for key in target.headline_metrics),
            ]
            for name, method in result.methods.items()
        ),
    )
    _print_audit(result.audit, target.metric_titles[target.primary_metric])
    for name, reason in result.skipped_methods.items():
        print(f"Not run: {name}. {reason}")
    if list_other_methods and result.other_methods:
        print(f"Other methods that fit these data (choose with -m): {', '.join(result.other_methods)}")
    print(f"Report: {results.report.resolve()}")


def _print_audit(audit: AuditResult, metric_title: str) -> None:
    if audit.baselines:
        print_table(
            ["Baseline", metric_title, "From"],
            (
                [name, format_interval(row.performance), row.description]
                for name, row in audit.baselines.items()
            ),
        )
    (headline, *reasons), *other_verdicts = audit.verdict.values()
    print(textwrap.fill(headline, _LINE_WIDTH))
    for reason in reasons:
        print(textwrap.fill(reason, _LINE_WIDTH, initial_indent="  - ", subsequent_indent="    "))
    for other_headline, *_ in other_verdicts:
        print(textwrap.fill(other_headline, _LINE_WIDTH))
    print()
