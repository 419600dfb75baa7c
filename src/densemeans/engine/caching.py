"""Keeping compiled kernels on disk.

Numba's own cache misses a change to a function or a constant in another file. Its index can also
pair one signature with another's code, when two processes compile at once, as Dask's workers do.
So each entry here is one file, named after all that its code depends on. The base class is not
public in Numba: tests/engine/test_caching.py holds what is assumed of it.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from densemeans.errors import InputError
from densemeans.outputs import atomic_write

_FROM_IMPORT = re.compile(rb"\nfrom (densemeans\.[\w.]+) import")

if hasattr(os, "register_at_fork"):
    # A child forked while another thread loads a kernel would find the lock taken for good.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class KernelCache(FunctionCache):
    """The entries of one function. A cache that fails costs a compilation, never a result."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._stamp = source_stamp(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports all that compiling needs: most of a small fit's time.
        rtsys.initialize(target_context)
        try:
            entry = pickle.loads(self._file(sig, target_context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return self._impl.rebuild(target_context, entry)

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            with (
                suppress(OSError, InputError),
                atomic_write(self._file(sig, data.codegen)) as draft,
            ):
                draft.write_bytes(dumps(self._impl.reduce(data)))

    def _file(self, sig: Any, codegen: Any) -> Path:
        key = repr((sig, codegen.magic_tuple(), numba.__version__, self._stamp))
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")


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
