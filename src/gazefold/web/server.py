"""The listening socket and the HTTP server."""

import socket
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from gazefold.exceptions import InputError

_SHUTDOWN_TIMEOUT_S = 10


def open_listener(host: str, port: int) -> socket.socket:
    """Listen on a TCP port; 0 selects a free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # avoids a 40 ms delay per response
    return listener


def create_server(
    app: ASGIApp, tls_cert: str | Path | None = None, tls_key: str | Path | None = None
) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        access_log=False,  # URLs contain case and participant IDs, which a withdrawal could not erase from it
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
    )
    return uvicorn.Server(config)
