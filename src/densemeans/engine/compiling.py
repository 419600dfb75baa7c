"""The decorators that turn a Python function into a compiled kernel."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numba

from densemeans.engine.lanes import CHECKED, ROOMY
from densemeans.engine.numba_internals import INLINED, LEAN, keep_on_disk

_FROM_IMPORT = re.compile(rb"\nfrom (densemeans\.[\w.]+) import")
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
    with suppress(OSError):  # Without its source, a kernel is compiled anew in each process.
        keep_on_disk(compiled, partial(_digest, source_stamp(function.__module__)))
    return compiled


def inner(function: Callable[..., Any] | None = None, /, *, reorder: bool = False) -> Any:
    """Compile a function that allocates nothing and that only kernels call.

    It is inlined, and has no reference counting and no Python entry point.
    """
    if function is None:
        return partial(inner, reorder=reorder)
    return _compile(function, reorder, **INLINED)


def _compile(function: Callable[..., Any], reorder: bool, **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise ImportError("densemeans cannot run without its compiler; unset NUMBA_DISABLE_JIT")
    options |= LEAN | {"fastmath": _REORDER if reorder else False}
    return numba.njit(nogil=True, error_model="numpy", **options)(function)


def _digest(stamp: str, target: Any) -> str:
    """Name all that a kernel's machine code depends on."""
    key = repr((target, numba.__version__, ROOMY, CHECKED, stamp))
    return hashlib.sha256(key.encode()).hexdigest()[:16]


@cache
def source_stamp(module_name: str) -> str:
    """Hash a module's source, and that of each module of ours that it imports."""
    module: Any = sys.modules[module_name]
    source = module.__spec__.loader.get_data(module.__file__)  # It may lie in a zip file.
    imported = {name.decode() for name in _FROM_IMPORT.findall(source)}
    if not hasattr(module, "__path__"):
        # `from package import module` shows only among the importer's own names.
        imported |= {value.__name__ for value in vars(module).values() if inspect.ismodule(value)}
    digest = hashlib.sha256(source)
    for name in sorted(imported):
        if name.startswith("densemeans."):
            digest.update(source_stamp(name).encode())
    return digest.hexdigest()
