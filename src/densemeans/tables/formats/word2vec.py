"""The text format of word2vec and fastText: a line of two counts, then words with their numbers."""

import io
import re
from collections.abc import Callable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells, numbered
from densemeans.tables.cells.notes import Format
from densemeans.tables.cells.vectors import VECTOR, split_numbers
from densemeans.tables.formats.delimited import BLOCK_BYTES
from densemeans.tables.formats.encodings import undecodable
from densemeans.tables.formats.source import Source

_START = re.compile(rb"(\d{1,12}) (\d{1,6}) *\r?\n[^ \n]+((?: [-+.\deE]+){2,}) *\r?(?:\n|$)")


def is_word2vec(head: bytes) -> bool:
    """Whether a file's second line is a word and as many numbers as its first line says."""
    start = _START.match(head)
    return start is not None and int(start[2]) == start[3].count(b" ")


class WordVectors(Source):
    """A table of the columns ``word`` and ``vector``."""

    names = "word", VECTOR

    def __init__(self, name: str, opener: Callable[[], IO[bytes]], encoding: str) -> None:
        self.name, self.notes = name, [Format("word2vec text")]
        self.kinds = {"word": "text", VECTOR: "vector"}
        self._opener, self._encoding = opener, encoding

    def blocks(self) -> Iterator[Cells]:
        with io.TextIOWrapper(self._opener(), self._encoding, newline="\n") as file:
            try:
                stated, rows, start = int(file.readline().split()[0]), 0, 2
                while lines := file.readlines(BLOCK_BYTES):
                    numbers = [start + at for at, line in enumerate(lines) if not line.isspace()]
                    yield self._cells([lines[number - start] for number in numbers], numbers)
                    rows, start = rows + len(numbers), start + len(lines)
            except UnicodeError as error:
                raise undecodable(self.name, self._encoding) from error
        if rows != stated:
            raise InputError(
                f"{self.name} has {rows:,} words, and its first line says {stated:,}; check that "
                "it was saved whole, or correct that line"
            )

    def _cells(self, lines: list[str], numbers: list[int]) -> Cells:
        texts = pc.binary_join_element_wise(pa.chunked_array([lines], pa.string()), "", " ")
        halves = pc.split_pattern(texts, " ", max_splits=1)
        vectors, bad = split_numbers(pc.list_element(halves, 1))
        if bad >= 0:
            raise InputError(
                f"{self.name}, line {numbers[bad]}: the word is followed by more than numbers; "
                "mend the line"
            )
        words = pc.ascii_rtrim_whitespace(pc.list_element(halves, 0))
        return numbered(pa.table([words, vectors], self.names), self.name, "line", numbers)
