"""Recognising by checksums how far a stream's input was read, and its output written."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_CHECKED_BYTES = 2**16


@dataclass(frozen=True)
class Mark:
    """A place in an input: after so many lines, which have this checksum.

    ``ladder`` has the checksums after 2, 4, 8... lines, by which another input is soon told apart.
    ``ahead`` counts the rows beyond this place that a killed run had already written.
    """

    lines: int = 0
    checksum: int = 0
    ladder: tuple[int, ...] = ()
    ahead: int = field(default=0, compare=False)

    def after(self, lines: Sequence[str]) -> "Mark":
        count, checksum, ladder = self.lines, self.checksum, list(self.ladder)
        while count < self.lines + len(lines):
            rung = max(1 << count.bit_length(), 2)
            some = lines[count - self.lines : rung - self.lines]
            count, checksum = count + len(some), zlib.crc32("".join(some).encode(), checksum)
            ladder += [checksum] * (count == rung)
        return Mark(count, checksum, tuple(ladder))

    def is_at(self, other: "Mark") -> bool:
        return (self.lines, self.checksum) == (other.lines, other.checksum)


def find_mark(stream: Iterable[list[str]], marks: Iterable[Mark]) -> Mark:
    """The farthest of the marks that lies in these lines, or else their start.

    It takes no more lines than it needs to rule out the others.
    """
    found, here = Mark(), Mark()
    ahead = sorted((mark for mark in marks if mark.lines), key=lambda mark: -mark.lines)
    for lines in stream if ahead else ():
        while ahead and ahead[-1].lines <= here.lines + len(lines):
            mark = ahead.pop()
            count = mark.lines - here.lines
            here, lines = here.after(lines[:count]), lines[count:]
            found = mark if here.is_at(mark) else found
        here = here.after(lines)
        ahead = [m for m in ahead if m.ladder[: len(here.ladder)] == here.ladder[: len(m.ladder)]]
        if not ahead:
            break
    return found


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
