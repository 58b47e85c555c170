"""Build the contents of a model file: the model card, and the fit on the whole cohort."""

import numpy as np

from gazefold.analyses.audit.analysis import audit_evaluation
from gazefold.analyses.summary.analysis import summarize_cohort
from gazefold.core.cohort import Cohort
from gazefold.core.provenance import collect_provenance
from gazefold.core.target import ContinuousTarget
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.evaluation.experiment import CrossValidation
from gazefold.methods.base import Method
from gazefold.methods.preparation import prepare_participants
from gazefold.persistence.applicability_domain import estimate_applicability_domain, list_data_kinds
from gazefold.persistence.fingerprints import compute_fingerprints
from gazefold.persistence.measure_fingerprints import MeasureFingerprints
from gazefold.persistence.model_card import (
    InputKind,
    ModelCard,
    TrainingCohort,
    compute_operating_points,
    compute_score_bands,
)
from gazefold.persistence.model_file import SavedModel
from gazefold.persistence.portable_study import make_study_portable

_INPUT_KINDS: dict[str, InputKind] = {"faces": "faces", "images": "scanpath images", "measures": "measures"}


def build_model_card(evaluation: CrossValidation, method_label: str) -> ModelCard:
    """Audit `evaluation`, and summarize the held-out performance of one of its methods."""
    cohort, result = evaluation.cohort, evaluation.results[method_label]
    summary, audit = summarize_cohort(cohort), audit_evaluation(evaluation)
    target, predictions = cohort.target, evaluation.predictions[method_label]
    values, scores = target.get_values(predictions), target.get_scores(predictions)
    is_binary, outcome = (
        target.kind == "binary",
        target.name if isinstance(target, ContinuousTarget) else None,
    )
    return ModelCard(
        method=method_label,
        description=result.description,
        study=summary.name,
        classes=list(summary.classes),
        input_kind=_INPUT_KINDS.get(list_data_kinds(cohort.recordings)[0], "gaze"),
        cohort=TrainingCohort(
            participants=summary.participants,
            class_sizes=list(summary.class_sizes),
            groups=[group.to_dict() for group in summary.groups],
        ),
        evaluation=evaluation.describe_protocol().to_dict(),
        metrics=result.metrics,
        conclusion=audit.methods[method_label].conclusion,
        verdict=audit.verdict[method_label],
        # Validated into the card's own types, which define the stored format.
        subgroups=[subgroup.to_dict() for subgroup in audit.subgroups[method_label]],
        operating_points=compute_operating_points(values, scores) if is_binary else [],
        score_bands=compute_score_bands(values, scores) if is_binary else [],
        outcome=outcome,
        error_bound=np.quantile(abs(scores - values), 0.95) if outcome else None,
        has_participant_data=evaluation.methods[method_label].method.has_participant_data() or None,
        versions=collect_provenance(evaluation.study, cohort).versions,
    )


def fit_model(method: Method, cohort: Cohort, card: ModelCard, seed: int) -> SavedModel:
    """Fit `method` on all participants that it can score."""
    assert cohort.resolved_study is not None
    prepared, unscorable = prepare_participants(method, cohort.recordings)
    training_set = build_training_set(method, prepared, cohort, cohort.participant_ids)
    domain, measures = (
        estimate_applicability_domain(cohort.exclude_participants(unscorable)),
        cohort.recordings.measures,
    )
    return SavedModel(
        method=method,
        state=method.export_state(method.fit(training_set, seed)),
        study=make_study_portable(cohort.resolved_study, cohort.groups),
        applicability_domain=domain,
        fingerprints=compute_fingerprints(cohort.recordings),
        card=card,
        measure_fingerprints=None
        if measures is None or domain.requires_recordings
        else MeasureFingerprints.from_measures(measures, domain.required_scores),
    )
