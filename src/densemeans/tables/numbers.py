"""Numbers as people write them: 1.234,50 €, (1,200), 12 %, −3."""

import re
import unicodedata
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from densemeans.tables.words import MAX_SCALE, MISSING_NUMBER

# These patterns are for Arrow's engine, RE2. No currency sign can be mistaken for a digit.
_CURRENCY = r"(?:(?:US|R|C|A|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|BRL|kr\.?|zł|Kč|元|円)"
_AFFIX = rf"^([-+(]?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|%)(\)?)$"
_BODY = {
    ".": r"(?:\d+|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+))(?:\.\d*)?|\.\d+",
    ",": r"(?:\d+|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+))(?:,\d+)?|,\d+",
}
_NUMBER = {mark: rf"^[-+]?(?:{body})(?:[eE][-+]?\d+)?$" for mark, body in _BODY.items()}
_UNIT = re.compile(r"-?[\d.,]*\d ?((?![eE]\d)(?:[^\W\d_]|[°/]){1,12}[23]?)")
_GROUPING = {".": "[, ']", ",": "[. ']"}
_ROUGHLY = re.compile(r"[-+−(]? ?(?:R?[$€£¥₹] ?)?[-−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[%€)-]?")


def is_number(cell: str) -> bool:
    """Tell whether one cell is roughly a number; enough to tell data from a header."""
    return _ROUGHLY.fullmatch(cell.strip()) is not None


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """Convert cells that are all finite numbers as programs write them, or empty; else None."""
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        # A failing cast is slow, since it words an error for each cell: try a few first.
        pc.cast(cells[:64], pa.float64())
        values = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    return None if pc.any(pc.is_inf(values)).as_py() else values


def common_unit(cells: pa.Array, known_numbers: bool) -> str:
    """Return the unit that nine in ten bare cells end in, as in "12 kg", or ""."""
    units = [match[1] for cell in cells[:200].to_pylist() if (match := _UNIT.fullmatch(cell))]
    unit, count = Counter(units).most_common(1)[0] if units else ("", 0)
    # A few values, like "36 months" and "60 months", do as well as categories.
    varied = known_numbers or len(pc.unique(cells)) > MAX_SCALE
    return unit if varied and count >= 0.9 * len(cells[:200]) else ""


def bare(cells: pa.Array, unit: str = "") -> pa.Array:
    """Strip padding, units, currency and percent signs, put minus first, and null the missing."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        marks = str.maketrans("−–’", "--'")
        texts = (unicodedata.normalize("NFKC", c or "").translate(marks) for c in cells.to_pylist())
        cells = pa.array(texts, pa.string())
    cells = pc.utf8_trim(cells, " \t\r\n\0")
    if unit:
        cells = pc.replace_substring_regex(cells, rf"(\d) ?\Q{unit}\E$", r"\1")
    missing = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING_NUMBER)))
    cells = pc.if_else(missing, None, cells)
    if pc.any(pc.match_substring_regex(cells, r"[^\d.,-]|-$")).as_py():
        cells = pc.replace_substring_regex(cells, _AFFIX, r"\1\2")
        cells = pc.replace_substring_regex(cells, r"^\((.+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    return cells


def fits(cells: pa.Array, decimal: str) -> pa.Array:
    """Tell which bare cells are numbers under this decimal mark."""
    return pc.match_substring_regex(cells, _NUMBER[decimal])


def spelled_numbers(cells: pa.Array, decimal: str, unit: str = "") -> tuple[pa.Array, int]:
    """Convert cells; also return the place of the first that is no number, or -1."""
    cells = bare(cells, unit)
    good = fits(cells, decimal)
    digits = pc.replace_substring_regex(pc.if_else(good, cells, None), _GROUPING[decimal], "")
    values = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    return values, pc.index(pc.and_kleene(good, pc.is_finite(values)), False).as_py()
