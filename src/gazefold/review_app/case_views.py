"""What one account may know about the cases. Every page, count, order and export is built from these views.

Until a clinician records an impression of a case, its view contains nothing that depends on the score or on
any judgement, not even on whether one exists.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from gazefold.review_app.case_summary import CaseSummary, split_name
from gazefold.review_app.cases import Case, CaseRepository
from gazefold.review_app.flags import list_flag_reasons
from gazefold.review_app.identity import list_identity_warnings
from gazefold.review_app.model_registry import ModelRegistry
from gazefold.review_app.records import Amendment, Child, Consent, Review, ScoringResult, Upload
from gazefold.review_app.refusals import describe_expected_upload, list_refusals
from gazefold.review_app.tables import Account, ModelRow, Role, Status

REVIEWED_STATUSES = Status.IN_REVIEW, Status.DECIDED
REVIEWABLE_STATUSES = frozenset({Status.SCORED, Status.REFUSED, *REVIEWED_STATUSES})
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
_MAX_THUMBNAIL_COUNT = 12
_ID_PART_LENGTHS = 5, 10


@dataclass(frozen=True)
class ReviewView:
    """The part of a case that is withheld until the viewer's own impression."""

    probability: float | None
    current: Review
    earlier: list[Review]
    flag_reasons: list[str]


@dataclass(frozen=True)
class CaseView:
    id: str
    status: str
    opened_at: float
    child: Child
    consent: Consent
    model: ModelRow
    uploads: list[Upload]
    amendments: list[Amendment]
    participant_ids: list[str]
    skipped_files: list[str]
    identity_warnings: list[str]
    refusals: list[str]
    upload_advice: str
    review: ReviewView | None
    # Encrypts the viewer's drafts in the browser. It derives from the case's key, which withdrawal erases.
    draft_key: str

    @property
    def pictures(self) -> list[Upload]:
        images = [
            upload for upload in self.uploads if PurePath(upload.name).suffix.lower() in _IMAGE_SUFFIXES
        ]
        return images[-_MAX_THUMBNAIL_COUNT:]

    @property
    def is_reviewable(self) -> bool:
        return self.status in REVIEWABLE_STATUSES

    @property
    def is_reopenable(self) -> bool:
        """A case cannot be scored again once a clinician has seen its score."""
        return bool(self.refusals) or self.status in (Status.UNCONFIRMED, Status.SCORED)


class CaseListItem(NamedTuple):
    id: str
    status: str
    opened_at: float
    name: str
    age: float | None
    sex: str | None
    is_flagged: bool
    is_corrupt: bool
    # Set if a search matched only with the consenting person's name.
    matched_consenter_name: str | None


class CaseList:
    """A selection of cases whose items are built on demand, because a page shows few of them."""

    def __init__(self, viewer: CaseViewer, summaries: list[CaseSummary], words: Sequence[str] = ()) -> None:
        self._viewer, self._summaries, self._words = viewer, summaries, words

    def __len__(self) -> int:
        return len(self._summaries)

    def list_items(self, start: int, stop: int) -> list[CaseListItem]:
        return list(map(self._build_item, self._summaries[start:stop]))

    def _build_item(self, case: CaseSummary) -> CaseListItem:
        matches_consenter = any(
            word not in case.normalized_name and word in case.search_text for word in self._words
        )
        return CaseListItem(
            case.id,
            self._viewer.get_visible_status(case),
            case.opened_at,
            case.name,
            case.age,
            case.sex,
            is_flagged=case.is_flagged and self._viewer.is_unblinded(case),
            is_corrupt=case.is_corrupt,
            matched_consenter_name=case.consenter_name if matches_consenter else None,
        )


class CaseViewer:
    def __init__(self, cases: CaseRepository, model_registry: ModelRegistry, account: Account) -> None:
        self._cases, self._models = cases, model_registry.models
        self._name = account.name
        # None for an account that may see no review, even one of its own from when it was a clinician.
        self._reviewer_name = account.name if Role.CLINICIAN in account.roles else None

    def is_unblinded(self, case: CaseSummary) -> bool:
        return self._reviewer_name in case.reviewers

    def get_visible_status(self, case: CaseSummary) -> str:
        if case.status in REVIEWED_STATUSES and self._reviewer_name and not self.is_unblinded(case):
            return Status.SCORED if case.has_score else Status.REFUSED
        return case.status

    def list_cases(self) -> CaseList:
        return CaseList(self, self._cases.list_summaries()[::-1])

    def list_queue(self) -> CaseList:
        """List the cases that lack the viewer's impression or any decision, oldest first."""
        # `is_unblinded` is inlined here and below, because a call for each case would triple the time.
        name, decided, cases = self._reviewer_name, Status.DECIDED, self._cases.list_summaries()
        return CaseList(
            self,
            [
                case
                for case in cases
                if case.status in REVIEWABLE_STATUSES
                and (name not in case.reviewers or case.status != decided)
            ],
        )

    def list_flagged(self) -> CaseList:
        name, cases = self._reviewer_name, reversed(self._cases.list_summaries())
        return CaseList(self, [case for case in cases if case.is_flagged and name in case.reviewers])

    def search_cases(self, text: str) -> CaseList:
        """Match each word with part of the child's or the consenter's name, or half of the case number."""
        words, matches = split_name(text), self._cases.list_summaries()[::-1]
        for word in sorted(set(words), key=len, reverse=True):
            if len(word) in _ID_PART_LENGTHS:
                id_part = word.upper()
                matches = [case for case in matches if word in case.search_text or id_part in case.id_parts]
            else:
                matches = [case for case in matches if word in case.search_text]
        return CaseList(self, matches, words)

    def read_case(self, case_id: str) -> CaseView:
        return self.build_view(self._cases.read_case(case_id))

    def iter_cases(self) -> Iterator[CaseView]:
        return map(self.build_view, self._cases.iter_cases())

    def read_result(self, case_id: str) -> ScoringResult | None:
        """Return the score with its explanation, or None if it is withheld."""
        case = self._cases.read_case(case_id)
        if not (case.record.score and self.is_unblinded(case.summarize())):
            return None
        return ScoringResult.model_validate_json(b"".join(case.read_file(case.record.score.file)))

    def build_view(self, case: Case) -> CaseView:
        record, score, model, summary = (
            case.record,
            case.record.score,
            self._models[case.model_id],
            case.summarize(),
        )
        review = None
        if score and self.is_unblinded(summary):
            current = Review(impressions=record.impressions, decisions=record.decisions)
            review = ReviewView(score.probability, current, record.earlier_reviews, list_flag_reasons(record))
        return CaseView(
            case.id,
            self.get_visible_status(summary),
            case.opened_at,
            record.child,
            record.consent,
            model,
            record.uploads,
            record.amendments,
            participant_ids=score.participant_ids if score else [],
            skipped_files=score.skipped_files if score else [],
            identity_warnings=[
                warning.message for warning in list_identity_warnings(case, self._cases.list_summaries())
            ]
            if case.status == Status.UNCONFIRMED
            else [],
            refusals=list_refusals(score) if score else [],
            upload_advice=describe_expected_upload(score, model.card.input_kind) if score else "",
            review=review,
            draft_key=case.key.sign_text(f"draft {self._name}"),
        )
