"""Scheduling of jobs on an execution backend, with caching of their results."""

import copy
import itertools
import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from operator import methodcaller
from pathlib import Path

import polars as pl

from gazefold._utils.cache import compute_cache_key, get_cache
from gazefold._utils.progress import track_progress
from gazefold._utils.workers import get_process_count, map_tasks
from gazefold.evaluation.backends import DaskCluster, compute_local_capacity, limit_threads, map_in_processes
from gazefold.evaluation.jobs import TIMINGS, JobResult, Runnable
from gazefold.methods.base import Method
from gazefold.methods.preparation import get_device_identity

# Minimum estimated runtime, in seconds, for starting worker processes.
_MIN_PARALLEL_RUNTIME_S = 6.0
_BATCHES_PER_WORKER = 4
_SHARED_BATCH_SIZE = 5
_CACHE_KIND = "jobs"
_RUN_JOB = methodcaller("run")


class JobRunner:
    """Runs jobs on the local CPU cores, or on the workers of the Dask scheduler at `scheduler`."""

    def __init__(self, scheduler: str | None = None) -> None:
        self._cluster = DaskCluster(scheduler) if scheduler else None

    def get_device_identity(self, method: Method) -> str:
        """Identify the arithmetic of the machines that fit `method`."""
        if self._cluster and method.uses_torch:
            [identity] = self._cluster.map_tasks(get_device_identity, [method])
            return identity
        return get_device_identity(method)

    def configure_for_preparation(self, method: Method) -> Method:
        """Return the method that prepares data on this machine, which need not have the workers' GPU."""
        if not self._cluster or method.device == "cpu":
            return method
        local_method = copy.copy(method)
        local_method.device = "auto"
        return local_method

    def run(self, jobs: Sequence[Runnable], description: str) -> list[JobResult]:
        """Return the results in order. Each is cached on arrival, so an interrupted run can resume."""
        keys = [job.compute_cache_key() for job in jobs]
        device = self.get_device_identity(jobs[0].method) if any(keys) else None
        results = {
            index: result
            for index, key in enumerate(keys)
            if key and (result := _read_result(compute_cache_key(key, device)))
        }
        pending_indices = [index for index in range(len(jobs)) if index not in results]
        completed_jobs = self._execute_jobs(jobs, pending_indices)
        for index, result in track_progress(completed_jobs, description, len(pending_indices)):
            results[index] = result
            if key := keys[index]:
                # The workers of a cluster can differ, so the key names the device that ran the job.
                result_key = compute_cache_key(key, result[TIMINGS]["device"].item())
                get_cache().get_or_create(_CACHE_KIND, result_key, partial(_write_result, result))
        return [results[index] for index in range(len(jobs))]

    def _execute_jobs(self, jobs: Sequence[Runnable], indices: list[int]) -> Iterator[tuple[int, JobResult]]:
        if not indices:
            return
        # Cached jobs count too, because a network's floating-point sums depend on the thread count.
        worker_count, thread_count = compute_local_capacity(jobs[0].method, len(jobs))
        if not self._cluster:
            indices = yield from _run_without_start_up(jobs, indices, worker_count, thread_count)
        if not indices:
            return
        batch_size = (
            math.ceil(len(indices) / (worker_count * _BATCHES_PER_WORKER)) if jobs[0].is_trivial else 1
        )
        batches = [
            {index: jobs[index] for index in batch_indices}
            for batch_indices in itertools.batched(indices, batch_size, strict=False)
        ]
        if self._cluster:
            batch_results = self._cluster.map_tasks(partial(_run_batch, thread_count=1), batches)
        else:
            task = partial(_run_batch, thread_count=thread_count)
            batch_results = map_in_processes(task, batches, worker_count)
        yield from itertools.chain.from_iterable(batch_results)


def _run_without_start_up(
    jobs: Sequence[Runnable], indices: list[int], worker_count: int, thread_count: int
) -> Generator[tuple[int, JobResult], None, list[int]]:
    """Yield results from the running processes until new ones would be faster. Return the other indices."""
    method = jobs[0].method
    if method.uses_torch and worker_count > 1 and len(indices) > 1 and not method.cheap:
        return indices
    process_count = get_process_count() if method.cheap else 1
    batch_size = _SHARED_BATCH_SIZE if jobs[0].is_trivial else 1
    results = map_tasks(_RUN_JOB, [jobs[index] for index in indices], batch_size, allow_workers=method.cheap)
    with limit_threads(thread_count, method.uses_torch), closing(results):
        timestamps = [time.perf_counter()]
        for position, result in enumerate(results):
            timestamps.append(time.perf_counter())
            yield indices[position], result
            # The runtime of the first job includes imports, so it counts only if it is long.
            job_s = (timestamps[-1] - timestamps[1]) / position if position else timestamps[1] - timestamps[0]
            is_representative = position > 0 or job_s > _MIN_PARALLEL_RUNTIME_S
            remaining_indices = indices[position + 1 :]
            can_parallelize = worker_count > process_count and len(remaining_indices) > 1
            if (
                is_representative
                and can_parallelize
                and job_s * len(remaining_indices) > _MIN_PARALLEL_RUNTIME_S
            ):
                return remaining_indices
    return []


def _run_batch(jobs: dict[int, Runnable], thread_count: int) -> list[tuple[int, JobResult]]:
    with limit_threads(thread_count, any(job.method.uses_torch for job in jobs.values())):
        return [(index, job.run()) for index, job in jobs.items()]


def _write_result(result: JobResult, directory: Path) -> None:
    for name, table in result.items():
        table.write_parquet(directory / f"{name}.parquet")


def _read_result(key: str) -> JobResult | None:
    if (directory := get_cache().find_entry(_CACHE_KIND, key)) is None:
        return None
    return {path.stem: pl.read_parquet(path.read_bytes()) for path in sorted(directory.glob("*.parquet"))}
