"""Where a stream goes on: in which file, after which line, and through which rotations."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from densemeans.engine.spool import Spool
from densemeans.errors import InputError
from densemeans.streaming.stream import FIRST_GROUPING
from densemeans.tables.formats.batches import NoLinesError
from densemeans.tables.formats.detection import is_replayable
from densemeans.tables.formats.lines import LineStream
from densemeans.tables.formats.marks import Mark, find_mark
from densemeans.tables.reading import StreamTable
from densemeans.workflows.stream import events
from densemeans.workflows.stream.checkpoint import Checkpoint
from densemeans.workflows.stream.options import StreamOptions


class Input(NamedTuple):
    """A table, the mark up to which it has been learnt, and what `Checkpoint.file` is for it."""

    table: StreamTable
    mark: Mark
    file: tuple[int, int] | None


class Inputs:
    """The tables that a path stands for. Each is opened when the one before has been taken."""

    def __init__(
        self, path: str, reached: Checkpoint, resumable: bool, options: StreamOptions
    ) -> None:
        self.path, self.reached, self.resumable, self.options = path, reached, resumable, options

    def __iter__(self) -> Iterator[Input]:
        if not is_replayable(self.path):
            yield self._pipe()
            return
        while True:
            latest = [mark for mark in self.reached.marks if mark.lines][-1:]
            mark = self._mark_in(self.path)
            moved = latest and not mark.is_at(latest[0])
            for path in (rotated := self._rotated(latest, mark) if moved else []):
                with suppress(NoLinesError):
                    yield self._file(path, self._mark_in(path), follow=False)
            mark = self._mark_in(self.path) if rotated else mark
            try:
                yield self._file(self.path, mark, self.options.follow)
            except NoLinesError:
                if not (self.options.follow or rotated):
                    raise
            if not self.options.follow:
                return

    def _lines(self, path: str, follow: bool = False) -> LineStream:
        given = self.options
        growing = path == self.path and (self.resumable or given.follow)
        return LineStream(path, given.encoding, given.sheet, growing, follow, given.header)

    def _mark_in(self, path: str) -> Mark:
        return find_mark(self._lines(path), self.reached.marks)

    def _table(self, source: LineStream, lines: Any = None) -> StreamTable:
        known, sep = self.reached.names, self.options.sep
        return StreamTable(source, lines, known=known, sep=sep, header=source.header)

    def _file(self, path: str, mark: Mark, follow: bool) -> Input:
        file = self._name_code(), Path(path).stat().st_ino
        return Input(self._table(self._lines(path, follow)), mark, file)

    def _pipe(self) -> Input:
        """A pipe cannot be read twice, so its lines wait on disk while they may be old ones."""
        source = self._lines(self.path, self.options.follow)
        lines, spool = iter(source), Spool()

        def spooled() -> Iterator[list[str]]:
            for some in filter(None, lines):
                spool.append(some)
                yield some

        # A few equal lines may well be new readings.
        marks = [m for m in self.reached.marks if m.lines > FIRST_GROUPING and m.ladder]
        mark = find_mark(spooled(), marks)
        return Input(self._table(source, chain(spool, lines)), mark, None)

    def _name_code(self) -> int:
        return zlib.crc32(Path(self.path).name.encode(errors="surrogateescape"))

    def _rotated(self, latest: list[Mark], found: Mark) -> list[str]:
        """The file that had this name when it was last read, and those that had it since."""
        path, (name_code, inode) = Path(self.path), self.reached.file or (None, None)
        if name_code != self._name_code():
            return []
        stamp, end = r"[-._]\d[-._\dT:]*", re.escape(path.suffix)
        alike = re.compile(rf"{re.escape(path.stem)}(?:{end}{stamp}|{stamp}{end})(?:\.gz)?")
        files = [f for f in path.parent.iterdir() if f.is_file() and not f.samefile(path)]
        files = [f for f in files if alike.fullmatch(f.name) or f.stat().st_ino == inode]
        files.sort(key=lambda file: file.stat().st_mtime_ns)
        for at in reversed(range(len(files))):
            with suppress(InputError):
                if find_mark(self._lines(str(files[at])), latest).lines:
                    return [str(file) for file in files[at:] if _form(file) == _form(files[at])]
        if not found.lines:
            self.options.on_event(events.NewFile(str(path)))
        return []


def _form(file: Path) -> str:
    """What the names of one series of rotated files share."""
    return re.sub(r"\d+|\.gz$", "", file.name)
