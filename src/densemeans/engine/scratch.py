"""Temporary files that have no name, so that not even a killed process leaves one behind."""

import math
import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from densemeans.errors import InputError


def scratch_folder() -> str:
    """``TMPDIR``, or else /var/tmp, since /tmp is often held in memory."""
    on_disk = os.name == "posix" and not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if on_disk else tempfile.gettempdir()


class Scratch:
    """Bytes on disk, for any thread. The space is freed with the object."""

    def __init__(self) -> None:
        with _naming_faults():
            self._file = tempfile.TemporaryFile(buffering=0, dir=scratch_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self.size = 0

    def write(self, data: Any, offset: int | None = None) -> int:
        """Write a contiguous buffer at ``offset``, or else at the end, and return where it is."""
        rest = np.frombuffer(data, np.uint8)
        with self._lock, _naming_faults():
            offset = self._file.seek(self.size if offset is None else offset)
            self.size = max(self.size, offset + len(rest))
            while len(rest):
                rest = rest[self._file.write(rest.data) :]
        return offset

    def read(self, offset: int, shape: tuple[int, ...], dtype: Any = np.uint8) -> NDArray[Any]:
        """A copy of the array at ``offset``."""
        array = np.empty(shape, dtype)
        rest = array.reshape(-1).view(np.uint8)
        with self._lock:
            self._file.seek(offset)
            while len(rest) and (count := self._file.readinto(rest.data)):
                rest = rest[count:]
        return array

    def view(self, offset: int, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        """The array at ``offset``, read-only. Only the pages that are looked at get read."""
        skip, count = offset % mmap.ALLOCATIONGRANULARITY, math.prod(shape)
        length = skip + count * np.dtype(dtype).itemsize
        pages = mmap.mmap(
            self._file.fileno(), length, access=mmap.ACCESS_READ, offset=offset - skip
        )
        return np.frombuffer(pages, dtype, count, skip).reshape(shape)


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write temporary data to {scratch_folder()}: {error.strerror or error}; "
            "free some space there, or set TMPDIR to a folder on a larger disk"
        ) from error
