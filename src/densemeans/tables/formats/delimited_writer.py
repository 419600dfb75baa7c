"""Writing delimited text, in which no cell runs as a formula."""

from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.tables.cells.blocks import as_text

# A leading =, or a leading +, - or @ before a function call or a link to another program.
_FORMULA = r"^\s*(?:=|[-+@](?s:.*)(?:[A-Za-z_][\w.]*\s*\(|\|.*!))"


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
