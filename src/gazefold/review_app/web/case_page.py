"""The page of a case, and the one way in which its forms change it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Response

from gazefold.review_app.case_views import CaseView
from gazefold.review_app.cases import Case
from gazefold.review_app.records import MAX_CASE_BYTES
from gazefold.review_app.tables import ModelRow, Status
from gazefold.review_app.web.form_versions import Facts, describe_case
from gazefold.review_app.web.request_context import CaseWorker, RequestContext
lazy from gazefold.persistence.model_card import OperatingPoint

router = APIRouter()

DEFAULT_POINT = "balanced"


def get_operating_points(model: ModelRow) -> dict[str, OperatingPoint]:
    return {point.name: point for point in model.card.operating_points}


@router.get("/cases/{case_id}")
async def show_case(context: CaseWorker, case_id: str, point: str = "") -> Response:
    case = context.viewer.read_case(case_id)
    if not (case.review and (result := context.viewer.read_result(case_id))):
        return context.render_page("case.html", "the case", case_id, case=case, limit=MAX_CASE_BYTES)
    points, decisions = get_operating_points(case.model), case.review.current.decisions
    selected_point = points.get(point) or points[decisions[-1].point if decisions else DEFAULT_POINT]
    return context.render_page(
        "review.html", "the case with its score", case_id, case=case, result=result, point=selected_point
    )


@contextmanager
def update_case(
    context: RequestContext,
    case_id: str,
    action: str,
    *statuses: Status,
    describe: Callable[[CaseView], Facts] = describe_case,
) -> Iterator[Case]:
    """Yield the case if the form's version is current and it has one of `statuses`, then store and log it."""
    with context.app_state.cases.update_case(case_id, context.actor, action) as case:
        context.check_version(describe(context.viewer.build_view(case)))
        case.require_status(*statuses)
        yield case
