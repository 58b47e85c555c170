"""The queue, the lists of cases and the search."""

import math
import secrets

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from gazefold.review_app.app_state import Search
from gazefold.review_app.case_views import CaseList
from gazefold.review_app.web.request_context import CaseWorker, Clinician, RequestContext

router = APIRouter()

PAGE_SIZE = 25


def _render_case_list(context: RequestContext, view: str, cases: CaseList, page: int) -> Response:
    page_count = max(1, math.ceil(len(cases) / PAGE_SIZE))
    page = min(max(page, 1), page_count)
    rows = cases.list_items((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
    return context.render_page(
        "cases.html", f"the {view}", view=view, rows=rows, total=len(cases), page=page, page_count=page_count
    )


@router.get("/queue")
async def show_queue(context: Clinician, page: int = 1) -> Response:
    return _render_case_list(context, "queue", context.viewer.list_queue(), page)


@router.get("/flagged")
async def show_flagged_cases(context: Clinician, page: int = 1) -> Response:
    return _render_case_list(context, "flagged cases", context.viewer.list_flagged(), page)


@router.get("/cases")
async def show_cases(context: CaseWorker, page: int = 1) -> Response:
    return _render_case_list(context, "cases", context.viewer.list_cases(), page)


@router.post("/search")
async def start_search(context: CaseWorker) -> Response:
    words = context.parse_text("words", "Search", required=False)
    context.app_state.searches.append(search := Search(secrets.token_hex(8), context.actor.name, words))
    return context.redirect_to(f"/search/{search.id}")


@router.get("/search/{search_id}")
async def show_search_results(context: CaseWorker, search_id: str, page: int = 1) -> Response:
    for search in reversed(context.app_state.searches):
        if (search.id, search.account_name) == (search_id, context.actor.name):
            context.form = FormData(words=search.words)
            return _render_case_list(
                context, "search results", context.viewer.search_cases(search.words), page
            )
    return context.redirect_to("/cases")
