"""Writing a table's rows as they were written, with added columns, block by block."""

import datetime
import gzip
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from densemeans.errors import InputError
from densemeans.outputs import PathLike, atomic_write
from densemeans.tables.columns import as_text
from densemeans.tables.reading import Block
from densemeans.tables.words import fold

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
# A sheet's limits; one row goes to the header.
XLSX_ROWS, XLSX_COLUMNS, XLSX_CELL = 1_048_575, 16_384, 32_767
# A leading =, or a leading +, - or @ before a function call or a link to another program.
_FORMULA = r"^\s*(?:=|[-+@](?s:.*)(?:[A-Za-z_][\w.]*\s*\(|\|.*!))"
# Spreadsheets keep 15 digits.
_SHORT_NUMBER = re.compile(r"\s*-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?\s*")

Added = Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Written:
    """The rows written, the cells escaped as formulas, and the name each added column got."""

    rows: int
    escaped: int
    names: dict[str, str]


def check_table_output(path: PathLike, rows: int = 0, columns: int = 0) -> str:
    """Return the output's format, refusing an unknown one or a table too large for it."""
    name = "-.csv" if str(path) == "-" else Path(path).name.lower()
    extension = next((ending for ending in FORMATS if name.endswith(ending)), None)
    if extension is None:
        raise InputError(f"cannot tell the format of {path}; end its name in {', '.join(FORMATS)}")
    if extension == ".xlsx" and (rows > XLSX_ROWS or columns > XLSX_COLUMNS):
        raise InputError(
            f"cannot write {path}: a sheet holds {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} columns, "
            "and the table is larger; write .csv or .parquet"
        )
    return extension


def write_table(path: PathLike, parts: Iterable[tuple[Block, Added]]) -> Written:
    """Write blocks and their added columns to ``path``, or as CSV to standard output for "-".

    The file appears only once it is whole. An added column whose name is taken gets a number:
    ``cluster_2``.
    """
    extension = check_table_output(path)
    parts = iter(parts)
    first = next(parts, None)
    if first is None:
        raise InputError(f"cannot write {path}: the table has no rows")
    names = free_names(first[0].cells.column_names, list(first[1]))
    header = [*first[0].cells.column_names, *names.values()]
    rows = 0

    def extended() -> Iterator[tuple[Block, pa.Table]]:
        nonlocal rows
        for block, added in chain([first], parts):
            rows += len(block.cells)
            check_table_output(path, rows, len(header))
            extra = [pa.array(np.asarray(added[name]), from_pandas=True) for name in names]
            yield block, pa.table([*block.cells.columns, *extra], header)

    escaped = 0
    if str(path) == "-":
        sys.stdout.flush()
        escaped = write_text_rows(sys.stdout.buffer, header, extended(), ",")
        sys.stdout.buffer.flush()
        return Written(rows, escaped, names)
    with atomic_write(path) as draft:
        if extension == ".xlsx":
            _write_workbook(draft, header, extended())
        elif extension == ".parquet":
            _write_parquet(draft, extended())
        else:
            with draft.open("wb") as file:
                sep = "\t" if extension.startswith(".tsv") else ","
                if extension.endswith(".gz"):
                    with gzip.GzipFile("", "wb", 4, file, mtime=0) as zipped:
                        escaped = write_text_rows(
                            cast("IO[bytes]", zipped), header, extended(), sep
                        )
                else:
                    escaped = write_text_rows(file, header, extended(), sep)
    return Written(rows, escaped, names)


def free_names(existing: Sequence[str], added: Sequence[str]) -> dict[str, str]:
    taken = set(map(fold, existing))
    names = {}
    for name in added:
        options = chain([name], (f"{name}_{n}" for n in count(2)))
        names[name] = next(option for option in options if fold(option) not in taken)
        taken.add(fold(names[name]))
    return names


def write_text_rows(
    file: IO[bytes], header: list[str], parts: Iterable[tuple[Block, pa.Table]], sep: str
) -> int:
    escaped = 0
    titles = pa.table([[name] for name in header], header)
    for table in chain([titles], (table for _, table in parts)):
        for batch in table.to_batches(65_536):
            fields = [_fields(column, sep) for column in batch.columns]
            escaped += sum(formulas for _, formulas in fields)
            *cells, last = (texts for texts, _ in fields)
            last = pc.binary_join_element_wise(last, "", "\n")
            file.write(_bytes(pc.binary_join_element_wise(*cells, last, sep)))
    return escaped


def _bytes(texts: pa.StringArray) -> memoryview:
    """Return all the strings end to end, without copying."""
    _, offsets, data = texts.buffers()
    if data is None or not len(texts):
        return memoryview(b"")
    start, stop = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return memoryview(data)[start:stop]


def _fields(column: pa.Array, sep: str) -> tuple[pa.Array, int]:
    """Return a column's cells ready to be joined, and how many were escaped."""
    texts = pc.fill_null(as_text(pa.chunked_array([column])).chunk(0), "")
    # Scanning the raw bytes spares most columns every pattern match.
    raw = bytes(_bytes(texts))
    escaped = 0
    if any(mark in raw for mark in b"=(|"):
        formulas = pc.match_substring_regex(texts, _FORMULA)
        escaped = pc.sum(formulas, min_count=0).as_py()
        texts = pc.if_else(formulas, pc.binary_join_element_wise("'", texts, ""), texts)
    # Semicolons are quoted too: many spreadsheets would start a new cell, or a formula, at one.
    special = f'{sep};"\r\n'
    if any(mark in raw for mark in special.encode()):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), quoted, texts)
    return texts, escaped


def _write_parquet(path: Path, parts: Iterator[tuple[Block, pa.Table]]) -> None:
    import pyarrow.parquet

    def typed(block: Block, table: pa.Table) -> pa.Table:
        columns = [
            pa.array(block.frame[name], from_pandas=True) if name in block.numbers else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        return pa.table(columns, table.column_names)

    tables = (typed(*part) for part in parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"the input files store a column in different types ({error}); write .csv"
                ) from error


def _write_workbook(path: Path, header: list[str], parts: Iterable[tuple[Block, pa.Table]]) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True}
        try:
            with xlsxwriter.Workbook(path, options | {"use_zip64": True}) as book:
                _fill_sheet(book, header, parts)
        except FileCreateError as error:
            raise OSError(str(error)) from error


def _fill_sheet(book: Any, header: list[str], parts: Iterable[tuple[Block, pa.Table]]) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    dates = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    for place, name in enumerate(header):
        sheet.set_column(place, place, min(max(len(name) + 2, 12), 40))
        sheet.write_string(0, place, name, bold)
    row = 0
    for block, table in parts:
        columns = [_sheet_cells(block, name, table[name]) for name in header]
        for cells in zip(*columns, strict=True):
            row += 1
            for place, cell in enumerate(cells):
                if cell is None or cell == "" or cell != cell:
                    continue
                if isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell)
                elif isinstance(cell, int | float) and abs(cell) < _exact_below(cell):
                    sheet.write_number(row, place, cell)
                elif type(cell) in dates and cell.year >= 1900:
                    sheet.write_datetime(row, place, cell, dates[type(cell)])
                elif len(text := str(cell)) <= XLSX_CELL:
                    sheet.write_string(row, place, text)
                else:
                    raise InputError(
                        f"row {row:,}, column {header[place]!r}: a sheet's cell holds at most "
                        f"{XLSX_CELL:,} characters; write .csv or .parquet"
                    )


def _exact_below(number: float) -> float:
    return 1e15 if isinstance(number, int) else np.inf


def _sheet_cells(block: Block, name: str, column: pa.ChunkedArray) -> list[Any]:
    """Return a column's cells, with bare numbers as numbers so that a spreadsheet can sum them."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    cells = column.to_pylist()
    if name not in block.numbers:
        return cells
    bare = [_SHORT_NUMBER.fullmatch((cell or "").replace(",", ".")) for cell in cells]
    values = block.frame[name].tolist()
    return [v if b and v == v else cell for cell, v, b in zip(cells, values, bare, strict=True)]
