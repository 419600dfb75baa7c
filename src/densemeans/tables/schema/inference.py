"""Deciding from a sample how each column is read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.errors import Argument, InputError
from densemeans.tables.cells import notes, numbers, words
from densemeans.tables.cells.blocks import Cells
from densemeans.tables.cells.vectors import are_vectors
from densemeans.tables.cells.words import BLANKS
from densemeans.tables.schema.names import names_a_code, names_a_serial
from densemeans.tables.schema.readings import Reading, as_dates, is_numeric

_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_DATE_FORMATS = (
    *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
)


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
        readings[name] = replace(reading, decimal=mark or ("." if reading.decimal else None))
    return readings


def settle_decimals(
    readings: Mapping[str, Reading], cells: Cells, sep: str | None, used: Collection[str]
) -> dict[str, Reading]:
    """Decide the decimal mark of columns that show their first point or comma in this block."""
    unsettled = [name for name, r in readings.items() if r.kind == "number" and not r.decimal]
    marked = [name for name in unsettled if _has_marks(cells.table[name])]
    if not marked:
        return dict(readings)
    late = decide_readings(cells.select(marked), dict.fromkeys(marked, "number"), None, sep, used)
    return {**readings, **{n: replace(readings[n], decimal=r.decimal) for n, r in late.items()}}


def _has_marks(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type) or pc.all(pc.ascii_is_decimal(column)).as_py():
        return False
    return any(pc.any(pc.match_substring(column, mark)).as_py() for mark in ".,")


def _decide(name: str, cells: pa.Array, kind: str | None) -> Reading:
    if kind == "vector" or (kind is None and are_vectors(cells)):
        return Reading("vector")
    if not pa.types.is_string(cells.type):
        return _decide_stored(cells, kind)
    if kind in (None, "number") and (reading := _decide_numbers(name, cells, kind == "number")):
        return reading
    return _decide_text(name, cells, kind)


def _decide_text(name: str, cells: pa.Array, kind: str | None) -> Reading:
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
        sorts = words.are_categories(len(codes), filled) and not names_a_code(name)
        kind = "category" if sorts else "text"
    # Beside "+", a dash is a value too.
    return Reading(kind, not_missing=("na",) * na_is_value + ("-", "--") * ("+" in counts))


def _decide_stored(cells: pa.Array, kind: str | None) -> Reading:
    """Decide for a column that its file stores with a type."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Reading("date")
    if kind:
        return Reading("text" if kind == "date" else kind)
    if is_numeric(cells.type):
        return Reading("number")
    sorts = pa.types.is_boolean(cells.type) or pa.types.is_dictionary(cells.type)
    return Reading("category" if sorts else "text")


def _decide_numbers(name: str, cells: pa.Array, forced: bool) -> Reading | None:
    plain = None if names_a_code(name) else _decide_plain(cells)
    if not (forced or (plain and plain.decimal)) and _are_part_numbers(cells):
        return None
    if plain:
        return plain
    stripped = numbers.bare(cells)
    written, texts = cells.filter(stripped.is_valid()), stripped.drop_null()
    if not len(texts):
        return Reading("number" if forced else "empty")
    unit = numbers.common_unit(written, forced)
    units = numbers.units_in(numbers.tidy(written), unit)
    if unit:
        texts = numbers.bare(written, units).drop_null()
    point, comma = (np.asarray(numbers.fits(texts, mark)) for mark in ".,")
    numeric = point | comma
    if not forced:
        whole = _all_digits(texts)
        if not numeric.any() or (names_a_code(name) and not (numeric.all() and _has_marks(texts))):
            return None
        if whole and _are_codes(texts) and not _are_padded_amounts(name, texts):
            return Reading("text")
        if not numeric.all() and not _are_strays(texts, numeric):
            note = notes.STRAY_WORDS.format(texts.filter(~numeric)[0].as_py()[:30])
            return replace(_decide_text(name, cells, None), note=note * bool(numeric.mean() > 0.3))
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    note = notes.UNIT.format(unit) if unit else ""
    reading = Reading("number", unit=unit or next(iter(units), ""), note=note)
    if points or commas:
        return replace(reading, decimal="." if points >= commas else ",")
    marked = pc.any(pc.match_substring_regex(texts.filter(numeric), "[.,]")).as_py()
    return replace(reading, decimal="?" if marked else None)


def _decide_plain(cells: pa.Array) -> Reading | None:
    """Settle the common cases without compiling a pattern, which wide tables would feel."""
    values = numbers.plain_numbers(cells)
    if values is None or values.null_count == len(values):
        return None
    points = pc.find_substring(cells, ".").fill_null(-1).to_numpy()
    lengths = pc.binary_length(cells).fill_null(0).to_numpy()
    zero_led = np.asarray(pc.starts_with(cells, "0").fill_null(False)) & (lengths > 1)
    if ((points >= 0) & ((lengths - points != 4) | zero_led)).any():  # not as in 1.234
        return Reading("number", ".")
    whole = points.max() < 0 and lengths.max() < 16 and not zero_led.any()
    return Reading("number") if whole else None


def _are_part_numbers(cells: pa.Array) -> bool:
    """Tell codes such as 43E7 from powers of ten, which programs write with a sign or a point."""
    if not pc.any(pc.match_substring(cells, "E")).as_py():
        return False
    coded = pc.match_substring_regex(cells, r"^\d{2,}E\d+$|^\dE\d{2,}$")
    return pc.mean(coded.cast(pa.int8())).as_py() >= 0.05 and not _has_marks(cells)


def _all_digits(texts: pa.Array) -> bool:
    return bool(np.asarray(pc.ascii_is_decimal(texts)).mean() > 0.9)


def _are_codes(texts: pa.Array) -> bool:
    """Tell codes from amounts of which the odd one was typed as 05."""
    share = np.asarray(pc.match_substring_regex(texts, words.CODE)).mean()
    lengths = pc.binary_length(texts).to_numpy()
    return bool(
        share >= 0.05 or (share and 3 < lengths.min() == lengths.max()) or lengths.max() > 15
    )


def _are_padded_amounts(name: str, texts: pa.Array) -> bool:
    """Tell 00202, 00043 and 00000 from codes: amounts are often nothing, and thin out upwards."""
    if names_a_serial(name) or not np.asarray(pc.ascii_is_decimal(texts)).all():
        return False
    if pc.max(pc.binary_length(texts)).as_py() > 15:
        return False
    values = pc.cast(texts, pa.int64()).to_numpy()
    distinct, counts = np.unique(values, return_counts=True)
    # Among postal codes a 00000 for "unknown" may be common too, but few others start with 0.
    padded = np.asarray(pc.starts_with(texts, "0"))[values > 0]
    return bool(
        len(distinct) > words.MAX_SCALE
        and distinct[0] == 0
        and counts[0] == counts.max() > 1
        and padded.mean() > 0.5
        and np.median(values[values > 0]) < distinct[-1] / 4
    )


def _are_strays(texts: pa.Array, numeric: np.ndarray) -> bool:
    """Tell words that strayed among numbers from a scale like 1, 2, 3+ and from mixed codes."""
    repeats = pc.value_counts(texts.filter(~numeric)).field("counts").to_numpy()
    few = len(pc.unique(texts)) <= words.MAX_SCALE and _all_digits(texts.filter(numeric))
    if few and repeats.min() >= max(2, 0.01 * len(texts)):
        return False
    # A word such as "not measured" may fill most of a column of measurements.
    varied = len(pc.unique(texts.filter(numeric))) > words.MAX_SCALE
    return bool(numeric.mean() >= 0.9 or (len(repeats) <= 5 and (varied or numeric.mean() >= 0.5)))


def _decide_dates(texts: Sequence[str]) -> Reading:
    dates = pa.array([text.upper() for text in texts])
    # Years of two digits could be days too, so they stay text.
    if pc.all(pc.match_substring_regex(dates, r"\d{4}")).as_py():
        formats = [f for f in _DATE_FORMATS if _is_date(dates[0].as_py(), f)]
        formats = [f for f in formats if as_dates(dates, f).notna().all()]
        if len(formats) == 1:
            return Reading("date", date_format=formats[0])
        if formats:
            return Reading("text", note=notes.AMBIGUOUS_DATES)
    return Reading("text")


def _is_date(text: str, date_format: str) -> bool:
    try:
        datetime.strptime(text, date_format)
    except ValueError:
        return False
    return True


def _refuse_ambiguity(name: str, sample: Cells, sep: str | None, mixed: bool) -> None:
    """Stop at 1,234 or 1.234, unless the file's separator tells which mark is the decimal one."""
    cells = sample.table[name].combine_chunks()
    row = pc.index(pc.match_substring_regex(cells, r"\d[.,]\d"), True).as_py()
    text = cells[max(row, 0)].as_py()
    # Fixed decimals would write 512.000, and shortest ones 30.42; thousands write 512 and 30.420.
    grouped = sep == BLANKS and all(
        pc.any(pc.match_substring_regex(cells, pattern)).as_py()
        for pattern in (r"^[^\d.]*[1-9]\d\d[^\d.]*$", r"\.\d\d0\b")
    )
    # Spreadsheets of every country save with tabs, semicolons and bars, and programs with blanks.
    pointed = sep in (",", BLANKS, None) and not grouped
    if ("," in text and (mixed or sep != ",")) or ("." in text and not pointed):
        raise InputError(
            f"{sample.locate(row)}, column {name!r}: {text!r} may have a decimal mark or a "
            "thousands separator; say which with ",
            *(Argument("decimal", "."), " or ", Argument("decimal", ",")),
        )
