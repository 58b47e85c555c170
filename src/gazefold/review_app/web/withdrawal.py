"""Withdrawal of a case."""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from gazefold.exceptions import InputError
from gazefold.review_app.web.form_versions import describe_child
from gazefold.review_app.web.request_context import CaseWorker

router = APIRouter()


@router.get("/cases/{case_id}/withdraw")
async def show_withdrawal_form(context: CaseWorker, case_id: str) -> Response:
    # From the index, so that a corrupt case can be withdrawn too.
    name = context.app_state.cases.get_summary(case_id).name
    return context.render_page("withdraw.html", "the withdrawal page", case_id, name=name, number=case_id)


@router.post("/cases/{case_id}/withdraw")
async def withdraw_case(context: CaseWorker, case_id: str) -> Response:
    try:
        context.check_version(describe_child(context.app_state.cases.get_summary(case_id).name))
        if context.get_field("sure") != "yes":
            raise InputError("Tick the box to confirm.")
    except InputError as error:
        return await show_withdrawal_form(context.attach_error(error), case_id)
    context.app_state.cases.withdraw_case(case_id, context.actor)
    context.app_state.searches.clear()  # they may contain the child's name
    await run_in_threadpool(context.app_state.finish_withdrawal, case_id)
    return context.redirect_to("/withdrawn")


@router.get("/withdrawn")
async def show_withdrawal_notice(context: CaseWorker) -> Response:
    return context.render_page("withdrawn.html", "the notice of a withdrawal")
