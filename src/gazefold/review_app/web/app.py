"""The FastAPI application and its error pages."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gazefold.exceptions import InputError
from gazefold.review_app.app_state import AppState
from gazefold.review_app.cases import CaseNotFoundError
from gazefold.review_app.web import (
    administration,
    assets,
    audit_log,
    case_export,
    case_files,
    case_page,
    intake,
    models,
    reviewing,
    withdrawal,
)
from gazefold.review_app.web import authentication as logins
from gazefold.review_app.web import case_lists as lists
from gazefold.review_app.web.templating import compile_templates, render_template
from gazefold.web.application import create_base_app

ROUTERS = [
    module.router
    for module in (
        *(logins, lists, case_export, intake, case_page, case_files, reviewing),
        *(withdrawal, models, administration, audit_log, assets),
    )
]


async def _handle_error(request: Request, error: Exception) -> Response:
    status, message, headers = 400, str(error), {}
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, dict(error.headers or {})
        case CaseNotFoundError():
            status, message = 404, "There is no such case. It may have been withdrawn."
        case RequestValidationError():
            status, message = 404, "There is no such page."
        case InputError() | ClientDisconnect():
            pass
        case _:
            status, message = (
                500,
                "The server failed, so this may not have been saved. Its terminal has the details.",
            )
    context = getattr(request.state, "context", None)
    return HTMLResponse(render_template("error.html", context=context, error=message), status, headers)


def create_app(app_state: AppState, loopback_host: str | None) -> FastAPI:
    """`loopback_host` is the listening address, or None with TLS."""

    @asynccontextmanager
    async def run_scoring_service(_: FastAPI) -> AsyncIterator[None]:
        app_state.scoring_service.start()
        try:
            yield
        finally:
            app_state.scoring_service.stop()

    app = create_base_app(ROUTERS, run_scoring_service, loopback_host)
    app.state.app_state = app_state
    # Done before the first request, because imports and compilation would block all others.
    compile_templates()
    for model in app_state.model_registry.models.values():
        render_template("card.html", card=model.card)
    for error_type in (
        HTTPException,
        RequestValidationError,
        CaseNotFoundError,
        InputError,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(error_type, _handle_error)
    return app
