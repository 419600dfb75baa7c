"""The decorators that turn a Python function into a compiled kernel."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba

from densemeans.engine.caching import KernelCache

# Reordered sums and fused products. The rest of fastmath would remove checks for NaN and infinity.
_REORDER = {"reassoc", "contract"}


def kernel(function: Callable[..., Any] | None = None, /, *, reorder: bool = False) -> Any:
    """Compile a serial function that releases the GIL, and keep its machine code on disk.

    Parallelism comes from running kernels on a pool of threads, never from ``prange``: that breaks
    after ``fork`` or under concurrent callers, and its sums vary with the number of threads.
    ``reorder`` lets floating-point sums vectorise, so that their last bits depend on the processor.
    """
    if function is None:
        return partial(kernel, reorder=reorder)
    compiled = _compile(function, reorder)
    with suppress(RuntimeError, OSError):  # No folder is writable: compile anew in each process.
        compiled._cache = KernelCache(function)
    return compiled


def inner(function: Callable[..., Any] | None = None, /, *, reorder: bool = False) -> Any:
    """Compile a function that allocates nothing and that only kernels call.

    It is inlined, and has no reference counting and no Python entry point.
    """
    if function is None:
        return partial(inner, reorder=reorder)
    return _compile(function, reorder, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def _compile(function: Callable[..., Any], reorder: bool, **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise ImportError("densemeans cannot run without its compiler; unset NUMBA_DISABLE_JIT")
    options |= {"fastmath": _REORDER if reorder else False, "no_cfunc_wrapper": True}
    return numba.njit(nogil=True, error_model="numpy", **options)(function)
