"""The services that the request handlers share."""

import secrets
from collections import deque
from typing import NamedTuple

from gazefold.review_app.accounts import AccountRepository
from gazefold.review_app.cases import CaseRepository
from gazefold.review_app.model_registry import ModelRegistry
from gazefold.review_app.scoring import ScoringService
from gazefold.review_app.store import Store

_MAX_SEARCH_COUNT = 1000


class Confirmation(NamedTuple):
    """The message for the page after a save, and the path of the form, whose draft is then deleted."""

    message: str
    form_path: str


class Search(NamedTuple):
    """A search that the browser's history refers to by `id`, so that the history contains no name."""

    id: str
    account_name: str
    words: str


class AppState:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.accounts = AccountRepository(store)
        self.model_registry = ModelRegistry(store)
        self.cases = CaseRepository(store)
        self.scoring_service = ScoringService(store, self.cases, self.model_registry)
        # Printed only in the terminal, so that access to the port is not enough to create the first account.
        self.setup_code = secrets.token_urlsafe(16)
        self.confirmations_by_token: dict[str, Confirmation] = {}
        self.searches: deque[Search] = deque(maxlen=_MAX_SEARCH_COUNT)
        self.model_registry.delete_partial_uploads()
        self.cases.recover_cases()

    def finish_withdrawal(self, case_id: str) -> None:
        self.scoring_service.cancel_scoring(case_id)
        self.cases.erase_case(case_id)
