"""Review app servers on loopback, and HTTP clients for them."""

import csv
import html
import io
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import uvicorn

from gazefold.review_app.app_state import AppState
from gazefold.review_app.store import Actor, Store
from gazefold.review_app.web.app import create_app
from gazefold.review_app.web.request_context import SESSION_COOKIE

PASSWORD = "correct horse battery"
TEST_ACTOR = Actor("tester")
CASE_FORM = {
    "given_by": "Philippa Guardian",
    "relationship": "grandmother",
    "given_on": "2025-03-04",
    "consented": "yes",
    "name": "Zoë Quillfeather",
    "age": "",
    "sex": "female",
    "notes": "Wriggled in the second half.",
    "model": "1",
}
_DUMP_SCRIPT = """
import pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*"):
    sys.stdout.buffer.write(path.name.encode() + (path.read_bytes() if path.is_file() else b"") + b"\\n")
"""


class AppClient(httpx.Client):
    """Does not follow redirects, so that a test can inspect each response."""

    def __init__(self, address, token=None):
        super().__init__(base_url=address, trust_env=False, verify=False, timeout=120)
        if token:
            self.cookies.set(SESSION_COOKIE, token, "127.0.0.1")
        self.refresh_csrf()

    def refresh_csrf(self):
        self.csrf = find_hidden_value(self.get("/password", follow_redirects=True), "csrf")

    def read_version(self, path):
        """Return the version that the form for `path` carries now."""
        page = re.match(r"/(cases|accounts|models)/(?!new)[\w-]+(/details|/withdraw)?", path)
        return (page and find_hidden_value(self.get(page[0]), "version")) or ""

    def post_form(self, path, files=None, **fields):
        if "version" not in fields:
            fields["version"] = self.read_version(path)
        if path.endswith("/send"):
            files = files or {"files": ("", b"")}
        return self.post(path, data={"csrf": self.csrf} | fields, files=files)

    def search_cases(self, words):
        return self.get(self.submit_form("/search", words=words))

    def read_export_row(self, case):
        rows = csv.DictReader(io.StringIO(self.get("/cases.csv").content.decode("utf-8-sig"), newline=""))
        return next(row for row in rows if case.endswith(row["case"]))

    def submit_form(self, path, files=None, **fields):
        """Post a form, confirm a repeated name, assert success, and return the redirect location."""
        response = self.post_form(path, files, **fields)
        if token := find_hidden_value(response, "confirmed"):
            response = self.post_form(path, files, **fields, confirmed=token)
        assert response.status_code == 303, get_error_message(response)
        return response.headers["location"]

    def sign_in(self, name, password=PASSWORD):
        self.submit_form("/login", name=name, password=password)
        self.refresh_csrf()
        return self

    def open_case(self, *paths, **details):
        """Create a case. If `paths` are given, also upload them and request scoring."""
        case = self.submit_form("/cases/new", **CASE_FORM | details)
        if paths:
            self.submit_form(f"{case}/send", [("files", (path.name, path.read_bytes())) for path in paths])
        return case

    def wait_for_score(self, case):
        """Also confirm the identity, because tests reuse recordings."""
        wait_until(lambda: "Being scored" not in self.get(case).text)
        if f"{case}/confirm" in self.get(case).text:
            self.submit_form(f"{case}/confirm")
        return case


def find_hidden_value(response, name):
    match = re.search(f'name="{name}" value="([^"]*)"', response.text)
    return match and match[1]


def get_error_message(response):
    match = re.search(r'role="alert">(.*?)</p>', response.text, re.DOTALL)
    return html.unescape(match[1]) if match else None


def wait_until(condition, timeout_s=180):
    deadline, interval_s = time.monotonic() + timeout_s, 0.01
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval_s := min(0.3, interval_s * 1.3))


def add_account(app_state, name, *roles):
    app_state.accounts.add_account(name, PASSWORD, roles, TEST_ACTOR)
    app_state.accounts.set_password(
        app_state.accounts.find_account(name), PASSWORD, TEST_ACTOR, by_owner=True
    )


@contextmanager
def run_server_thread(directory, key_file):
    """Serve in a thread, which exposes the app state. `create_client(name)` skips the password check."""
    with Store(directory, key_file, create=True) as store, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app_state, clients = AppState(store), []
        app = create_app(app_state, "127.0.0.1")
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def create_client(name=None):
            clients.append(
                AppClient(
                    address, name and app_state.accounts.sign_in(app_state.accounts.find_account(name), "")
                )
            )
            return clients[-1]

        thread.start()
        try:
            yield SimpleNamespace(
                address=address,
                app_state=app_state,
                data_directory=directory,
                key_file=key_file,
                create_client=create_client,
            )
        finally:
            for client in clients:
                client.close()
            server.should_exit = True
            thread.join()


@contextmanager
def run_server_process(directory, key_file, *options):
    """`gazefold serve` in a subprocess. `link` is the URL that it printed."""
    arguments = ["serve", "--data", directory, "--key", key_file, "--port", 0, *options]
    command_line = [sys.executable, "-m", "gazefold", *map(str, arguments)]
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(match[0] for text in process.stdout if (match := re.search(r"https?://\S+", text)))
            address = re.match(r"\w+://[^/]+", link)[0]
            yield SimpleNamespace(link=link, address=address, process=psutil.Process(process.pid))
        finally:
            process.terminate()


def read_all_bytes(directory):
    """Concatenate the names and contents of all files under `directory`.

    A subprocess reads them, because closing a file would release this process's POSIX locks on the database.
    """
    return subprocess.run(
        [sys.executable, "-c", _DUMP_SCRIPT, directory], capture_output=True, check=True
    ).stdout


def list_scratch_directories(site):
    """List the directories with decrypted files of a server from `run_server_thread`."""
    prefix = site.app_state.scoring_service._scratch_prefix
    return [path for parent in (Path("/dev/shm"), site.data_directory) for path in parent.glob(f"{prefix}*")]
