"""The export of cases: one row a case, with numbered columns for its impressions and decisions."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from gazefold.review_app.case_views import CaseView, CaseViewer
from gazefold.review_app.history import list_judgements
from gazefold.review_app.web.csv_export import build_csv_response
from gazefold.review_app.web.labels import STATUS_LABELS, format_timestamp
from gazefold.review_app.web.request_context import Clinician

router = APIRouter()

_WITHHELD = "withheld"
_CASE_COLUMNS = [
    *("case", "opened", "stage", "name", "age", "sex", "notes", "model"),
    *("consent_by", "consent_relationship", "consent_date"),
]
_REVIEW_COLUMNS = [
    *("score", "no_score_because", "flagged", "first_impression", "first_impression_by"),
    *("decision", "decision_by", "decision_note", "operating_point", "flagged_because"),
]
_RECORD_COLUMNS = ["consent_recorded_by", "files", "export_participant_id", "corrections"]
_JUDGEMENT_SUFFIXES = ["", "_by", "_at", "_note", "_operating_point", "_threshold", "_before_reopening"]
# Not typed by users, and meant to be read as numbers, dates or Booleans.
_TYPED_COLUMN_SUFFIXES = ("opened", "age", "date", "score", "flagged", "_at", "_threshold", "_reopening")


@router.get("/cases.csv")
async def export_cases(context: Clinician) -> Response:
    context.write_log("exported the cases")
    return await run_in_threadpool(_build_export, context.viewer)


def _build_export(viewer: CaseViewer) -> Response:
    rows = [_describe_case(case) | _describe_review(case) for case in viewer.iter_cases()]
    history_columns = []
    for kind in ("impression", "decision"):
        number = 1
        while number == 1 or any(f"{kind}_{number}" in row for row in rows):
            history_columns += [f"{kind}_{number}{suffix}" for suffix in _JUDGEMENT_SUFFIXES]
            number += 1
    columns = [*_CASE_COLUMNS, *_REVIEW_COLUMNS, *_RECORD_COLUMNS, *history_columns]
    cells = (
        [row.get(column, _WITHHELD if row["score"] == _WITHHELD else None) for column in columns]
        for row in rows
    )
    text_columns = [column for column in columns if not column.endswith(_TYPED_COLUMN_SUFFIXES)]
    return build_csv_response("cases.csv", columns, cells, text_columns)


def _describe_case(case: CaseView) -> dict[str, Any]:
    child, consent = case.child, case.consent
    values = [
        *(case.id, format_timestamp(case.opened_at), STATUS_LABELS[case.status]),
        *(child.name, child.age, child.sex, child.notes, case.model.name),
        *(consent.given_by, consent.relationship, consent.given_on, consent.recorded_by),
        "; ".join(upload.name for upload in case.uploads),
        "; ".join(case.participant_ids),
        "\n".join(f"{format_timestamp(item.at)}, {item.by}: {item.description}" for item in case.amendments),
    ]
    return dict(zip([*_CASE_COLUMNS, *_RECORD_COLUMNS], values, strict=True))


def _describe_review(case: CaseView) -> dict[str, Any]:
    if (review := case.review) is None:
        return {"score": _WITHHELD}
    first_impression = review.current.impressions[0]
    row: dict[str, Any] = {
        "score": review.probability,
        "no_score_because": " ".join(case.refusals),
        "flagged": bool(review.flag_reasons),
        "flagged_because": " ".join(review.flag_reasons),
        "first_impression": first_impression.choice,
        "first_impression_by": first_impression.by,
    }
    for decision in review.current.decisions[-1:]:
        row |= {"decision": decision.choice, "decision_by": decision.by}
        row |= {"decision_note": decision.note, "operating_point": decision.point}
    for kind in ("impression", "decision"):
        for number, (item, is_superseded) in enumerate(list_judgements(case, f"{kind}s"), 1):
            values = item.choice, item.by, format_timestamp(item.at), item.note, item.point, item.threshold
            columns = (f"{kind}_{number}{suffix}" for suffix in _JUDGEMENT_SUFFIXES)
            row |= dict(zip(columns, [*values, is_superseded], strict=True))
    return row
