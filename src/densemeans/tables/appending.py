"""Writing a table's rows, with added columns, as soon as each is ready."""

import io
import os
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa

from densemeans.errors import InputError
from densemeans.tables.limits import MAX_LINE
from densemeans.tables.schema.roles import match_names
from densemeans.tables.writing import check_table_output, free_names, write_header, write_rows

_CHECKED_BYTES = 2**16


def check_growing_output(path: str) -> str:
    """The output's separator. Formats that cannot grow row by row are refused."""
    extension = check_table_output(path)
    if extension not in (".csv", ".tsv"):
        raise InputError(f"cannot add rows to {path} one by one; end its name in .csv or .tsv")
    return "\t" if extension == ".tsv" else ","


class Extent(NamedTuple):
    """How far a file had been written: its size, and a checksum of its end that identifies it."""

    size: int = 0
    checksum: int = 0

    @classmethod
    def of(cls, path: str, size: int) -> "Extent":
        with Path(path).open("rb") as file:
            start = file.seek(max(size - _CHECKED_BYTES, 0))
            return cls(size, zlib.crc32(file.read(size - start)))

    def lies_in(self, path: str) -> bool:
        return self.size > 0 and Path(path).is_file() and Extent.of(path, self.size) == self

    def rows_beyond(self, path: str) -> int:
        """How many whole rows have been added to the file."""
        rows = quotes = 0
        with Path(path).open("rb") as file:
            file.seek(self.size)
            for line in file:
                quotes += line.count(b'"')
                rows += quotes % 2 == 0 and line.endswith(b"\n")
        return rows


class GrowingTable:
    """A CSV or TSV file, or standard output for "-", that is flushed after every batch.

    With ``keep``, rows are added after that many bytes of the file, less any unfinished line.
    """

    def __init__(
        self, path: str, names: Sequence[str], added: Sequence[str], keep: int | None = None
    ) -> None:
        self.path, self._sep = path, check_growing_output(path)
        self.columns, self.names = list(names), free_names(names, added)
        self._header = [*names, *self.names.values()]
        self.rows = self.escaped = 0
        escaped = write_header(titles := io.BytesIO(), self._header, self._sep)
        self._titles = titles.getvalue()
        self._file: IO[bytes] = sys.stdout.buffer if path == "-" else self._open(Path(path), keep)
        if path == "-" or not self._file.tell():
            self._file.write(self._titles)
            self._file.flush()
            self.escaped = escaped

    def _open(self, path: Path, keep: int | None) -> IO[bytes]:
        if keep is None or not path.exists():
            return path.open("wb")
        with path.open("rb+") as file:
            if not self._titles.startswith(file.read(len(self._titles))):
                raise InputError(
                    f"{path} has other columns, so rows cannot be added; give another -o"
                )
            end = min(keep, path.stat().st_size)
            start = file.seek(max(end - MAX_LINE, 0))
            file.truncate(start + file.read(end - start).rfind(b"\n") + 1)
        return path.open("ab")

    def write(self, cells: pa.Table, added: Mapping[str, pa.Array]) -> None:
        if cells.column_names != self.columns:  # A later file has them in another order.
            cells = cells.select(match_names(self.columns, cells.column_names))
        table = pa.table([*cells.columns, *(added[name] for name in self.names)], self._header)
        self.escaped += write_rows(self._file, table, self._sep)
        self._file.flush()
        self.rows += len(cells)

    def settle(self) -> Extent:
        """Put what was written on the disk, and say how far it reaches."""
        if self.path == "-":
            return Extent()
        os.fsync(self._file.fileno())
        with suppress(FileNotFoundError):  # It has been moved away.
            return Extent.of(self.path, self._file.tell())
        return Extent()

    def close(self) -> None:
        if self.path != "-":
            self._file.close()
