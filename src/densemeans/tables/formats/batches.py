"""A stream's lines as batches of rows. A malformed row is reported, and stops nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import SAMPLE_ROWS, Cells, RowError, numbered
from densemeans.tables.cells.words import fold_name
from densemeans.tables.formats.dialects import HEAD_LINES, sniff_dialect, split_rows
from densemeans.tables.formats.layout import (
    TAIL_ROWS,
    Layout,
    Row,
    find_layout,
    ragged_rows,
    rows_to_table,
    totals_among,
)
from densemeans.tables.formats.lines import LineStream
from densemeans.tables.formats.marks import Mark

# The most lines that one quoted cell may span before its quote counts as never closed.
_LONGEST_QUOTE = 200

Faults = dict[int, InputError]


class NoLinesError(InputError):
    """The input ended before it had a line."""


@dataclass(frozen=True)
class Batch:
    """Rows as written, with their lines, what is wrong with some, and the place after them."""

    cells: pa.Table
    lines: np.ndarray
    faults: Faults
    mark: Mark

    def __len__(self) -> int:
        return len(self.lines)

    def __add__(self, other: "Batch") -> "Batch":
        faults = self.faults | {len(self) + row: why for row, why in other.faults.items()}
        cells = pa.concat_tables([self.cells, other.cells])
        return Batch(cells, np.concatenate([self.lines, other.lines]), faults, other.mark)

    @property
    def valid(self) -> np.ndarray:
        """Which rows have no fault."""
        return ~np.isin(np.arange(len(self)), list(self.faults))


class BatchReader:
    """Reads rows whose separator and header are settled by the first lines to arrive.

    ``known`` names the columns of an earlier run, which a producer need not repeat. ``lines``
    are those of the ``source``, if some have been taken from it already.
    """

    def __init__(
        self,
        source: LineStream,
        lines: Iterable[list[str]] | None = None,
        *,
        sep: str | None = None,
        header: int | None = None,
        known: Sequence[str] = (),
    ) -> None:
        self.source, self.name = source, source.name
        self._lines = iter(source if lines is None else lines)
        self._head: list[str] = []
        for some in self._lines:
            self._head += some
            if len(self._head) >= SAMPLE_ROWS or (not some and self._can_tell(sep, header, known)):
                break
        if not any(map(str.strip, self._head)):
            raise NoLinesError(f"{self.name} is empty; check the export that made it")
        self.layout = self._find_layout(self._first_rows(sep, header), header, known)
        self.names, self._in_quote = self.layout.names, False

    @property
    def unfinished(self) -> bool:
        """Whether the input ended inside a row, which is kept back until it has its end."""
        return self.source.unfinished or self._in_quote

    def _first_rows(self, sep: str | None, header: int | None) -> list[Row]:
        lines, dialect = sniff_dialect(self._head[: HEAD_LINES + (header or 0)], sep, header)
        # A stream cannot stop at a row that is split wrongly, so any sign of padding counts.
        self.dialect = replace(dialect, padded=any(f'{dialect.sep} "' in line for line in lines))
        alone = (self._alone(line, at) for at, line in enumerate(lines))
        with suppress(InputError):
            return list(split_rows(lines, self.dialect, self.name))
        return [row for row in alone if row is not None]

    def _can_tell(self, sep: str | None, header: int | None, known: Sequence[str]) -> bool:
        """Whether there are two rows of one width, or one of the width that is expected."""
        rows = self._first_rows(sep, header)
        widths = [len(row.cells) for row in rows if row.line >= (header or 0)]
        enough = header is not None or widths[-1:] == [len(known)]
        return bool(widths) and (enough or widths[-1] in widths[:-1])

    def _find_layout(self, rows: list[Row], header: int | None, known: Sequence[str]) -> Layout:
        layout = find_layout(rows, self.name, header, False)
        folded = set(map(fold_name, known))
        if known and not header:
            top = next((row for row in rows if folded <= set(map(fold_name, row.cells))), None)
            if top is not None and header is None:
                return find_layout(rows, self.name, top.line, False)
            if layout.width == len(known) and folded.isdisjoint(map(fold_name, layout.names)):
                places = tuple(range(layout.width))
                return replace(layout, names=tuple(known), kept=places, skip=0)
        return layout

    def batches(self, after: Mark | None = None) -> Iterator[Batch]:
        """Yield the rows beyond a mark; after a pause, a batch without rows."""
        after = after or Mark()
        mark, skip, pending = Mark(), max(after.lines, self.layout.skip), []
        head, self._head = self._head, []
        above: list[Row] = []
        # A last line that lacked its end is a batch by itself, so that there is a mark before it.
        cut = len(head) if self.source.unended is None else self.source.unended
        for lines in chain(filter(None, [head[:cut], head[cut:]]), self._lines, [None]):
            pending += lines or []
            for stop in after.lines, skip:
                passed = min(max(stop - mark.lines, 0), len(pending))
                mark, pending = mark.after(pending[:passed]), pending[passed:]
                if mark.lines == after.lines and not mark.is_at(after):
                    raise InputError(f"{self.name} changed while it was being read; try again")
            final = lines is None and not self.source.growing
            rows, faults, used = self._split(pending, mark.lines, final)
            mark, pending = mark.after(pending[:used]), pending[used:]
            self._in_quote = lines is None and bool(pending)
            for row in totals_among(rows, above):
                fault = InputError(f"{self.name}, line {row.line}: a row of totals")
                faults.setdefault(row.line, fault)
            above = [*above, *rows[-TAIL_ROWS:]][-TAIL_ROWS:]
            if mark.lines >= skip:
                yield self._batch(rows, faults, mark)

    def _split(self, lines: list[str], after: int, final: bool) -> tuple[list[Row], Faults, int]:
        """The rows, the faults by line, and the lines used: an open quote may wait for more."""
        with suppress(InputError):
            rows = list(split_rows(lines, self.dialect, self.name, after))
            if all(row.line == row.end for row in rows):
                return rows, {}, len(lines)
        rows, faults, at = [], {}, 0
        while at < len(lines):
            try:
                found = list(split_rows(lines[at : at + 1], self.dialect, self.name, after + at))
            except RowError as error:
                row, hopeless = self._spanning(lines[at : at + _LONGEST_QUOTE], after + at)
                if row is None and not (hopeless or final or len(lines) - at >= _LONGEST_QUOTE):
                    break
                if row is None:
                    line, cells = after + at + 1, lines[at].rstrip("\r\n").split(self.dialect.sep)
                    row, faults[line] = Row(line, cells, line), error.fault
                found = [row]
            rows += found
            at = found[-1].end - after if found else at + 1
        return rows, faults, at

    def _spanning(self, lines: list[str], after: int) -> tuple[Row | None, bool]:
        """The row whose quoted cell spans lines; or none, and whether waiting is useless."""
        for count in range(2, len(lines) + 1):
            line = lines[count - 1]
            alone = self._alone(line, 0)
            if alone and len(alone.cells) == self.layout.width > 1 and line.count('"') % 2 == 0:
                return None, True  # A whole row follows, so the quote was a slip.
            if '"' in line and (row := self._alone("".join(lines[:count]), after)):
                fits = len(row.cells) == self.layout.width
                return (Row(row.line, row.cells, after + count) if fits else None), True
        return None, False

    def _alone(self, text: str, after: int) -> Row | None:
        with suppress(InputError):
            return next(split_rows([text], self.dialect, self.name, after), None)
        return None

    def _batch(self, rows: list[Row], faults: Faults, mark: Mark) -> Batch:
        for place, error in ragged_rows(rows, self.layout, self.name):
            row, last = rows[place], self.layout.kept[-1]
            faults.setdefault(row.line, error.fault)
            # Surplus cells stay, in the last column, so that the added columns line up.
            cells = row.cells[:last] + [""] * (last - len(row.cells))
            rows[place] = row._replace(cells=[*cells, self.dialect.sep.join(row.cells[last:])])
        table = rows_to_table(rows, self.layout)
        lines = np.array([row.line for row in rows], np.int64)
        places = np.searchsorted(lines, list(faults)).tolist()
        return Batch(table, lines, dict(zip(places, faults.values(), strict=True)), mark)

    def valid_cells(self, batch: Batch) -> Cells:
        """The rows without a fault."""
        table = batch.cells.filter(batch.valid) if batch.faults else batch.cells
        return numbered(table, self.name, "line", batch.lines[batch.valid])
