"""Job caching, resumption and execution backends."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from builders import build_fixation_cohort
from slow_method import SlowMethod

import gazefold
from gazefold._utils import cache
from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import cross_validate_method
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.features.method import FeaturesMethod
from gazefold.methods.registry import create_method

TESTS_DIRECTORY = Path(__file__).parents[1]
RUN_SCRIPT = """
import sys, gazefold, slow_method
gazefold.run(sys.argv[1], slow_method.SlowMethod(), sys.argv[2], scheduler=(sys.argv[3:] or [None])[0])
"""


@pytest.fixture(autouse=True)
def _use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZEFOLD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(TESTS_DIRECTORY), os.environ.get("PYTHONPATH", "")])
    )


@pytest.fixture
def fit_calls(monkeypatch):
    """Record each call of `FeaturesMethod.fit`."""
    calls, fit = [], FeaturesMethod.fit
    monkeypatch.setattr(FeaturesMethod, "fit", lambda *arguments: calls.append(1) or fit(*arguments))
    return calls


@pytest.fixture(scope="module")
def expected_predictions(small_study, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("undisturbed")
    with cache.use_temporary_cache():
        gazefold.run(small_study, SlowMethod(settings={"seconds": 0}), output_directory)
    return (output_directory / "predictions.csv").read_bytes()


def predict_held_out(cohort, name="features", seed=0):
    splits = make_outer_splits(cohort, EvaluationConfig(repeats=1, seed=seed))
    return cross_validate_method(create_method(name), cohort, splits, JobRunner()).held_out.participants


def list_cached_jobs():
    return sorted((cache.get_cache().directory / "jobs").glob("[!.]*"))


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "the process exited before the condition was met"
        time.sleep(0.01)


def test_cached_jobs_are_invalidated_by_changed_inputs(fit_calls):
    cohort = build_fixation_cohort(effect=1)
    expected = predict_held_out(cohort)
    predict_held_out(cohort, "auto")
    assert predict_held_out(cohort).equals(expected)
    assert len(fit_calls) == 5

    modified_fixations = cohort.recordings.fixations.with_columns(
        pl.col("duration_ms") + (pl.row_index() == 0)
    )
    relabeled = cohort.participants.with_columns(pl.col("label").reverse())
    for modified_cohort in (
        replace(cohort, recordings=replace(cohort.recordings, fixations=modified_fixations)),
        replace(cohort, participants=relabeled),
    ):
        fit_calls.clear()
        assert not predict_held_out(modified_cohort).equals(expected)
        assert len(fit_calls) == 5


@pytest.mark.parametrize("kind", ["jobs", "prepared"])
def test_corrupt_cache_entry_is_rebuilt(kind):
    cohort = build_fixation_cohort(effect=1)
    expected = predict_held_out(cohort)
    files = sorted((cache.get_cache().directory / kind).glob("*/*.*"))
    for index, path in enumerate(files[::2]):
        path.unlink() if index % 2 else path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    assert predict_held_out(cohort).equals(expected)
    assert all(map(cache.is_valid_entry, cache.get_cache().list_entries()))


def test_clear_cache_preserves_unrelated_files():
    predict_held_out(build_fixation_cohort())
    user_file = cache.get_cache().directory / "jobs" / "user" / "notes.txt"
    user_file.parent.mkdir()
    user_file.write_text("user")
    gazefold.clear_cache()
    assert [path for path in cache.get_cache().directory.rglob("*") if path.is_file()] == [user_file]


def test_killed_run_resumes_and_concurrent_runs_share_the_cache(small_study, expected_predictions, tmp_path):
    def start_run(output_directory):
        return subprocess.Popen([sys.executable, "-c", RUN_SCRIPT, small_study, tmp_path / output_directory])

    with start_run("a") as killed_run:
        wait_until(list_cached_jobs, killed_run)
        time.sleep(np.random.default_rng(0).uniform(0, 0.5))
        killed_run.kill()
    modification_times = {job: job.stat().st_mtime_ns for job in list_cached_jobs()}
    assert not (tmp_path / "a" / "predictions.csv").exists()

    assert [run.wait() for run in [start_run("a"), start_run("b")]] == [0, 0]
    assert [(tmp_path / output_directory / "predictions.csv").read_bytes() for output_directory in "ab"] == [
        expected_predictions
    ] * 2
    assert modification_times == {job: job.stat().st_mtime_ns for job in modification_times}
    assert not list((tmp_path / "a").glob(".unfinished-*"))


def test_parallel_predictions_equal_serial_predictions(monkeypatch):
    cohort = build_fixation_cohort(effect=1)
    serial_predictions = predict_held_out(cohort)
    gazefold.clear_cache()
    monkeypatch.setattr("gazefold.evaluation.runner._MIN_PARALLEL_RUNTIME_S", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert predict_held_out(cohort).equals(serial_predictions)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_dask_run_completes_after_worker_is_killed(small_study, expected_predictions, tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster:
        arguments = [
            sys.executable,
            "-c",
            RUN_SCRIPT,
            small_study,
            tmp_path / "out",
            cluster.scheduler_address,
        ]
        with subprocess.Popen(arguments) as run:
            wait_until(list_cached_jobs, run)
            psutil.Process(cluster.workers[0].pid).kill()
            completed_job_count = len(list_cached_jobs())
        assert cluster.scheduler.n_tasks >= 10 > completed_job_count
    assert run.returncode == 0
    assert (tmp_path / "out" / "predictions.csv").read_bytes() == expected_predictions


def test_worker_restart_loses_no_job():
    script = "print(sorted(backends.map_in_processes(slow_method.allocate_memory, range(7), 2)))"
    imports = "import slow_method; from gazefold.evaluation import backends"
    command = [sys.executable, "-W", "error::UserWarning", "-c", f"{imports}; {script}"]
    assert subprocess.check_output(command, text=True, timeout=120).strip() == str(list(range(7)))
