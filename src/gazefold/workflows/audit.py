"""The `audit` workflow: audit predictions that were computed elsewhere."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from gazefold._utils.output import write_csv
from gazefold._utils.staging import stage_output_directory
from gazefold.analyses.audit.confounds import get_baseline_name
from gazefold.analyses.audit.duplicates.check import check_duplicates
from gazefold.config.study import read_study
from gazefold.evaluation.provided import evaluate_provided_predictions
from gazefold.exceptions import InputError
from gazefold.io.file_patterns import MatchedFile
from gazefold.io.participant_sheet import read_participant_sheets
from gazefold.io.prediction_table import read_prediction_table
from gazefold.io.source_file import SourceFile
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.loading.participant_ids import ParticipantIndex
from gazefold.workflows.results import Results
from gazefold.workflows.run_output import OUTPUT_FILE_NAMES, build_predictions_table, write_run_output
from gazefold.workflows.run_result import RunResult


def audit(study: str | Path, predictions: str | Path, out: str | Path = "results") -> Results[RunResult]:
    """Audit predictions that were computed elsewhere, and write the report and tables. Nothing is trained.

    Parameters
    ----------
    study : str or pathlib.Path
        A study file, or the directory that contains `study.toml`. It supplies the target and the confounders.
    predictions : str or pathlib.Path
        A table with the columns `participant` and `probability`, or `prediction` for a continuous outcome, or
        `probability_CLASS` for each of three or more classes. An optional `method` column names the models.
    out : str or pathlib.Path, default "results"
        Output directory.

    Returns
    -------
    Results
        Its `result` is a `RunResult`.

    Raises
    ------
    InputError
        If the study has no target, or the predictions are invalid or match too few participants.
    """
    config, path, output_directory = read_study(study), Path(predictions), Path(out)
    if not (config.participants and config.has_target):
        raise InputError(
            f"{config.path}: an audit needs a target. Under [participants], set label and positive, label "
            "and classes, or outcome."
        )
    if not path.is_file():
        raise InputError(f"The predictions file {path} does not exist.")
    if path.resolve().is_relative_to(output_directory.resolve()) and path.name in OUTPUT_FILE_NAMES:
        raise InputError(f"The output would replace {path}. Pass another directory as -o.")
    with stage_output_directory(output_directory, "audit", OUTPUT_FILE_NAMES) as directory:
        cohort, file = load_cohort(config), SourceFile(path)
        index = ParticipantIndex(config, read_participant_sheets(config, config.participants))
        id_headers = ["participant", *(sheet.id for _, sheet in config.participants.list_sheets()), "id"]
        normalize_id = partial(index.normalize_id, file=MatchedFile(path, {}))
        rows = read_prediction_table(file, cohort.target, id_headers, normalize_id)
        # The predictions.csv of a run contains its baselines, which are fitted again.
        rows = rows.filter(~pl.col("method").str.starts_with(get_baseline_name("")))
        if rows.is_empty():
            raise InputError(f"{path} contains no predictions.")
        cohort = replace(cohort, checksums={**cohort.checksums, path.name: file.checksum})
        evaluation = evaluate_provided_predictions(config, cohort, rows)
        check_duplicates(evaluation.cohort)
        result = write_run_output(evaluation, directory)
        table = build_predictions_table(evaluation, result)
        write_csv(table, directory / "predictions.csv")
    return Results(output_directory, result, table)
