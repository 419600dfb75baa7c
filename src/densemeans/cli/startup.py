"""Settings for the command's own process, which a library may not make for its caller."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def tune_process() -> None:
    """Make start-up quick and memory lean. Call it before anything heavy is imported."""
    # Imports make many objects that never die, and each collection would visit them all.
    gc.set_threshold(500_000)
    # Arrow's own allocator reserves a gigabyte of addresses, which `ulimit` counts as memory.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # scikit-learn imports this for functions that few commands call: a quarter of a small run.
    sys.modules.setdefault("scipy.stats", Deferred("scipy.stats"))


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
