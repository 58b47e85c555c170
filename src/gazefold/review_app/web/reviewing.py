"""Impressions and decisions."""

import time
from collections.abc import Collection

from fastapi import APIRouter, Response

from gazefold.exceptions import InputError
from gazefold.review_app.case_views import REVIEWABLE_STATUSES
from gazefold.review_app.cases import Case
from gazefold.review_app.records import DECISIONS, IMPRESSIONS, Judgement
from gazefold.review_app.tables import Status
from gazefold.review_app.web.case_page import DEFAULT_POINT, get_operating_points, show_case, update_case
from gazefold.review_app.web.request_context import MAX_NOTE_LENGTH, Clinician, RequestContext

router = APIRouter()


def _parse_judgement(
    context: RequestContext, case: Case, label: str, choices: Collection[str], point: str
) -> Judgement:
    points = get_operating_points(context.app_state.model_registry.models[case.model_id])
    if point not in points:
        raise InputError("Choose an operating point.")
    return Judgement(
        by=context.actor.name,
        at=time.time(),
        choice=context.parse_choice("choice", label, choices),
        note=context.parse_text("note", "Note", MAX_NOTE_LENGTH, required=False),
        point=point,
        threshold=points[point].threshold,
    )


@router.post("/cases/{case_id}/impression")
async def record_impression(context: Clinician, case_id: str) -> Response:
    try:
        with update_case(context, case_id, "recorded an impression", *REVIEWABLE_STATUSES) as case:
            if context.viewer.is_unblinded(case.summarize()):
                raise InputError("You have seen the score, so your first impression stands.")
            case.record.impressions.append(
                _parse_judgement(context, case, "an impression", IMPRESSIONS, DEFAULT_POINT)
            )
            if case.status != Status.DECIDED:
                case.status = Status.IN_REVIEW
    except InputError as error:
        return await show_case(context.attach_error(error), case_id)
    return context.confirm_save(f"/cases/{case_id}", "Your impression was recorded.")


@router.post("/cases/{case_id}/decision")
async def record_decision(context: Clinician, case_id: str, point: str = "") -> Response:
    try:
        with update_case(context, case_id, "recorded a decision") as case:
            if not context.viewer.is_unblinded(case.summarize()):
                raise InputError("Record your own impression first.")
            case.record.decisions.append(_parse_judgement(context, case, "a decision", DECISIONS, point))
            case.status = Status.DECIDED
    except InputError as error:
        return await show_case(context.attach_error(error), case_id, point)
    return context.confirm_save(f"/cases/{case_id}", "Your decision was recorded.")
