"""Per-request authentication, authorization and form parsing. Every page handler takes a `RequestContext`."""

import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from gazefold.exceptions import InputError
from gazefold.review_app.accounts import ANONYMOUS_NAME, TooManyAttemptsError, generate_token
from gazefold.review_app.app_state import AppState, Confirmation
from gazefold.review_app.case_views import CaseViewer
from gazefold.review_app.store import Actor
from gazefold.review_app.tables import Account, Role
from gazefold.review_app.web.form_versions import (
    ConfirmationRequiredError,
    Facts,
    StaleFormError,
    compute_version,
    find_changes,
)
from gazefold.review_app.web.templating import render_template

SESSION_COOKIE = "gazefold_login"
MAX_FORM_BYTES = 64_000
MAX_LINE_LENGTH, MAX_NOTE_LENGTH = 200, 2000
_ERROR_STATUSES: dict[type, int] = {
    StaleFormError: 409,
    ConfirmationRequiredError: 409,
    TooManyAttemptsError: 429,
}
_FORM_PAGE_PATTERN = re.compile(r"/(cases|accounts|models|password|log(?=\.))(/[\w-]+(/details|/withdraw)?)?")


@dataclass
class RequestContext:
    request: Request
    app_state: AppState
    # Anonymous clients also get a token, so that the sign-in form has CSRF protection.
    token: str
    account: Account | None
    form: FormData = field(default_factory=FormData)
    error: InputError | None = None

    @property
    def actor(self) -> Actor:
        client = self.request.client
        return Actor(self.account.name if self.account else ANONYMOUS_NAME, client.host if client else "")

    @property
    def csrf(self) -> str:
        return self.app_state.store.key.sign_text(f"csrf {self.token}")

    @property
    def viewer(self) -> CaseViewer:
        assert self.account
        return CaseViewer(self.app_state.cases, self.app_state.model_registry, self.account)

    @property
    def draft_key(self) -> str:
        """Encrypts the account's draft of a new case in the browser."""
        return self.app_state.store.key.sign_text(f"draft {self.actor.name}")

    @property
    def page_url(self) -> str:
        """The URL of the page that this request shows, or whose form it submits."""
        url = self.request.url
        if self.request.method == "GET" and not url.path.endswith(".csv"):
            path = url.path
        else:
            path = match[0] if (match := _FORM_PAGE_PATTERN.match(url.path)) else "/"
        return f"{path}?{url.query}" if url.query else path

    def has_role(self, *roles: str) -> bool:
        return self.account is not None and any(role in self.account.roles for role in roles)

    def reject_request(self, status: int, reason: str) -> HTTPException:
        """Log the route template, not the URL, which may contain the ID of a withdrawn case."""
        route = f"{self.request.method} {self.request.scope['route'].path}"
        self.app_state.store.write_log(self.actor, f"was refused {route} ({status})")
        return HTTPException(status, reason, {"Connection": "close"})  # the rest of the body is not read

    def check_csrf(self, submitted_token: object) -> None:
        if not hmac.compare_digest(str(submitted_token).encode(), self.csrf.encode()):
            raise self.reject_request(
                403, "This form is out of date, or came from another site. Open the page again."
            )

    def compute_version(self, facts: Facts) -> str:
        return compute_version(self.app_state.store.key, facts)

    def find_changes(self, facts: Facts) -> Facts:
        return find_changes(self.app_state.store.key, facts, self.get_field("version"))

    def check_version(self, facts: Facts) -> None:
        """Raise StaleFormError unless the submitted form's page showed `facts`."""
        if changes := self.find_changes(facts):
            raise StaleFormError(changes)

    def require_confirmation(self, warnings: list[str]) -> None:
        """Raise ConfirmationRequiredError unless the form confirms exactly these `warnings`."""
        token = self.compute_version({"Warnings": " ".join(warnings)})
        if warnings and self.get_field("confirmed") != token:
            raise ConfirmationRequiredError(warnings, token)

    def check_size(self, limit: int) -> None:
        if (length := self.request.headers.get("content-length")) is None or (
            "transfer-encoding" in self.request.headers
        ):
            raise self.reject_request(411, "The request must state its length.")
        if int(length) > limit:
            raise self.reject_request(413, f"That is too large: the limit here is {limit / 1e6:,.4g} MB.")

    def get_field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def parse_text(
        self, name: str, label: str, max_length: int = MAX_LINE_LENGTH, required: bool = True
    ) -> str:
        value = self.get_field(name).replace("\r\n", "\n").strip()
        if required and not value:
            raise InputError(f'Fill in "{label}".')
        if len(value) > max_length:
            raise InputError(f'"{label}" has {len(value):,} characters; the limit is {max_length:,}.')
        return value

    def parse_choice(self, name: str, label: str, allowed: Collection[str]) -> str:
        if (value := self.get_field(name)) not in allowed:
            raise InputError(f"Choose {label}.")
        return value

    def attach_error(self, error: InputError) -> Self:
        """Return a copy that renders its form with the message of `error`."""
        return replace(self, error=error)

    def write_log(self, action: str, case_id: str | None = None, target_account: str | None = None) -> None:
        self.app_state.store.write_log(self.actor, action, case_id, target_account)

    def render_page(
        self,
        template: str,
        page_description: str,
        case_id: str | None = None,
        target_account: str | None = None,
        **values: Any,
    ) -> Response:
        """Log the page view, then render `template`."""
        self.write_log(f"viewed {page_description}", case_id, target_account)
        confirmation = self.app_state.confirmations_by_token.pop(self.token, None)
        page = render_template(template, context=self, error=self.error, confirmation=confirmation, **values)
        status = _ERROR_STATUSES.get(type(self.error), 400) if self.error else 200
        return self._set_session_cookie(HTMLResponse(page, status))

    def redirect_to(self, path: str) -> Response:
        return self._set_session_cookie(RedirectResponse(path, 303))

    def confirm_save(self, path: str, message: str) -> Response:
        """Redirect to `path`, which then shows `message`. It must not contain a child's data."""
        self.app_state.confirmations_by_token[self.token] = Confirmation(message, self.request.url.path)
        return self.redirect_to(path)

    def _set_session_cookie(self, response: Response) -> Response:
        if self.token != self.request.cookies.get(SESSION_COOKIE):
            secure = self.request.scope["scheme"] == "https"
            response.set_cookie(SESSION_COOKIE, self.token, httponly=True, samesite="lax", secure=secure)
        return response


def _require_roles(*roles: Role, allow_anonymous: bool = False, upload: bool = False) -> Any:
    """Build a dependency that requires one of `roles`, or any account if there are none.

    With `upload`, the size and CSRF checks are left to `receive_files`.
    """

    async def build_context(request: Request) -> RequestContext:
        app_state: AppState = request.app.state.app_state
        token = request.cookies.get(SESSION_COOKIE) or generate_token()
        request.state.context = context = RequestContext(
            request, app_state, token, app_state.accounts.get_session_account(token)
        )
        if context.account is None and not allow_anonymous:
            raise _build_redirect("/login", context.page_url)
        if roles and context.account and context.account.must_change_password:
            raise _build_redirect("/password", context.page_url)
        if roles and not context.has_role(*roles):
            raise context.reject_request(403, f"This is for the role of {' or '.join(roles)}.")
        if request.method == "POST" and not upload:
            context.check_size(MAX_FORM_BYTES)
            form = await request.form(max_files=0)
            context.check_csrf(form.get("csrf", ""))
            context.form = form
        return context

    return Depends(build_context)


def _build_redirect(path: str, return_url: str) -> HTTPException:
    location = path if return_url == "/" else f"{path}?{urlencode({'next': return_url})}"
    return HTTPException(303, "Sign in first.", {"Location": location})


Unauthenticated = Annotated[RequestContext, _require_roles(allow_anonymous=True)]
Authenticated = Annotated[RequestContext, _require_roles()]
AnyRole = Annotated[RequestContext, _require_roles(*Role)]
Technician = Annotated[RequestContext, _require_roles(Role.TECHNICIAN)]
Clinician = Annotated[RequestContext, _require_roles(Role.CLINICIAN)]
CaseWorker = Annotated[RequestContext, _require_roles(Role.TECHNICIAN, Role.CLINICIAN)]
Administrator = Annotated[RequestContext, _require_roles(Role.ADMINISTRATOR)]
UploadingTechnician = Annotated[RequestContext, _require_roles(Role.TECHNICIAN, upload=True)]
UploadingAdministrator = Annotated[RequestContext, _require_roles(Role.ADMINISTRATOR, upload=True)]
