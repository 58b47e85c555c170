"""How fast the review app's pages answer with 10,000 cases and 20 users on loopback.

The cases are copies of one simulated child's real result, at every stage, with 20 log lines each.
`gazefold serve` runs in its own process. Each user sends requests without think time,
which exceeds realistic load: 14 clinicians read lists, search, and review cases; 5 technicians open
cases, upload an export and have it scored meanwhile; an administrator reads the log.
"""

import http.client
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode

import numpy as np
import psutil
from sqlalchemy import insert, update
from timing import print_figure

import gazefold
from gazefold.persistence.model_file import load_model
from gazefold.review_app.app_state import AppState
from gazefold.review_app.encryption import EncryptedFileWriter
from gazefold.review_app.records import CaseRecord, Child, Consent, Judgement, StoredScore
from gazefold.review_app.store import SERVER_ACTOR, Store
from gazefold.review_app.tables import CaseRow, LogEntry, Role, Status
from gazefold.review_app.web.case_lists import PAGE_SIZE
from gazefold.review_app.web.request_context import SESSION_COOKIE
from gazefold.workflows.predict import score_participant

CASE_COUNT, LOG_ENTRIES_PER_CASE, ROUND_COUNT = 10_000, 20, 12
USERS = [Role.CLINICIAN] * 14 + [Role.TECHNICIAN] * 5 + [Role.ADMINISTRATOR]
CONSENT = {"given_by": "A Parent", "relationship": "mother", "given_on": "2025-01-01"}


def simulate_cohort(directory: Path, seed: int, size: int) -> Path:
    simulation = gazefold.Simulation(cases=size, controls=size, effect=3, stimuli=4, seed=seed)
    return gazefold.simulate_study(directory / f"study {seed}", simulation)


def populate_cases(app_state: AppState, model: Path, export: Path) -> dict[Status, list[str]]:
    saved = load_model(model)
    result = score_participant(saved, [export])
    model_id = app_state.model_registry.add_model(
        "model", model.rename(app_state.model_registry.create_upload_path()), saved.card, SERVER_ACTOR
    )
    score, content = (
        StoredScore(file="result", probability=result.probability, refusals=[]),
        json.dumps(result.to_dict()),
    )
    # One of these contradicts the score, so the reviewed cases are flagged.
    impressions = [
        Judgement(by=f"user {number}", at=0, choice=choice, note="", point="balanced", threshold=0.5)
        for number, choice in enumerate(["concern", "no concern"])
    ]
    by_stage = defaultdict(list)
    with mock.patch("os.fsync"), app_state.store.open_transaction() as db:
        for number in range(CASE_COUNT):
            stage = (Status.SCORED, Status.IN_REVIEW, Status.DECIDED, Status.DECIDED)[number % 4]
            child = Child(name=f"Child {number}", age=5, sex="male", notes="Sat still. " * 20)
            record = CaseRecord(consent=Consent(**CONSENT, recorded_by="earlier"), child=child, score=score)
            record.score = score.model_copy(update={"fingerprints": [f"{number}-{i}" for i in range(16)]})
            record.impressions = [] if stage == Status.SCORED else impressions
            case = app_state.cases.create_case(model_id, record, SERVER_ACTOR)
            file = EncryptedFileWriter(case.directory / score.file, case.key)
            file.write(content.encode())
            file.finish()
            by_stage[stage].append(case.id)
        for stage, ids in by_stage.items():
            db.execute(update(CaseRow).where(CaseRow.id.in_(ids)).values(status=stage))
            entry = {"at": 0, "account": "earlier", "address": "", "action": "viewed the case"}
            db.connection().execute(
                insert(LogEntry), [entry | {"case_id": i} for i in ids] * LOG_ENTRIES_PER_CASE
            )
    return by_stage


class User:
    def __init__(self, app_state: AppState, number: int, role: Role) -> None:
        name, accounts = f"user {number}", app_state.accounts
        accounts.add_account(name, "a first password", [role], SERVER_ACTOR)
        accounts.set_password(
            account := accounts.find_account(name), "their own password", SERVER_ACTOR, by_owner=True
        )
        self.token, self.role, self.random = accounts.sign_in(account, ""), role, random.Random(number)
        self.csrf = app_state.store.key.sign_text(f"csrf {self.token}")
        self.version = ""
        self.times: list[tuple[str, float]] = []

    def send_request(self, page: str, path: str, form: dict | None = None, file: bytes | None = None) -> str:
        kind, body = "application/x-www-form-urlencoded", None
        tokens = {"csrf": self.csrf, "version": self.version}
        if file is not None:
            part = '--edge\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'.format
            head = "".join(f"{part(name, '')}{value}\r\n" for name, value in tokens.items())
            head += part("files", f'; filename="{"child.csv" if file else ""}"')
            kind, body = "multipart/form-data; boundary=edge", head.encode() + file + b"\r\n--edge--\r\n"
        elif form is not None:
            body = urlencode(form | tokens).encode()
        headers, start = (
            {"Cookie": f"{SESSION_COOKIE}={self.token}", "Content-Type": kind},
            time.perf_counter(),
        )
        self.connection.request("POST" if body else "GET", path, body, headers)
        content = (response := self.connection.getresponse()).read()
        self.times.append((page, time.perf_counter() - start))
        if response.status != (303 if body else 200):
            raise RuntimeError(f"{path} answered {response.status}")
        if match := re.search(rb'name="version" value="([^"]*)"', content):
            self.version = match[1].decode()
        return response.getheader("location", "")

    def run_workload(self, port: int, queued_ids: list[str], export: bytes) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        for _ in range(ROUND_COUNT):
            if self.role == Role.ADMINISTRATOR:
                for path in (
                    "/log",
                    "/log?account=earlier",
                    f"/log?case={queued_ids[0]}",
                    "/log?action=Backups",
                    "/accounts",
                ):
                    self.send_request("log and accounts", path)
                continue
            self.send_request("list", f"/cases?page={self.random.randint(1, CASE_COUNT // PAGE_SIZE)}")
            words = f"child {self.random.randrange(CASE_COUNT)}"
            self.send_request("search", self.send_request("form sent", "/search", {"words": words}))
            if self.role == Role.TECHNICIAN:
                details = CONSENT | {"consented": "yes", "name": f"New {self.random.random()}", "model": 1}
                case = self.send_request("form sent", "/cases/new", details)
                self.send_request("case", case)
                self.send_request("upload", f"{case}/files", file=export)
                self.send_request("case", case)
                self.send_request("form sent", f"{case}/send", file=b"")
                continue
            case = f"/cases/{queued_ids.pop()}"
            self.send_request("list", self.random.choice(["/queue", "/flagged"]))
            self.send_request("case", case)
            self.send_request("form sent", f"{case}/impression", {"choice": "concern"})
            self.send_request("case with its score", case)
            self.send_request("form sent", f"{case}/decision?point=balanced", {"choice": "refer"})


def main(directory: Path) -> None:
    gazefold.train(simulate_cohort(directory, 0, 10), "features", directory / "model")
    export = next((simulate_cohort(directory, 1, 1).parent / "exports").iterdir())
    with Store(directory / "data", directory / "key", create=True) as store:
        app_state = AppState(store)
        queued_ids = populate_cases(app_state, directory / "model", export)[Status.SCORED]
        users = [User(app_state, number, role) for number, role in enumerate(USERS)]
    command = [sys.executable, "-m", "gazefold", "serve", "--data", "data", "--key", "key", "--port", "0"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(match[1] for text in server.stdout if (match := re.search(r":(\d+)/", text))))
            print_figure(f"start with {CASE_COUNT:,} cases", time.perf_counter() - start, "s")
            cpu_time_s = -sum(psutil.Process(server.pid).cpu_times()[:2])
            with ThreadPoolExecutor(len(users)) as pool:
                list(pool.map(lambda user: user.run_workload(port, queued_ids, export.read_bytes()), users))
            cpu_time_s += sum(psutil.Process(server.pid).cpu_times()[:2])
        finally:
            server.terminate()
    times = [timed for user in users for timed in user.times]
    for page in sorted({page for page, _ in times}):
        latency_s = np.quantile([seconds for name, seconds in times if name == page], 0.95)
        print_figure(f"{page}, 95th percentile", 1e3 * latency_s, "ms", limit=200)
    print_figure("the server's CPU time a request", 1e3 * cpu_time_s / len(times), "ms")
    latency_p95_s = np.quantile([seconds for _, seconds in times], 0.95)
    print_figure(f"all {len(times):,} requests, 95th percentile", 1e3 * latency_p95_s, "ms", limit=200)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
