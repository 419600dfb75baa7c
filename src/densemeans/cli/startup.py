"""Settings for the command's own process, which a library may not make for its caller."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from densemeans.engine.memory import spare_memory

# With less than this to spare, the 200 MB that allocators hoard matter more than their speed.
_TIGHT = 2**31
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# scikit-learn imports these for functions that few commands call: a third of a small run.
DEFERRED = ("scipy.stats", "scipy.special")


def tune_process() -> None:
    """Make start-up quick. Call it before anything heavy is imported."""
    # Imports make many objects that never die, and each collection would visit them all.
    gc.set_threshold(500_000)
    # After loading, and after each product, idle BLAS threads would spin on the cores that read.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    tune_memory()
    for name in DEFERRED:
        sys.modules.setdefault(name, Deferred(name))


def tune_memory(limit: int | None = None) -> None:
    """Keep freed memory for the next block or, if memory is tight, have it given back at once.

    It is too late once Arrow is loaded.
    """
    if "pyarrow" in sys.modules:
        return
    settings = {_M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**28}
    if spare_memory(limit) <= _TIGHT:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        settings = {_M_MMAP_THRESHOLD: 2**20, _M_TRIM_THRESHOLD: 2**17, _M_ARENA_MAX: 1}
    with suppress(AttributeError, OSError, TypeError):  # Only glibc has these settings.
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)


class Deferred(ModuleType):
    """Stands in for a package until anything is taken from it, and then hands on to the real one.

    So a library that starts to use the package on import only costs the time that was saved.
    The standard ``LazyLoader`` does not serve: a second ``import`` statement already wakes it.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__all__"):
            raise AttributeError(name)  # Tools that scan all modules ask for such names.
        return getattr(self._real(), name)

    def __dir__(self) -> list[str]:
        return dir(self._real())

    def _real(self) -> ModuleType:
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return import_module(self.__name__)
