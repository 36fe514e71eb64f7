"""Parallel execution: jobs go to a `Pool`, and their results are returned in order.

A pool's workers are threads, a Dask cluster's workers, or forked processes if the program allows those. Each job runs
once, and its exceptions propagate to the caller.
"""

import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Protocol
lazy from concurrent.futures import ProcessPoolExecutor
lazy from multiprocessing import get_context, parent_process

lazy from distributed import Client, KilledWorker
lazy from threadpoolctl import threadpool_limits

from recognizer.errors import RecognizerError, SettingError

_MIN_ITEMS_FOR_THREADS = 4
_MIN_ITEMS_PER_PROCESS = 32
_ITEMS_PER_MESSAGE = 8  # one message costs about a tenth of one word's analysis
_CLUSTER_INSTALL_HINT = 'Run `pip install ".[cluster]"` in the project'
_IMPORT_PROBE = f"{__name__}:Pool"  # the name that a cluster must be able to import

_is_fork_allowed = False
_inherited_batch: tuple[Callable[[Any], Any], Sequence[Any]]  # in a forked worker: the job, and all the items


class Progress(Protocol):
    """Passes results through while it reports progress."""

    def __call__[T](self, results: Iterable[T], total: int, label: str, /) -> Iterable[T]: ...


def ignore_progress[T](results: Iterable[T], total: int, label: str, /) -> Iterable[T]:
    """A `Progress` that reports nothing."""
    return results


def get_core_count() -> int:
    return os.process_cpu_count() or 1


@dataclass(frozen=True)
class Pool:
    """An executor and its worker count. With no executor, jobs run in the calling thread."""

    executor: Executor | None = None
    size: int = 1

    def map[T, R](self, job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield each item's result, in order. The number of pending jobs is bounded, and so is memory."""
        if self.executor is not None:
            # Dask overrides `map` without `buffersize`; the base class's needs `submit` alone.
            return Executor.map(self.executor, job, items, buffersize=3 * self.size)
        return (job(item) for item in items)  # the built-in map would swallow a job's StopIteration


@contextmanager
def open_pool(scheduler: str | None = None, *, threads: int | None = None) -> Iterator[Pool]:
    """Open a pool on the Dask scheduler at this address; without one, a pool of threads, by default one per core."""
    size = threads or get_core_count()
    if scheduler is not None:
        with _open_cluster(scheduler) as pool:
            yield pool
    elif size == 1:
        yield Pool()
    else:
        with ThreadPoolExecutor(size) as executor:
            yield Pool(executor, size)


def map_catching_errors[T, R](
    job: Callable[[T], R], items: Iterable[T], *, scheduler: str | None = None
) -> Iterator[R | RecognizerError]:
    """Run a batch on every core. Yield each item's result, or the `RecognizerError` that it raised, in order.

    The job may run in another process, so it must have no side effects, and its result must be picklable.
    """
    guarded_job, iterator = partial(_call_catching_errors, job), iter(items)
    first = list(islice(iterator, _MIN_ITEMS_FOR_THREADS))
    if scheduler is None and len(first) < _MIN_ITEMS_FOR_THREADS:
        yield from Pool().map(guarded_job, first)
        return

    with threadpool_limits(1):  # BLAS's threads would compete with the pool's
        if scheduler is None and isinstance(items, Sequence) and (size := _choose_process_count(len(items))) > 1:
            yield from _map_in_processes(guarded_job, items, size)
        else:
            with open_pool(scheduler) as pool:
                yield from pool.map(guarded_job, chain(first, iterator))


def allow_forks() -> None:
    """Let `map_catching_errors` run long lists in forked processes. Only the program that owns the process may call it.

    Analysing a word is many short NumPy calls, for which threads contend for the GIL. Batches must then hold no open
    files, whose offsets the processes would share.
    """
    global _is_fork_allowed
    _is_fork_allowed = True


def _call_catching_errors[T, R](job: Callable[[T], R], item: T) -> R | RecognizerError:
    try:
        return job(item)
    except RecognizerError as error:
        return error.with_traceback(None)


def _choose_process_count(n_items: int) -> int:
    # A forked child inherits other threads' held locks, and macOS's system libraries are not fork-safe.
    is_fork_safe = _is_fork_allowed and sys.platform == "linux" and threading.active_count() == 1
    return min(get_core_count(), n_items // _MIN_ITEMS_PER_PROCESS) if is_fork_safe else 0


def _map_in_processes[T, R](job: Callable[[T], R], items: Sequence[T], size: int) -> Iterator[R]:
    yield job(items[0])  # loads and compiles, once for all workers
    try:
        with ProcessPoolExecutor(size, get_context("fork"), _initialize_worker, (job, items)) as executor:
            for results in Pool(executor, size).map(_run_inherited_chunk, range(1, len(items), _ITEMS_PER_MESSAGE)):
                yield from results
    except BrokenExecutor as error:
        raise RecognizerError(
            "A worker process died, as when memory runs out. Close other programs, or give fewer files at once."
        ) from error


def _initialize_worker(job: Callable[[Any], Any], items: Sequence[Any]) -> None:
    def exit_with_parent(parent: Any) -> None:
        parent.join()
        os._exit(1)

    global _inherited_batch
    _inherited_batch = job, items
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=exit_with_parent, args=[parent_process()], daemon=True).start()


def _run_inherited_chunk(first: int) -> list[Any]:
    job, items = _inherited_batch
    return [job(item) for item in items[first : first + _ITEMS_PER_MESSAGE]]


@contextmanager
def _open_cluster(scheduler: str) -> Iterator[Pool]:
    try:
        client = Client(scheduler, timeout=5, set_as_default=False)
    except ImportError as error:
        raise SettingError(f"A scheduler needs Dask. {_CLUSTER_INSTALL_HINT}.") from error
    except (OSError, ValueError) as error:
        raise SettingError(f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError as error:
            raise SettingError(f"The scheduler at {scheduler} has no workers. Start one with `dask worker`.") from error
        # The scheduler unpickles each job, so it needs the package as much as the workers do.
        for node_name, run in (
            ("The Dask scheduler", client.run_on_scheduler),
            ("A worker of the scheduler", client.run),
        ):
            try:
                run(pkgutil.resolve_name, _IMPORT_PROBE)
            except (ImportError, AttributeError) as error:
                raise SettingError(
                    f"{node_name} at {scheduler} lacks this version of the package. {_CLUSTER_INSTALL_HINT} there."
                ) from error
        try:
            yield Pool(client.get_executor(pure=False, retries=0), sum(client.nthreads().values()))
        except KilledWorker as error:
            raise RecognizerError(
                f"Workers of the scheduler at {scheduler} died, as when memory runs out. See their logs."
            ) from error
