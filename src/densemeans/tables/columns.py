"""How a column is read, and applying that to any block of its cells."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import InputError
from densemeans.tables import numbers, words
from densemeans.tables.threads import each

KINDS = ("number", "category", "date", "text")


@dataclass(frozen=True)
class Cells:
    """A block of rows as written, and a function that names a row's file and line.

    ``whole`` marks all the rows of a file that a spreadsheet may have saved.
    """

    table: pa.Table
    locate: Callable[[int], str]
    whole: bool = False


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


def apply_readings(
    readings: Mapping[str, Reading], cells: Cells, used: Collection[str] | None = None
) -> pd.DataFrame:
    """Type a block of cells.

    A word among numbers is named by file and line; in a column not ``used``, it is just missing.
    """
    table, names = cells.table, cells.table.column_names

    def typed(name: str) -> np.ndarray | pd.Series | pd.Categorical:
        locate = cells.locate if used is None or name in used else None
        return _apply(name, readings[name], table[name], locate)

    return pd.DataFrame(dict(zip(names, each(typed, names, len(table)), strict=True)), copy=False)


def as_dates(cells: pa.Array | pa.ChunkedArray, date_format: str) -> pd.Series:
    """Parse dates, giving NaT for cells in another format.

    Arrow's own ``strptime`` knows no month names on Windows, and older ones take 30 February.
    """
    places, texts = pd.factorize(pc.utf8_trim_whitespace(cells).to_pandas(), use_na_sentinel=False)
    dates = pd.to_datetime(texts, format=date_format, errors="coerce", cache=False)
    return pd.Series(dates.as_unit("s")[places])


def _apply(
    name: str, reading: Reading, column: pa.ChunkedArray, locate: Callable[[int], str] | None
) -> np.ndarray | pd.Series | pd.Categorical:
    if reading.kind in ("number", "empty"):
        values, bad = _numbers(column, reading.decimal or ".", reading.unit)
        if bad >= 0 and locate:
            text = str(column[bad].as_py())
            other = "." if reading.decimal == "," else ","
            misread = numbers.spelled_numbers(pa.array([text]), other)[1] < 0
            raise InputError(
                f"{locate(bad)}, column {name!r}: {text[:60]!r} is not a number"
                + (
                    f" with {reading.decimal or '.'!r} as the decimal mark (--decimal)"
                    if misread
                    else ""
                )
                + "; correct or empty the cell, or leave the column out with --ignore"
            )
        return np.require(values.to_numpy(), requirements="W")
    if reading.kind == "date":
        return as_dates(column, reading.date_format) if reading.date_format else column.to_pandas()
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


def _numbers(column: pa.ChunkedArray, decimal: str, unit: str) -> tuple[pa.ChunkedArray, int]:
    if is_numeric(column.type):
        values = pc.cast(column, pa.float64(), safe=False)
        endless = pc.is_inf(values)
        return pc.if_else(endless, None, values), pc.index(endless, True).as_py()
    column = as_text(column)
    if decimal == "." and (plain := numbers.plain_numbers(column)) is not None:
        return plain, -1
    encoded = column.combine_chunks().dictionary_encode()
    values, bad = numbers.spelled_numbers(encoded.dictionary, decimal, unit)
    row = pc.index(encoded.indices, bad).as_py() if bad >= 0 else -1
    return pa.chunked_array([values.take(encoded.indices)]), row


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of any type as strings."""
    if pa.types.is_string(column.type):
        return column
    if pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):  # raised if there are fractions of a second to keep
            column = column.cast(pa.timestamp("s", column.type.tz))
    if not pa.types.is_duration(column.type):  # Arrow would give a count without its unit
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, raw bytes
            return pc.cast(column, pa.string())
    texts = [None if value is None else str(value) for value in column.to_pylist()]
    return pa.chunked_array([texts], pa.string())


def is_numeric(kind: pa.DataType) -> bool:
    """Tell whether a stored type holds numbers, or nothing at all."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(test(kind) for test in tests)
