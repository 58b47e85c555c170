"""The reasons for no score, worded for a technician, who can change the uploads but no study file."""

import re

from gazefold.review_app.records import StoredScore

MODEL_FAILURE_MESSAGE = (
    "The model cannot be loaded, which is not a fault of the files. Tell an administrator: the server's "
    "terminal has the cause."
)
UNEXPECTED_FAILURE_MESSAGE = "The files could not be processed."

_SENTENCE_BOUNDARY = re.compile(r"(?<=\.) (?=[A-Z])")
_STUDY_FILE_ADVICE = re.compile(r"study file|`|\w = |\[\[")
# Each pattern matches the message of a library.
_REPLACEMENTS = (
    (re.compile(r"is not a (?:readable|valid) (\w+): .*"), r"is damaged, or is not a valid \1."),
    (re.compile(r"(is a damaged or incomplete \w+ file|is not complete \w+ data): .*"), r"\1."),
    (re.compile(r"is not in encoding = .*"), "has another text encoding than the model's exports."),
    (re.compile(r"^Scoring failed with .*"), UNEXPECTED_FAILURE_MESSAGE),
)
_EXPECTED_INPUTS = {
    "faces": "photographs that show only this child's face, from the front",
    "measures": "a table of this child's measures, with the columns of the model's study",
    "scanpath images": "this child's scanpath images, drawn as in the model's study",
}
_EXPECTED_EXPORT = (
    "this child's unedited export, recorded with the tracker, screen and stimuli of the model's study"
)


def _reword_refusal(refusal: str) -> str:
    for pattern, replacement in _REPLACEMENTS:
        refusal = pattern.sub(replacement, refusal)
    cause, *advice = _SENTENCE_BOUNDARY.split(refusal)
    return " ".join([cause, *(sentence for sentence in advice if not _STUDY_FILE_ADVICE.search(sentence))])


def list_refusals(score: StoredScore) -> list[str]:
    return list(map(_reword_refusal, score.refusals))


def describe_expected_upload(score: StoredScore, input_kind: str) -> str:
    suffixes = f" ({' or '.join(score.expected_suffixes)})" if score.expected_suffixes else ""
    return (
        f"Upload {_EXPECTED_INPUTS.get(input_kind, _EXPECTED_EXPORT)}{suffixes}, as files or in a ZIP file."
    )
