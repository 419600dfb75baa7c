"""Opening a path as the kind of file that its first bytes say it is."""

import gzip
import io
import mmap
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from densemeans.errors import InputError
from densemeans.tables.formats.arff import ArffFile, is_arff
from densemeans.tables.formats.delimited import DelimitedFile
from densemeans.tables.formats.limits import MAX_LINE
from densemeans.tables.formats.npy import ArrayFile
from densemeans.tables.formats.parquet import ParquetTable
from densemeans.tables.formats.source import Source
from densemeans.tables.formats.workbook import Workbook


def open_source(
    path: Path, sheet: str | int | None, encoding: str | None, sep: str | None, header: int | None
) -> Source:
    """Open one file, a folder of Parquet files, or standard input for "-"."""
    name = "standard input" if str(path) == "-" else str(path)
    with naming_faults(name):
        if str(path) != "-" and path.is_dir():
            return ParquetTable(name, path)
        piped = _spool(path) if str(path) == "-" or not path.is_file() else None

        def opener() -> IO[bytes]:
            return path.open("rb") if piped is None else io.BufferedReader(pa.BufferReader(piped))

        with opener() as file:
            magic = file.read(6)
            if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                return Workbook(name, file, sheet, header)
        if sheet is not None:
            raise InputError(f"{name} is not a workbook, so it has no sheets; drop --sheet")
        if magic.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
            return ParquetTable(name, path if piped is None else piped)
        if magic == b"\x93NUMPY" and piped is None:
            return ArrayFile(name, path)

        def unzipper() -> IO[bytes]:
            return cast("IO[bytes]", gzip.open(path if piped is None else opener()))

        text = unzipper if magic.startswith(b"\x1f\x8b") else opener
        with text() as file:
            head = file.read(MAX_LINE)
        if is_arff(head):
            return ArffFile(name, text, head, encoding)
        return DelimitedFile(name, text, head, encoding, sep, header)


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Report a missing, unreadable or damaged file as bad input."""
    try:
        yield
    except (InputError, MemoryError):  # Arrow's own MemoryError is an ArrowException too.
        raise
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read {name}: {cause}; check its name, and that it was saved whole"
        ) from error


def _spool(path: Path) -> pa.Buffer:
    """Copy a pipe to a nameless file, since a table is read more than once."""
    piped = nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    with piped as pipe, tempfile.TemporaryFile() as file:
        shutil.copyfileobj(pipe, file)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
    return pa.py_buffer(mapped)
