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
from densemeans.outputs import PathLike
from densemeans.tables.delimited import DelimitedFile
from densemeans.tables.stored import ArrayFile, ParquetFile, Workbook

Source = DelimitedFile | Workbook | ParquetFile | ArrayFile


def expand(path: PathLike) -> list[Path]:
    """Return a file itself, or a folder's Parquet files in order of name."""
    path = Path(path)
    if str(path) == "-" or not path.is_dir():
        return [path]
    parts = [part for part in sorted(path.rglob("*")) if part.suffix.lower() in (".parquet", ".pq")]
    parts = [
        part
        for part in parts
        if part.is_file() and not any(name[0] in "._" for name in part.relative_to(path).parts)
    ]
    if not parts:
        raise InputError(f"the folder {path} holds no Parquet files; name the files to read")
    return parts


def open_source(
    path: Path, sheet: str | int | None, encoding: str | None, sep: str | None, header: int | None
) -> Source:
    """Open one file, or standard input for "-"."""
    name = "standard input" if str(path) == "-" else str(path)
    with naming_faults(name):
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
            return ParquetFile(name, path if piped is None else piped)
        if magic == b"\x93NUMPY" and piped is None:
            return ArrayFile(name, path)
        if not magic.startswith(b"\x1f\x8b"):
            return DelimitedFile(name, opener, encoding, sep, header)

        def unzipper() -> IO[bytes]:
            return cast("IO[bytes]", gzip.open(path if piped is None else opener()))

        return DelimitedFile(name, unzipper, encoding, sep, header)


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
