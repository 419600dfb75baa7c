"""Blocks of rows as written, which formats yield and the schema types."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import InputError
from densemeans.tables.cells.notes import Note
from densemeans.tables.cells.vectors import is_number_list, list_texts

# Each column of a block costs about as much in Python as 5,000 of its cells do in Arrow and
# NumPy, so the short blocks of wide tables and of small files are gathered up to this.
GATHERED_ROWS = 20_000
# Rows from which the columns' readings are decided.
SAMPLE_ROWS = 5000


class Place(NamedTuple):
    """Where a row is in a file. The ``unit`` is "line" or "row", counted from 1."""

    file: str
    unit: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


class RowError(InputError):
    """A fault in one row, as the first part, and its remedy. A stream reports the fault alone."""

    @property
    def fault(self) -> InputError:
        return InputError(self.parts[0])


@dataclass(frozen=True)
class Cells:
    """A block of rows as written, a function that finds a row's place, and notes on rows skipped.

    ``whole`` marks all the rows of a file that a spreadsheet may have saved.
    """

    table: pa.Table
    locate: Callable[[int], Place]
    whole: bool = False
    notes: Sequence[Note] = ()

    def select(self, names: Iterable[str]) -> "Cells":
        return Cells(self.table.select(list(names)), self.locate)

    def take(self, rows: np.ndarray) -> "Cells":
        return Cells(self.table.take(rows), lambda row: self.locate(int(rows[row])))


def numbered(table: pa.Table, file: str, unit: str, numbers: Sequence[int] | np.ndarray) -> Cells:
    """Cells whose rows have these numbers in a file."""
    return Cells(table, lambda row: Place(file, unit, numbers[row]))


def join_cells(blocks: Sequence[Cells]) -> Cells:
    """Stack blocks as written, without copying them."""
    starts = [0, *accumulate(len(cells.table) for cells in blocks)]

    def locate(row: int) -> Place:
        place = int(np.searchsorted(starts, row, "right")) - 1
        return blocks[place].locate(row - starts[place])

    return Cells(pa.concat_tables([cells.table for cells in blocks]), locate)


def gather(blocks: Iterable[Cells], most_bytes: float) -> Iterator[Cells]:
    """Join short blocks that store their columns alike, until they hold ``most_bytes``."""
    held: list[Cells] = []
    rows = size = 0
    for cells in blocks:
        if held and cells.table.schema != held[0].table.schema:
            yield join_cells(held)
            held, rows, size = [], 0, 0
        held.append(cells)
        rows, size = rows + len(cells.table), size + cells.table.get_total_buffer_size()
        if rows >= GATHERED_ROWS or size >= most_bytes:
            yield join_cells(held)
            held, rows, size = [], 0, 0
    if held:
        yield join_cells(held)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of any type as strings."""
    if pa.types.is_string(column.type):
        return column
    if is_number_list(column.type):
        return list_texts(column)
    if pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):  # raised if there are fractions of a second to keep
            column = column.cast(pa.timestamp("s", column.type.tz))
    if not pa.types.is_duration(column.type):  # Arrow would give a count without its unit
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, raw bytes
            return pc.cast(column, pa.string())
    texts = [None if value is None else str(value) for value in column.to_pylist()]
    return pa.chunked_array([texts], pa.string())
