"""Score cases in the background, oldest first. The database is the queue, so a restart resumes it."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gazefold.review_app.archives import is_archive
from gazefold.review_app.cases import Case, CaseNotFoundError, CaseRepository, CorruptCaseError
from gazefold.review_app.identity import determine_scored_status
from gazefold.review_app.model_registry import ModelRegistry
from gazefold.review_app.records import MAX_CASE_BYTES, ScoringResult, StoredScore
from gazefold.review_app.store import SERVER_ACTOR, Store
from gazefold.review_app.tables import Status
from gazefold.review_app.worker import ScoringJob

SCORING_TIMEOUT_S = 15 * 60
_MAX_ATTEMPTS = 2
_RETRY_INTERVAL_S = 5
_RAM_DISK = Path("/dev/shm")
_RESERVE_BYTES = 256 << 20
_CRASH_MESSAGE = "Scoring crashed or ran out of time on these files, twice."
_CORRUPTION_MESSAGE = "A stored file is corrupt or missing. Remove the files and upload them again."


class ScoringService:
    def __init__(self, store: Store, cases: CaseRepository, model_registry: ModelRegistry) -> None:
        self._store, self._cases, self._model_registry = store, cases, model_registry
        self._scratch_prefix = f"gazefold-scoring-{store.key.sign_text(str(store.data_directory))[:12]}-"
        self._thread = threading.Thread(target=self._process_queue, name="scorer", daemon=True)
        self._queue_changed, self._stopped = threading.Event(), threading.Event()
        self._worker: subprocess.Popen[str] | None = None
        self._case_id: str | None = None
        self._preload_requested = False

    def start(self) -> None:
        for parent in (_RAM_DISK, self._store.data_directory):
            for stale_directory in parent.glob(f"{self._scratch_prefix}*"):
                shutil.rmtree(stale_directory, ignore_errors=True)
        self._thread.start()

    def notify_queue(self) -> None:
        self._queue_changed.set()

    def preload_worker(self) -> None:
        """Start the worker process during the first upload, because its imports take seconds."""
        self._preload_requested = True
        self.notify_queue()

    def cancel_scoring(self, case_id: str) -> None:
        """Abort scoring of `case_id`, and block until its decrypted files are deleted."""
        while self._case_id == case_id:
            self._kill_worker()
            time.sleep(0.01)

    def stop(self) -> None:
        self._stopped.set()
        self.notify_queue()
        while self._thread.is_alive():
            self._kill_worker()
            self._thread.join(0.01)
        self._reap_worker()

    def _process_queue(self) -> None:
        failed_ids: set[str] = set()
        while not self._stopped.is_set():
            self._queue_changed.clear()
            queued_ids = (
                summary.id
                for summary in self._cases.list_summaries()
                if summary.status == Status.SCORING and not summary.is_corrupt
            )
            case_id = next((case_id for case_id in queued_ids if case_id not in failed_ids), "")
            try:
                if case_id:
                    self._score_case(case_id)
                    continue
                if self._preload_requested:
                    self._preload_requested = False
                    self._ensure_worker()
                self._queue_changed.wait(_RETRY_INTERVAL_S if failed_ids else None)
                failed_ids.clear()
            except (
                Exception
            ):  # for example a full disk; the case is retried later and does not block the queue
                logging.getLogger(__name__).exception("A case could not be scored, and stays in the queue.")
                failed_ids.add(case_id)

    def _score_case(self, case_id: str) -> None:
        self._case_id = case_id
        try:
            with suppress(CaseNotFoundError):
                for _ in range(_MAX_ATTEMPTS):
                    result = self._try_scoring(self._cases.read_case(case_id))
                    if self._stopped.is_set():
                        return
                    if result:
                        break
                self._store_result(
                    self._cases.read_case(case_id), result or ScoringResult(refusals=[_CRASH_MESSAGE])
                )
        finally:
            self._case_id = None

    def _try_scoring(self, case: Case) -> ScoringResult | None:
        """Decrypt the uploads, to a RAM disk if one has room, and score them."""
        required_bytes = 2 * sum(upload.size for upload in case.record.uploads) + _RESERVE_BYTES
        if any(is_archive(upload.name) for upload in case.record.uploads):
            required_bytes += MAX_CASE_BYTES
        has_room = os.access(_RAM_DISK, os.W_OK) and shutil.disk_usage(_RAM_DISK).free > required_bytes
        parent = _RAM_DISK if has_room else self._store.data_directory
        with tempfile.TemporaryDirectory(prefix=self._scratch_prefix, dir=parent) as scratch_directory:
            try:
                paths = _decrypt_uploads(case, Path(scratch_directory))
            except CorruptCaseError:
                return ScoringResult(refusals=[_CORRUPTION_MESSAGE])
            child, model_path = case.record.child, str(self._model_registry.get_path(case.model_id))
            job = ScoringJob(model_path, paths, child.age, child.sex, scratch_directory)
            if result := self._submit_job(job):
                directory_prefix = re.compile(re.escape(scratch_directory) + r"[\\/]\d+[\\/]")
                result.refusals = [directory_prefix.sub("", reason) for reason in result.refusals]
            return result

    def _submit_job(self, job: ScoringJob) -> ScoringResult | None:
        """Return None if the worker died or timed out."""
        worker = self._ensure_worker()
        timer = threading.Timer(SCORING_TIMEOUT_S, worker.kill)
        timer.start()
        try:
            print(json.dumps(asdict(job)), file=worker.stdin, flush=True)
            return ScoringResult.model_validate_json(worker.stdout.readline())
        except OSError, ValueError:
            self._reap_worker()
            return None
        finally:
            timer.cancel()

    def _ensure_worker(self) -> Any:
        if self._worker is None or self._worker.poll() is not None:
            self._reap_worker()
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "gazefold.review_app.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"HF_HUB_OFFLINE": "1"},
            )
        return self._worker

    def _kill_worker(self) -> None:
        if worker := self._worker:
            worker.kill()

    def _reap_worker(self) -> None:
        if self._worker:
            with suppress(OSError), self._worker as worker:
                worker.kill()
        self._worker = None

    def _store_result(self, case: Case, result: ScoringResult) -> None:
        file = case.create_file()
        try:
            file.write(result.model_dump_json().encode())
            file.finish()
            score = StoredScore(file=file.path.name, **dict(result))
            with self._cases.update_case(case.id, SERVER_ACTOR, "ran the model", Status.SCORING) as case:
                case.record.score = score
                case.status = determine_scored_status(case, self._cases.list_summaries())
        except BaseException:
            file.discard()
            raise


def _decrypt_uploads(case: Case, scratch_directory: Path) -> list[str]:
    """Preserve file names, which can identify the stimulus. Duplicate names go to numbered subdirectories."""
    paths, name_counts = [], Counter[str]()
    for upload in case.record.uploads:
        name_counts[upload.name.casefold()] += 1
        path = scratch_directory / str(name_counts[upload.name.casefold()]) / upload.name
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.writelines(case.read_file(upload.file))
        paths.append(str(path))
    return paths
