"""Finding the table among a file's rows: titles above it, its header, notes and totals below."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import Argument, InputError
from densemeans.tables.cells.blocks import Cells, RowError, numbered
from densemeans.tables.cells.notes import Footer, Header, Note, Titles
from densemeans.tables.cells.numbers import is_number
from densemeans.tables.cells.words import MISSING_NUMBER, fold, is_date
from densemeans.tables.formats.limits import check_width

# Rows looked at to find the header, and to find the end of the data.
HEAD_ROWS = 200
TAIL_ROWS = 30
_TOTAL = re.compile(
    r"(?:grand |sub ?)?(?:totals?|totale|totaal|sum|summe|gesamt|gesamtsumme|suma|soma|average"
    r"|mean|итого|всего|合计|总计|合計|합계)(?: general| geral| général)? ?:?(?: ?\(.*\))?"
)
# In fewer rows, categories need not yet have repeated.
MIN_SUMMED = 10
_YEAR = re.compile(r"(?:18|19|20)\d\d(?:\.0)?")
_DASH = re.compile(r"[(\[]?[-–—]+[)\]]?")
_NOTE = re.compile(r"^(?:[*#(©`]|sources?\b|notes?\b)|: |(?:\S+ ){7}|\d+ (?:rows|records)")


class Row(NamedTuple):
    """A row that is not blank, and the lines of the file on which it starts and ends."""

    line: int
    cells: list[str]
    end: int


@dataclass(frozen=True)
class Layout:
    """Where the data lie: after line ``skip``, in the ``kept`` of ``width`` columns."""

    names: tuple[str, ...]
    kept: tuple[int, ...]
    width: int
    skip: int
    notes: tuple[Note, ...] = ()


def find_layout(rows: Sequence[Row], file: str, header: int | None, whole: bool) -> Layout:
    """Find the header among the first rows, or take it from line ``header`` (0 for none).

    ``whole`` says that the rows are all there are, so that a column empty here is empty.
    """
    if not rows:
        raise InputError(f"{file} is empty; check the export that made it")
    if header:
        rows = [row for row in rows if row.line >= header]
        if not rows or rows[0].line != header:
            raise InputError(
                f"{file} has nothing on line {header}; correct ", Argument("header", header)
            )
    head = rows[:HEAD_ROWS]
    lengths = Counter(len(row.cells) for row in head)
    width = max(lengths, key=lambda length: (lengths[length] * min(length, 4), length))
    check_width(width, file)
    top, start = (head[0], 1) if header else (None, 0) if header == 0 else _find_header(head, width)
    stack = [top] if top else []
    if top and not header:
        stack = _header_rows(head, top, start, width)
    labels = _joined_names(stack)
    while len(labels) > width and not labels[-1]:
        labels.pop()
    body = rows[start:]
    if len(labels) == width - 1 and any(_cell(row, width - 1) for row in body):
        labels.insert(0, "")  # R writes no name over its row names
    width = max(width, len(labels))
    labels += [""] * (width - len(labels))
    kept = [
        place
        for place, label in enumerate(labels)
        if label or not (top or whole or place == width - 1) or any(_cell(r, place) for r in body)
    ]
    notes: list[Note] = [Header(tuple(dict.fromkeys(row.line for row in stack[:1] + stack[-1:])))]
    if skipped := tuple(row.line for row in head[:start] if row not in stack):
        notes.append(Titles(skipped))
    names = unique_names([labels[place] or f"column {n}" for n, place in enumerate(kept, 1)])
    if top and kept and not labels[kept[0]]:
        names[0] = unique_names([*names[1:], "row"])[-1]
    skip = head[start - 1].end if start else 0
    return Layout(tuple(names), tuple(kept), width, skip, tuple(notes))


def split_footer(rows: list[Row], layout: Layout) -> tuple[list[Row], list[Note]]:
    """Split a table's last rows into data and notes on the footer below it."""
    end = len(rows)
    notes: list[Note] = []
    while end > max(1, len(rows) - TAIL_ROWS):
        row, above = rows[end - 1], rows[max(0, end - TAIL_ROWS) : end - 1]
        total = _is_total(row, above)
        if not total and not _is_note(row, above, layout):
            break
        notes.insert(0, Footer(row.line, total, _filled(row)[0][:40]))
        end -= 1
    return rows[:end], notes


def totals_among(rows: Sequence[Row], above: Sequence[Row]) -> list[Row]:
    """Find totals in a stream, where no row is known to be the last.

    So the test is stricter than for a footer: the label comes first, and is new to its column.
    """
    firsts = pa.array([row.cells[0] for row in rows], pa.string())
    labelled = pc.match_substring_regex(firsts, rf"^\s*(?:{_TOTAL.pattern})\s*$", ignore_case=True)
    totals = []
    for at in pc.indices_nonzero(labelled).to_pylist():
        before = [*above, *rows[max(0, at - TAIL_ROWS) : at]][-TAIL_ROWS:]
        labels = [fold(row.cells[0]) for row in before]
        # Among repeated categories, "Total" or "Average" may be one more.
        named = len(set(labels)) == len(labels) or not any(map(_is_word, labels))
        fresh = fold(rows[at].cells[0]) not in labels
        if len(before) >= MIN_SUMMED and named and fresh and _is_total(rows[at], before):
            totals.append(rows[at])
    return totals


def _is_total(row: Row, above: Sequence[Row]) -> bool:
    texts = [cell for cell in _filled(row) if _is_word(cell)]
    if not texts or len(set(texts)) > 1 or not _TOTAL.fullmatch(fold(texts[0])):
        return False
    # "Average" may be a grade, and "Total" a category or a cereal: those have company above.
    place = next(p for p in range(len(row.cells)) if _cell(row, p) == texts[0])
    column = [fold(_cell(other, place)) for other in above]
    others_worded = any(_is_word(cell) for cell in column)
    sparser = len(_filled(row)) < min(len(_filled(other)) for other in above)
    if sparser or not others_worded:
        return True
    if fold(texts[0]) in (*column, "average", "mean"):
        return False
    # A sum is, in some column, at least as large as any number above it.
    return any(
        _digits(cell) >= max(_digits(_cell(other, place)) for other in above)
        for place, cell in enumerate(row.cells)
        if is_number(cell)
    )


def _digits(cell: str) -> tuple[int, str]:
    """Return the size of a number's whole part, in a form that sorts."""
    whole = re.sub(r"\D", "", re.sub(r"[.,](?:\d{1,2}|\d{4,})\D*$", "", cell))
    return len(whole), whole


def _is_note(row: Row, above: Sequence[Row], layout: Layout) -> bool:
    filled = _filled(row)
    if len(layout.kept) < 2 or not _is_word(filled[0]):
        return False
    set_apart = False
    for upper, lower in reversed(list(pairwise([*above, row]))):
        if len(_filled(lower)) > max(1, min(2, len(layout.kept) / 2)):
            break
        set_apart |= lower.line > upper.end + 1
    # In a file with a blank line after every row, one more means nothing.
    set_apart &= any(lower.line == upper.end + 1 for upper, lower in pairwise(above))
    sparse = len(filled) == 1 or (len(row.cells) < layout.width and len(filled) <= 3)
    worded = _NOTE.search(filled[0].lower()) is not None
    return set_apart or (sparse and worded and bool(_cell(row, layout.kept[0])))


def _find_header(rows: Sequence[Row], width: int) -> tuple[Row | None, int]:
    """Return the header, if any, and the place of the first row of data."""
    body = [row for row in rows[len(rows) // 3 :] if len(row.cells) == width] or rows
    used = [place for place in range(width) if any(_cell(row, place) for row in body)]
    numeric = [place for place in used if _mostly_numbers([_cell(row, place) for row in body[:40]])]

    def worded(row: Row) -> int:
        if _is_row_of_years(row, numeric, body[-1]):
            return len(numeric)
        shift = len(row.cells) == width - 1
        return sum(_is_word(_cell(row, place)) or (shift and place == 0) for place in numeric)

    def counted(row: Row) -> int:
        return sum(is_number(_cell(row, place)) for place in numeric) * (worded(row) < len(numeric))

    def full(row: Row) -> bool:
        wide = len(row.cells) >= (width - 1 if width > 3 else width)
        return (wide or not counted(row)) and len(_filled(row)) > 0.6 * len(used)

    first = next((place for place, row in enumerate(rows) if full(row)), 0)
    if not numeric:
        cells = rows[first].cells
        later = rows[first + 1 :]
        places = [place for place in used if place < len(cells)]
        recurring = sum(any(_cell(r, p) == cells[p].strip() for r in later) for p in places)
        return (None, first) if recurring > len(used) / 2 else (rows[first], first + 1)
    # Titles, group names, the header and units: every row above the first that has numbers.
    run = list(takewhile(lambda row: not counted(row), rows))
    if first >= len(run):
        row = rows[first]
        below = rows[first + 1] if first + 1 < len(rows) else row
        series = _is_series([_cell(row, place) for place in numeric], below)
        if not series and worded(below) == len(numeric) > worded(row) and full(below):
            return below, first + 2  # details such as "Year,2024" came first
        # Measurements beside a stray word are data, and the word is reported later.
        decimals = sum(not _cell(row, place).isdecimal() for place in numeric) - worded(row)
        if series or worded(row) >= max(1, min(decimals, counted(row))):
            return row, first + 1
        named = [place for place, row in enumerate(run) if worded(row) > len(numeric) / 2]
        return (run[named[-1]], named[-1] + 1) if named else (None, min(first, len(run)))
    heads = [place for place, row in enumerate(run) if worded(row) and place >= first] or [first]
    set_apart = [p for p in heads[1:] if run[p].line > run[p - 1].end + 1 and full(run[p])]
    heads = [place for place in heads if place >= max(set_apart, default=0)]
    top = max(heads, key=lambda place: len(set(_filled(run[place]))))
    # A word under a lone column of numbers may be a fault in the data rather than a unit.
    units = [p for p in heads if p > top and (worded(run[p]) > 1 or not full(run[p]))]
    start = max([top, *units]) + 1
    return run[top], start + (start < len(run) and _has_no_units(run[start], rows[start + 1 :]))


def _is_row_of_years(row: Row, numeric: Sequence[int], data: Row) -> bool:
    """Tell years that stand under the names of groups: they repeat, or have no name beside them."""
    places = [place for place in numeric if _cell(row, place)]
    years = [_cell(row, place) for place in places]
    if len(years) < 2 or not all(map(_YEAR.fullmatch, years)):
        return False
    alone = len(years) == len(_filled(row)) and not _cell(row, 0)
    measured = not any(_YEAR.fullmatch(_cell(data, place)) for place in places[:2])
    return measured and (alone or 2 * len(set(years)) <= len(years))


def _header_rows(rows: Sequence[Row], top: Row, start: int, width: int) -> list[Row]:
    """The rows that name the columns, among those above the data's ``start``.

    One row does, unless it leaves columns without a name or with the same one.
    """
    used = [place for place in range(width) if any(_cell(row, place) for row in rows[start:])]

    def unnamed(stack: list[Row]) -> int:
        names = _joined_names(stack) + [""] * width
        return len(used) - len({names[place] for place in used} - {""})

    if len(top.cells) != width or unnamed([top]) <= (not _cell(top, 0)):
        return [top]
    first = rows.index(top)
    # Rows of names lie on consecutive lines, and a title has its only cell on the left.
    while first and rows[first - 1].end + 1 == rows[first].line and _spans(rows[first - 1], width):
        first -= 1
    stack = list(rows[first:start])
    return stack if unnamed(stack) < unnamed([top]) else [top]


def _spans(row: Row, width: int) -> bool:
    return len(row.cells) == width and any(cell.strip() for cell in row.cells[1:])


def _joined_names(stack: Sequence[Row]) -> list[str]:
    """Each column's name. A merged cell leaves the rest of its span empty, so it is carried on."""
    names: list[str] = []
    for level, row in enumerate(stack):
        above, carried = list(names), ""
        names += [""] * (len(row.cells) - len(names))
        for place, cell in enumerate(row.cells):
            below = any(_cell(lower, place) for lower in stack[level + 1 :])
            within = place > 0 and len(set(above[place - 1 : place + 1])) < 2
            carried = " ".join(cell.split()) or (carried if below and within else "")
            names[place] = f"{names[place]} {carried}".strip()
    return names


def _has_no_units(row: Row, below: Sequence[Row]) -> bool:
    """Tell a row of units such as "-, kg, -" from data, where dashes would have company."""
    dashes = [sum(map(bool, map(_DASH.fullmatch, _filled(other)))) for other in (row, *below)]
    return dashes[0] >= max(2, len(row.cells) / 2) and not any(dashes[1:])


def _is_series(cells: Sequence[str], below: Row) -> bool:
    """Tell whether numbers are column names: years in order, or evenly spaced like wavelengths."""
    cells = [cell.removesuffix(".0") if _YEAR.fullmatch(cell) else cell for cell in cells if cell]
    if _evenly_spaced(cells) and not _evenly_spaced(list(filter(is_number, _filled(below)))):
        return True
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    values = [int(cell) for cell in cells]
    steps = {after - before for before, after in pairwise(values)}
    if values == list(range(len(values))):
        return len(values) > 3 or not all(cell.isdecimal() for cell in _filled(below))
    ordered = min(steps) > 0 or max(steps) < 0
    years_below = sum(bool(_YEAR.fullmatch(cell)) for cell in _filled(below))
    return ordered and min(values) >= 1800 and max(values) <= 2100 and years_below < len(values)


def _evenly_spaced(cells: Sequence[str]) -> bool:
    # Five values in step are too many for chance, even among small counts.
    if len(cells) < 5 or not all(re.fullmatch(r"\d+(?:\.\d+)?", cell) for cell in cells):
        return False
    steps = {round(float(after) - float(before), 6) for before, after in pairwise(cells)}
    return len(steps) == 1 and steps != {0}


def _mostly_numbers(cells: Sequence[str]) -> bool:
    if all(map(is_number, cells[: len(cells) // 2 + 1])):  # Spares wide tables most of the work.
        return True
    return sum(map(is_number, cells)) > sum(map(_is_word, cells))


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_NUMBER and not (is_number(cell) or is_date(cell))


def _cell(row: Row, place: int) -> str:
    return row.cells[place].strip() if place < len(row.cells) else ""


def _filled(row: Row) -> list[str]:
    return [text for cell in row.cells if (text := cell.strip())]


def unique_names(names: Sequence[str]) -> list[str]:
    """Number the repeats of a name: ``name (2)``."""
    taken, seen, unique = set(names), set(), []
    for name in names:
        fresh, n = name, 1
        while fresh in seen or (fresh != name and fresh in taken):
            n += 1
            fresh = f"{name} ({n})"
        seen.add(fresh)
        unique.append(fresh)
    return unique


def ragged_rows(rows: Sequence[Row], layout: Layout, file: str) -> Iterator[tuple[int, RowError]]:
    """Yield the place and the error of each row that has lost or gained a cell."""
    unused = sorted(set(range(layout.width)) - set(layout.kept))
    for at, (line, cells, _) in enumerate(rows):
        if len(cells) == layout.width and not unused:
            continue
        extra = cells[layout.width :] + [cells[place] for place in unused if place < len(cells)]
        if len(cells) <= layout.kept[-1] or "".join(extra).strip():
            fault = f"{len(cells)} cells where the table has {len(layout.kept)} columns"
            remedy = "; mend the row (quote cells that hold the separator), or check "
            yield at, RowError(f"{file}, line {line}: {fault}", remedy, Argument("sep"))


def rows_to_cells(rows: Sequence[Row], layout: Layout, file: str) -> Cells:
    """Gather rows into a block, refusing a ragged one."""
    for _, error in ragged_rows(rows, layout, file):
        raise error
    return numbered(rows_to_table(rows, layout), file, "line", np.array([r.line for r in rows]))


def rows_to_table(rows: Sequence[Row], layout: Layout) -> pa.Table:
    columns = [pa.array([row.cells[at] for row in rows], pa.string()) for at in layout.kept]
    return pa.table(columns, list(layout.names))
