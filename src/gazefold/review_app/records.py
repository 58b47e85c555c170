"""Case records. They are stored as encrypted JSON, so field names are fixed and new ones need defaults."""

import time
from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict

MAX_CASE_BYTES, MAX_CASE_FILES = 1_000_000_000, 500
IMPRESSIONS = {
    "concern": "Some concern: further assessment seems needed",
    "no concern": "No concern: further assessment does not seem needed",
    "unsure": "Unsure",
}
DECISIONS = {
    "refer": "Refer for full assessment",
    "follow up": "Follow up later",
    "no action": "No further action now",
}
CHOICE_LABELS = IMPRESSIONS | DECISIONS


class Consent(BaseModel):
    given_by: str
    relationship: str
    given_on: date
    recorded_by: str

    def has_same_details(self, other: Consent) -> bool:
        return self.model_copy(update={"recorded_by": other.recorded_by}) == other


class Child(BaseModel):
    name: str
    age: float | None
    sex: Literal["female", "male"] | None
    notes: str


class Upload(BaseModel):
    file: str
    name: str
    size: int
    sha256: str


class ScoringResult(BaseModel):
    """The worker's response: a serialized `RenderedPrediction`, or only `refusals` if scoring failed."""

    model_config = ConfigDict(extra="allow")

    refusals: list[str]
    probability: float | None = None
    quality: list[tuple[str, str]] = []
    score_html: str = ""
    reasons_html: str = ""
    # The IDs that the exports state, and hashes that identify the recordings.
    participant_ids: list[str] = []
    fingerprints: list[str] = []
    # Members of ZIP files that contain no recording.
    skipped_files: list[str] = []
    # The extensions of the files that the model was trained on.
    expected_suffixes: list[str] = []


class StoredScore(BaseModel):
    """Summary of a `ScoringResult`. The complete result is too large for list pages and is in `file`."""

    file: str
    probability: float | None
    refusals: list[str]
    participant_ids: list[str] = []
    fingerprints: list[str] = []
    skipped_files: list[str] = []
    expected_suffixes: list[str] = []


class Judgement(BaseModel):
    """An impression or a decision, with the operating point at which it is compared with the score."""

    by: str
    at: float
    choice: str
    note: str
    point: str
    threshold: float


class Review(BaseModel):
    """The judgements of one scoring of a case. The last decision is the current one."""

    impressions: list[Judgement] = []
    decisions: list[Judgement] = []


class Amendment(BaseModel):
    """A correction, confirmation or reopening. The log is plaintext, so the details are kept here."""

    by: str
    at: float
    description: str


class CaseRecord(Review):
    consent: Consent
    child: Child
    uploads: list[Upload] = []
    score: StoredScore | None = None
    # The reviews that had no score, from before the case was reopened.
    earlier_reviews: list[Review] = []
    amendments: list[Amendment] = []

    def list_files(self) -> list[str]:
        return [stored.file for stored in (*self.uploads, self.score) if stored]

    def add_amendment(self, by: str, description: str) -> None:
        self.amendments.append(Amendment(by=by, at=time.time(), description=description))

    def list_fingerprints(self) -> list[str]:
        """Include the checksum of the largest upload only, because sidecars are equal across children."""
        largest_uploads = sorted(self.uploads, key=lambda upload: upload.size)[-1:]
        return [
            *(upload.sha256 for upload in largest_uploads),
            *(self.score.fingerprints if self.score else ()),
        ]
