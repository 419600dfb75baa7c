"""Reading a sheet of an xlsx, xls or ods workbook."""

import datetime
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from densemeans.errors import InputError
from densemeans.tables.cells.blocks import Cells, numbered
from densemeans.tables.cells.notes import Sheet
from densemeans.tables.cells.numbers import is_number
from densemeans.tables.formats.layout import HEAD_ROWS, Row, find_layout, split_footer
from densemeans.tables.formats.limits import MAX_SHEET_CELLS, MAX_UNPACKED
from densemeans.tables.formats.source import Source

# The titles of sheets that describe the data.
_ABOUT = re.compile(
    r"(?i)\b(?:about|notes?|read ?me|cover|contents|legend|code ?book|dictionary|meta ?data"
    r"|descriptions?|definitions?|documentation|glossary|instructions)\b"
)
# Such a title counts against a sheet by this factor. "Land cover" may still be the data.
_ABOUT_WEIGHT = 1 / 20
# The first sheet is meant if it has this share of the fullest one's data, or this many cells.
_ENOUGH_SHARE, _ENOUGH_CELLS = 1 / 4, 400


class Workbook(Source):
    """One sheet of an xlsx, xls or ods file: the one named, or else the one with the data."""

    def __init__(self, name: str, file: IO[bytes], sheet: str | int | None, header: int | None):
        title, grid, others = _read_sheet(name, file, sheet)
        self.name, self.sheet = f"{name}, sheet {title!r}", title if others else None
        rows = [Row(n, [_text(cell) for cell in cells], n) for n, cells in enumerate(grid, 1)]
        rows = [row for row in rows if "".join(row.cells).strip()]
        layout = find_layout(rows, self.name, header, whole=True)
        rows, footer = split_footer([row for row in rows if row.line > layout.skip], layout)
        self.names = layout.names
        lines = [row.line for row in rows]
        columns = [_column([grid[n - 1][place] for n in lines]) for place in layout.kept]
        self._cells = numbered(pa.table(columns, list(self.names)), self.name, "row", lines)
        self.notes = [Sheet(title, tuple(others)), *layout.notes, *footer]

    def blocks(self) -> Iterator[Cells]:
        yield replace(self._cells, whole=True)


def _read_sheet(
    name: str, file: IO[bytes], sheet: str | int | None
) -> tuple[str, list[list[Any]], list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(file):
            _check_archive(name, file)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        titles = book.sheet_names
        cells_of = lru_cache(1)(partial(book.get_sheet_by_name, load_merged_cells=False))
        if sheet is None:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            title = _data_sheet(shown or titles, cells_of)
        elif str(sheet) in titles:
            title = str(sheet)
        elif str(sheet).isdecimal() and 0 < int(sheet) <= len(titles):
            title = titles[int(sheet) - 1]
        else:
            listed = ", ".join(map(repr, titles))
            raise InputError(f"{name} has no sheet {sheet!r}; its sheets are {listed}")
        grid = cells_of(title).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise InputError(
            f"cannot read {name} as a workbook ({error}); save it again, without a password"
        ) from error
    return title, grid, [other for other in titles if other != title]


def _data_sheet(titles: list[str], cells_of: Callable[[str], Any]) -> str:
    """The first sheet that holds enough data: not a cover, notes, totals or a dictionary."""
    if len(titles) == 1:
        return titles[0]
    heads, amounts = {}, {}
    for title in reversed(titles):
        heads[title] = rows = cells_of(title).to_python(nrows=HEAD_ROWS)
        weight = _ABOUT_WEIGHT if _ABOUT.search(title.replace("_", " ")) else 1
        amounts[title] = weight * _data_cells(rows) * cells_of(title).height / max(len(rows), 1)
    fullest = heads[max(titles, key=amounts.__getitem__)]
    for title in titles:
        others = heads.values() if heads[title] is fullest else [fullest]
        if any(_lists_columns(heads[title], rows) for rows in others if rows is not heads[title]):
            amounts[title] = 0
    enough = min(max(amounts.values()) * _ENOUGH_SHARE, _ENOUGH_CELLS)
    return next(title for title in titles if amounts[title] >= enough)


def _data_cells(rows: list[list[Any]]) -> int:
    """How many cells hold numbers or repeated words, unlike those of prose."""
    count = 0
    for column in zip(*rows, strict=True):
        words = Counter(cell for cell in column if isinstance(cell, str) and not is_number(cell))
        count += len(column) - words[""] - sum(n == 1 for word, n in words.items() if word)
    return count


def _lists_columns(rows: list[list[Any]], other: list[list[Any]]) -> bool:
    """Whether a column of these rows holds the other sheet's header, as a dictionary's does."""
    header = max(
        ({c for c in row if c and isinstance(c, str)} for row in other[:5]), key=len, default=set()
    )
    least = max(min(len(header), len(rows)) * 0.7, 3)
    columns = islice(zip(*rows, strict=True), 4)
    return any(
        sum(n == 1 and c in header for c, n in Counter(column).items()) >= least
        for column in columns
    )


def _check_archive(name: str, file: IO[bytes]) -> None:
    """Refuse a workbook that is damaged, or small on disk and vast in memory."""
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise InputError(
                f"{name} unpacks to more than the limit of {MAX_UNPACKED >> 30} GB; "
                "save the sheet as CSV or Parquet"
            )
        if damaged := archive.testzip():  # The workbook's reader checks no checksum.
            raise zipfile.BadZipFile(f"its part {damaged} is damaged")
        for member in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                continue
            with archive.open(member) as xml:
                corner = re.search(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', xml.read(4096))
            if corner:
                width = sum((c - 64) * 26**n for n, c in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"{name} has a sheet that reaches cell {corner[1].decode()}"
                        f"{corner[2].decode()}, past the limit of {MAX_SHEET_CELLS:,} cells; "
                        "delete its stray cells, or save it as CSV"
                    )


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _column(cells: list[Any]) -> pa.Array:
    """Keep a column's type if its cells agree on one; otherwise read them all as text."""
    values = [None if cell == "" else cell for cell in cells]
    types = {type(value) for value in values} - {type(None)}
    if types == {datetime.date, datetime.datetime}:
        return pa.array([v and datetime.datetime.fromisoformat(v.isoformat()) for v in values])
    if types and types <= {int, float}:
        whole = all(v is None or (v % 1 == 0 and abs(v) < 2**53) for v in values)
        return pa.array(values, pa.float64()).cast(pa.int64() if whole else pa.float64())
    if types in ({bool}, {datetime.date}, {datetime.datetime}):
        return pa.array(values)
    # A fourth decimal keeps a stored 1.234 from looking like a typed thousand.
    texts = [
        re.sub(r"^(-?\d{1,3}\.\d{3})$", r"\g<1>0", _text(c)) if isinstance(c, float) else _text(c)
        for c in cells
    ]
    return pa.array(texts, pa.string())
