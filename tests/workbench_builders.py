"""A workbench in a thread of the test process."""

import threading
from contextlib import contextmanager

from gazefold.web.server import create_server, open_listener
from gazefold.workbench.app import LOOPBACK_HOST, create_app
from gazefold.workbench.workspace import Workspace

TOKEN = "test-token"


@contextmanager
def run_workbench(directory):
    """Yield the link of a workbench on `directory`, which may be None."""
    server = create_server(create_app(directory and Workspace(directory), TOKEN))
    with open_listener(LOOPBACK_HOST, 0) as listener:
        link = f"http://{LOOPBACK_HOST}:{listener.getsockname()[1]}/{TOKEN}/"
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield link
        finally:
            server.should_exit = True
            thread.join()
