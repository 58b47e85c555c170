"""The scoring subprocess, which isolates the server from crashes. Jobs and results are JSON lines."""

import json
import os
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue

import psutil

from gazefold.exceptions import InputError
from gazefold.review_app.records import ScoringResult
from gazefold.review_app.refusals import MODEL_FAILURE_MESSAGE, UNEXPECTED_FAILURE_MESSAGE

# Below the server's, so that scoring does not delay pages.
_PROCESS_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5)


@dataclass(frozen=True)
class ScoringJob:
    model_path: str
    paths: list[str]
    age: float | None
    sex: str | None
    scratch_directory: str


def _read_jobs(jobs: SimpleQueue[ScoringJob]) -> None:
    # Standard input closes when the server exits for any reason; then delete the decrypted files.
    job = None
    for line in sys.stdin:
        jobs.put(job := ScoringJob(**json.loads(line)))
    if job:
        shutil.rmtree(job.scratch_directory, ignore_errors=True)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(psutil.AccessDenied):  # the priority is lower already
        psutil.Process().nice(_PROCESS_PRIORITY)
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # keeps library output out of the responses
    jobs: SimpleQueue[ScoringJob] = SimpleQueue()
    threading.Thread(target=_read_jobs, args=(jobs,), daemon=True).start()

    # Imported eagerly, to overlap with the first upload, but only once the reader thread is running.
    from gazefold.persistence.model_file import load_model
    from gazefold.review_app.case_scoring import score_uploads

    load_cached_model = lru_cache(maxsize=2)(load_model)
    while job := jobs.get():
        try:
            model = load_cached_model(job.model_path)
            response = score_uploads(model, job.paths, job.age, job.sex, Path(job.scratch_directory))
        except InputError as error:
            print(error, file=sys.stderr)
            response = ScoringResult(refusals=[MODEL_FAILURE_MESSAGE])
        except Exception as error:
            # The message may contain participant data, so only the traceback is printed.
            print("Scoring failed:", type(error).__name__, file=sys.stderr)
            traceback.print_tb(error.__traceback__)
            response = ScoringResult(refusals=[UNEXPECTED_FAILURE_MESSAGE])
        print(json.dumps(response.model_dump()), file=responses, flush=True)


if __name__ == "__main__":
    main()
