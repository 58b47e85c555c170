"""Start the review app."""

import gc
import ipaddress
import ssl
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gazefold.exceptions import InputError
from gazefold.review_app.accounts import CONFIRMATION_INSTRUCTIONS
from gazefold.review_app.app_state import AppState
from gazefold.review_app.store import Store, resolve_paths
from gazefold.review_app.web.app import create_app
from gazefold.web.server import create_server, open_listener


def serve(
    data: str | Path | None = None,
    key: str | Path | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    tls_cert: str | Path | None = None,
    tls_key: str | Path | None = None,
) -> None:
    """Serve the review app until interrupted. The first start creates the data directory and the key file.

    Parameters
    ----------
    data : str or Path, optional
        Data directory. The default is `review` in the user's data directory.
    key : str or Path, optional
        Encryption key file. The default is `review.key` in the user's configuration directory.
    host : str, default "127.0.0.1"
        Address to listen on. Any address other than loopback requires TLS.
    port : int, default 8000
        TCP port; 0 selects a free one.
    tls_cert, tls_key : str or Path, optional
        Certificate and private key, in PEM format.
    """
    _check_transport(host, tls_cert, tls_key)
    with open_listener(host, port) as listener, Store(*resolve_paths(data, key), create=True) as store:
        lock = FileLock(store.data_directory / "serving.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another gazefold is serving {store.data_directory}. Stop it first.") from None
        try:
            app_state = AppState(store)
            url_host = f"[{host}]" if ":" in host else host
            app = create_app(app_state, None if tls_cert else url_host)
            _print_startup_message(
                app_state, f"http{'s' if tls_cert else ''}://{url_host}:{listener.getsockname()[1]}"
            )
            gc.freeze()  # keeps the index of cases out of garbage collections, which block all requests
            with suppress(KeyboardInterrupt):
                create_server(app, tls_cert, tls_key).run([listener])
        finally:
            lock.release()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_transport(host: str, tls_cert: str | Path | None, tls_key: str | Path | None) -> None:
    if tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls_cert, tls_key)
        except OSError as error:
            raise InputError(
                f"--tls-cert and --tls-key must be a PEM certificate and its key: {error}"
            ) from None
    elif tls_key:
        raise InputError("--tls-key requires --tls-cert.")
    elif not _is_loopback(host):
        raise InputError(
            f'--host "{host}" is not a loopback address, so it requires TLS. '
            "Pass --tls-cert and --tls-key, or omit --host."
        )


def _print_startup_message(app_state: AppState, address: str) -> None:
    print(f"Data: {app_state.store.data_directory}")
    print(f"Key:  {app_state.store.key_file}  (keep a copy elsewhere: without it the data are lost)")
    if accounts := app_state.accounts.list_accounts():
        if all(account.needs_confirmation for account in accounts):
            print(CONFIRMATION_INSTRUCTIONS)
        print(f"Open {address}/ in a browser. Ctrl+C stops the server.", flush=True)
    else:
        print(f"Open {address}/setup?code={app_state.setup_code} to make the first account.", flush=True)
