"""The decorators that turn a Python function into a compiled kernel."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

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
    with suppress(RuntimeError):  # No folder is writable: compile anew in each process.
        compiled._cache = _SourceCache(function)
    return compiled


def inner(function: Callable[..., Any] | None = None, /, *, reorder: bool = False) -> Any:
    """Compile a function that allocates nothing and that only kernels call.

    It is inlined, and has no reference counting and no Python entry point.
    """
    if function is None:
        return partial(inner, reorder=reorder)
    return _compile(function, reorder, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def _compile(function: Callable[..., Any], reorder: bool, **options: Any) -> Any:
    options |= {"fastmath": _REORDER if reorder else False, "no_cfunc_wrapper": True}
    return numba.njit(nogil=True, error_model="numpy", **options)(function)


class _SourceCache(FunctionCache):
    """Numba's disk cache, which alone would miss a change to a callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_stamp(function.__module__)
        name = f"{self._impl.filename_base}.{stamp}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports all that compiling needs: most of a small fit's time.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs a later compilation, not this result.
            super().save_overload(sig, data)


@cache
def _source_stamp(module_name: str) -> str:
    """Hash a module's source, and that of each module of ours that it takes a name from."""
    module = sys.modules[module_name]
    homes = {
        value.__name__ if isinstance(value, type(sys)) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for home in sorted(map(str, homes - {module_name})):
        if home.startswith("densemeans."):
            digest.update(_source_stamp(home).encode())
    return digest.hexdigest()[:12]
