"""Running tasks on threads, with results that do not depend on how many threads there are."""

import operator
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from densemeans.errors import InputError, plain_interrupts

T = TypeVar("T")
# The failures so far of each fold that this thread is working for. An interruption has the key -1.
_failures: ContextVar[tuple[dict[int, BaseException], ...]] = ContextVar("failures", default=())


def stop_if_interrupted() -> None:
    """End a long task if the thread that waits for it has been interrupted, as by Ctrl-C."""
    if any(-1 in failures for failures in _failures.get()):
        raise KeyboardInterrupt


@cache
def _cores() -> int:
    from joblib import cpu_count  # It heeds affinity and a container's quota.

    return cpu_count()


@cache
def _openmp() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp").lib_controllers


def _default_count() -> int:
    """Ask scikit-learn's OpenMP, which heeds `threadpool_limits`.

    It read ``OMP_NUM_THREADS`` on loading. The variable itself is no guide later on: Dask sets it
    to 1 for its workers, and leaves it so.
    """
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    most = int(given) if given.isdigit() and int(given) > 0 else _cores()
    if "sklearn.base" not in sys.modules or not _openmp():
        return most
    count = min(library.num_threads for library in _openmp())
    return min(count, max(most, _cores()))


def thread_count(n_jobs: int | None) -> int:
    """The threads to use: ``None`` is as many as scikit-learn would, and -2 all cores but one."""
    if n_jobs is None:
        return _default_count()
    if n_jobs == 0:
        raise InputError("n_jobs=0 means no threads; use None for every core, or a count")
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(256, "densemeans")  # Threads start only as they are needed.


def fold_tasks(
    task: Callable[[int], T],
    n_tasks: int,
    n_jobs: int | None,
    combine: Callable[[Any, T], Any] | None = None,
    start: Any = None,
) -> Any:
    """Run ``task(0)`` to ``task(n_tasks - 1)``, and fold their results in that order.

    The fold begins with ``start``, or else with the first result. The calling thread works too,
    so it sees Ctrl-C after its current task. Of several failures, the earliest task's is raised.
    """
    tickets = iter(range(n_tasks))
    waiting: dict[int, T] = {}
    failures: dict[int, BaseException] = {}
    drawing, folding = threading.Lock(), threading.Lock()
    folded, result = 0, start

    def draw() -> int:
        with drawing:  # Without the GIL, an iterator can give two threads the same number.
            return next(tickets, -1)

    def work() -> None:
        nonlocal folded, result
        index, token = -1, _failures.set((*_failures.get(), failures))
        try:
            while not failures and (index := draw()) >= 0:
                with plain_interrupts():
                    waiting[index] = task(index)
                with folding:
                    while folded in waiting:
                        part = waiting.pop(folded)
                        if combine is not None:
                            result = part if result is None else combine(result, part)
                        folded += 1
        except BaseException as error:
            failures.setdefault(index if isinstance(error, Exception) else -1, error)
        finally:
            _failures.reset(token)

    n_helpers = min(thread_count(n_jobs), n_tasks) - 1 if n_tasks > 1 else 0
    # A helper holds its lock while it works. One that starts after the wait finds no tasks left.
    helping = [threading.Lock() for _ in range(n_helpers)]
    with suppress(RuntimeError):  # No thread can start, for want of memory or as Python exits.
        for lock in helping:
            _pool(os.getpid()).submit(_holding, lock, work)
    work()
    try:
        for lock in helping:
            with lock:
                pass
    except BaseException as interruption:
        failures[-1] = interruption
    if failures:
        raise failures[min(failures)]
    return result


def _holding(lock: AbstractContextManager[Any], work: Callable[[], None]) -> None:
    with lock:
        work()


def map_tasks(task: Callable[[int], T], n_tasks: int, n_jobs: int | None) -> list[T]:
    """The results of ``task(0)`` to ``task(n_tasks - 1)``."""
    return fold_tasks(lambda at: [task(at)], n_tasks, n_jobs, operator.iadd, [])
