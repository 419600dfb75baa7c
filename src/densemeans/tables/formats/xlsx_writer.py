"""Writing rows to an xlsx workbook, in which text stays text."""

import datetime
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from densemeans.errors import InputError
from densemeans.outputs import private_folder
from densemeans.tables.formats.bare_numbers import Part, bare_numbers
from densemeans.tables.formats.limits import XLSX_CELL


def write_workbook(path: Path, header: list[str], parts: Iterable[Part]) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with private_folder() as scratch:
        options = {"constant_memory": True, "tmpdir": str(scratch)}
        try:
            with xlsxwriter.Workbook(path, options | {"use_zip64": True}) as book:
                _fill_sheet(book, header, parts)
        except FileCreateError as error:
            raise OSError(str(error)) from error


def _fill_sheet(book: Any, header: list[str], parts: Iterable[Part]) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    dates = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    for place, name in enumerate(header):
        sheet.set_column(place, place, min(max(len(name) + 2, 12), 40))
        _write_text(sheet, 0, place, name, bold)
    row = 0
    for table, decimals in parts:
        columns = [_sheet_cells(table[name], decimals.get(name)) for name in header]
        for cells in zip(*columns, strict=True):
            row += 1
            for place, cell in enumerate(cells):
                if cell is None or cell == "" or cell != cell:
                    continue
                if isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell)
                elif isinstance(cell, int | float) and abs(cell) < _exact_below(cell):
                    sheet.write_number(row, place, cell)
                elif type(cell) in dates and _is_sheet_date(cell):
                    sheet.write_datetime(row, place, cell, dates[type(cell)])
                elif len(text := str(cell)) <= XLSX_CELL:
                    _write_text(sheet, row, place, text)
                else:
                    raise InputError(
                        f"row {row:,}, column {header[place]!r}: a sheet's cell holds at most "
                        f"{XLSX_CELL:,} characters; write .csv or .parquet"
                    )


def _write_text(sheet: Any, row: int, place: int, text: str, *style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter 3.2 takes such a string for its own markup, and copies it in as XML.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, place, text, *style)


def _is_sheet_date(time: datetime.date) -> bool:
    """A sheet's times start in 1900, and have no zone."""
    return time.year >= 1900 and not (isinstance(time, datetime.datetime) and time.tzinfo)


def _exact_below(number: float) -> float:
    return 1e15 if isinstance(number, int) else np.inf


def _sheet_cells(column: pa.ChunkedArray, decimal: str | None) -> list[Any]:
    """Return a column's cells, with bare numbers as numbers so that a spreadsheet can sum them."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    cells = column.to_pylist()
    if decimal is None:
        return cells
    values, whole = bare_numbers(column.combine_chunks(), decimal)
    return [v if w else cell for cell, v, w in zip(cells, values.tolist(), whole, strict=True)]
