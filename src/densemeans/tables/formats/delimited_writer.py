"""Writing delimited text, in which no cell runs as a formula."""

from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import Argument, InputError
from densemeans.tables.cells.blocks import as_text
from densemeans.tables.formats.limits import MAX_LINE

# A leading =, or a leading +, - or @ before a function call or a link to another program.
_FORMULA = r"^\s*(?:=|[-+@](?s:.*)(?:[A-Za-z_][\w.]*\s*\(|\|.*!))"


class DelimitedWriter:
    """Writes to an open file, and counts the cells that it has ``escaped`` as formulas."""

    def __init__(self, file: IO[bytes], extension: str) -> None:
        self.file, self.escaped = file, 0
        self._sep = "\t" if extension.startswith(".tsv") else ","

    def write_header(self, names: list[str]) -> None:
        fields = self._fields(pa.chunked_array([names], pa.string()))
        self.file.write(f"{self._sep.join(fields.to_pylist())}\n".encode())

    def write_rows(self, table: pa.Table) -> None:
        # About 8 MB at a time, but rows enough to be worth a call for each column.
        step = max(2**20 // table.num_columns, 2000)
        for start in range(0, len(table), step):
            *cells, last = map(self._fields, table.slice(start, step).columns)
            last = pc.binary_join_element_wise(last, "", "\n")
            self.file.write(_bytes(pc.binary_join_element_wise(*cells, last, self._sep)))

    def _fields(self, column: pa.ChunkedArray) -> pa.Array:
        """Return a column's cells ready to be joined."""
        texts = as_text(column).combine_chunks()
        texts = texts.fill_null("") if texts.null_count else texts
        # Scanning the raw bytes spares most columns every pattern match.
        raw = bytes(_bytes(texts))
        if any(mark in raw for mark in b"=(|"):
            formulas = pc.match_substring_regex(texts, _FORMULA)
            self.escaped += pc.sum(formulas, min_count=0).as_py()
            texts = pc.if_else(formulas, pc.binary_join_element_wise("'", texts, ""), texts)
        # Semicolons are quoted too: many spreadsheets would start a new cell, or a formula, at one.
        special = f'{self._sep};"\r\n'
        if any(mark in raw for mark in special.encode()):
            doubled = pc.replace_substring(texts, '"', '""')
            quoted = pc.binary_join_element_wise('"', doubled, '"', "")
            texts = pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), quoted, texts)
        return texts


def open_after(path: Path, first_line: bytes, keep: int | None) -> IO[bytes]:
    """Open a file for rows after the whole lines in its first ``keep`` bytes, or else anew."""
    if keep is None or not path.exists():
        return path.open("wb")
    with path.open("rb+") as file:
        if not first_line.startswith(file.read(len(first_line))):
            problem = f"{path} has other columns, so rows cannot be added"
            raise InputError(problem, "; give another ", Argument("output"))
        end = min(keep, path.stat().st_size)
        start = file.seek(max(end - MAX_LINE, 0))
        file.truncate(start + file.read(end - start).rfind(b"\n") + 1)
    return path.open("ab")


def _bytes(texts: pa.StringArray) -> memoryview:
    """Return all the strings end to end, without copying."""
    _, offsets, data = texts.buffers()
    if data is None or not len(texts):
        return memoryview(b"")
    start, stop = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return memoryview(data)[start:stop]
