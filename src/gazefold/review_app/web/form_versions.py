"""Form versions: a digest of each fact that the page showed, so that a stale form is shown what changed."""

from collections.abc import Mapping

from gazefold.exceptions import InputError
from gazefold.review_app.case_views import CaseView
from gazefold.review_app.encryption import EncryptionKey
from gazefold.review_app.records import CHOICE_LABELS, Judgement
from gazefold.review_app.tables import Account, ModelRow
from gazefold.review_app.web.labels import DETAIL_LABELS, STATUS_LABELS, format_minutes

# The text of each fact, by label.
type Facts = Mapping[str, str]

_DIGEST_LENGTH = 12


class StaleFormError(InputError):
    def __init__(self, changes: Facts) -> None:
        super().__init__(
            "Nothing was saved, because this changed after you opened the page. "
            "Check it, and send the form again if it still applies."
        )
        self.changes = changes


class ConfirmationRequiredError(InputError):
    """The form is valid but doubtful. It is accepted when it returns with `token` as `confirmed`."""

    def __init__(self, warnings: list[str], token: str) -> None:
        super().__init__(f"Nothing is saved yet. {' '.join(warnings)}")
        self.token = token


def compute_version(key: EncryptionKey, facts: Facts) -> str:
    return " ".join(key.sign_text(f"fact {label}: {text}")[:_DIGEST_LENGTH] for label, text in facts.items())


def find_changes(key: EncryptionKey, facts: Facts, version: str) -> Facts:
    """Return the `facts` that differ from those in `version`."""
    digests = version.split()
    return {
        label: text for label, text in facts.items() if compute_version(key, {label: text}) not in digests
    }


def format_detail_fields(case: CaseView) -> dict[str, str]:
    """Return the stored values of the details form, by field name."""
    values = case.child.model_dump() | case.consent.model_dump()
    return {name: "" if values[name] is None else str(values[name]) for name in DETAIL_LABELS}


def describe_details(case: CaseView) -> Facts:
    facts = {DETAIL_LABELS[name]: text for name, text in format_detail_fields(case).items()}
    return facts | {"Model": case.model.name}


def describe_child(name: str) -> Facts:
    return {DETAIL_LABELS["name"]: name}


def describe_case(case: CaseView) -> Facts:
    facts = {
        **describe_details(case),
        "Stage": STATUS_LABELS[case.status],
        "Files": ", ".join(f"{upload.name} (checksum {upload.sha256[:8]})" for upload in case.uploads),
        "Warnings": " ".join(case.identity_warnings),
    }
    if case.review:
        review = case.review.current
        facts["Impressions"] = "\n".join(map(_describe_judgement, review.impressions))
        facts["Decision"] = _describe_judgement(review.decisions[-1]) if review.decisions else ""
    return facts


def _describe_judgement(judgement: Judgement) -> str:
    author = f"{judgement.by}, {format_minutes(judgement.at)}"
    return f"{CHOICE_LABELS[judgement.choice]} ({author}). {judgement.note}"


def describe_account(account: Account) -> Facts:
    return {"Roles": ", ".join(account.roles), "Status": describe_account_status(account)}


def describe_account_status(account: Account) -> str:
    if not account.roles:
        return "No role: cannot sign in"
    if account.needs_confirmation:
        return "Disabled until confirmed"
    return "Password to be changed at the next sign-in" if account.must_change_password else "Active"


def describe_model(model: ModelRow) -> Facts:
    return {"Status": "Retired" if model.retired else "Offered for new cases"}
