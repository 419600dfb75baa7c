"""Weka's ARFF files, whose header names and types the columns.

SciPy's reader takes neither strings nor text beyond ASCII, and keeps no cell as it was written.
"""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells
from densemeans.tables.cells.notes import Format
from densemeans.tables.formats.encodings import undecodable
from densemeans.tables.formats.layout import Layout, Row, rows_to_cells, unique_names
from densemeans.tables.formats.limits import MAX_LINE, check_width
from densemeans.tables.formats.source import Source

_BLOCK_CELLS = 2**19
_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE)
_CELL = re.compile(rf"\s*+({_QUOTED}|[^,\t]*+) *+(?:[,\t]|$)")
_KINDS = {"{": "category", "numeric": "number", "real": "number", "integer": "number"}


def is_arff(head: bytes) -> bool:
    """Whether a file's first line that is no comment declares a relation."""
    return _START.match(head) is not None


class ArffFile(Source):
    """A dense ARFF file."""

    sep = ","

    def __init__(self, name: str, opener: Callable[[], IO[bytes]], encoding: str) -> None:
        self.name, self.notes = name, [Format("ARFF")]
        self._opener, self._encoding = opener, encoding
        declared = []
        for number, line in self._lines():
            if line.lower().startswith("@data"):
                break
            if match := _ATTRIBUTE.match(line):
                declared.append((_unquoted(match[1]), match[2].lower()))
                check_width(len(declared), name)
            if line.lower().startswith("@end") or (line.lower().startswith("@attr") and not match):
                raise InputError(f"{name}, line {number}: not a plain attribute; save it as CSV")
        else:
            declared = []
        if not declared:
            raise InputError(f"{name} lacks @attribute lines or @data; check that it is whole")
        self.names = tuple(unique_names([column for column, _ in declared]))
        kinds = zip(self.names, declared, strict=True)
        self.kinds = {column: _KINDS[kind] for column, (_, kind) in kinds if kind in _KINDS}
        self._layout = Layout(self.names, tuple(range(len(declared))), len(declared), number)

    def blocks(self) -> Iterator[Cells]:
        rows = (self._row(*line) for line in self._lines() if line[0] > self._layout.skip)
        while some := list(islice(rows, max(_BLOCK_CELLS // len(self.names), 1))):
            yield rows_to_cells(some, self._layout, self.name)

    def _lines(self) -> Iterator[tuple[int, str]]:
        with io.TextIOWrapper(self._opener(), self._encoding) as file:
            try:
                for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                    if (line := line.strip("\ufeff \t\n")) and line[0] != "%":
                        yield number, line
            except UnicodeError as error:
                raise undecodable(self.name, self._encoding) from error

    def _row(self, number: int, line: str) -> Row:
        if line[0] == "{":
            raise InputError(f"{self.name}, line {number}: sparse ARFF is not read; save it dense")
        if not re.search(r"""['"\t %]""", line):
            return Row(number, line.split(","), number)
        if len(self.names) > 1 and not re.search(r"[,\t]", line):
            return Row(number, list(map(_unquoted, re.findall(rf"{_QUOTED}|\S+", line))), number)
        line = re.sub(rf"({_QUOTED})|\s%.*", r"\1", line)
        return Row(number, [_unquoted(cell.strip()) for cell in _CELL.findall(line)[:-1]], number)


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), text[1:-1])
