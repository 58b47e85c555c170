"""The labels and time formats that pages and exports share."""

from datetime import datetime

from gazefold.review_app.tables import Status

STATUS_LABELS: dict[str, str] = {
    Status.COLLECTING: "Collecting data",
    Status.SCORING: "Being scored",
    Status.UNCONFIRMED: "To be confirmed",
    Status.SCORED: "Ready for review",
    Status.REFUSED: "No score",
    Status.IN_REVIEW: "Awaiting a decision",
    Status.DECIDED: "Decided",
}
# By the name of the form's field.
DETAIL_LABELS = {
    "name": "Name or code",
    "age": "Age in years",
    "sex": "Sex",
    "notes": "Notes",
    "given_by": "Consent given by",
    "relationship": "Relationship to the child",
    "given_on": "Date of consent",
}


def format_minutes(unix_s: float) -> str:
    """Format a Unix time to the minute, in the server's time zone."""
    return datetime.fromtimestamp(unix_s).isoformat(" ", "minutes")


def format_timestamp(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s).astimezone().isoformat(" ", "seconds")
