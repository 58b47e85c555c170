"""Start the workbench."""

import secrets
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from gazefold.web.server import create_server, open_listener
from gazefold.workbench.app import LOOPBACK_HOST, create_app
from gazefold.workbench.workspace import Workspace


def open_workbench(directory: str | Path | None = None, *, port: int = 0, browser: bool = True) -> None:
    """Serve the workbench on the loopback interface until interrupted, and print its link.

    Parameters
    ----------
    directory : str or pathlib.Path, optional
        A directory of exports, or a study file. By default, the first page offers a directory chooser and a
        simulated study.
    port : int, default 0
        TCP port; 0 selects a free one.
    browser : bool, default True
        Whether to open the link in the default browser.

    Raises
    ------
    InputError
        If `directory` does not exist, or `port` is in use.
    """
    workspace = None if directory is None else Workspace(Path(directory))
    token = secrets.token_urlsafe(24)
    with open_listener(LOOPBACK_HOST, port) as listener, suppress(KeyboardInterrupt):
        link = f"http://{LOOPBACK_HOST}:{listener.getsockname()[1]}/{token}/"
        print(f"Open {link} in a browser. Ctrl+C stops the workbench.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        create_server(create_app(workspace, token)).run([listener])
