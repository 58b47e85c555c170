"""The results of `predict` for unlabeled participants."""

from pydantic import Field, SerializeAsAny

from gazefold._utils.formatting import format_amount, format_number
from gazefold.core.result import Result, create_optional_field
from gazefold.persistence.inference import TRAINING_DATA_WARNING, InferenceResult
from gazefold.persistence.model_card import ModelCard, ScoreBand, SubgroupPerformance


class Confidence(ScoreBand):
    """A score band with its held-out accuracy, which is None if the band is empty."""

    accuracy: float | None = Field(alias="share")
    """The proportion of the band's participants who were classified correctly."""


class PredictionRecord(Result):
    """One participant's score, with its confidence, data quality and matching subgroups."""

    probability: float | None
    """The probability of the positive class, or null if there is no score."""
    scores: dict[str, float] | None = create_optional_field()
    """The scores of a model of three or more classes, or of a continuous outcome, by column name."""
    refusals: list[str]
    """The reasons why there is no score."""
    caution: str | None
    """A warning about the score, or a note on how the gaze was converted."""
    confidence: Confidence | None
    quality_measures: dict[str, int | float] = Field(alias="measures")
    """The amount and quality of the participant's data, by measure."""
    subgroups: list[SerializeAsAny[SubgroupPerformance]]

    def get_score(self, column: str) -> float | None:
        """Return the value of one of the target's `score_columns`, or None after a refusal."""
        return self.probability if self.scores is None else self.scores.get(column)

    def format_scores(self, card: ModelCard) -> list[str]:
        """Format the scores in the order of `card.score_titles`."""
        format_score = format_amount if card.outcome else format_number
        return [
            "no score" if self.refusals else format_score(self.get_score(column))
            for column in card.target.score_columns
        ]

    @property
    def note(self) -> str | None:
        return " ".join(self.refusals) or self.caution


class PredictionResult(Result):
    """The contents of `results.json` after `predict` on unlabeled data."""

    model: ModelCard
    participants: dict[str, PredictionRecord]
    """The score of each participant, by ID."""


def build_prediction_record(
    card: ModelCard, inference: InferenceResult, age: float | None, sex: str | None
) -> PredictionRecord:
    confidence = None
    # Held-out accuracy does not apply to a training recording.
    if inference.probability is not None and not inference.is_training_data:
        band = card.get_score_band(inference.probability)
        accuracy = band.correct_count / band.participants if band.participants else None
        confidence = Confidence(**dict(band), accuracy=accuracy)
    cautions = [TRAINING_DATA_WARNING] if inference.is_training_data and not inference.refusals else []
    return PredictionRecord(
        probability=inference.probability,
        scores=None if card.target_kind == "binary" else inference.scores,
        refusals=list(inference.refusals),
        caution=" ".join([*cautions, *inference.notes]) or None,
        confidence=confidence,
        quality_measures=inference.quality,
        subgroups=card.select_subgroups(age, sex),
    )
