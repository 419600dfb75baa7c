"""Applying a fitted model to a Dask collection, chunk by chunk and only when asked."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from densemeans.engine.dask_runner import dense, is_dask, is_dask_array, join_chunks, row_chunks
from densemeans.engine.filled import lazy_pack, unpacked
from densemeans.engine.rows import Array
from densemeans.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])


def lazy_on_dask(method: Method) -> Method:
    """Make ``method(self, X)``, which treats each row alone, give a lazy array for Dask input."""

    @wraps(method)
    def either(self: Any, X: Any) -> Any:
        return _lazily(self, method.__name__, X) if is_dask(X) else method(self, X)

    return either  # type: ignore[return-value]


def _lazily(model: Any, name: str, X: Any) -> Any:
    import dask

    light = copy.copy(model)
    light.__dict__ = {key: None if is_dask(value) else value for key, value in vars(model).items()}
    light.n_jobs = 1  # Dask's own threads fill the cores.
    # One made-up row checks the columns now, and shows the result's type.
    framed, pack = not is_dask_array(X), lazy_pack(X)
    row = X._meta_nonempty.head(1) if framed else np.ones((1, *X.shape[1:]), X.dtype)
    example = np.asarray(getattr(light, name)(row))
    shared, chunks = dask.delayed(light, traverse=False), row_chunks(X)
    if pack is not None:
        chunks = list(map(dask.delayed(unpacked), row_chunks(pack)))
    pieces = [
        dask.delayed(_apply)(shared, name, chunk, at, example) for at, chunk in enumerate(chunks)
    ]
    return join_chunks(pieces, [np.nan] * len(pieces) if framed else X.chunks[0], example)


def _apply(model: Any, name: str, chunk: Any, number: int, example: Array) -> Array:
    try:
        return np.asarray(getattr(model, name)(chunk)) if len(dense(chunk)) else example[:0]
    except InputError as error:
        raise InputError(f"in chunk {number}, {error}") from None
