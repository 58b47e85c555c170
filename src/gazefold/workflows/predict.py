"""The `predict` workflow: score new recordings with a saved model."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from gazefold._utils.cache import use_temporary_cache
from gazefold._utils.identifiers import get_natural_sort_key
from gazefold._utils.output import write_csv, write_json
from gazefold._utils.progress import track_progress
from gazefold._utils.staging import REPORT_FILE_NAMES, stage_output_directory
from gazefold._utils.workers import map_tasks
from gazefold.config.study import Study, read_study
from gazefold.exceptions import InputError
from gazefold.persistence.inference import InferenceResult, score_recordings
from gazefold.persistence.input_files import read_input_files
from gazefold.persistence.model_file import SavedModel, load_model
from gazefold.persistence.participant_input import ParticipantInput
from gazefold.persistence.portable_study import apply_model_preprocessing
from gazefold.persistence.prediction_record import PredictionRecord, PredictionResult, build_prediction_record
from gazefold.persistence.sections import (
    RenderedPrediction,
    build_index_report,
    build_page_names,
    build_participant_report,
    render_prediction,
)
from gazefold.preprocessing.cohort import load_cohort
from gazefold.workflows.results import Results

# These take longer to import than one participant takes to score.
lazy from gazefold.analyses.audit.duplicates.check import check_duplicates
lazy from gazefold.workflows.run_result import RunResult
lazy from gazefold.workflows.validation import align_classes, validate_model

logger = logging.getLogger(__name__)

_BATCH_SIZE = 3
_OUTPUT_FILE_NAMES = (*REPORT_FILE_NAMES, "predictions.csv")


@dataclass(frozen=True)
class _Participant:
    data: ParticipantInput
    age: float | None = None
    sex: str | None = None


def predict(
    model: str | Path,
    files: str | Path | Sequence[str | Path],
    out: str | Path = "results",
    *,
    age: float | None = None,
    sex: str | None = None,
    device: str = "auto",
) -> Results:
    """Score new recordings with a saved model, or validate the model on a labeled study.

    Parameters
    ----------
    model : str or Path
        Model file written by `train`.
    files : str, Path or sequence of these
        Data files and directories, or one study file. A labeled study gives an external validation.
    out : str or Path, default "results"
        Output directory.
    age : float, optional
        Age of the only participant in `files`, in the unit of the training study's sheet.
    sex : {"female", "male"}, optional
        Sex of the only participant in `files`.
    device : str, default "auto"
        PyTorch device for neural networks.

    Returns
    -------
    Results
        The contents of `results.json` and `predictions.csv`, and the report's path.
    """
    saved_model = load_model(model, device)
    if sex is not None:
        saved_model.card.validate_sex(sex)
    paths = [Path(path) for path in ([files] if isinstance(files, str | Path) else files)]
    has_demographics = age is not None or sex is not None
    with (
        stage_output_directory(Path(out), "predict", _OUTPUT_FILE_NAMES) as staging_directory,
        use_temporary_cache(),
    ):
        if study_path := _find_study_path(paths):
            if has_demographics:
                raise InputError(
                    "--age and --sex cannot be used with a study file. Its participant sheet provides them."
                )
            return Results(Path(out), *_predict_study(saved_model, study_path, staging_directory))
        inputs = read_input_files(saved_model.study, list_data_files(paths, saved_model.study))
        if has_demographics and len(inputs) > 1:
            raise InputError(
                f"--age and --sex apply to one participant, but the files contain {len(inputs)}. "
                "Pass a study file with a participant sheet instead."
            )
        participants = {
            participant_id: _Participant(data, age, sex) for participant_id, data in inputs.items()
        }
        return Results(Path(out), *_predict_unlabeled(saved_model, participants, staging_directory))


def score_participant(
    model: SavedModel,
    paths: Sequence[str | Path],
    age: float | None = None,
    sex: str | None = None,
    scratch_directory: Path | None = None,
) -> RenderedPrediction:
    """Score the files of one participant. Temporary files under `scratch_directory` are deleted on return."""
    with use_temporary_cache(scratch_directory):
        inputs = read_input_files(model.study, list(map(Path, paths)), single_participant=True)
        ((participant_id, data),) = inputs.items()
        inference = score_recordings(model, participant_id, data, age, refuse_training_data=True)
        record = build_prediction_record(model.card, inference, age, sex)
        return render_prediction(record, model, inference, show_faces=True)


def _map_participants[R](
    task: Callable[[SavedModel, tuple[str, _Participant]], R],
    model: SavedModel,
    participants: Mapping[str, _Participant],
) -> dict[str, R]:
    """Apply `task` to the model and each item of `participants`, in the natural order of their IDs."""
    logger.info("Scoring %d participants with %s", len(participants), model.method.label)
    participant_ids = sorted(participants, key=get_natural_sort_key)
    items = [(participant_id, participants[participant_id]) for participant_id in participant_ids]
    results = map_tasks(
        partial(task, model),
        items,
        _BATCH_SIZE,
        allow_workers=model.method.cheap and len(items) > _BATCH_SIZE,
    )
    return dict(zip(participant_ids, track_progress(results, "Scoring", len(items)), strict=True))


def _score_for_validation(model: SavedModel, item: tuple[str, _Participant]) -> InferenceResult:
    participant_id, participant = item
    return score_recordings(
        model, participant_id, participant.data, participant.age, refuse_training_data=True
    )


def _score_and_write_page(
    page_paths: Mapping[str, Path], model: SavedModel, item: tuple[str, _Participant]
) -> PredictionRecord:
    participant_id, participant = item
    inference = score_recordings(
        model, participant_id, participant.data, participant.age, refuse_training_data=False
    )
    record = build_prediction_record(model.card, inference, participant.age, participant.sex)
    page = build_participant_report(participant_id, render_prediction(record, model, inference), model.card)
    page_paths[participant_id].write_text(page.render_html(), encoding="utf-8")
    return record


def _predict_study(
    model: SavedModel, study_path: Path, output_directory: Path
) -> tuple[RunResult | PredictionResult, pl.DataFrame]:
    new_study = read_study(study_path)
    study = apply_model_preprocessing(new_study, model.study)
    sheet = study.participants
    is_labeled = bool(
        sheet
        and {"binary": sheet.positive, "multiclass": sheet.classes, "continuous": sheet.outcome}[
            model.card.target_kind
        ]
    )
    if is_labeled:
        study = align_classes(study, model.card.target)
    cohort = load_cohort(study, labelled=is_labeled)
    demographics = cohort.participants["participant", "age", "sex"].rows_by_key("participant", unique=True)
    participants = {
        participant_id: _Participant(
            ParticipantInput(recordings, stimuli=new_study.stimuli), *demographics[participant_id]
        )
        for participant_id, recordings in cohort.recordings.split_by_participant().items()
    }
    if is_labeled:
        check_duplicates(cohort)
        inferences = _map_participants(_score_for_validation, model, participants)
        notes = dict.fromkeys(note for inference in inferences.values() for note in inference.notes)
        cohort = replace(cohort, notes=(*cohort.notes, *notes))
        return validate_model(model, study, cohort, inferences, output_directory)
    for exclusion in cohort.exclusions:
        if exclusion.unit == "participant" and exclusion.participant:
            data = ParticipantInput(problems=(f"Left out: {exclusion.reason}.",))
            participants[exclusion.participant] = _Participant(data)
    return _predict_unlabeled(model, participants, output_directory)


def _predict_unlabeled(
    model: SavedModel, participants: Mapping[str, _Participant], output_directory: Path
) -> tuple[PredictionResult, pl.DataFrame]:
    page_names = build_page_names(sorted(participants, key=get_natural_sort_key))
    (page_directory := output_directory / "participants").mkdir()
    page_paths = {participant_id: page_directory / name for participant_id, name in page_names.items()}
    records = _map_participants(partial(_score_and_write_page, page_paths), model, participants)
    result = PredictionResult(model=model.card, participants=records)
    predictions = _tabulate_predictions(model.method.label, result)
    write_csv(predictions, output_directory / "predictions.csv")
    write_json(result, output_directory / "results.json")
    build_index_report(result, page_names).write_html(output_directory)
    return result, predictions


def _tabulate_predictions(method_label: str, result: PredictionResult) -> pl.DataFrame:
    records, target = result.participants.values(), result.model.target
    columns = [
        pl.Series("method", [method_label] * len(records), pl.String),
        pl.Series("participant", list(result.participants), pl.String),
        *(
            pl.Series(name, [record.get_score(name) for record in records], pl.Float64)
            for name in target.score_columns
        ),
    ]
    if target.kind == "binary":
        bands = [record.confidence for record in records]
        columns.append(pl.Series("confidence", [band and band.accuracy for band in bands], pl.Float64))
        columns.append(
            pl.Series("confidence_count", [band and band.participants for band in bands], pl.Int64)
        )
    return pl.DataFrame([*columns, pl.Series("note", [record.note for record in records], pl.String)])


def _find_study_path(paths: list[Path]) -> Path | None:
    studies = [path for path in paths if path.suffix.lower() == ".toml" or (path / "study.toml").is_file()]
    if studies and len(paths) > 1:
        raise InputError(f"{studies[0]} is a study. Pass either one study or data files, not both.")
    return studies[0] if studies else None


def list_data_files(paths: list[Path], study: Study) -> list[Path]:
    """Expand directories, omitting hidden files and JSON sidecars, which the readers locate themselves."""
    has_json_exports = any(source.files.lower().endswith(".json") for source in study.gaze)
    files: dict[Path, Path] = {}
    for path in paths:
        descendants = (
            file
            for file in path.rglob("[!.~]*")
            if file.is_file() and (has_json_exports or file.suffix.lower() != ".json")
        )
        files |= {file.resolve(): file for file in (descendants if path.is_dir() else [path])}
    if not any(path.exists() for path in files):
        raise InputError(f"No data files were found at {paths[0]}." if paths else "`files` is empty.")
    return sorted(files.values(), key=lambda path: get_natural_sort_key(str(path)))
