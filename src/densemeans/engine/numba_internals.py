"""All that is taken from Numba beyond its public API.

Numba's own cache misses a change to a function or a constant in another file. Its index can also
pair one signature with another's code, when two processes compile at once, as Dask's workers do.
So each entry here is one file, named after all that its code depends on. That rests on private
classes, and if they change, kernels are compiled anew in each process.

The code generators need ``cgutils``, as the examples in Numba's guide to extensions do.
"""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import cgutils

from densemeans.outputs import atomic_write

__all__ = ["INLINED", "LEAN", "call_compiled", "cgutils", "compile_times", "keep_on_disk"]

# Options that spare compiling what is never used: an entry for C and, in a function that only
# kernels call, an entry for Python and reference counting.
LEAN = {"no_cfunc_wrapper": True}
INLINED = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": True}

with suppress(ImportError, AttributeError):
    from numba.core.compiler_lock import global_compiler_lock as _lock

    # A child forked while another thread loads a kernel would find the lock taken for good.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def keep_on_disk(compiled: Any, digest: Callable[[Any], str]) -> None:
    """Keep a kernel's machine code in files named by a ``digest`` of signature and processor."""
    with suppress(Exception):  # As when no folder is writable.
        compiled._cache = _cache_class()(compiled.py_func, digest)


@cache
def _cache_class() -> type:
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys
    from numba.core.serialize import dumps

    class KernelCache(FunctionCache):
        """The entries of one function. A cache that fails costs a compilation, never a result."""

        def __init__(self, function: Callable[..., Any], digest: Callable[[Any], str]) -> None:
            super().__init__(function)
            self._digest = digest

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            # Numba's own method first imports all that compiling needs: most of a small fit's time.
            with suppress(Exception):
                rtsys.initialize(target_context)
                entry = pickle.loads(self._file(sig, target_context.codegen()).read_bytes())
                return self._impl.rebuild(target_context, entry)

        def save_overload(self, sig: Any, data: Any) -> None:
            with suppress(Exception):
                if self._impl.check_cachable(data):
                    with atomic_write(self._file(sig, data.codegen)) as draft:
                        draft.write_bytes(dumps(self._impl.reduce(data)))

        def _file(self, sig: Any, codegen: Any) -> Path:
            digest = self._digest((sig, codegen.magic_tuple()))
            return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")

    return KernelCache


def call_compiled(function: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit a call of a function that has been compiled for this signature."""
    compiled = function.overloads[signature.args]
    context.add_linking_libs([compiled.library])
    return context.call_internal(builder, compiled.fndesc, signature, values)


@contextmanager
def compile_times() -> Iterator[list[float]]:
    """Collect the seconds that the block spends compiling kernels or loading them."""
    from numba.core.event import install_timer

    times: list[float] = []
    with install_timer("numba:compiler_lock", times.append):
        yield times
