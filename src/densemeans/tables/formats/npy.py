"""NumPy's .npy files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from densemeans.engine.files import FileArray
from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells, numbered
from densemeans.tables.cells.notes import Format
from densemeans.tables.cells.vectors import MOST_AXES, VECTOR
from densemeans.tables.formats.limits import check_width
from densemeans.tables.formats.source import BLOCK_CELLS, Source

# Embeddings not of unit length have at least this many numbers. This many rows are looked at.
_NARROWEST, _JUDGED_ROWS = 32, 1000
# Apart from a tenth at either end, no column of embeddings is this many times as large as another.
_ALIKE = 10


class ArrayFile(Source):
    """A .npy file, as one column of ``vectors``, or else as columns named x0, x1 and so on.

    ``vectors`` may be that column's name. By default the rows are vectors if they look like
    embeddings. The file is read rather than mapped, since some limits on memory count a whole
    mapping.
    """

    def __init__(self, name: str, path: Path, vectors: str | bool | None = None) -> None:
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
        self._rows, self._width = _, width = (*shape, 1)[:2]
        check_width(width, name)
        if path.stat().st_size < self._offset + self._rows * width * self._dtype.itemsize:
            raise EOFError("it is shorter than its header says")
        if vectors is None:
            with path.open("rb") as file:
                count = min(self._rows, _JUDGED_ROWS, BLOCK_CELLS // width)
                vectors = _are_embeddings(self._block(file, 0, count))
        self.vectors = vectors
        column = vectors if isinstance(vectors, str) else VECTOR
        self.names = (column,) if vectors else tuple(f"x{place}" for place in range(width))
        if vectors:
            self.notes, self.kinds = [Format("NumPy array of vectors")], {column: "vector"}

    def blocks(self) -> Iterator[Cells]:
        """Yield the array's rows."""
        width = self._width
        with self._path.open("rb") as file:
            for start in range(0, self._rows, BLOCK_CELLS // width):
                count = min(BLOCK_CELLS // width, self._rows - start)
                rows = self._block(file, start, count)
                if self.vectors:
                    columns = [pa.FixedSizeListArray.from_arrays(rows.reshape(-1), width)]
                else:
                    columns = list(np.ascontiguousarray(rows.T))
                table = pa.table(columns, list(self.names))
                yield numbered(table, self.name, "row", range(start + 1, start + count + 1))

    def _block(self, file: IO[bytes], start: int, count: int) -> np.ndarray:
        if self._by_column:
            firsts = range(start, self._width * self._rows, self._rows)
            rows = np.array([self._read(file, first, count) for first in firsts]).T
        else:
            rows = self._read(file, start * self._width, count * self._width).reshape(count, -1)
        return rows.astype(self._dtype.newbyteorder("="), copy=False)

    def _read(self, file: IO[bytes], first: int, count: int) -> np.ndarray:
        file.seek(self._offset + first * self._dtype.itemsize)
        return np.frombuffer(file.read(count * self._dtype.itemsize), self._dtype, count)


def _are_embeddings(rows: np.ndarray) -> bool:
    """Whether rows are of unit length, or are wide, with both signs and columns of like size."""
    if rows.shape[1] <= MOST_AXES or (rows.dtype.kind != "f" and rows.dtype != np.int8):
        return False
    with np.errstate(all="ignore"):
        rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)].astype(np.float64)
        if not len(rows):
            return False
        if np.allclose(np.linalg.norm(rows, axis=1), 1, atol=0.01):
            return True
        low, high = np.quantile(np.linalg.norm(rows, axis=0), [0.1, 0.9])
        wide = rows.shape[1] >= _NARROWEST
        return bool(wide and 0.25 < np.mean(rows < 0) < 0.75 and high <= _ALIKE * low)


def write_npy(path: Path, parts: Iterable[np.ndarray]) -> int:
    """Write the parts as one array, and give its length. They wait on disk until that is known."""
    whole = FileArray(parts)
    header = {"descr": npy.dtype_to_descr(whole.dtype), "fortran_order": False}
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header | {"shape": whole.shape})
        for start in range(0, len(whole), BLOCK_CELLS):
            file.write(whole[start : start + BLOCK_CELLS].data)
    return len(whole)
