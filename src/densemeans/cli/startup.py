"""Settings for the command's own process, which a library may not make for its caller."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

from densemeans.engine.memory import spare_memory

# With less than this to spare, the 200 MB that allocators hoard matter more than their speed.
_TIGHT = 2**31
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Settle BLAS threads and memory. Call it before anything heavy is imported."""
    # After loading, and after each product, idle BLAS threads would spin on the cores that read.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # A stream's batch holds a list for each row. At the default, searching them for cycles doubles
    # the command's time.
    gc.set_threshold(500_000)
    tune_memory()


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
