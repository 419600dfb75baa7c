"""Lines of text from a file or a pipe, handed over as soon as they are there."""

import codecs
import gzip
import io
import queue
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from densemeans.errors import InputError
from densemeans.tables.columns import as_text
from densemeans.tables.dialects import settle_encoding
from densemeans.tables.limits import MAX_LINE
from densemeans.tables.sources import naming_faults, open_source

# A producer that is silent for this many seconds has nothing more for now.
PAUSE = 0.2
# Some ten thousand rows: enough to hide the cost of a call, and little memory.
_BATCH_BYTES, _PIECE_BYTES = 2**20, 2**16
# How workbooks, Parquet and .npy begin.
_STORED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x93NUMPY"


def is_replayable(path: str) -> bool:
    """Whether the input is a file, which can be read again, rather than a pipe."""
    return path != "-" and Path(path).is_file()


def input_name(path: str) -> str:
    return "standard input" if path == "-" else path


def arriving_lines(path: str, encoding: str | None, sheet: str | None) -> Iterator[list[str]]:
    """Yield the whole lines that have arrived, or none after each pause."""
    name, rest = input_name(path), ""
    decoder: codecs.IncrementalDecoder | None = None
    with naming_faults(name):
        for data in (
            _file_bytes(path, encoding, sheet) if is_replayable(path) else _pipe_bytes(path)
        ):
            if data:
                if decoder is None:
                    decoder = codecs.getincrementaldecoder(_codec(data, name, encoding))("replace")
                rest += decoder.decode(data)
            # A final carriage return may be the first half of a line's end.
            cut = max(rest.rfind("\n"), rest.rfind("\r", 0, -1 if data else None)) + 1
            if len(rest) - cut > MAX_LINE:
                raise InputError(
                    f"{name}: a line is longer than the limit of {MAX_LINE >> 20} MB; "
                    "check that the input is a table"
                )
            lines, rest = io.StringIO(rest[:cut], newline="").readlines(), rest[cut:]
            if lines or not data:
                yield lines
    if rest := rest + (decoder.decode(b"", final=True) if decoder else ""):
        yield [rest]


def _codec(head: bytes, name: str, encoding: str | None) -> str:
    codec = settle_encoding(head, name, encoding)
    return "utf-8-sig" if codec == "utf-8" else codec


def _file_bytes(path: str, encoding: str | None, sheet: str | None) -> Iterator[bytes]:
    """A text file's bytes, or any other table as CSV."""
    with Path(path).open("rb") as file:
        magic = file.read(6)
    if sheet is None and not magic.startswith(_STORED):
        with gzip.open(path) if magic.startswith(b"\x1f\x8b") else Path(path).open("rb") as file:
            yield from iter(partial(file.read, _BATCH_BYTES), b"")
        return
    titled = False
    for cells in open_source(Path(path), sheet, encoding, None, None).blocks():
        texts = pa.table(list(map(as_text, cells.table.columns)), cells.table.column_names)
        for batch in texts.to_batches(2**13):
            text = io.BytesIO()
            pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=not titled))
            titled = True
            yield text.getvalue()


def _pipe_bytes(path: str) -> Iterator[bytes]:
    """What a thread has read so far; nothing after each pause."""
    pieces: queue.Queue[bytes | OSError] = queue.Queue(2 * _BATCH_BYTES // _PIECE_BYTES)

    def read() -> None:
        # Unbuffered, since a buffer's lock held by this thread would abort Python's exit.
        try:
            with io.FileIO(
                sys.stdin.fileno() if path == "-" else path, closefd=path != "-"
            ) as pipe:
                while data := pipe.read(_PIECE_BYTES):
                    pieces.put(data)
            pieces.put(b"")
        except OSError as error:
            pieces.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            taken = [pieces.get(timeout=PAUSE)]
        except queue.Empty:
            yield b""
            continue
        taken += [pieces.get() for _ in range(pieces.qsize())]
        if data := b"".join(piece for piece in taken if isinstance(piece, bytes)):
            yield data
        if isinstance(taken[-1], OSError):
            raise taken[-1]
        if not taken[-1]:
            return
