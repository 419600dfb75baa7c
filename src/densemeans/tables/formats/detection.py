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
from functools import partial
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from densemeans.errors import Argument, InputError
from densemeans.tables.formats.arff import ArffFile, is_arff
from densemeans.tables.formats.delimited import DelimitedFile
from densemeans.tables.formats.encodings import settle_encoding
from densemeans.tables.formats.limits import MAX_LINE
from densemeans.tables.formats.npy import ArrayFile
from densemeans.tables.formats.parquet import ParquetTable, natural_order
from densemeans.tables.formats.source import Source
from densemeans.tables.formats.word2vec import WordVectors, is_word2vec
from densemeans.tables.formats.workbook import Workbook

_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET, _NUMPY, _GZIP = b"PAR1\x15", b"\x93NUMPY", b"\x1f\x8b"


def shards_of(path: Path) -> list[Path]:
    """A folder's .npy files in natural order, unless it is a folder of Parquet files."""
    if str(path) == "-" or not path.is_dir() or any(path.rglob("*.parquet")):
        return []
    return sorted(path.glob("[!._]*.npy"), key=natural_order)


def open_source(
    path: Path,
    sheet: str | int | None,
    encoding: str | None,
    sep: str | None,
    header: int | None,
    vectors: str | bool | None = None,
) -> Source:
    """Open one file, a folder of Parquet files, or standard input for "-"."""
    name = input_name(str(path))
    with file_errors(name):
        if str(path) != "-" and path.is_dir():
            return ParquetTable(name, path)
        stored = path if is_replayable(str(path)) else _spool(path)
        with _open(stored) as file:
            if (magic := file.read(6)).startswith(_WORKBOOK):
                return Workbook(name, file, sheet, header)
        if sheet is not None:
            remedy = Argument("sheet", sheet)
            raise InputError(f"{name} is not a workbook, so it has no sheets; drop ", remedy)
        if magic.startswith(_PARQUET) or path.suffix.lower() == ".parquet":
            return ParquetTable(name, stored)
        if magic == _NUMPY and stored is path:
            return ArrayFile(name, path, vectors)
        opener = partial(open_unzipped, stored)
        with opener() as file:
            head = file.read(MAX_LINE)
        encoding = settle_encoding(head, name, encoding)
        if is_arff(head):
            return ArffFile(name, opener, encoding)
        if sep is None and header is None and is_word2vec(head):
            return WordVectors(name, opener, encoding)
        return DelimitedFile(name, opener, head, encoding, sep, header)


def is_replayable(path: str) -> bool:
    """Whether the input is a file, which can be read again, rather than a pipe."""
    return path != "-" and Path(path).is_file()


def input_name(path: str) -> str:
    return "standard input" if path == "-" else path


def is_delimited(head: bytes) -> bool:
    """Whether a file's first bytes are those of no other format."""
    return not (head.startswith((*_WORKBOOK, _PARQUET, _NUMPY)) or is_arff(head))


def is_zipped(stored: Path | pa.Buffer) -> bool:
    with _open(stored) as file:
        return file.read(len(_GZIP)) == _GZIP


def open_unzipped(stored: Path | pa.Buffer) -> IO[bytes]:
    if not is_zipped(stored):
        return _open(stored)
    return cast("IO[bytes]", gzip.open(stored if isinstance(stored, Path) else _open(stored)))


def _open(stored: Path | pa.Buffer) -> IO[bytes]:
    if isinstance(stored, Path):
        return stored.open("rb")
    return io.BufferedReader(pa.BufferReader(stored))


@contextmanager
def file_errors(name: str) -> Iterator[None]:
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
