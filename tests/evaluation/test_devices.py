"""Devices in cache keys, and clusters whose workers differ from the submitting machine."""

import threading

import pytest
import torch
from builders import build_fixation_cohort, create_quick_method
from distributed import LocalCluster

from gazefold._utils.cache import get_cache, use_temporary_cache
from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation import backends
from gazefold.evaluation.cross_validation import cross_validate_method
from gazefold.evaluation.runner import JobRunner
from gazefold.methods._torch import devices

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def cross_validate_probe(device, runner):
    cohort = build_fixation_cohort(3, 3, trials=1)
    splits = make_outer_splits(cohort, EvaluationConfig(folds=2, repeats=1))
    return cross_validate_method(create_quick_method("vit-b16", device), cohort, splits, runner).held_out


def create_thread_cluster(worker_count):
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    return LocalCluster(n_workers=worker_count, processes=False, protocol="tcp", silence_logs=50, **options)


def test_results_of_another_precision_are_not_reused(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    entry_counts = []
    with use_temporary_cache():
        for dtype in (torch.float32, torch.float32, torch.bfloat16):
            monkeypatch.setattr(devices, "get_autocast_dtype", lambda device, dtype=dtype: dtype)
            cross_validate_probe("cpu", JobRunner())
            entry_counts.append(len(get_cache().list_entries()))
    assert entry_counts == [6 + 2, 6 + 2, 2 * (6 + 2)]


def test_submitting_machine_needs_no_gpu(monkeypatch):
    def resolve_cuda_on_workers_only(name):
        assert name != "cuda" or threading.current_thread() is not threading.main_thread()
        return torch.device("cpu")

    monkeypatch.setattr("gazefold.methods.glcf.method.resolve_device", resolve_cuda_on_workers_only)
    monkeypatch.setattr(devices, "resolve_device", resolve_cuda_on_workers_only)
    monkeypatch.setattr(backends, "hide_progress", lambda: None)
    with use_temporary_cache(), create_thread_cluster(1) as cluster:
        assert cross_validate_probe("cuda", JobRunner(cluster.scheduler_address)).participants.height == 6


def test_scheduler_without_workers_is_reported(monkeypatch):
    monkeypatch.setattr(backends, "_WORKER_POLL_INTERVAL_S", 0.05)
    monkeypatch.setattr(backends, "hide_progress", lambda: None)
    messages = []
    with create_thread_cluster(0) as cluster:
        monkeypatch.setattr(
            backends._logger, "warning", lambda message, address: messages.append(message) or cluster.scale(1)
        )
        assert list(backends.DaskCluster(cluster.scheduler_address).map_tasks(abs, [-1])) == [1]
    assert ["has no workers" in message for message in messages] == [True]
