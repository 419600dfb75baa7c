"""Settings for the command's own process, which a library may not make for its caller."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from densemeans.engine.memory import spare_memory

# With less than this to spare, the 200 MB that allocators hoard matter more than their speed.
_TIGHT = 2**31
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune_process() -> None:
    """Make start-up quick. Call it before anything heavy is imported."""
    # Imports make many objects that never die, and each collection would visit them all.
    gc.set_threshold(500_000)
    economise()
    # scikit-learn imports this for functions that few commands call: a quarter of a small run.
    sys.modules.setdefault("scipy.stats", Deferred("scipy.stats"))


def economise(limit: int | None = None) -> None:
    """If memory is tight, have freed memory given back at once. Too late once Arrow is loaded."""
    if "pyarrow" in sys.modules or spare_memory(limit) > _TIGHT:
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with suppress(AttributeError, OSError, TypeError):  # Only glibc has these settings.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 2**20)


class Deferred(ModuleType):
    """Stands in for a module until a name is taken from it.

    The standard ``LazyLoader`` does not serve: a second ``import`` statement already wakes it.
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__all__"):
            raise AttributeError(name)  # Tools that scan all modules ask for such names.
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
