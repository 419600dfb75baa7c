"""Delimited text, block by block: Arrow parses regular blocks, Python's csv module the rest."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells, Place, join_cells
from densemeans.tables.cells.notes import Format, Note
from densemeans.tables.cells.words import BLANKS
from densemeans.tables.formats.dialects import HEAD_LINES, sniff_dialect, split_rows
from densemeans.tables.formats.encodings import undecodable
from densemeans.tables.formats.layout import (
    TAIL_ROWS,
    Row,
    find_layout,
    rows_to_cells,
    split_footer,
)
from densemeans.tables.formats.limits import MAX_CELL, MAX_LINE, line_too_long
from densemeans.tables.formats.source import Source

# Large enough that the cost of each call vanishes, small enough for a tight memory limit.
BLOCK_BYTES = 8 << 20


class DelimitedFile(Source):
    """A text file whose separator and header are settled by its ``head``."""

    sep: str

    def __init__(
        self,
        name: str,
        opener: Callable[[], IO[bytes]],
        head: bytes,
        encoding: str,
        sep: str | None,
        header: int | None,
    ) -> None:
        self.name, self._opener, self._encoding = name, opener, encoding
        text = codecs.getincrementaldecoder(encoding)("replace").decode(head).lstrip("\ufeff")
        lines = list(islice(io.StringIO(text, newline=""), HEAD_LINES + (header or 0)))
        whole = len(head) < MAX_LINE and sum(map(len, lines)) >= len(text)
        if not whole:
            lines.pop()
            if not lines:
                raise line_too_long(f"{name}, line 1")
        lines, self.dialect = sniff_dialect(lines, sep, header)
        rows: list[Row] = []
        try:
            rows.extend(split_rows(lines, self.dialect, name))
        except InputError:
            if whole or not rows:  # otherwise the head may have been cut inside a quoted cell
                raise
        self.layout = find_layout(rows, name, header, whole)
        self.names, self.sep = self.layout.names, self.dialect.sep
        self.notes = [Format(encoding, self.sep), *self.layout.notes]

    def blocks(self) -> Iterator[Cells]:
        """Yield the data rows as written, without holding the file."""
        after = 0
        for place, (data, last) in enumerate(self._chunks()):
            if after < self.layout.skip:
                start = _after_lines(data, self.layout.skip - after)
                after, data = after + _count_lines(data[:start]), data[start:]
            cut = _tail_start(data) if last else len(data)
            parts = [self._parse(body, after)] if (body := data[:cut]) else []
            after += _count_lines(body)
            footer: list[Note] = []
            if last:
                rows, footer = split_footer(list(self._rows(data[cut:], after)), self.layout)
                parts.append(rows_to_cells(rows, self.layout, self.name))
            if parts:
                yield replace(join_cells(parts), whole=last and not place, notes=footer)

    def _chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yield UTF-8 that ends at the end of a row, and whether it is the last."""
        with self._opener() as file:
            pieces = self._utf8(file)
            data, following = next(pieces, b"").removeprefix(codecs.BOM_UTF8), next(pieces, b"")
            # A short remainder joins its neighbour, so that a footer is never split.
            while len(following) > BLOCK_BYTES // 8 or (more := next(pieces, b"")):
                if len(following) <= BLOCK_BYTES // 8:
                    following += more
                    continue
                cut = _row_end(data, len(data))
                if len(data) - cut >= MAX_LINE:
                    raise line_too_long(self.name)
                yield data[:cut], False
                data, following = data[cut:] + following, next(pieces, b"")
            yield data + following, True

    def _utf8(self, file: IO[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        passes = self._encoding in ("utf-8", "utf-8-sig")
        try:
            while piece := file.read(BLOCK_BYTES):
                if passes and piece.isascii() and not decoder.getstate()[0]:
                    yield piece
                elif text := decoder.decode(piece):
                    yield text.encode()
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            with io.TextIOWrapper(self._opener(), self._encoding, "replace") as lines:
                line = next((n for n, text in enumerate(lines, 1) if "\ufffd" in text), 1)
            raise undecodable(f"{self.name}, line {line}", self._encoding) from error

    def _rows(self, data: bytes, after: int) -> Iterator[Row]:
        return split_rows(io.StringIO(data.decode(), newline=""), self.dialect, self.name, after)

    def _parse(self, data: bytes, after: int) -> Cells:
        quoted = b'"' in data
        unpaired = quoted and _count(data, '"') % 2
        if not (self.sep == BLANKS or self.dialect.padded or unpaired):
            with suppress(pa.ArrowInvalid):  # the slow path names the row at fault
                if (table := self._parse_regular(data, quoted)) is not None:
                    return Cells(table, partial(self._locate, data, after))
        return rows_to_cells(list(self._rows(data, after)), self.layout, self.name)

    def _parse_regular(self, data: bytes, quoted: bool) -> pa.Table | None:
        names = [str(place) for place in range(self.layout.width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_LINE),
            pyarrow.csv.ParseOptions(delimiter=self.sep, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        kept = set(self.layout.kept)
        for place, column in enumerate(table.columns):
            most = MAX_CELL if place in kept else 0
            short = column.get_total_buffer_size() <= most or not len(column)
            if not short and pc.max(pc.binary_length(column)).as_py() > most:
                return None
        blank = True
        for column in table.columns:
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
            if not pc.any(blank).as_py():
                break
        else:
            table = table.filter(pc.invert(blank))
        return table.select(self.layout.kept).rename_columns(list(self.names))

    def _locate(self, data: bytes, after: int, row: int) -> Place:
        return Place(self.name, "line", next(islice(self._rows(data, after), row, None)).line)


def _count(data: bytes, character: str, end: int | None = None) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8)[:end] == ord(character)))


def _count_lines(data: bytes) -> int:
    lone_returns = _count(data, "\r") - data.count(b"\r\n") if b"\r" in data else 0
    return _count(data, "\n") + lone_returns


def _after_lines(data: bytes, lines: int) -> int:
    end = next(islice(re.finditer(rb"\r\n?|\n", data), lines - 1, None), None)
    return end.end() if end else len(data)


def _line_end(data: bytes, end: int) -> int:
    newline = data.rfind(b"\n", 0, end)
    return (newline if newline >= 0 else data.rfind(b"\r", 0, max(end - 1, 0))) + 1


def _row_end(data: bytes, end: int) -> int:
    """Return the last place up to ``end`` where a row ends, rather than a line inside quotes."""
    last = cut = _line_end(data, end)
    quotes = _count(data, '"', cut) if b'"' in data else 0
    while quotes % 2:
        earlier = _line_end(data, data.rfind(b'"', 0, cut))
        if last - earlier > MAX_CELL:  # no cell is that long, so the quote marks inches
            return last
        quotes -= data.count(b'"', earlier, cut)
        cut = earlier
    return cut


def _tail_start(data: bytes) -> int:
    end = len(data.rstrip(b" \t\r\n,;|"))
    for _ in range(2 * TAIL_ROWS):
        end = _line_end(data, max(end - 1, 0))
    return _row_end(data, end)
