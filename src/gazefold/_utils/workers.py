"""Worker processes that share the short tasks of a command, such as reading a file or saving a plot.

The workers import their modules while the command does, and receive tasks only when they are ready. A
command therefore never waits for their start-up. Outside `use_workers`, every task runs in the caller.
"""

import atexit
import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import batched
from queue import SimpleQueue

lazy import cloudpickle
lazy import psutil

lazy from gazefold._utils.cache import Cache, get_cache, use_cache
lazy from gazefold._utils.progress import hide_progress

# Each worker takes about 0.2 GB, and the serial part of a command limits the gain from more.
_MAX_WORKER_COUNT = 3
_COLLECTION_THRESHOLD = 50_000
_SWITCH_INTERVAL_S = 0.0005
_THREAD_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class _Pool:
    """Worker processes, with one thread for each that sends it tasks and waits for their results."""

    def __init__(self, worker_count: int, module_names: Sequence[str]) -> None:
        context = multiprocessing.get_context("spawn")
        self.workers = [ProcessPoolExecutor(1, context) for _ in range(worker_count)]
        self._threads = ThreadPoolExecutor(worker_count)
        self._idle_workers: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
        for worker in self.workers:
            self._threads.submit(self._call_worker, worker, _initialize_worker, os.getpid(), module_names)

    def submit_batch(self, pickled_task: bytes, batch: Sequence) -> Future[list]:
        return self._threads.submit(self._run_batch, pickled_task, batch, get_cache())

    def stop_workers(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self.workers:
            worker.kill_workers()

    def _run_batch(self, pickled_task: bytes, batch: Sequence, cache: Cache) -> list:
        pickled_batch, worker = cloudpickle.dumps(batch), self._idle_workers.get()
        return self._call_worker(worker, _run_in_worker, pickled_task, pickled_batch, cache)

    def _call_worker[R](
        self, worker: ProcessPoolExecutor, function: Callable[..., R], *arguments: object
    ) -> R:
        try:
            return worker.submit(function, *arguments).result()
        finally:
            self._idle_workers.put(worker)


_active_pool: ContextVar[_Pool | None] = ContextVar("active_pool", default=None)


@contextmanager
def use_workers(*module_names: str) -> Iterator[None]:
    """Start a worker for each further CPU core, which imports `module_names`.

    Each worker also imports `__main__`, so only the command line can call this.
    """
    _reduce_garbage_collection()
    if not (worker_count := min((os.process_cpu_count() or 1) - 1, _MAX_WORKER_COUNT)):
        yield
        return
    # The threads that feed the workers must take the GIL several times for each task.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    pool = _Pool(worker_count, module_names)
    try:
        with _active_pool.set(pool):
            yield
    finally:
        pool.stop_workers()


def _reduce_garbage_collection() -> None:
    """Collect cycles less often in this process. Most of its objects belong to modules, and never die."""
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    # PyTorch imports Triton, whose bindings print a leak report at exit unless their cycles are collected.
    if "triton" not in sys.modules:
        gc.freeze()


def get_process_count() -> int:
    """Return the number of processes that share the tasks of `map_tasks`."""
    return 1 + len(pool.workers) if (pool := _active_pool.get()) else 1


def map_tasks[T, R](
    task: Callable[[T], R], items: Iterable[T], batch_size: int = 1, *, allow_workers: bool = True
) -> Generator[R]:
    """Yield `task(item)` in order. Each batch of `batch_size` items goes to whichever process is idle.

    The workers begin at once, and the calling process joins them when it iterates over the results.
    A result must not depend on the process that computes it, and `task` must not modify its item.
    """
    if not allow_workers or (pool := _active_pool.get()) is None:
        return (task(item) for item in items)
    pickled_task, batches = cloudpickle.dumps(task), batched(items, batch_size, strict=False)
    return _collect_results(task, deque((pool.submit_batch(pickled_task, batch), batch) for batch in batches))


def _collect_results[T, R](
    task: Callable[[T], R], submitted: deque[tuple[Future[list[R]], Sequence[T]]]
) -> Generator[R]:
    """Yield results in order. While the next one is missing, run the first batch that no worker has begun."""
    started: deque[Future[list[R]]] = deque()
    try:
        while submitted or started:
            if started and (started[0].done() or not submitted):
                yield from started.popleft().result()
                continue
            future, batch = submitted.popleft()
            if future.cancel():
                future = Future()
                try:
                    future.set_result(list(map(task, batch)))
                except Exception as error:  # an earlier item's error takes precedence
                    future.set_exception(error)
            started.append(future)
    finally:
        # After an error, the caller deletes the directories to which running tasks still write.
        wait([*started, *(future for future, _ in submitted if not future.cancel())])


def _initialize_worker(parent_pid: int, module_names: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command handles Ctrl+C, and stops its workers
    configure_worker(parent_pid)
    os.environ.update(dict.fromkeys(_THREAD_LIMIT_VARIABLES, "1"))
    _reduce_garbage_collection()
    for name in module_names:
        importlib.import_module(name)


@lru_cache(maxsize=1)
def configure_worker(parent_pid: int) -> None:
    """Hide this process's progress bars, and end it with its parent, which may be killed."""
    hide_progress()
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent_pid).wait()
    os._exit(1)


def _run_in_worker(pickled_task: bytes, pickled_batch: bytes, cache: Cache) -> list:
    with use_cache(cache):
        return list(map(_load_task(pickled_task), cloudpickle.loads(pickled_batch)))


@lru_cache(maxsize=1)
def _load_task(pickled_task: bytes) -> Callable:
    """Unpickle a task, which may contain a model, once for all of its batches."""
    return cloudpickle.loads(pickled_task)
