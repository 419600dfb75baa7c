"""Fitting and labelling a table on Dask's workers, which need not share this machine's disk."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from densemeans import __version__
from densemeans.engine.dask_runner import join_chunks
from densemeans.engine.files import FileArray
from densemeans.engine.filled import packed, unpacked_lazily
from densemeans.errors import Argument, InputError
from densemeans.tables.schema.frames import TypedBlock
from densemeans.tables.writing import Added
from densemeans.workflows.labels import Labeller, Results

_CONNECT_SECONDS, _WORKER_SECONDS = 4, 10
# How often the rows are sent, if workers that hold some keep dying.
_ATTEMPTS = 3
# Results come back in pieces of this many values, and this many blocks are out at once.
_FETCHED_CELLS, _BLOCKS_OUT = 2**22, 8


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at ``address``, whose workers have this version of densemeans."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError(
            Argument("scheduler"), " needs Dask: pip install 'densemeans[dask]'"
        ) from error
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL)  # It would print the tracebacks of faults that are raised too.
    try:
        with _client(Client, address) as client:
            _check_workers(client, address)
            try:
                yield client
            except (CancelledError, KilledWorker, ConnectionError) as error:
                if isinstance(error, BrokenPipeError):
                    raise
                raise _lost(address) from error
            except Exception as error:
                if client.status == "running" or isinstance(error, InputError):
                    raise
                raise _lost(address) from error
    finally:
        log.setLevel(level)


def fit_on_workers(
    client: Any, estimator: Any, parts: Callable[[], Iterable[np.ndarray]]
) -> Results:
    """Send the blocks that ``parts()`` yields one by one, fit, and bring the results to disk."""
    from distributed import KilledWorker

    for attempt in range(1, _ATTEMPTS + 1):
        try:
            results = Results.of(estimator.fit(_upload(client, parts())))
            degrees = results.kind and _download(results.degrees)
            return replace(results, labels=_download(results.labels), degrees=degrees)
        except (CancelledError, KilledWorker, OSError):
            # Rows that were sent die with their worker, and only this machine has them.
            if attempt == _ATTEMPTS or client.status != "running":
                raise
            _check_workers(client, client.scheduler.address)
    raise AssertionError("the last attempt returns or raises")


def label_on_workers(
    client: Any, labeller: Labeller, blocks: Iterable[TypedBlock]
) -> Iterator[tuple[TypedBlock, Added]]:
    """As `Labeller.label`, with a few blocks at a time on the workers."""
    # Sent as tasks, which the scheduler can run again if a worker dies.
    model = client.submit(_same, labeller, pure=False)
    out: deque[tuple[TypedBlock, Any]] = deque()
    for block in blocks:
        out.append((block, client.submit(Labeller.__call__, model, block.frame, pure=False)))
        if len(out) == _BLOCKS_OUT:
            first, added = out.popleft()
            yield first, added.result()
    yield from ((block, added.result()) for block, added in out)


def _client(kind: Any, address: str) -> Any:
    try:
        return kind(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address}; check that it runs, and give the "
            "address that `dask scheduler` prints, as in tcp://HOST:8786"
        ) from error


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"the scheduler has no workers; start some with `dask worker {address}`"
        ) from error
    # A lambda travels by value, so it runs even where densemeans is missing.
    versions = client.run(lambda: __import__("densemeans").__version__, on_error="return")
    for worker, version in versions.items():
        if version != __version__ and not isinstance(version, OSError):
            raise InputError(
                f"the worker {worker} lacks densemeans {__version__}; install it there"
            )


def _lost(address: str) -> InputError:
    return InputError(
        f"the scheduler at {address} went away, or its workers keep dying; check their logs, "
        "and that their memory holds twice the prepared table"
    )


def _upload(client: Any, parts: Iterable[np.ndarray]) -> Any:
    from dask import delayed

    pieces, lengths = [], []
    for part in parts:
        pieces.append(delayed(client.scatter(pack := packed(part), hash=False)))
        lengths.append(len(part))
    return unpacked_lazily(join_chunks(pieces, lengths, pack))


def _download(lazy: Any) -> FileArray:
    step = max(_FETCHED_CELLS // int(np.prod(lazy.shape[1:])), 1)
    edges = [*range(0, len(lazy), step), len(lazy)]
    return FileArray(np.asarray(lazy[start:stop]) for start, stop in pairwise(edges))


def _same(value: Any) -> Any:
    return value
