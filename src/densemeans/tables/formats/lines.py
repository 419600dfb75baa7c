"""Lines of text from a file or a pipe, handed over as soon as they are there."""

import io
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import as_text
from densemeans.tables.formats.detection import (
    file_errors,
    input_name,
    is_delimited,
    is_replayable,
    is_zipped,
    open_source,
    open_unzipped,
)
from densemeans.tables.formats.encodings import decode_stream, undecodable
from densemeans.tables.formats.limits import MAX_LINE, line_too_long

# A producer that is silent for this many seconds has nothing more for now.
PAUSE = 0.2
# Some ten thousand rows: enough to hide the cost of a call, and little memory.
_BATCH_BYTES, _PIECE_BYTES = 2**20, 2**16
_TAIL_BYTES, _RECENT = 2**12, 200
_SEPARATOR = re.compile(r"[,;\t| ]")


class LineStream:
    """The whole lines that have arrived, in lists, and an empty list after each pause.

    A file that may be ``growing`` keeps back a last line that has no end and may be cut short, and
    ``unfinished`` then says so. One that is followed is read until another file takes its place.
    A last line without an end comes by itself, and is given the end that the others have.
    """

    def __init__(
        self,
        path: str,
        encoding: str | None = None,
        sheet: str | None = None,
        growing: bool = False,
        follow: bool = False,
        header: int | None = None,
    ) -> None:
        self.path, self.name, self.encoding, self.sheet = path, input_name(path), encoding, sheet
        self.growing, self.follow, self.unfinished = growing or follow, follow, False
        #: How many lines came before a last one that was given its end.
        self.unended: int | None = None
        self._stored = plain = False
        if is_replayable(path):
            with file_errors(self.name), open_unzipped(Path(path)) as file:
                self._stored = sheet is not None or not is_delimited(file.read(_BATCH_BYTES))
                plain = not (self._stored or is_zipped(Path(path)))
        if follow and not plain:
            raise InputError(f"only a file of plain text can be followed, and {self.name} is none")
        self.growing &= plain
        self._row_of_names = header
        #: The line of the names. Stored formats arrive as CSV that begins with them.
        self.header = 1 if self._stored and header is not None else header

    def __iter__(self) -> Iterator[list[str]]:
        rest, count, has_newlines = "", 0, False
        recent: list[str] = []
        codec = "utf-8" if self._stored else self.encoding
        with file_errors(self.name):
            try:
                for text in decode_stream(self._bytes(), self.name, codec, self.growing):
                    rest += text
                    has_newlines |= "\n" in text
                    # A final carriage return may be the first half of a line's end.
                    last = -1 if text or has_newlines else None
                    cut = max(rest.rfind("\n"), rest.rfind("\r", 0, last)) + 1
                    if len(rest) - cut > MAX_LINE:
                        raise line_too_long(self.name)
                    lines, rest = io.StringIO(rest[:cut], newline="").readlines(), rest[cut:]
                    count, recent = count + len(lines), (recent + lines[-_RECENT:])[-_RECENT:]
                    if lines or not text:
                        yield lines
            except UnicodeDecodeError as error:
                raise undecodable(f"{self.name}, line {count + 1}", error.encoding) from error
        text, earlier = rest.removesuffix("\r"), recent[1:]
        if self.growing and text == rest and not (text.strip() and _looks_whole(text, earlier)):
            self.unfinished = bool(text.strip())
        elif rest:
            self.unended = count
            yield [text + (recent[-1][len(recent[-1].rstrip("\r\n")) :] if recent else "\n")]

    def _bytes(self) -> Iterator[bytes]:
        if self._stored:
            yield from _as_csv(self.path, self.encoding, self.sheet, self._row_of_names)
        elif not is_replayable(self.path):
            yield from _pipe_bytes(self.path)
        elif self.follow:
            yield from _followed_bytes(Path(self.path))
        else:
            with open_unzipped(Path(self.path)) as file:
                yield from iter(partial(file.read, _BATCH_BYTES), b"")


def _looks_whole(line: str, earlier: list[str]) -> bool:
    """Whether a line has as many cells as any earlier one, and no last cell of theirs goes further.

    >>> [_looks_whole(line, ["a,1.25\\n", "b,10.5\\n"]) for line in ("c,3.75", "c,3.7", "c,3", "c")]
    [True, False, False, False]
    """
    cells, others = _SEPARATOR.split(line), [_SEPARATOR.split(o.rstrip("\r\n")) for o in earlier]
    last, lasts = cells[-1], {other[-1] for other in others}
    counts = [sum(map(text.count, ",;\t|")) for text in (line, *earlier)]
    if not others or counts[0] < max(counts):
        return False
    if last in lasts and not any(other.startswith(last) for other in lasts - {last}):
        return bool(last)

    def reach(cell: str) -> tuple[bool, int]:
        return "." in cell, len(cell.rpartition(".")[2])

    return last[-1:].isdigit() and reach(last) >= max(map(reach, lasts))


def _as_csv(
    path: str, encoding: str | None, sheet: str | None, header: int | None
) -> Iterator[bytes]:
    titled = False
    for cells in open_source(Path(path), sheet, encoding, None, header).blocks():
        texts = pa.table(list(map(as_text, cells.table.columns)), cells.table.column_names)
        for batch in texts.to_batches(2**13):
            text = io.BytesIO()
            pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=not titled))
            titled = True
            yield text.getvalue()


def _followed_bytes(path: Path) -> Iterator[bytes]:
    """A file's bytes as they come, and nothing after each pause, until it is rotated."""
    with path.open("rb", buffering=0) as file:
        tail, replaced = b"", False
        while True:
            # The last bytes are read again. They differ if the file was emptied and refilled.
            file.seek(-len(tail), os.SEEK_CUR)
            data = file.read(len(tail) + _BATCH_BYTES)
            if not data.startswith(tail) or (replaced and len(data) == len(tail)):
                return
            yield data[len(tail) :]
            # A writer may go on with the old file until it has begun the new one.
            if len(data) == len(tail) and not (replaced := _is_replaced(path, file)):
                time.sleep(PAUSE)
            tail = data[-_TAIL_BYTES:]


def _is_replaced(path: Path, file: io.FileIO) -> bool:
    """Whether another file has the name, and more in it than this one's header."""
    with suppress(FileNotFoundError):
        if not os.path.samestat(path.stat(), os.fstat(file.fileno())):
            place = file.tell()
            file.seek(0)
            header = b"".join(file.read(_PIECE_BYTES).splitlines(keepends=True)[:1])
            file.seek(place)
            with path.open("rb") as new:
                return not header.startswith(new.read(_BATCH_BYTES))
    return False


def _pipe_bytes(path: str) -> Iterator[bytes]:
    """What a thread has read so far; nothing after each pause."""
    pieces: queue.Queue[bytes | OSError] = queue.Queue(2 * _BATCH_BYTES // _PIECE_BYTES)

    def read() -> None:
        # Unbuffered, since a buffer's lock held by this thread would abort Python's exit.
        try:
            source = sys.stdin.fileno() if path == "-" else path
            with io.FileIO(source, closefd=path != "-") as pipe:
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
