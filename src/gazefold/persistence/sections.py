"""The pages of `predict`, and the HTML fragments that the review app embeds."""

from collections.abc import Iterable, Mapping

from gazefold._utils.formatting import format_amount, format_feature_name, format_plural
from gazefold._utils.output import sanitize_file_name
from gazefold.core.target import DECISION_THRESHOLD
from gazefold.methods.reporting import ExplanationContext
from gazefold.persistence.inference import InferenceResult
from gazefold.persistence.model_card import ModelCard
from gazefold.persistence.model_file import SavedModel
from gazefold.persistence.prediction_record import PredictionRecord, PredictionResult
from gazefold.report.document import Report
from gazefold.report.section import Section

_PACKAGE = "gazefold.persistence"
_MAX_PAGE_STEM_BYTES = 60


class RenderedPrediction(PredictionRecord):
    """A prediction record with formatted quality measures and escaped HTML fragments."""

    quality: list[tuple[str, str]]
    score_html: str
    reasons_html: str


def render_prediction(
    record: PredictionRecord, model: SavedModel, inference: InferenceResult, show_faces: bool = False
) -> RenderedPrediction:
    explanation = None
    if inference.scores:
        context = ExplanationContext(
            explanations=inference.explanations,
            samples=inference.samples,
            recordings=inference.recordings,
            class_names=tuple(model.card.classes),
            show_faces=show_faces,
            target=model.card.target,
        )
        explanation = model.method.build_explanation(context)
    score_context = {"card": model.card, "record": record, "threshold": DECISION_THRESHOLD}
    return RenderedPrediction(
        **dict(record),
        quality=[
            (format_feature_name(name), format_amount(value))
            for name, value in record.quality_measures.items()
        ],
        score_html=Section(_PACKAGE, "score.html", score_context).render_html(),
        reasons_html=explanation.render_html() if explanation else "",
    )


def build_model_card_section(card: ModelCard, show_verdict: bool = True) -> Section:
    return Section(_PACKAGE, "model_card.html", {"card": card, "show_verdict": show_verdict})


def build_participant_report(participant_id: str, prediction: RenderedPrediction, card: ModelCard) -> Report:
    # A score has the verdict beside it.
    model_card = build_model_card_section(card, show_verdict=bool(prediction.refusals))
    context = {"prediction": prediction, "model_card": model_card, "target": card.target}
    sections = [Section(_PACKAGE, "participant.html", context)]
    return Report(f"Participant {participant_id}", sections, kind="gazefold score")


def build_index_report(result: PredictionResult, page_names: Mapping[str, str]) -> Report:
    context = {"card": result.model, "records": result.participants, "page_names": page_names}
    sections = [Section(_PACKAGE, "predictions.html", context), build_model_card_section(result.model)]
    return Report(
        format_plural(len(result.participants), "new participant"), sections, kind="gazefold scores"
    )


def build_page_names(participant_ids: Iterable[str]) -> dict[str, str]:
    """Map each ID to a file name that is valid and unique on case-insensitive file systems."""
    page_names: dict[str, str] = {}
    used_stems = set()
    for participant_id in participant_ids:
        stem = sanitize_file_name(participant_id, _MAX_PAGE_STEM_BYTES)
        while stem.casefold() in used_stems:
            stem += f"_{len(page_names) + 1}"
        used_stems.add(stem.casefold())
        page_names[participant_id] = f"{stem}.html"
    return page_names
