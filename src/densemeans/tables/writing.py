"""Writing a table's rows as they were written, with added columns, block by block."""

import gzip
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from densemeans.engine.spool import Spool
from densemeans.errors import InputError
from densemeans.outputs import PathLike, atomic_write
from densemeans.tables.formats import lossless
from densemeans.tables.formats.sheets import write_workbook
from densemeans.tables.limits import MAX_COLUMNS, XLSX_ROWS
from densemeans.tables.reading import TypedBlock
from densemeans.tables.schema.columns import as_text
from densemeans.tables.schema.words import fold
from densemeans.tables.threads import each

FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
# A leading =, or a leading +, - or @ before a function call or a link to another program.
_FORMULA = r"^\s*(?:=|[-+@](?s:.*)(?:[A-Za-z_][\w.]*\s*\(|\|.*!))"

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
    if extension == ".xlsx" and (rows > XLSX_ROWS or columns > MAX_COLUMNS):
        raise InputError(
            f"cannot write {path}: a sheet holds {XLSX_ROWS:,} rows of {MAX_COLUMNS:,} columns, "
            "and the table is larger; write .csv or .parquet"
        )
    return extension


def write_table(path: PathLike, parts: Iterable[tuple[TypedBlock, Added]]) -> Written:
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

    def extended() -> Iterator[tuple[TypedBlock, pa.Table]]:
        nonlocal rows
        for block, added in chain([first], parts):
            rows += len(block.cells)
            check_table_output(path, rows, len(header))
            extra = [pa.array(np.asarray(added[name]), from_pandas=True) for name in names]
            yield block, pa.table([*block.cells.columns, *extra], header)

    escaped, tables = 0, (table for _, table in extended())
    sep = "\t" if extension.startswith(".tsv") else ","
    if str(path) == "-":
        sys.stdout.flush()
        escaped = _write_text(sys.stdout.buffer, header, tables, sep)
        sys.stdout.buffer.flush()
        return Written(rows, escaped, names)
    with atomic_write(path) as draft:
        if extension == ".xlsx":
            write_workbook(draft, header, extended())
        elif extension == ".parquet":
            _write_parquet(draft, extended())
        elif extension.endswith(".gz"):
            with draft.open("wb") as file, gzip.GzipFile("", "wb", 4, file, mtime=0) as zipped:
                escaped = _write_text(cast("IO[bytes]", zipped), header, tables, sep)
        else:
            with draft.open("wb") as file:
                escaped = _write_text(file, header, tables, sep)
    return Written(rows, escaped, names)


def free_names(existing: Sequence[str], added: Sequence[str]) -> dict[str, str]:
    """Give each added column its own name or, if that is taken, one with a number."""
    taken = set(map(fold, existing))
    names = {}
    for name in added:
        options = chain([name], (f"{name}_{n}" for n in count(2)))
        names[name] = next(option for option in options if fold(option) not in taken)
        taken.add(fold(names[name]))
    return names


def _write_text(file: IO[bytes], header: list[str], tables: Iterable[pa.Table], sep: str) -> int:
    return write_header(file, header, sep) + sum(write_rows(file, table, sep) for table in tables)


def write_header(file: IO[bytes], names: list[str], sep: str) -> int:
    """Write the line of names, and return how many were escaped as formulas."""
    fields, escaped = _fields(pa.chunked_array([names], pa.string()), sep)
    file.write(f"{sep.join(fields.to_pylist())}\n".encode())
    return escaped


def write_rows(file: IO[bytes], table: pa.Table, sep: str) -> int:
    """Write rows as delimited text, and return how many cells were escaped as formulas."""
    escaped = 0
    # About 8 MB at a time, but rows enough to be worth a call for each column.
    step = max(2**20 // table.num_columns, 2000)
    for start in range(0, len(table), step):
        fields = [_fields(column, sep) for column in table.slice(start, step).columns]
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


def _fields(column: pa.ChunkedArray, sep: str) -> tuple[pa.Array, int]:
    """Return a column's cells ready to be joined, and how many were escaped."""
    texts = as_text(column).combine_chunks()
    texts = texts.fill_null("") if texts.null_count else texts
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


def _write_parquet(path: Path, parts: Iterator[tuple[TypedBlock, pa.Table]]) -> None:
    import pyarrow.parquet

    tables = _with_numbers(parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"the input files store a column in different types ({error}); write .csv"
                ) from error


def _with_numbers(parts: Iterator[tuple[TypedBlock, pa.Table]]) -> Iterator[pa.Table]:
    """Yield the tables, with a column of text as numbers if no cell of it loses by that.

    The last row can decide it, so the tables wait on disk until all have been seen.
    """
    first = next(parts)
    names, spool = set(first[0].decimals), Spool()
    if not names:
        yield from (table for _, table in chain([first], parts))
        return
    for block, table in chain([first], parts):
        wanted = sorted(names & block.decimals.keys())
        found = each(partial(_as_numbers, block), wanted, len(table))
        converted = {
            n: values for n, values in zip(wanted, found, strict=True) if values is not None
        }
        names -= set(wanted) - converted.keys()
        spool.append((table, converted))
    for table, converted in spool:
        columns = [
            converted.get(name, column) if name in names else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        yield pa.table(columns, table.column_names)


def _as_numbers(block: TypedBlock, name: str) -> pa.Array | None:
    cells = block.cells[name].combine_chunks()
    values, whole = lossless.as_numbers(cells, block.decimals[name])
    return pa.array(values, mask=~whole) if lossless.are_nulls(cells.filter(~whole)) else None
