import os
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

import gazefold
from gazefold._utils.cache import use_temporary_cache
from gazefold._utils.workers import get_process_count, map_tasks

# Workers import `__main__`, so each scenario is a program of its own.
PROGRAM = """
import os, time
from gazefold._utils.cache import get_cache, use_temporary_cache
from gazefold._utils.workers import map_tasks, use_workers
from gazefold.exceptions import InputError

def get_pid(_):
    time.sleep(0.01)
    return os.getpid()

if __name__ == "__main__":
    with use_workers():
        while not (worker_pids := set(map_tasks(get_pid, range(4))) - {os.getpid()}):
            pass
        print(*worker_pids, flush=True)
"""

requires_two_cores = pytest.mark.skipif(os.process_cpu_count() < 2, reason="one core starts no worker")


def start_program(directory, body):
    path = directory / "program.py"
    path.write_text(PROGRAM + textwrap.indent(textwrap.dedent(body), " " * 8), encoding="utf-8")
    return subprocess.Popen([sys.executable, path], stdout=subprocess.PIPE, text=True)


def test_tasks_run_in_the_caller_without_workers():
    assert get_process_count() == 1
    assert list(map_tasks(lambda item: (item, os.getpid()), "ab")) == [("a", os.getpid()), ("b", os.getpid())]


@requires_two_cores
def test_workers_keep_the_order_the_cache_and_the_errors(tmp_path):
    body = """
        def describe(item):
            return get_pid(None), item, get_cache(), sum(map_tasks(abs, [-1, -2]))

        def fail_in_worker(parent_pid):
            if get_pid(None) != parent_pid:
                raise InputError("row 3")

        with use_temporary_cache() as cache:
            results = list(map_tasks(describe, range(41), batch_size=2))
        assert len({result[0] for result in results}) > 1
        assert [result[1:] for result in results] == [(item, cache, 3) for item in range(41)]
        try:
            list(map_tasks(fail_in_worker, [os.getpid()] * 40))
        except InputError as error:
            print(error)
    """
    with start_program(tmp_path, body) as process:
        output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    assert output.splitlines()[1:] == ["row 3"]


@requires_two_cores
def test_workers_begin_before_the_iteration_and_the_first_error_is_raised(tmp_path):
    body = f"""
        from pathlib import Path

        def fail_after_delay(delay_s):
            time.sleep(delay_s)
            raise InputError(delay_s)

        path = Path({str(tmp_path / "marker")!r})
        results = map_tasks(Path.touch, [path])
        while not path.exists():
            time.sleep(0.01)
        assert list(results) == [None]
        try:
            list(map_tasks(fail_after_delay, [0.3, 0]))
        except InputError as error:
            print(error)
    """
    with start_program(tmp_path, body) as process:
        output, _ = process.communicate(timeout=120)
    assert output.splitlines()[1:] == ["0.3"]


@requires_two_cores
def test_results_do_not_depend_on_the_workers(small_study, tmp_path):
    body = f"""
        import gazefold
        with use_temporary_cache():
            gazefold.run({str(small_study)!r}, out={str(tmp_path / "workers")!r}, repeats=1)
    """
    with start_program(tmp_path, body) as process, use_temporary_cache():
        gazefold.run(small_study, out=tmp_path / "serial", repeats=1)
        assert process.wait(300) == 0
    for name in ("results.json", "predictions.csv", "features.csv", "figures/roc.svg"):
        assert (tmp_path / "workers" / name).read_bytes() == (tmp_path / "serial" / name).read_bytes(), name


@requires_two_cores
def test_workers_exit_with_a_killed_command(tmp_path):
    with start_program(tmp_path, "time.sleep(120)") as process:
        workers = [psutil.Process(int(pid)) for pid in process.stdout.readline().split()]
        process.kill()

    def is_alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert workers
    assert not any(map(is_alive, workers))


def test_command_that_trained_a_network_exits_silently():
    program = """
        import torch
        from gazefold._utils.workers import use_workers

        with use_workers():
            torch.optim.AdamW([torch.ones(1, requires_grad=True)])
    """
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True, check=True
    )
    assert process.stderr == ""
