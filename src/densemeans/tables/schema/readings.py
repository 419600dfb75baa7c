"""How a column is read, and applying that to any block of its cells."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import Argument, InputError
from densemeans.tables.cells import numbers, words
from densemeans.tables.cells.blocks import Cells, RowError, as_text
from densemeans.tables.cells.threads import each
from densemeans.tables.cells.units import same_unit
from densemeans.tables.cells.vectors import as_lists, is_number_list
from densemeans.tables.schema.frames import annotate, joined_order

KINDS = ("number", "category", "date", "text", "vector")


@dataclass(frozen=True)
class Reading:
    """How a column is read. ``kind`` is one of KINDS, or "empty" if no value has been seen.

    ``decimal`` is None while the numbers seen read the same with either mark, and "?" if they
    read differently but nothing tells which is meant.
    """

    kind: str
    decimal: str | None = None
    unit: str = ""
    date_format: str | None = None
    not_missing: tuple[str, ...] = ()
    note: str = ""


class _Fault(NamedTuple):
    """A column's first cell that cannot be read."""

    row: int
    problem: InputError
    remedy: str

    def error(self, cells: Cells, name: str, row: int) -> RowError:
        fault = InputError(f"{cells.locate(row)}, column {name!r}: ", self.problem)
        return RowError(fault, "; ", self.remedy)


def apply_readings(
    readings: Mapping[str, Reading], cells: Cells, used: Collection[str] | None = None
) -> pd.DataFrame:
    """Type a block of cells.

    A word among numbers is named by file and line; in a column not ``used``, it is just missing.
    """
    table, names = cells.table, cells.table.column_names
    units: dict[str, str] = {}

    def typed(name: str) -> np.ndarray | pd.Series | pd.Categorical:
        if readings[name].kind == "vector":
            return _vectors(cells, name, used is None or name in used)
        if readings[name].kind not in ("number", "empty"):
            return _apply(readings[name], table[name])
        values, unit, fault = _numbers(table[name], readings[name])
        if used is None or name in used:
            if fault:
                raise fault.error(cells, name, fault.row)
            units[name] = unit
        return np.require(values.to_numpy(), requirements="W")

    frame = pd.DataFrame(dict(zip(names, each(typed, names, len(table)), strict=True)), copy=False)
    return annotate(frame, {name: units[name] for name in names if units.get(name)}, ())


def apply_leniently(
    readings: Mapping[str, Reading], cells: Cells, used: Collection[str]
) -> tuple[pd.DataFrame, dict[int, InputError]]:
    """Type a block without the rows that `apply_readings` would refuse, and give their faults."""
    with suppress(RowError):
        return apply_readings(readings, cells, used), {}
    frame, faults = apply_readings(readings, cells, ()), dict[int, InputError]()
    annotate(frame, {name: readings[name].unit for name in used if readings[name].unit}, ())
    for name in (name for name in used if readings[name].kind == "number"):
        unread = np.flatnonzero(frame[name].isna())
        for text, rows in pd.Series(unread).groupby(cells.table[name].take(unread).to_numpy()):
            if fault := _numbers(pa.chunked_array([[text]]), readings[name])[2]:
                faults |= {row: fault.error(cells, name, row).fault for row in rows}
    return frame.drop(index=list(faults)), faults


def as_dates(cells: pa.Array | pa.ChunkedArray, date_format: str) -> pd.Series:
    """Parse dates, giving NaT for cells in another format.

    Arrow's own ``strptime`` knows no month names on Windows, and older ones take 30 February.
    """
    places, texts = pd.factorize(pc.utf8_trim_whitespace(cells).to_pandas(), use_na_sentinel=False)
    dates = pd.to_datetime(texts, format=date_format, errors="coerce", cache=False)
    return pd.Series(dates.as_unit("s")[places])


def _apply(reading: Reading, column: pa.ChunkedArray) -> pd.Series | pd.Categorical:
    if reading.kind == "date":
        return as_dates(column, reading.date_format) if reading.date_format else column.to_pandas()
    if reading.kind == "category" and (levels := _order(column)):
        return pd.Categorical(as_text(column).to_pandas(), levels, ordered=True)
    column = as_text(column)
    missing = words.MISSING.difference(reading.not_missing)
    if reading.kind == "text":
        if pc.all(pc.ascii_is_decimal(column)).as_py():  # Identifiers, with nothing to tidy.
            return column.to_pandas()
        column = pc.utf8_trim_whitespace(column)
        absent = pc.is_in(pc.utf8_lower(column), pa.array(sorted(missing)))
        return pc.if_else(absent, None, column).to_pandas()
    encoded = pc.fill_null(column, "").combine_chunks().dictionary_encode()
    places, spellings = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    keys = [words.fold(text) for text in spellings]
    labels: dict[str, str] = {}
    for place in np.argsort(-np.bincount(places), kind="stable"):
        if keys[place] not in missing and spellings[place].strip().lower() not in missing:
            labels.setdefault(keys[place], spellings[place].strip())
    order = {key: place for place, key in enumerate(sorted(labels))}
    codes = np.array([order.get(key, -1) for key in keys], dtype=np.int32)[places]
    return pd.Categorical.from_codes(codes, pd.Index([labels[key] for key in order], dtype=str))


def _vectors(cells: Cells, name: str, strict: bool) -> pd.Series:
    column = cells.table[name]
    lists, bad = as_lists(column if is_number_list(column.type) else as_text(column))
    if strict and bad >= 0:
        problem = InputError(f"{str(column[bad].as_py())[:40]!r} is no list of numbers")
        raise _Fault(bad, problem, "correct or empty the cell").error(cells, name, bad)
    return pd.Series(pd.arrays.ArrowExtensionArray(lists))


def _order(column: pa.ChunkedArray) -> list[str]:
    """The categories of a column that is stored as ordered, or none."""
    if not (pa.types.is_dictionary(column.type) and column.type.ordered and column.num_chunks):
        return []
    orders = (as_text(pa.chunked_array([chunk.dictionary])) for chunk in column.chunks)
    return list(reduce(joined_order, (tuple(order.to_pylist()) for order in orders)))


def _numbers(
    column: pa.ChunkedArray, reading: Reading
) -> tuple[pa.ChunkedArray, str, _Fault | None]:
    """The values, their unit, and the first fault."""
    decimal = reading.decimal or "."
    if is_numeric(column.type):
        values = pc.cast(column, pa.float64(), safe=False)
        row = pc.index(endless := pc.is_inf(values), True).as_py()
        fault = None if row < 0 else _no_number(row, str(column[row].as_py()), decimal)
        return pc.if_else(endless, None, values), "", fault
    column = as_text(column)
    if decimal == "." and (plain := numbers.plain_numbers(column)) is not None:
        return plain, "", None
    encoded = column.combine_chunks().dictionary_encode()
    texts = numbers.tidy(encoded.dictionary)
    units = numbers.units_in(texts, reading.unit)
    unit = reading.unit or next(iter(units), "")
    values, bad = numbers.spelled_numbers(texts, decimal, units)
    faults = {bad: _no_number(bad, encoded.dictionary[bad].as_py(), decimal)} if bad >= 0 else {}
    for other, place in units.items():
        if not same_unit(unit, other):
            text = texts[place].as_py()[:60]
            problem = InputError(f"{text!r} is in {other}, and others are in {unit}")
            faults[place] = _Fault(place, problem, "convert the cell")
            values = pc.if_else(numbers.written_with(texts, other), None, values)
    fault = None
    if faults:
        fault = faults[min(faults)]._replace(row=pc.index(encoded.indices, min(faults)).as_py())
    return pa.chunked_array([values.take(encoded.indices)]), unit if units else "", fault


def _no_number(row: int, text: str, decimal: str) -> _Fault:
    misread = numbers.spelled_numbers(pa.array([text]), "." if decimal == "," else ",")[1] < 0
    mark = [f" with {decimal!r} as the decimal mark (see ", Argument("decimal"), ")"] * misread
    problem = InputError(f"{text[:60]!r} is not a number", *mark)
    return _Fault(row, problem, "correct or empty the cell")


def is_numeric(kind: pa.DataType) -> bool:
    """Tell whether a stored type holds numbers, or nothing at all."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(test(kind) for test in tests)
