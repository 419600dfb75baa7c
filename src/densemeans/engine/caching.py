"""Keeping compiled kernels on disk.

Numba's own cache misses a change to a function or a constant in another file. Its index can also
pair one signature with another's code, when two processes compile at once, as Dask's workers do.
So each entry here is one file, named after all that its code depends on. The base class is not
public in Numba: tests/engine/test_caching.py holds what is assumed of it.
"""

import hashlib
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
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from densemeans.errors import InputError
from densemeans.outputs import atomic_write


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
    """Hash a module's source, and that of each module of ours that it imports from."""
    source = Path(sys.modules[module_name].__file__ or "").read_bytes()
    digest = hashlib.sha256(source)
    for imported in re.findall(rb"\nfrom (densemeans\.[\w.]+) import", source):
        digest.update(source_stamp(imported.decode()).encode())
    return digest.hexdigest()
