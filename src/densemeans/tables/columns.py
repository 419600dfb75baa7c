"""Deciding once how each column is read, and applying that to any block of its cells."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import InputError
from densemeans.tables import numbers, words

KINDS = ("number", "category", "date", "text")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_DATE_FORMATS = (
    *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
)


@dataclass(frozen=True)
class Cells:
    """A block of rows as written, and a function that names a row's file and line."""

    table: pa.Table
    locate: Callable[[int], str]


@dataclass(frozen=True)
class Reading:
    """How a column is read. ``kind`` is one of KINDS, or "empty" if no value has been seen.

    ``decimal`` is None while the numbers seen read the same with either mark, and "?" if they
    read differently but nothing tells which is meant.
    """

    kind: str
    decimal: str | None = None
    date_format: str | None = None
    not_missing: tuple[str, ...] = ()
    note: str = ""


def decide_readings(
    sample: Cells,
    kinds: Mapping[str, str],
    decimal: str | None = None,
    sep: str | None = None,
    used: Collection[str] | None = None,
) -> dict[str, Reading]:
    """Decide how to read each column of a sample; ``kinds`` overrules what it looks like."""
    table = sample.table
    readings = {
        name: _decide(name, column.combine_chunks(), kinds.get(name))
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    marks = {reading.decimal for reading in readings.values()} & {".", ","}
    usual = decimal or (marks.pop() if len(marks) == 1 else None)
    for name, reading in readings.items():
        if reading.kind not in ("number", "empty"):
            continue
        mark = decimal or (reading.decimal if reading.decimal in (".", ",") else usual)
        if mark is None and reading.decimal == "?" and (used is None or name in used):
            _refuse_ambiguity(name, sample, sep, mixed=len(marks) > 1)
        readings[name] = replace(reading, decimal=mark or ".")
    return readings


def apply_readings(
    readings: Mapping[str, Reading], cells: Cells, used: Collection[str] | None = None
) -> pd.DataFrame:
    """Type a block of cells.

    A word among numbers is named by file and line; in a column not ``used``, it is just missing.
    """
    table = cells.table
    columns = {
        name: _apply(
            name, readings[name], column, cells.locate if used is None or name in used else None
        )
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def _decide(name: str, cells: pa.Array, kind: str | None) -> Reading:
    if not pa.types.is_string(cells.type):
        return _decide_stored(cells, kind)
    if kind in (None, "number") and (reading := _decide_numbers(name, cells, kind == "number")):
        return reading
    tally = pc.value_counts(cells.drop_null())
    counts: dict[str, int] = {}
    for text, count in zip(*(part.to_pylist() for part in tally.flatten()), strict=True):
        key = text.strip().lower()
        counts[key] = counts.get(key, 0) + count
    # Among country or region codes, NA is Namibia or North America.
    codes = [key for key in counts if key not in words.MISSING]
    coded = sum(len(key) == 2 and key.isalpha() for key in codes) > len(codes) / 2
    na_is_value = coded and (len(codes) > 3 or {"no", "ja", "si"}.isdisjoint(codes))
    filled = sum(counts[key] for key in codes)
    if kind in (None, "date") and sum(map(words.is_date, codes[:200])) > 0.8 * len(codes[:200]):
        return _decide_dates(codes)
    if kind not in ("category", "text"):
        sorts = words.are_categories(len(codes), filled) and not words.names_a_code(name)
        kind = "category" if sorts else "text"
    # Beside "+", a dash is a value too.
    return Reading(kind, not_missing=("na",) * na_is_value + ("-", "--") * ("+" in counts))


def _decide_stored(cells: pa.Array, kind: str | None) -> Reading:
    """Decide for a column that its file stores with a type."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Reading("date")
    if kind:
        return Reading("text" if kind == "date" else kind)
    if _is_numeric(cells.type):
        return Reading("number")
    sorts = pa.types.is_boolean(cells.type) or pa.types.is_dictionary(cells.type)
    return Reading("category" if sorts else "text")


def _decide_numbers(name: str, cells: pa.Array, forced: bool) -> Reading | None:
    if not words.names_a_code(name) and (plain := numbers.plain_numbers(cells)) is not None:
        # The common case, settled without a pattern: a point that cannot be grouping thousands.
        points = pc.find_substring(cells, ".")
        places = pc.subtract(pc.binary_length(cells), points)
        sure = pc.and_(pc.greater_equal(points, 0), pc.not_equal(places, 4))
        if plain.null_count < len(plain) and pc.any(sure).as_py():
            return Reading("number", ".")
    texts = numbers.bare(cells).drop_null()
    if not len(texts):
        return Reading("number" if forced else "empty")
    point, comma = (_mask(numbers.fits(texts, mark)) for mark in ".,")
    numeric = point | comma
    if not forced:
        whole = _all_digits(texts)
        if numeric.mean() < 0.5 or (words.names_a_code(name) and (whole or not numeric.all())):
            return None
        if pc.any(pc.match_substring_regex(texts, words.CODE)).as_py() and whole:
            return Reading("text")
        if not numeric.all() and not _are_strays(texts, numeric):
            return None
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return Reading("number", "." if points >= commas else ",")
    marked = pc.any(pc.match_substring_regex(texts.filter(numeric), "[.,]")).as_py()
    return Reading("number", "?" if marked else None)


def _all_digits(texts: pa.Array) -> bool:
    return bool(_mask(pc.ascii_is_decimal(texts)).mean() > 0.9)


def _are_strays(texts: pa.Array, numeric: np.ndarray) -> bool:
    """Tell words that strayed among numbers from a scale like 1, 2, 3+ and from mixed codes."""
    repeats = pc.value_counts(texts.filter(~numeric)).field("counts").to_numpy()
    few = len(pc.unique(texts)) <= words.MAX_SCALE and _all_digits(texts.filter(numeric))
    if few and repeats.min() >= max(2, 0.01 * len(texts)):
        return False
    return bool(len(repeats) <= 5 or numeric.mean() >= 0.9)


def _decide_dates(texts: Sequence[str]) -> Reading:
    dates = pa.array([text.upper() for text in texts])
    # strptime takes "24" for the year 24, so short years stay text.
    if pc.all(pc.match_substring_regex(dates, r"\d{4}")).as_py():
        formats = [f for f in _DATE_FORMATS if not _dates(dates[:20], f).null_count]
        formats = [f for f in formats if not _dates(dates, f).null_count]
        if len(formats) == 1:
            return Reading("date", date_format=formats[0])
        if formats:
            return Reading("text", note="dates kept as text: day and month cannot be told apart")
    return Reading("text")


def _dates(cells: pa.Array, date_format: str) -> pa.Array:
    return pc.strptime(pc.utf8_trim_whitespace(cells), date_format, "s", error_is_null=True)


def _refuse_ambiguity(name: str, sample: Cells, sep: str | None, mixed: bool) -> None:
    """Stop at 1,234 or 1.234, unless the file's separator tells which mark is the decimal one."""
    cells = sample.table[name].combine_chunks()
    row = pc.index(pc.match_substring_regex(cells, r"\d[.,]\d"), True).as_py()
    text = cells[max(row, 0)].as_py()
    if ("," in text and (mixed or sep != ",")) or ("." in text and sep == ";"):
        raise InputError(
            f"{sample.locate(row)}, column {name!r}: {text!r} may have a decimal mark or a "
            "thousands separator; say which with --decimal . or --decimal ,"
        )


def _apply(
    name: str, reading: Reading, column: pa.ChunkedArray, locate: Callable[[int], str] | None
) -> np.ndarray | pd.Series | pd.Categorical:
    if reading.kind in ("number", "empty"):
        values, bad = _numbers(column, reading.decimal or ".")
        if bad >= 0 and locate:
            text = str(column[bad].as_py())
            other = "." if reading.decimal == "," else ","
            misread = numbers.spelled_numbers(pa.array([text]), other)[1] < 0
            raise InputError(
                f"{locate(bad)}, column {name!r}: {text[:60]!r} is not a number"
                + (f" with {reading.decimal!r} as the decimal mark (--decimal)" if misread else "")
                + "; correct or empty the cell, or leave the column out with --ignore"
            )
        return np.require(values.to_numpy(), requirements="W")
    if reading.kind == "date":
        return (_dates(column, reading.date_format) if reading.date_format else column).to_pandas()
    column = as_text(column)
    missing = words.MISSING.difference(reading.not_missing)
    if reading.kind == "text":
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


def _numbers(column: pa.ChunkedArray, decimal: str) -> tuple[pa.ChunkedArray, int]:
    if _is_numeric(column.type):
        values = pc.cast(column, pa.float64(), safe=False)
        endless = pc.is_inf(values)
        return pc.if_else(endless, None, values), pc.index(endless, True).as_py()
    column = as_text(column)
    if decimal == "." and (plain := numbers.plain_numbers(column)) is not None:
        return plain, -1
    encoded = column.combine_chunks().dictionary_encode()
    values, bad = numbers.spelled_numbers(encoded.dictionary, decimal)
    row = pc.index(encoded.indices, bad).as_py() if bad >= 0 else -1
    return pa.chunked_array([values.take(encoded.indices)]), row


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of any type as strings."""
    if pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):  # raised if there are fractions of a second to keep
            column = column.cast(pa.timestamp("s", column.type.tz))
    try:
        return pc.cast(column, pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structures, raw bytes
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())


def _is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(test(kind) for test in tests)


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)
