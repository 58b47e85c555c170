from pathlib import Path
from typing import Annotated, cast

import typer

import gazefold
from gazefold.cli.options import DEFAULT_OUTPUT_DIRECTORY, DeviceOption, OutputDirectoryOption
from gazefold.cli.terminal import print_table
lazy from gazefold._utils.formatting import format_interval
lazy from gazefold.persistence.prediction_record import PredictionResult
lazy from gazefold.workflows.run_result import RunResult

_MAX_ROW_COUNT = 50


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `gazefold train`.")],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Recordings, directories of them, or a study file."),
    ],
    out: OutputDirectoryOption = DEFAULT_OUTPUT_DIRECTORY,
    age: Annotated[
        float | None,
        typer.Option(metavar="N", help="A single participant's age, in the unit of the training study."),
    ] = None,
    sex: Annotated[
        str | None, typer.Option(metavar="S", help="A single participant's sex: female or male.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Score new recordings with a saved model, or validate it on a new study."""
    results = gazefold.predict(model, files, out, age=age, sex=sex, device=device)
    if isinstance(results.result, PredictionResult):
        _print_scores(results.result)
    else:
        _print_validation(cast("RunResult", results.result))
    print(f"Report: {results.report.resolve()}")


def _print_scores(result: PredictionResult) -> None:
    rows = [
        [
            participant_id,
            *record.format_scores(result.model),
            record.note or "",
        ]
        for participant_id, record in result.participants.items()
    ]
    print_table(["Participant", *result.model.score_titles, "Note"], rows[:_MAX_ROW_COUNT])
    if len(rows) > _MAX_ROW_COUNT:
        print(f"… and {len(rows) - _MAX_ROW_COUNT} more, in predictions.csv.")
    print("A score is a research result. It is not a diagnosis, and not the child's risk.")


def _print_validation(result: RunResult) -> None:
    assert result.external_validation is not None
    refused_count = sum(result.external_validation.refused.values())
    for label, method in result.methods.items():
        scored_count, metric = len(method.participants), result.target.primary_metric
        performance = f"{result.target.metric_titles[metric]} {format_interval(method.metrics[metric])}"
        print(f"{label} scored {scored_count} participants and refused {refused_count}: {performance}")
        print(result.audit.verdict[label][0])
