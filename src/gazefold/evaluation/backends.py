"""Execution backends: local worker processes and a Dask cluster."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import joblib
import psutil
from threadpoolctl import threadpool_limits
lazy import torch
lazy from distributed import Client, Future, wait

from gazefold._utils.cache import Cache, compute_code_version, get_cache, use_cache
from gazefold._utils.progress import hide_progress
from gazefold._utils.workers import configure_worker
from gazefold.exceptions import InputError, require_extra
from gazefold.methods.base import Method

_logger = logging.getLogger(__name__)

_MAX_MEMORY_FRACTION = 0.7
_CONNECT_TIMEOUT_S = 10
_WORKER_POLL_INTERVAL_S = 5
# A fit sets process-wide seeds and thread limits, so a multithreaded Dask worker runs one at a time.
_fit_lock = threading.Lock()


def compute_local_capacity(method: Method, job_count: int) -> tuple[int, int]:
    """Return the number of concurrent fits and the threads for each, within the CPU and memory limits."""
    core_count = joblib.cpu_count()
    if method.uses_torch and _uses_accelerator(method.device):
        return 1, core_count
    memory_limit_gb = psutil.virtual_memory().total * _MAX_MEMORY_FRACTION / 2**30
    worker_count = max(1, min(core_count, job_count, int(memory_limit_gb / method.memory_gb)))
    return worker_count, core_count // worker_count if method.uses_torch else 1


def _uses_accelerator(device: str) -> bool:
    require_extra("networks", "torch")
    return device != "cpu" and torch.accelerator.is_available()


@contextmanager
def limit_threads(thread_count: int, uses_torch: bool) -> Iterator[None]:
    """Limit the BLAS and OpenMP thread pools, and PyTorch's if `uses_torch`."""
    with ExitStack() as stack:
        if uses_torch:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count)
        stack.enter_context(threadpool_limits(thread_count))
        yield


def map_in_processes[T, R](task: Callable[[T], R], inputs: Sequence[T], worker_count: int) -> Iterator[R]:
    """Yield `task(item)` for each input from worker processes, in order of completion."""
    parallel = joblib.Parallel(worker_count, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    parent_pid, cache = os.getpid(), get_cache()
    with warnings.catch_warnings():
        # joblib restarts a worker whose memory has grown. Under `-W error`, its warning deadlocks the pool.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield from parallel(joblib.delayed(_run_in_process)(task, item, parent_pid, cache) for item in inputs)


def _run_in_process[T, R](task: Callable[[T], R], item: T, parent_pid: int, cache: Cache) -> R:
    if os.getpid() != parent_pid:
        configure_worker(parent_pid)
    with use_cache(cache):
        return task(item)


class DaskCluster:
    """The workers of a Dask scheduler. They need the same gazefold version and cache directory."""

    def __init__(self, address: str) -> None:
        require_extra("cluster", "distributed")
        self.address = address
        self._connect_client().close()

    def _connect_client(self) -> Client:
        try:
            return Client(self.address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f'Cannot connect to a Dask scheduler at "{self.address}": {error}') from None

    def map_tasks[T, R](self, task: Callable[[T], R], inputs: Sequence[T]) -> Iterator[R]:
        """Yield `task(item)` in order of completion. The scheduler reassigns a failed worker's tasks."""
        cache = get_cache()
        cache.directory.mkdir(parents=True, exist_ok=True)
        with self._connect_client() as client:
            futures = [
                client.submit(_run_on_cluster, task, _Opaque(item), compute_code_version(), cache, pure=False)
                for item in inputs
            ]
            for future in self._iter_completed(client, set(futures)):
                yield future.result()

    def _iter_completed(self, client: Client, pending: set[Future]) -> Iterator[Future]:
        """Yield futures as they complete, and log each period in which the scheduler has no workers."""
        had_workers = True
        while pending:
            try:
                with client.as_current():
                    completed, pending = wait(pending, _WORKER_POLL_INTERVAL_S, "FIRST_COMPLETED")
            except TimeoutError:
                has_workers = bool(client.nthreads())
                if had_workers and not has_workers:
                    _logger.warning(
                        'The Dask scheduler at "%s" has no workers. Waiting for one to start; '
                        "finished jobs are cached, so the run can be interrupted and resumed.",
                        self.address,
                    )
                had_workers = has_workers
            else:
                had_workers = True
                yield from completed


class _Opaque[T]:
    """Prevents Dask from traversing a job's thousands of arrays in search of futures."""

    def __init__(self, item: T) -> None:
        self.item = item


def _run_on_cluster[T, R](task: Callable[[T], R], argument: _Opaque[T], code_version: str, cache: Cache) -> R:
    if compute_code_version() != code_version:
        raise InputError(
            "A Dask worker has a different version of gazefold or its libraries. "
            "Install the same versions on the client and on every worker."
        )
    if not cache.directory.is_dir():
        raise InputError(
            f"A Dask worker cannot access the cache directory {cache.directory}. "
            "Set GAZEFOLD_CACHE to a directory on a shared file system."
        )
    hide_progress()
    with _fit_lock, use_cache(cache):
        return task(argument.item)
