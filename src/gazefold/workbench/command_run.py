"""A gazefold command in a child process, with its progress and output."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from typing import TypedDict

import psutil

from gazefold._utils.progress import PROGRESS_PREFIX_VARIABLE

_PROGRESS_PREFIX = "gazefold-progress:"
_MAX_LINE_COUNT = 200
_CANCEL_TIMEOUT_S = 3
_IS_WINDOWS = os.name == "nt"


class RunProgress(TypedDict):
    description: str
    completed: int
    total: int | None


class RunStatus(TypedDict):
    state: str
    command: str
    progress: RunProgress | None
    output: str


def format_command(arguments: list[str]) -> str:
    """Quote a command for the shell of this platform."""
    return (subprocess.list2cmdline if _IS_WINDOWS else shlex.join)(["gazefold", *arguments])


class CommandRun:
    """Starts `gazefold` with `arguments`."""

    def __init__(self, arguments: list[str]) -> None:
        self._arguments = arguments
        self._lines: deque[str] = deque(maxlen=_MAX_LINE_COUNT)
        self._progress: RunProgress | None = None
        self._is_cancelled = False
        self._process = psutil.Popen(
            # -P keeps the working directory, which may hold the user's scripts, out of the import path.
            [sys.executable, "-P", "-u", "-m", "gazefold", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {PROGRESS_PREFIX_VARIABLE: _PROGRESS_PREFIX, "PYTHONIOENCODING": "utf-8"},
        )
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def get_status(self) -> RunStatus:
        if self.is_running:
            state = "running"
        else:
            state = (
                "finished"
                if self._process.returncode == 0
                else "cancelled"
                if self._is_cancelled
                else "failed"
            )
        return {
            "state": state,
            "command": format_command(self._arguments),
            "progress": self._progress,
            "output": "".join(self._lines.copy()),
        }

    def cancel(self) -> None:
        """Interrupt the command, and kill it and its workers after a timeout. Earlier results remain."""
        if not self.is_running:
            return
        self._is_cancelled = True
        processes = [self._process]
        with suppress(psutil.NoSuchProcess):
            processes += self._process.children(recursive=True)
            self._process.send_signal(signal.SIGTERM if _IS_WINDOWS else signal.SIGINT)
        self._reader.join(_CANCEL_TIMEOUT_S)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._reader.join(_CANCEL_TIMEOUT_S)

    def _read_output(self) -> None:
        with self._process:
            for line in self._process.stdout:
                try:
                    self._progress = json.loads(line.split(_PROGRESS_PREFIX)[1])
                except IndexError, ValueError:
                    self._lines.append(line)
