"""The workbench's application: access control, static files and error responses."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from gazefold.exceptions import InputError
from gazefold.web.application import create_base_app
from gazefold.web.assets import build_stylesheet_response, read_resource
from gazefold.workbench.routes import directories, gaze, runs, study
from gazefold.workbench.study_document import EditError
from gazefold.workbench.workspace import Workspace

LOOPBACK_HOST = "127.0.0.1"
_PACKAGE = "gazefold.workbench"

_static_router = APIRouter()


@_static_router.get("/")
async def serve_page() -> Response:
    return HTMLResponse(read_resource(_PACKAGE, "static/index.html"))


@_static_router.get("/static/app.css")
async def serve_stylesheet() -> Response:
    return build_stylesheet_response(_PACKAGE)


@_static_router.get("/static/{name}.js")
async def serve_module(name: str) -> Response:
    if f"{name}.js" not in {file.name for file in files(_PACKAGE).joinpath("static").iterdir()}:
        raise HTTPException(404)
    return Response(read_resource(_PACKAGE, f"static/{name}.js"), media_type="text/javascript")


class _TokenMiddleware:
    """Requires the token as the first segment of the path, and rejects requests from other origins.

    Unlike a cookie, a path is not sent to other servers on the loopback interface.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._prefix = app, f"/{token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            expected_origin = f"http://{headers.get('host')}"
            prefix = scope["path"][: len(self._prefix) + 1]
            if not secrets.compare_digest(prefix.encode(), f"{self._prefix}/".encode()):
                app = PlainTextResponse("Open the whole link that `gazefold workbench` printed.", 403)
            elif headers.get("origin", expected_origin) != expected_origin:
                app = PlainTextResponse("The workbench answers only its own pages.", 403)
            scope = {**scope, "root_path": self._prefix}
        await app(scope, receive, send)


async def _handle_error(_: Request, error: Exception) -> Response:
    match error:
        case EditError():
            return JSONResponse(
                {"detail": str(error), "errors": error.errors}, 409 if error.is_conflict else 400
            )
        case InputError() | OSError():
            return JSONResponse({"detail": str(error)}, 400)
    return JSONResponse({"detail": "The workbench failed. Its terminal has the details."}, 500)


def create_app(workspace: Workspace | None, token: str) -> ASGIApp:
    """Create the application. Without `workspace`, the user opens one on the first page."""

    @asynccontextmanager
    async def cancel_run_on_exit(app: FastAPI) -> AsyncIterator[None]:
        yield
        if app.state.workspace and app.state.workspace.run:
            app.state.workspace.run.cancel()

    routers = [_static_router, directories.router, study.router, gaze.router, runs.router]
    app = create_base_app(routers, cancel_run_on_exit, LOOPBACK_HOST)
    app.state.workspace = workspace
    for error_type in (InputError, OSError, Exception):
        app.add_exception_handler(error_type, _handle_error)
    app.add_middleware(_TokenMiddleware, token=token)
    return app
