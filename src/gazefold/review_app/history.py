"""The history of a case, as the page and the export show it."""

from typing import NamedTuple

from gazefold.review_app.case_views import CaseView
from gazefold.review_app.records import Judgement


class HistoryEntry(NamedTuple):
    judgement: Judgement
    # True if the case was reopened after this judgement.
    is_superseded: bool


def list_judgements(case: CaseView, kind: str) -> list[HistoryEntry]:
    """List all "impressions" or "decisions" that the viewer may see, oldest first."""
    reviews = [*case.review.earlier, case.review.current] if case.review else []
    return [
        HistoryEntry(judgement, review is not reviews[-1])
        for review in reviews
        for judgement in getattr(review, kind)
    ]
