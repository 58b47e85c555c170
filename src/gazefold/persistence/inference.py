"""Score one participant with a saved model, or report the reasons for refusing to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from gazefold.core.cohort import Recordings
from gazefold.evaluation.pooling import pool_samples, round_scores
from gazefold.io.headers import normalize_header
from gazefold.methods.base import Unscorable
from gazefold.persistence.applicability_domain import find_domain_violations, has_overridden_screen
from gazefold.persistence.display import IncompatibleDisplayError, convert_to_model_display
from gazefold.persistence.fingerprints import matches_training_data
from gazefold.persistence.model_file import SavedModel
from gazefold.persistence.participant_input import ParticipantInput
from gazefold.preprocessing.quality import compute_participant_quality

TRAINING_DATA_WARNING = (
    "The model was trained on this recording, so its score says nothing about a new child."
)


@dataclass(frozen=True)
class InferenceResult:
    """One participant's `scores`, by column name, or the `refusals` that explain their absence."""

    recordings: Recordings = field(default_factory=Recordings)
    scores: dict[str, float] = field(default_factory=dict)
    refusals: tuple[str, ...] = ()
    is_training_data: bool = False
    # Conversions and assumptions that the score depends on.
    notes: tuple[str, ...] = ()
    # The participant's row of `compute_participant_quality`, on their own display.
    quality: dict[str, float] = field(default_factory=dict)
    # The outputs of `Method.predict` and `Method.explain`.
    samples: pl.DataFrame = field(default_factory=pl.DataFrame)
    explanations: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def probability(self) -> float | None:
        """The score of a binary model."""
        return self.scores.get("probability")


def score_recordings(
    model: SavedModel,
    participant_id: str,
    participant_input: ParticipantInput,
    age: float | None,
    *,
    refuse_training_data: bool,
) -> InferenceResult:
    if participant_input.problems:
        return InferenceResult(refusals=participant_input.problems)
    recordings = _align_measure_names(
        participant_input.recordings, model.applicability_domain.required_scores
    )
    is_training_data = _is_training_data(model, recordings)
    quality = _measure_quality(recordings)

    def refuse_scoring(*reasons: str) -> InferenceResult:
        return InferenceResult(recordings, refusals=reasons, quality=quality)

    if is_training_data and refuse_training_data:
        return replace(refuse_scoring(TRAINING_DATA_WARNING), is_training_data=True)
    domain = model.applicability_domain
    notes: list[str] = []
    try:
        if not has_overridden_screen(domain, recordings):
            recordings, notes = convert_to_model_display(
                recordings, participant_input.stimuli, model.study, domain.displays
            )
    except IncompatibleDisplayError as reason:
        return refuse_scoring(str(reason))
    if violations := find_domain_violations(domain, recordings, quality, age):
        return refuse_scoring(*violations)
    if missing_data := model.method.lacks(recordings):
        return refuse_scoring(f"The model needs {missing_data}.")
    try:
        prepared = {participant_id: model.method.prepare(recordings)}
        samples = model.method.predict(model.state, prepared)
    except Unscorable as reason:
        return refuse_scoring(f"The model cannot use these data: {reason}.")
    if model.study.calibration.correct and _lacks_calibration_offset(recordings):
        notes.append(
            "The model's study corrected calibration offsets, but these data have no look at a "
            "target and were not corrected."
        )
    target = model.card.target
    return InferenceResult(
        recordings,
        scores=pool_samples(samples, target=target)
        .select(round_scores(pl.col(target.score_columns), target))
        .row(0, named=True),
        is_training_data=is_training_data,
        notes=tuple(notes),
        quality=quality,
        samples=samples,
        explanations=model.method.explain(model.state, prepared),
    )


def _align_measure_names(recordings: Recordings, expected_names: Sequence[str]) -> Recordings:
    """Give the model's spelling to a measure whose header differs only in case, spaces or underscores."""
    if (measures := recordings.measures) is None:
        return recordings

    # Other punctuation can change the meaning, as in "looking (%)" and "looking (#)".
    def normalize_name(name: str) -> str:
        return normalize_header(name.replace("_", " "))

    missing_names = {normalize_name(name): name for name in expected_names if name not in measures}
    renames = {
        name: missing_names.pop(normalize_name(name))
        for name in measures.columns
        if name not in expected_names and normalize_name(name) in missing_names
    }
    return replace(recordings, measures=measures.rename(renames)) if renames else recordings


def _is_training_data(model: SavedModel, recordings: Recordings) -> bool:
    fingerprints, measures = model.measure_fingerprints, recordings.measures
    if fingerprints and measures is not None and fingerprints.matches_participant(measures):
        return True
    return matches_training_data(recordings, model.fingerprints)


def _measure_quality(recordings: Recordings) -> dict[str, float]:
    if not recordings.get_tables().keys() - {"messages", "measures"}:
        return {}
    quality = compute_participant_quality(recordings).row(0, named=True)
    return {name: value for name, value in quality.items() if name != "participant" and value is not None}


def _lacks_calibration_offset(recordings: Recordings) -> bool:
    trials = recordings.trials
    return trials is not None and (
        "target_offset_x_px" not in trials or trials["target_offset_x_px"].has_nulls()
    )
