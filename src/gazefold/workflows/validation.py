"""External validation of a saved model on a labeled study."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.output import write_csv
from gazefold.analyses.summary.analysis import NO_GROUP
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.core.target import Target
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import ExternalValidation
from gazefold.evaluation.performance import describe_shortfall
from gazefold.evaluation.pooling import pool_participants
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.methods.reporting import HeldOutPredictions
from gazefold.persistence.inference import InferenceResult
from gazefold.persistence.model_file import SavedModel
from gazefold.workflows.run_output import (
    build_predictions_table,
    select_identifying_columns,
    write_run_output,
)
from gazefold.workflows.run_result import RunResult, ValidatedModel


def align_classes(study: Study, model_target: Target) -> Study:
    """Put a study's three or more classes in the model's order. Raise InputError if they differ."""
    if study.participants is None or model_target.kind != "multiclass":
        return study
    names = {normalize_identifier(name): name for name in study.participants.classes}
    model_keys = [normalize_identifier(name) for name in model_target.class_names]
    if names.keys() != set(model_keys):
        actual, expected = (
            format_quoted_list(classes, conjunction="and")
            for classes in (names.values(), model_target.class_names)
        )
        raise InputError(f"{study.path}: classes are {actual}; expected the model's, {expected}.")
    participants = study.participants.model_copy(update={"classes": [names[key] for key in model_keys]})
    return study.model_copy(update={"participants": participants})


def validate_model(
    model: SavedModel,
    study: Study,
    cohort: Cohort,
    scores: Mapping[str, InferenceResult],
    output_directory: Path,
) -> tuple[RunResult, pl.DataFrame]:
    """Write the output of a run for a model's `scores`, and return its result and predictions.

    Only the audit's baselines are fitted. A refused participant has a null probability in the predictions.
    """
    accepted = {key: score for key, score in scores.items() if score.scores}
    refusals = {key: " ".join(score.refusals) for key, score in scores.items() if key not in accepted}
    scored_cohort = cohort.exclude_participants(
        {participant_id: f"given no score. {reason}" for participant_id, reason in refusals.items()}
    )
    _check_class_sizes(study, cohort.target, scored_cohort, refusals)
    _check_overlap(study, model, list(accepted.values()))
    held_out = _combine_scores(list(accepted.values()), model.card.target, scored_cohort)
    method = MethodEvaluation(model.method, {participant_id: {} for participant_id in accepted}, held_out, {})
    evaluation = ExternalValidation(study, scored_cohort, {model.method.label: method})

    refused_rows = cohort.participants.filter(pl.col("participant").is_in(list(refusals)))
    validated_model = ValidatedModel(
        model=model.card, refused=Counter(refused_rows["group"].fill_null(NO_GROUP).sort())
    )
    result = write_run_output(evaluation, output_directory, validated_model=validated_model)
    unscored_rows = refused_rows.select(select_identifying_columns(model.method.label, cohort.target))
    predictions = pl.concat(
        [build_predictions_table(evaluation, result), unscored_rows], how="diagonal_relaxed"
    )
    write_csv(predictions, output_directory / "predictions.csv")
    return result, predictions


def _check_class_sizes(study: Study, target: Target, cohort: Cohort, refusals: Mapping[str, str]) -> None:
    if shortfall := describe_shortfall(target, target.get_values(cohort.participants)):
        frequent_reasons = Counter(refusals.values()).most_common(2)
        raise InputError(
            f"{study.path}: the model can score {shortfall}"
            + "".join(f" Refused {count}: {reason}" for reason, count in frequent_reasons)
        )


def _check_overlap(study: Study, model: SavedModel, scores: Sequence[InferenceResult]) -> None:
    fingerprints = model.measure_fingerprints
    tables = [score.recordings.measures for score in scores if score.recordings.measures is not None]
    if (
        fingerprints
        and tables
        and (overlap := fingerprints.describe_overlap(pl.concat(tables, how="diagonal")))
    ):
        raise InputError(
            f"{study.path}: {overlap}. The study seems to contain training participants under other IDs. "
            "Remove them, because they would inflate the validation."
        )


def _combine_scores(
    scores: Sequence[InferenceResult], model_target: Target, cohort: Cohort
) -> HeldOutPredictions:
    samples = _concatenate_tables([score.samples for score in scores])
    # The two studies may spell a class differently.
    samples = samples.rename(dict(zip(model_target.score_columns, cohort.target.score_columns, strict=True)))
    explanations = {
        name: _concatenate_tables(
            [score.explanations[name] for score in scores if name in score.explanations]
        )
        for name in {name for score in scores for name in score.explanations}
    }
    return HeldOutPredictions(pool_participants(samples, cohort), samples, explanations, target=cohort.target)


def _concatenate_tables(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal_relaxed").with_columns(repeat=0, fold=0)
