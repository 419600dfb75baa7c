"""The runner for Dask: rows stay on the workers, and only partial results travel.

Importing this module does not import Dask.
"""

import copy
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any, Self

import numpy as np

from densemeans.engine.rows import Array, Rows, State, block_bounds, make_block
from densemeans.errors import InputError, InputTypeError

# A task costs about a millisecond, so chunks are joined until a pass over one takes longer.
_PARTITION_BYTES = 2**25
# Partial results are combined in groups of this size, on the workers.
_FAN_IN = 8


def is_dask(X: Any) -> bool:
    """Whether ``X`` is a Dask array, DataFrame or Series."""
    # The objects of xarray have Dask's methods too, whatever they hold.
    return hasattr(type(X), "__dask_graph__") and not type(X).__module__.startswith("xarray")


def is_dask_array(X: Any) -> bool:
    """Whether ``X`` is a Dask array. Its class is asked, since a frame's columns are attributes."""
    return hasattr(type(X), "numblocks")


def row_chunks(X: Any) -> list[Any]:
    """A Dask collection as delayed pieces of whole rows, in order."""
    if is_dask_array(X):
        X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
        return list(X.to_delayed().ravel())
    return list(X.to_delayed())


def dense(chunk: Any) -> Any:
    """A chunk that is a NumPy array or a DataFrame. Dask may not know its chunks' type itself."""
    if not isinstance(chunk, np.ndarray) and not hasattr(type(chunk), "iloc"):
        raise InputTypeError(
            f"X has chunks of the type {type(chunk).__name__}; make them dense NumPy arrays"
        )
    return chunk


def _length(chunk: Any) -> int:
    return len(dense(chunk))


def join_chunks(pieces: list[Any], lengths: Any, example: Array) -> Any:
    """Delayed arrays like ``example`` as one lazy array. An unknown length is NaN."""
    import dask.array as da

    shaped = zip(pieces, lengths, strict=True)
    return da.concatenate(
        [da.from_delayed(piece, (n, *example.shape[1:]), meta=example[:0]) for piece, n in shaped]
    )


class DaskRows(Rows):
    """Rows held by Dask's workers, in partitions of several blocks."""

    n_jobs = None  # For work on samples, which stays on the driver.

    def __init__(
        self,
        X: Any,
        weights: Any,
        dtype: np.dtype[Any],
        convert: Callable[[Any, Any, int], tuple[Array, Array | None]],
    ) -> None:
        """``convert(chunk, its weights, its first row's number)`` checks and converts a chunk."""
        import dask

        chunks = dask.persist(*row_chunks(X))
        self._given = dask.compute(*map(dask.delayed(_length), chunks))
        self.n_rows, self.n_columns, self.dtype = sum(self._given), X.shape[1], dtype
        if self.n_rows == 0:
            raise InputError("X has no rows (0 samples); give at least one")
        starts = [0, *accumulate(self._given)]
        if weights is None:
            weights = [None] * len(chunks)
        else:
            weights = row_chunks(lazy_weights(weights, self._given))
        pieces = [
            dask.delayed(convert)(*piece) for piece in zip(chunks, weights, starts, strict=False)
        ]
        groups = _groups(self._given, _PARTITION_BYTES // (self.n_columns * dtype.itemsize))
        self._lengths = [sum(self._given[at] for at in group) for group in groups]
        self._partitions = dask.persist(
            *(
                dask.delayed(_cut)([pieces[at] for at in group], starts[group[0]], dtype)
                for group in groups
            )
        )
        self._results: Any = [None] * len(groups)

    def fold(
        self,
        step: Callable[..., Any],
        *params: Any,
        combine: Callable[[Any, Any], Any] | None = None,
    ) -> Any:
        import dask

        job = dask.delayed(_Job(step, copy.deepcopy(params), combine), pure=False, traverse=False)
        results = [
            dask.delayed(_run)(job, blocks, before)
            for blocks, before in zip(self._partitions, self._results, strict=True)
        ]
        partials = [dask.delayed(operator.getitem)(result, 0) for result in results]
        while len(partials) > 1:
            groups = (partials[at : at + _FAN_IN] for at in range(0, len(partials), _FAN_IN))
            partials = [dask.delayed(_combine)(combine, group) for group in groups]
        with warnings.catch_warnings():
            # Centres travel in the graph: scattered ones would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            folded, *self._results = dask.persist(partials[0], *results, optimize_graph=False)
        return copy.deepcopy(folded.compute())

    def collect(self, name: str) -> Any:
        import dask

        pieces = dask.persist(*(dask.delayed(_column)(result, name) for result in self._results))
        lazy = join_chunks(list(pieces), self._lengths, pieces[0][:0].compute())
        return lazy.rechunk({0: tuple(self._given)})

    def fresh(self) -> Self:
        twin = copy.copy(self)
        twin._results = [None] * len(self._partitions)
        return twin

    def mapped(self, change: Callable[[Array], Array]) -> Rows:
        import dask

        twin = self.fresh()
        twin._partitions = dask.persist(
            *(dask.delayed(_change)(b, change) for b in self._partitions)
        )
        return twin


@dataclass(frozen=True)
class _Job:
    step: Callable[..., Any]
    params: tuple[Any, ...]
    combine: Callable[[Any, Any], Any] | None


def _run(job: _Job, blocks: list[Any], before: Any) -> tuple[Any, list[State]]:
    # Dask may run a task again after losing a worker, so its inputs must stay as they are.
    states = [{} for _ in blocks] if before is None else copy.deepcopy(before[1])
    partials = (
        job.step(make_block(*block), state, *job.params)
        for block, state in zip(blocks, states, strict=True)
    )
    return reduce(job.combine or _nothing, partials), states


def _combine(combine: Callable[[Any, Any], Any] | None, partials: list[Any]) -> Any:
    return reduce(combine or _nothing, copy.deepcopy(partials))


def _nothing(first: Any, second: Any) -> None:
    return None


def _cut(pieces: list[tuple[Array, Array | None]], start: int, dtype: np.dtype[Any]) -> list[Any]:
    """A partition as the arguments of its blocks."""
    values, weights = (
        parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts)
        for parts in zip(*pieces, strict=True)
    )
    values = np.ascontiguousarray(values, dtype)
    return [
        (values[a:b], None if weights is None else weights[a:b], start + a)
        for a, b in block_bounds(*values.shape)
    ]


def _change(blocks: list[Any], change: Callable[[Array], Array]) -> list[Any]:
    return [(change(values), weights, start) for values, weights, start in blocks]


def _column(result: tuple[Any, list[State]], name: str) -> Array:
    return np.concatenate([state[name] for state in result[1]])


def _groups(lengths: tuple[int, ...], enough: int) -> list[list[int]]:
    """Runs of chunks that are not empty, each of about ``enough`` rows or a single chunk."""
    groups: list[list[int]] = []
    held = enough
    for at, length in enumerate(lengths):
        if length and (not groups or held + length > enough):
            groups.append([])
            held = 0
        if length:
            groups[-1].append(at)
            held += length
    return groups


def lazy_weights(weights: Any, lengths: tuple[int, ...]) -> Any:
    """Weights of any kind as a Dask array in chunks of these lengths."""
    import dask.array as da

    weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else da.asarray(weights)
    if not weights.ndim:
        weights = da.broadcast_to(weights, (sum(lengths),))
    if np.isnan(weights.shape[0]):
        weights = weights.copy().compute_chunk_sizes()
    if weights.shape != (sum(lengths),):
        raise InputError(
            f"sample_weight has shape {weights.shape}; "
            f"give one weight for each of the {sum(lengths)} rows"
        )
    return weights.rechunk((tuple(lengths),))
