"""Writing a table's rows, with added columns, as soon as each is ready."""

import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import pyarrow as pa

from densemeans.errors import InputError
from densemeans.tables.limits import MAX_LINE
from densemeans.tables.writing import check_table_output, free_names, write_header, write_rows


def check_growing_output(path: str) -> str:
    """The output's separator. Formats that cannot grow row by row are refused."""
    extension = check_table_output(path)
    if extension not in (".csv", ".tsv"):
        raise InputError(f"cannot add rows to {path} one by one; end its name in .csv or .tsv")
    return "\t" if extension == ".tsv" else ","


class GrowingTable:
    """A CSV or TSV file, or standard output for "-", that is flushed after every batch.

    With ``keep``, rows are added after that many bytes of the file, less any unfinished line.
    """

    def __init__(
        self, path: str, names: Sequence[str], added: Sequence[str], keep: int | None = None
    ) -> None:
        self.path, self._sep = path, check_growing_output(path)
        self.names = free_names(names, added)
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
        table = pa.table([*cells.columns, *(added[name] for name in self.names)], self._header)
        self.escaped += write_rows(self._file, table, self._sep)
        self._file.flush()
        self.rows += len(cells)

    def settle(self) -> int:
        """Put what was written on the disk, and give its size."""
        if self.path == "-":
            return 0
        os.fsync(self._file.fileno())
        return self._file.tell()

    def close(self) -> None:
        if self.path != "-":
            self._file.close()
