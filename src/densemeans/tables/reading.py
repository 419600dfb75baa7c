"""Reading tables as people save them, whole, block by block, or as a stream."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from densemeans.engine.memory import spare_memory
from densemeans.engine.once import once
from densemeans.errors import Argument, InputError
from densemeans.outputs import PathLike
from densemeans.tables.cells.blocks import SAMPLE_ROWS, Cells, RowError, gather, join_cells
from densemeans.tables.cells.notes import DECIMAL_COMMAS, Note, word_note
from densemeans.tables.cells.vectors import VECTOR
from densemeans.tables.cells.words import fold_name
from densemeans.tables.formats.batches import Batch, BatchReader
from densemeans.tables.formats.detection import file_errors, open_source, shards_of
from densemeans.tables.formats.source import Source
from densemeans.tables.schema.frames import (
    TypedBlock,
    annotate,
    join_frames,
    joined_units,
    units_of,
)
from densemeans.tables.schema.inference import decide_readings, settle_decimals
from densemeans.tables.schema.missing import Missing, blanked, without_missing
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.readings import KINDS, Reading, apply_leniently, apply_readings
from densemeans.tables.schema.totals import without_totals

# A wide table gives fewer than `SAMPLE_ROWS`: those in about this many bytes.
_SAMPLE_BYTES = 2**24
# Short blocks are gathered up to this many bytes, or this share of the memory that is free.
_GATHERED_BYTES, _GATHERED_SHARE = 2**28, 1 / 16


class Table:
    """One table in one or several files, whose columns' readings are decided on opening.

    Parameters
    ----------
    paths : path or list of paths
        Files with the same columns, a folder of Parquet or .npy files, or "-" for standard input.
    sheet, encoding, sep, decimal, header
        As for `read_table`.
    kinds : dict, optional
        Reads the columns named as "number", "category", "date", "text" or "vector", whatever
        they look like. Names that the table lacks are passed over.
    columns, ignore : list of str, optional
        The columns that will be used, or will not. A word among the numbers of an unused column
        is no fault, and is read as missing.
    missing : list of numbers or str, optional
        As for `read_table`.
    memory : int, optional
        A limit in bytes on the process, which keeps the blocks of a wide table small.
    vectors : bool, optional
        Whether a .npy file is one column, ``vector``, rather than ``x0``, ``x1`` and so on. By
        default it is as the other arguments name them, or else if its rows look like embeddings.

    Attributes
    ----------
    names : tuple of str
        The columns' names.
    readings : dict
        Each column's `Reading`.
    used : set of str
        The names that ``columns`` and ``ignore`` leave.
    sheet : str or None
        The sheet that is read, if the first file has several.
    """

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        *,
        sheet: str | int | None = None,
        encoding: str | None = None,
        sep: str | None = None,
        decimal: str | None = None,
        header: int | None = None,
        kinds: Mapping[str, str] | None = None,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        missing: Sequence[float | str] | None = None,
        memory: int | None = None,
        vectors: str | bool | None = None,
    ) -> None:
        _check_options(decimal, header, kinds or {})
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        self.paths = [file for path in map(Path, paths) for file in shards_of(path) or [path]]
        if not self.paths:
            raise InputError("no file was given; name at least one")
        if vectors is None and (named := {*(kinds or ()), *(columns or ()), *(ignore or ())}):
            declared = (name for name, kind in (kinds or {}).items() if kind == "vector")
            vectors = next(declared, VECTOR in named)
        first = open_source(self.paths[0], sheet, encoding, sep, header, vectors)
        options = sheet, encoding, sep, header, first.vectors
        self._sources = [first, *(open_source(path, *options) for path in self.paths[1:])]
        self.names = self._sources[0].names
        for source in self._sources[1:]:
            _check_same_columns(self._sources[0], source)
        folded = {fold_name(name): kind for name, kind in (kinds or {}).items()}
        self._kinds = {
            name: kind
            for name in self.names
            if (kind := (kinds or {}).get(name) or folded.get(fold_name(name)))
        }
        used = self.names if columns is None else self._match(columns)
        self.used = set(used) - set(self._match(ignore or ()))
        self._decimal, self._missing = decimal, Missing.of(missing)
        self.sheet = self._sources[0].sheet
        self._block_bytes = min(_GATHERED_BYTES, spare_memory(memory) * _GATHERED_SHARE)
        self._notes = [list(source.notes) for source in self._sources]
        # The blocks that `_decide` has begun to read, by file, so that none is parsed twice.
        self._begun: dict[int, Iterator[Cells]] = {}
        self.readings = self._decide(0)
        self._readings = {0: self.readings}

    @property
    def notes(self) -> list[str]:
        """How the files were read. Footers are listed once the rows have been read."""
        return self.worded_notes(str)

    def worded_notes(self, spell: Callable[[Argument], str]) -> list[str]:
        """The `notes`, with the arguments that they name as ``spell`` gives them."""
        quoting = len(self.used) == len(self.names)  # A footer may stand in an ignored column.
        notes = [word_note(note, spell, quoting) for note in dict.fromkeys(chain(*self._notes))]
        if any(reading.decimal == "," for reading in self.readings.values()):
            notes.append(DECIMAL_COMMAS)
        return notes + [
            f"{name}: {r.note}" for name, r in self.readings.items() if r.note and name in self.used
        ]

    def blocks(self, typed: Iterator[pd.DataFrame] | None = None) -> Iterator[TypedBlock]:
        """Yield the rows in blocks, reading the files anew on each call.

        The ``typed`` frames of an earlier call spare typing the cells again.
        """
        return self._blocks(typed, ", or leave the column out with ", Argument("ignore"))

    def _blocks(self, typed: Iterator[pd.DataFrame] | None, *hint: object) -> Iterator[TypedBlock]:
        """As `blocks`. The ``hint`` ends the error for a cell that is no number."""
        start, units, index = 0, dict[str, str](), self._sources[0].index
        for (readings, sep), run in groupby(self._as_written(), itemgetter(0, 1)):
            for cells in gather(map(itemgetter(2), run), self._block_bytes):
                values = blanked(cells, self._missing)
                readings = settle_decimals(readings, values, sep, self.used)
                if typed is None:
                    try:
                        frame = apply_readings(readings, values, self.used)
                    except RowError as error:
                        raise InputError(error, *hint) from None
                    units = joined_units(units, units_of(frame))
                    annotate(frame := without_missing(frame, self._missing), units, index)
                elif len(frame := next(typed, pd.DataFrame())) != len(cells.table):
                    raise InputError("the table changed while it was being read; try again")
                frame.index = pd.RangeIndex(start, start + len(frame))
                start += len(frame)
                decimals = {
                    name: readings[name].decimal or "."
                    for name, kind in zip(self.names, cells.table.schema.types, strict=True)
                    if kind == pa.string() and readings[name].kind == "number" and name in self.used
                }
                yield TypedBlock(frame, cells.table, decimals)
        if not start:
            raise InputError(f"{self._sources[0].name} has no rows of data; check the export")

    @once
    def frame(self) -> pd.DataFrame:
        """The whole typed table, read once and kept."""
        return join_frames([block.frame for block in self.blocks()])

    def _match(self, names: Sequence[str]) -> list[str]:
        try:
            return match_names(names, self.names)
        except InputError as error:
            raise InputError(f"{self._sources[0].name}: ", error) from None

    def _as_written(self) -> Iterator[tuple[dict[str, Reading], str | None, Cells]]:
        """Yield each block after its file's readings and separator."""
        for place, source in enumerate(self._sources):
            if place not in self._readings:
                # Each file may spell its numbers and dates in its own way.
                self._readings[place] = self._decide(place, self.readings)
            notes = self._notes[place]
            for cells in self._begun.pop(place, None) or _cells(source, self.names, notes):
                if cells.whole:
                    cells = without_totals(cells, self._readings[place])
                    notes += cells.notes
                yield self._readings[place], source.sep, cells

    def _decide(self, place: int, like: Mapping[str, Reading] | None = None) -> dict[str, Reading]:
        source = self._sources[place]
        known = {name: r.kind for name, r in (like or {}).items() if r.kind != "empty"}
        kinds = dict(source.kinds) | known | self._kinds

        def decide(cells: Cells) -> dict[str, Reading]:
            values = blanked(cells, self._missing)
            return decide_readings(values, kinds, self._decimal, source.sep, self.used)

        blocks = _cells(source, self.names, self._notes[place])
        first: list[Cells] = []
        for cells in blocks:
            first.append(cells)
            size = sum(cells.table.get_total_buffer_size() for cells in first)
            if sum(len(cells.table) for cells in first) >= SAMPLE_ROWS or size >= _SAMPLE_BYTES:
                break
        if not first:
            if len(self._sources) == 1:
                raise InputError(f"{source.name} has no rows of data; check the export")
            return {name: Reading(kinds.get(name, "empty")) for name in self.names}
        readings = decide(_sample(join_cells(first)))
        if all(reading.kind != "empty" for reading in readings.values()):
            self._begun[place] = _resumed(first, blocks)
            return readings
        # A column that starts empty is decided by its first values, however deep they lie.
        for cells in chain(first, blocks):
            empty = [name for name, reading in readings.items() if reading.kind == "empty"]
            if not empty:
                break
            late = decide(cells.select(empty))
            readings |= {name: r for name, r in late.items() if r.kind != "empty"}
        return readings


class StreamTable(BatchReader):
    """A table whose rows are read and typed as they arrive."""

    def typed(
        self, batch: Batch, readings: Mapping[str, Reading], used: Collection[str], missing: Missing
    ) -> tuple[pd.DataFrame, Batch]:
        """Type the valid rows. A word among the numbers of a ``used`` column is a new fault."""
        cells = blanked(self.valid_cells(batch).select(readings), missing)
        frame, faults = apply_leniently(readings, cells, used)
        places = np.flatnonzero(batch.valid)
        faults = batch.faults | {int(places[row]): fault for row, fault in faults.items()}
        return frame, replace(batch, faults=faults)


def read_table(
    path: PathLike | Sequence[PathLike],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Sequence[float | str] | None = None,
) -> pd.DataFrame:
    """Read a table as it was saved, and give each column its type.

    Parameters
    ----------
    path : path or list of paths
        Delimited text (gzipped or not), an xlsx, xls or ods workbook, ARFF, word2vec text, .npy
        or Parquet or a folder of either, or "-" for standard input.
    sheet : str or int, optional
        A sheet's name, or its number counting from 1. By default, the one that holds the data.
    encoding, sep : str, optional
        The text's encoding and separator, if what is detected is wrong.
    decimal : {".", ","}, optional
        The decimal mark, for files in which 1,234 could be read both ways.
    header : int, optional
        The line of the column names, counting from 1, or 0 if there is none.
    missing : list of numbers or str, optional
        Values that mean "no value" in any column, beside the customary ones.

    Returns
    -------
    pandas.DataFrame
        Numbers as floats, repeated text as categories, dates as datetimes, vectors as Arrow's
        lists, and the rest as strings.

    Raises
    ------
    InputError
        If the file is damaged or ambiguous. The message names the line and the remedy.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("Sales by shop\\n\\nshop;sales\\nLyon;1.200,50\\nNice;n/a\\n")
    ...     read_table(path)
       shop   sales
    0  Lyon  1200.5
    1  Nice     NaN
    """
    table = Table(
        path,
        sheet=sheet,
        encoding=encoding,
        sep=sep,
        decimal=decimal,
        header=header,
        missing=missing,
    )
    return join_frames([block.frame for block in table._blocks(None)])


def _cells(source: Source, names: tuple[str, ...], notes: list[Note]) -> Iterator[Cells]:
    """Yield a file's blocks with these columns, in this order, and collect their ``notes``."""
    order = match_names(names, source.names)
    with file_errors(source.name):
        for cells in source.blocks():
            notes += cells.notes
            if len(cells.table) and source.names == names:
                yield cells
            elif len(cells.table):
                yield replace(cells, table=cells.table.select(order).rename_columns(list(names)))


def _resumed(first: list[Cells], rest: Iterator[Cells]) -> Iterator[Cells]:
    while first:
        yield first.pop(0)  # `chain` would hold them all to the end.
    yield from rest


def _sample(cells: Cells) -> Cells:
    """Take rows spread evenly over a block, since files are often sorted."""
    if len(cells.table) <= SAMPLE_ROWS:
        return cells
    return cells.take(np.linspace(0, len(cells.table) - 1, SAMPLE_ROWS).round().astype(int))


def _check_options(decimal: str | None, header: int | None, kinds: Mapping[str, str]) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(Argument("decimal"), f" must be '.' or ',', not {decimal!r}")
    if header is not None and (not isinstance(header, int) or header < 0):
        raise InputError(
            Argument("header"), f" must be a line number, or 0 for no header, not {header!r}"
        )
    if unknown := sorted(set(kinds.values()) - set(KINDS)):
        raise InputError(f"a column's kind is one of {', '.join(KINDS)}, not {unknown[0]!r}")


def _check_same_columns(first: Source, other: Source) -> None:
    for one, two in ((first, other), (other, first)):
        present = set(map(fold_name, two.names))
        if absent := [name for name in one.names if fold_name(name) not in present]:
            raise InputError(
                f"{one.name} has the column {absent[0]!r} and {two.name} does not; "
                "files read together need the same columns"
            )
