"""Writing a table's rows as they were written, with added columns: whole, or as a stream."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from densemeans.errors import InputError
from densemeans.outputs import PathLike, atomic_write
from densemeans.tables.cells.words import fold
from densemeans.tables.formats.bare_numbers import Part
from densemeans.tables.formats.delimited_writer import DelimitedWriter, open_after
from densemeans.tables.formats.limits import MAX_COLUMNS, XLSX_ROWS
from densemeans.tables.formats.marks import Extent
from densemeans.tables.formats.npy import write_npy
from densemeans.tables.formats.parquet import write_parquet
from densemeans.tables.formats.xlsx_writer import write_workbook
from densemeans.tables.schema.frames import TypedBlock
from densemeans.tables.schema.names import match_names

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".npy")

Added = Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Written:
    """The rows written, the cells escaped as formulas, and the name each added column got."""

    rows: int
    escaped: int
    names: dict[str, str]


def check_table_output(path: PathLike, rows: int = 0, columns: int = 0) -> str:
    """Return the output's format, refusing an unknown one or a table too large for it."""
    name = "-.csv" if str(path) == "-" else Path(path).name.lower()
    extension = next((ending for ending in FORMATS if name.endswith(ending)), None)
    if extension is None:
        raise InputError(f"cannot tell the format of {path}; end its name in {', '.join(FORMATS)}")
    if extension == ".xlsx" and (rows > XLSX_ROWS or columns > MAX_COLUMNS):
        raise InputError(
            f"cannot write {path}: a sheet holds {XLSX_ROWS:,} rows of {MAX_COLUMNS:,} columns, "
            "and the table is larger; write .csv or .parquet"
        )
    return extension


def write_table(path: PathLike, parts: Iterable[tuple[TypedBlock, Added]]) -> Written:
    """Write blocks and their added columns to ``path``, or as CSV to standard output for "-".

    The file appears only once it is whole. An added column whose name is taken gets a number:
    ``cluster_2``. A .npy file holds the first added column alone.
    """
    extension = check_table_output(path)
    parts = iter(parts)
    first = next(parts, None)
    if first is None:
        raise InputError(f"cannot write {path}: the table has no rows")
    if extension == ".npy":
        name = next(iter(first[1]))
        with atomic_write(path) as draft:
            rows = write_npy(draft, (np.asarray(added[name]) for _, added in chain([first], parts)))
        return Written(rows, 0, {name: name})
    names = free_names(first[0].cells.column_names, list(first[1]))
    header = [*first[0].cells.column_names, *names.values()]
    rows = 0

    def extended() -> Iterator[Part]:
        nonlocal rows
        for block, added in chain([first], parts):
            rows += len(block.cells)
            check_table_output(path, rows, len(header))
            extra = [pa.array(np.asarray(added[name]), from_pandas=True) for name in names]
            yield Part(pa.table([*block.cells.columns, *extra], header), block.decimals)

    if extension in (".xlsx", ".parquet"):
        with atomic_write(path) as draft:
            if extension == ".xlsx":
                write_workbook(draft, header, extended())
            else:
                write_parquet(draft, extended())
        return Written(rows, 0, names)
    with _text_output(path, extension) as file:
        writer = DelimitedWriter(file, extension)
        writer.write_header(header)
        for table, _ in extended():
            writer.write_rows(table)
    return Written(rows, writer.escaped, names)


@contextmanager
def _text_output(path: PathLike, extension: str) -> Iterator[IO[bytes]]:
    if str(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_write(path) as draft, draft.open("wb") as file:
        zipped = extension.endswith(".gz")
        with gzip.GzipFile("", "wb", 4, file, mtime=0) if zipped else file as output:
            yield cast("IO[bytes]", output)


def free_names(existing: Sequence[str], added: Sequence[str]) -> dict[str, str]:
    """Give each added column its own name or, if that is taken, one with a number."""
    taken = set(map(fold, existing))
    names = {}
    for name in added:
        options = chain([name], (f"{name}_{n}" for n in count(2)))
        names[name] = next(option for option in options if fold(option) not in taken)
        taken.add(fold(names[name]))
    return names


def check_growing_output(path: str) -> str:
    """Return the output's format, refusing one that cannot grow row by row."""
    extension = check_table_output(path)
    if extension not in (".csv", ".tsv"):
        raise InputError(f"cannot add rows to {path} one by one; end its name in .csv or .tsv")
    return extension


class GrowingTable:
    """A CSV or TSV file, or standard output for "-", that is flushed after every batch.

    With ``keep``, rows are added after that many bytes of the file, less any unfinished line.
    """

    def __init__(
        self, path: str, names: Sequence[str], added: Sequence[str], keep: int | None = None
    ) -> None:
        self.path, self.rows, extension = path, 0, check_growing_output(path)
        self.columns, self.names = list(names), free_names(names, added)
        self._header = [*names, *self.names.values()]
        DelimitedWriter(header := io.BytesIO(), extension).write_header(self._header)
        first = header.getvalue()
        self._file = sys.stdout.buffer if path == "-" else open_after(Path(path), first, keep)
        self._writer = DelimitedWriter(self._file, extension)
        if path == "-" or not self._file.tell():
            self._writer.write_header(self._header)
            self._file.flush()

    @property
    def escaped(self) -> int:
        return self._writer.escaped

    def write(self, cells: pa.Table, added: Mapping[str, pa.Array]) -> None:
        if cells.column_names != self.columns:  # A later file has them in another order.
            cells = cells.select(match_names(self.columns, cells.column_names))
        table = pa.table([*cells.columns, *(added[name] for name in self.names)], self._header)
        self._writer.write_rows(table)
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
