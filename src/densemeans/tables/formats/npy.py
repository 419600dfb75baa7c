"""NumPy's .npy files."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells, numbered
from densemeans.tables.cells.notes import Format
from densemeans.tables.formats.limits import check_width
from densemeans.tables.formats.source import BLOCK_CELLS, Source


class ArrayFile(Source):
    """A .npy file, whose columns are named x0, x1 and so on.

    It is read rather than mapped, since some limits on memory count a whole mapping.
    """

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.notes, self._path = name, [Format("NumPy array")], path
        with path.open("rb") as file:
            old = npy.read_magic(file) == (1, 0)
            try:
                header = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
            except (TokenError, SyntaxError, TypeError) as error:  # NumPy parses it as Python
                raise ValueError("its header is damaged") from error
            self._offset = file.tell()
        shape, self._by_column, self._dtype = header
        if len(shape) not in (1, 2) or self._dtype.kind not in "biuf" or min(shape) < 1:
            raise InputError(
                f"{name} holds {self._dtype} of shape {shape}; save rows × columns of numbers"
            )
        self._rows, width = (*shape, 1)[:2]
        check_width(width, name)
        if path.stat().st_size < self._offset + self._rows * width * self._dtype.itemsize:
            raise EOFError("it is shorter than its header says")
        self.names = tuple(f"x{place}" for place in range(width))

    def blocks(self) -> Iterator[Cells]:
        """Yield the array's rows."""
        width = len(self.names)
        with self._path.open("rb") as file:
            for start in range(0, self._rows, BLOCK_CELLS // width):
                count = min(BLOCK_CELLS // width, self._rows - start)
                if self._by_column:
                    firsts = range(start, width * self._rows, self._rows)
                    cells = np.array([self._read(file, first, count) for first in firsts])
                else:
                    cells = self._read(file, start * width, count * width).reshape(count, width).T
                columns = np.ascontiguousarray(cells, self._dtype.newbyteorder("="))
                table = pa.table(list(columns), list(self.names))
                yield numbered(table, self.name, "row", range(start + 1, start + count + 1))

    def _read(self, file: IO[bytes], first: int, count: int) -> np.ndarray:
        file.seek(self._offset + first * self._dtype.itemsize)
        return np.frombuffer(file.read(count * self._dtype.itemsize), self._dtype, count)
