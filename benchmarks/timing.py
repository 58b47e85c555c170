"""What the benchmarks share: timing side by side, and one way to print a result."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

DATA = Path(os.environ.get("GAZEFOLD_DATA", "../shared/data"))


def measure_seconds(function: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """Return the minimum wall time of `repeats` calls; other load can only increase it."""
    if warm_up:
        function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_cold_command(
    *arguments: object, program: tuple[str, ...] = ("-m", "gazefold")
) -> tuple[float, float]:
    """Wall seconds and peak GB of a new process with an empty cache, its workers' memory included."""
    with tempfile.TemporaryDirectory() as cache:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *program, *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"GAZEFOLD_CACHE": cache},
        )
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.1):
                    raise SystemExit(f"failed: {arguments}")
                return time.perf_counter() - start, peak / 1e9


def print_ratio(job: str, gazefold_s: float, peer: str, peer_s: float, goal: float | None = None) -> None:
    goal_text = f" (goal {goal:g}x)" if goal else ""
    print(
        f"{job}: gazefold {gazefold_s:.3g} s, {peer} {peer_s:.3g} s, {peer_s / gazefold_s:.3g}x{goal_text}",
        flush=True,
    )


def print_figure(job: str, value: float, unit: str, limit: float | None = None) -> None:
    goal_text = f" (goal at most {limit:g} {unit})" if limit else ""
    print(f"{job}: {value:.3g} {unit}{goal_text}", flush=True)
