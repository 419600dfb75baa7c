"""Working on a table's columns side by side."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from densemeans.engine.threads import map_tasks

T = TypeVar("T")
R = TypeVar("R")

# With fewer rows the time goes to Python rather than to NumPy and Arrow, and threads only queue.
MIN_THREADED_ROWS = 20_000


def each(work: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """Apply ``work`` to each item, on threads if the table has enough ``rows`` to gain."""
    n_jobs = None if rows >= MIN_THREADED_ROWS else 1
    return map_tasks(lambda place: work(items[place]), len(items), n_jobs)
