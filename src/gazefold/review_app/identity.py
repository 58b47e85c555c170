"""Checks that a case holds one child's data, and that a child has one case."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gazefold.exceptions import format_quoted_list
from gazefold.review_app.case_summary import CaseSummary, normalize_name, split_name
from gazefold.review_app.cases import Case
from gazefold.review_app.records import CaseRecord
from gazefold.review_app.tables import Status

_MAX_LISTED_CASES = 5
_BIDS_PREFIX = "sub-"


class IdentityWarning(NamedTuple):
    # A clause that names no other case.
    subject: str
    message: str


def _normalize_code(text: str) -> str:
    """Return the runs of letters and of digits, each between spaces. Spreadsheets drop leading zeros."""
    runs = re.findall(r"[a-z]+|\d+", " ".join(split_name(text)))
    return f" {' '.join(run.lstrip('0') or '0' for run in runs)} "


def check_participant_ids(record: CaseRecord) -> list[IdentityWarning]:
    """Describe the exports' participant IDs that are not part of the child's name or code."""
    stated_ids = record.score.participant_ids if record.score else []
    code = _normalize_code(record.child.name)
    if other_ids := [
        stated_id
        for stated_id in stated_ids
        if _normalize_code(stated_id.removeprefix(_BIDS_PREFIX)) not in code
    ]:
        quoted_ids = format_quoted_list(other_ids, conjunction="and")
        message = (
            f'The export’s own participant ID is {quoted_ids}, but this case is for "{record.child.name}".'
        )
        return [IdentityWarning(f"the export’s participant ID is {quoted_ids}", message)]
    return []


def check_recordings(case: Case, summaries: Iterable[CaseSummary]) -> list[IdentityWarning]:
    """Describe the other cases that contain one of the recordings of `case`."""
    fingerprints = set(case.record.list_fingerprints())
    return [
        IdentityWarning(
            "the recording is in another case too",
            f'The same recording is in case {other.id}, for "{other.name}".',
        )
        for other in summaries
        if not fingerprints.isdisjoint(other.fingerprints) and other.id != case.id
    ][:_MAX_LISTED_CASES]


def check_name(name: str, summaries: Iterable[CaseSummary], case_id: str | None = None) -> list[str]:
    """Describe the cases, other than `case_id`, that have the same name or code."""
    normalized_name = normalize_name(name)
    return [
        f'There is already case {other.id} for "{other.name}", with consent by {other.consenter_name}.'
        for other in summaries
        if other.normalized_name == normalized_name and other.id != case_id
    ][:_MAX_LISTED_CASES]


def list_identity_warnings(case: Case, summaries: Iterable[CaseSummary]) -> list[IdentityWarning]:
    return [*check_participant_ids(case.record), *check_recordings(case, summaries)]


def determine_scored_status(case: Case, summaries: Iterable[CaseSummary]) -> Status:
    if case.record.score is None or case.record.score.probability is None:
        return Status.REFUSED
    return Status.UNCONFIRMED if list_identity_warnings(case, summaries) else Status.SCORED
