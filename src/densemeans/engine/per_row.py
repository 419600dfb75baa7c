"""Working on arrays that have an entry per row, whether in memory, on disk or in Dask."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from densemeans.engine.dask_runner import is_dask, join_chunks, row_chunks
from densemeans.engine.files import FileArray
from densemeans.engine.rows import Array

_PIECE_CELLS = 2**20


def map_rows(function: Callable[..., Array], *arrays: Any) -> Any:
    """``function(*arrays)``, which treats each row alone, kept where the first array is."""
    first = arrays[0]
    if is_dask(first):
        example = function(*(np.zeros((0, *array.shape[1:]), array.dtype) for array in arrays))
        # Left lazy, it would not keep the arrays that it comes from on the workers.
        return join_chunks(list(_results(function, arrays)), first.chunks[0], example).persist()
    return FileArray(_results(function, arrays)) if _on_disk(first) else function(*arrays)


def sum_rows(function: Callable[..., Any], *arrays: Any) -> Any:
    """The sum of ``function`` over pieces of the arrays' rows."""
    if is_dask(arrays[0]):
        import dask

        return sum(dask.compute(*_results(function, arrays)))
    return sum(_results(function, arrays))


def _on_disk(array: Any) -> bool:
    return isinstance(array, FileArray)


def _results(function: Callable[..., Any], arrays: tuple[Any, ...]) -> Iterator[Any]:
    first = arrays[0]
    if is_dask(first):
        import dask

        chunks = (row_chunks(array.rechunk({0: first.chunks[0]})) for array in arrays[1:])
        pieces = zip(row_chunks(first), *chunks, strict=True)
        return (dask.delayed(function)(*piece) for piece in pieces)
    step = max(_PIECE_CELLS // int(np.prod(first.shape[1:])), 1)
    return (function(*(a[at : at + step] for a in arrays)) for at in range(0, len(first), step))
