"""Consent and the details of a case: entry and correction."""

import re
from datetime import date, timedelta
from typing import Any

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from gazefold.exceptions import InputError
from gazefold.review_app.cases import Case
from gazefold.review_app.identity import check_name, check_participant_ids, determine_scored_status
from gazefold.review_app.records import CaseRecord, Child, Consent
from gazefold.review_app.tables import Status
from gazefold.review_app.web.case_page import update_case
from gazefold.review_app.web.form_versions import describe_details, format_detail_fields
from gazefold.review_app.web.labels import DETAIL_LABELS
from gazefold.review_app.web.request_context import (
    MAX_NOTE_LENGTH,
    RequestContext,
    Technician,
)

router = APIRouter()

_MAX_AGE_YEARS = 120
_EARLIEST_CONSENT = date(1990, 1, 1)


@router.get("/cases/new")
async def show_new_case_form(context: Technician) -> Response:
    context.form = context.form or FormData(given_on=str(date.today()))
    return context.render_page(
        "case_form.html",
        "the form for a new case",
        case=None,
        models=context.app_state.model_registry.list_active_models(),
    )


@router.post("/cases/new")
async def open_case(context: Technician) -> Response:
    try:
        record = CaseRecord(consent=_parse_consent(context), child=_parse_child(context))
        model_id, cases = _parse_model_id(context), context.app_state.cases
        context.require_confirmation(check_name(record.child.name, cases.list_summaries()))
        case = cases.create_case(model_id, record, context.actor)
    except InputError as error:
        return await show_new_case_form(context.attach_error(error))
    return context.confirm_save(f"/cases/{case.id}", "Consent was recorded, and the case is open.")


def _parse_consent(context: RequestContext) -> Consent:
    given_by, relationship = (
        context.parse_text("given_by", "Given by"),
        context.parse_text("relationship", "Relationship"),
    )
    try:
        given_on = date.fromisoformat(context.get_field("given_on").strip())
    except ValueError:
        raise InputError("Give the date of consent as year-month-day.") from None
    # The client's time zone may be ahead of the server's.
    if not _EARLIEST_CONSENT <= given_on <= date.today() + timedelta(days=1):
        raise InputError(f"The date of consent, {given_on}, is in the future or too long ago.")
    if context.get_field("consented") != "yes":
        raise InputError("Confirm that consent was given.")
    return Consent(
        given_by=given_by, relationship=relationship, given_on=given_on, recorded_by=context.actor.name
    )


def _parse_child(context: RequestContext) -> Child:
    age_text = context.parse_text("age", "Age", required=False)
    is_number = re.fullmatch(r"\d+([.,]\d*)?|[.,]\d+", age_text)
    age = float(age_text.replace(",", ".")) if is_number else None
    if age_text and not (age is not None and 0 < age <= _MAX_AGE_YEARS):
        raise InputError(
            f'The age is "{age_text}". Give it in years, as a number such as 4.5, or leave it empty.'
        )
    sex: Any = context.parse_choice("sex", "the child's sex", ["female", "male", ""]) or None
    notes = context.parse_text("notes", "Notes", MAX_NOTE_LENGTH, required=False)
    return Child(name=context.parse_text("name", "Name or code"), age=age, sex=sex, notes=notes)


def _parse_model_id(context: RequestContext) -> int:
    return int(
        context.parse_choice(
            "model",
            "a model",
            [str(model.id) for model in context.app_state.model_registry.list_active_models()],
        )
    )


@router.get("/cases/{case_id}/details")
async def show_details_form(context: Technician, case_id: str) -> Response:
    case = context.viewer.read_case(case_id)
    values = format_detail_fields(case) | {"model": str(case.model.id), "consented": "yes"}
    context.form = FormData(values | _get_edited_fields(context))
    models = context.app_state.model_registry.list_active_models()
    return context.render_page("case_form.html", "the details", case_id, case=case, models=models)


def _get_edited_fields(context: RequestContext) -> dict[str, str]:
    """Return the fields that the user changed, so that a stale form keeps a colleague's other edits."""
    fields = {
        name: context.get_field(name).replace("\r\n", "\n") for name in DETAIL_LABELS if name in context.form
    }
    model_names = {str(model.id): model.name for model in context.app_state.model_registry.models.values()}
    edited = {
        name: text for name, text in fields.items() if context.find_changes({DETAIL_LABELS[name]: text})
    }
    if (model_id := context.get_field("model")) and context.find_changes(
        {"Model": model_names.get(model_id, "")}
    ):
        edited["model"] = model_id
    return edited


@router.post("/cases/{case_id}/details")
async def change_details(context: Technician, case_id: str) -> Response:
    try:
        with update_case(context, case_id, "changed the details", describe=describe_details) as case:
            old_facts, old_name = describe_details(context.viewer.build_view(case)), case.record.child.name
            _apply_details(context, case)
            new_facts = describe_details(context.viewer.build_view(case))
            if changes := [label for label in new_facts if new_facts[label] != old_facts[label]]:
                descriptions = (
                    f"{label}: “{old_facts[label]}” became “{new_facts[label]}”." for label in changes
                )
                # Before the first scoring, no clinician has relied on the details.
                if case.status != Status.COLLECTING or case.record.amendments:
                    case.record.add_amendment(context.actor.name, " ".join(descriptions))
            if case.record.child.name != old_name:
                _check_new_name(context, case)
    except InputError as error:
        return await show_details_form(context.attach_error(error), case_id)
    return context.confirm_save(f"/cases/{case_id}", "The details were saved.")


def _apply_details(context: RequestContext, case: Case) -> None:
    record = case.record
    if not (consent := _parse_consent(context)).has_same_details(record.consent):
        record.consent = consent
    child = _parse_child(context)
    if case.status == Status.COLLECTING:
        case.model_id = _parse_model_id(context)
    elif (child.age, child.sex, context.get_field("model")) != (
        record.child.age,
        record.child.sex,
        str(case.model_id),
    ):
        raise InputError(
            "The score depends on the age, the sex and the model. Reopen the case to change them."
        )
    record.child = child


def _check_new_name(context: RequestContext, case: Case) -> None:
    summaries = context.app_state.cases.list_summaries()
    warnings = check_name(case.record.child.name, summaries, case.id)
    if case.status == Status.UNCONFIRMED:
        case.status = determine_scored_status(case, summaries)
    else:
        warnings += (warning.message for warning in check_participant_ids(case.record))
    context.require_confirmation(warnings)
