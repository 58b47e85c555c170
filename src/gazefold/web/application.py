"""A FastAPI application with security headers, and without documentation routes or telemetry."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Disabled regardless of environment variables, because traces would export participant IDs.
_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
_SECURITY_HEADERS = {
    # Reports and the methods' explanations have style attributes and data: images.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class _SecurityMiddleware:
    """Adds security headers. Without TLS it accepts only loopback host names, to prevent DNS rebinding."""

    def __init__(self, app: ASGIApp, loopback_host: str | None) -> None:
        self._app = app
        self._allowed_hosts = loopback_host and {loopback_host, "localhost", "127.0.0.1", "[::1]"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and self._allowed_hosts:
            host = re.sub(r":\d+$", "", Headers(scope=scope).get("host", "").lower())
            if host not in self._allowed_hosts:
                app = PlainTextResponse("Without TLS, this server answers only as localhost.", 400)
        await app(scope, receive, send_with_headers)


def create_base_app(
    routers: Iterable[APIRouter],
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]],
    loopback_host: str | None,
) -> FastAPI:
    """Create an application. `loopback_host` is the listening address, or None with TLS."""
    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False, telemetry=_NO_TELEMETRY)
    for router in routers:
        app.include_router(router)
    app.add_middleware(_SecurityMiddleware, loopback_host=loopback_host)
    return app
