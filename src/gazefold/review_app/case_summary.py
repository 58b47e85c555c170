"""The index entry of a case. The index is held in memory only, so no plaintext name is on disk."""

import re
from dataclasses import dataclass

from anyascii import anyascii

from gazefold.review_app.flags import list_flag_reasons
from gazefold.review_app.records import CaseRecord


@dataclass(frozen=True, slots=True)
class CaseSummary:
    id: str
    status: str
    opened_at: float
    name: str = "(corrupt: restore a backup, or withdraw it)"
    age: float | None = None
    sex: str | None = None
    consenter_name: str = ""
    normalized_name: str = ""
    # The normalized names of the child and the consenter.
    search_text: str = ""
    # The clinicians who have recorded an impression.
    reviewers: tuple[str, ...] = ()
    has_score: bool = False
    is_flagged: bool = False
    # The halves of `id`, and both without the hyphen.
    id_parts: tuple[str, ...] = ()
    fingerprints: tuple[str, ...] = ()
    is_corrupt: bool = False


def split_name(text: str) -> list[str]:
    """Split into lowercase ASCII words. Apostrophes are dropped, so `O'Brien` equals `OBrien`."""
    return re.findall(r"[a-z\d]+", re.sub(r"['`]", "", anyascii(text).lower()))


def normalize_name(text: str) -> str:
    """Return a key that ignores letter case, diacritics, punctuation and word order."""
    return " ".join(sorted(split_name(text)))


def summarize_case(case_id: str, status: str, opened_at: float, record: CaseRecord) -> CaseSummary:
    child, normalized_name = record.child, normalize_name(record.child.name)
    return CaseSummary(
        case_id,
        status,
        opened_at,
        child.name,
        child.age,
        child.sex,
        consenter_name=record.consent.given_by,
        normalized_name=normalized_name,
        search_text=f"{normalized_name} {normalize_name(record.consent.given_by)}",
        reviewers=tuple(impression.by for impression in record.impressions),
        has_score=record.score is not None and record.score.probability is not None,
        id_parts=(*case_id.split("-"), case_id.replace("-", "")),
        is_flagged=bool(list_flag_reasons(record)),
        fingerprints=tuple(record.list_fingerprints()),
    )
