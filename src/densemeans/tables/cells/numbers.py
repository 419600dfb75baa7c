"""Numbers as people write them: 1.234,50 €, (1,200), 12 %, −3."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from densemeans.tables.cells.units import known_unit, same_unit
from densemeans.tables.cells.words import MAX_SCALE, MISSING_NUMBER

# These patterns are for Arrow's engine, RE2. No currency sign can be mistaken for a digit.
_CURRENCY = r"(?:(?:US|R|C|A|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|BRL|kr\.?|zł|Kč|元|円)"
_AFFIX = rf"^([-+(]?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|%)(\)?)$"
_BODY = {
    ".": r"(?:\d+|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+))(?:\.\d*)?|\.\d+",
    ",": r"(?:\d+|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+))(?:,\d+)?|,\d+",
}
_NUMBER = {mark: rf"^[-+]?(?:{body})(?:[eE][-+]?\d+)?$" for mark, body in _BODY.items()}
_UNIT = re.compile(r"-?[\d.,' ]*\d ?((?![eE]\d)(?:[^\W\d_]|[°/]){1,12}[23]?)")
_NUMERALS = "0123456789.,'()+- "

# The marks that statistical offices put after a value, as in "1.4 e", "8.5 (p)", "12*" and ": c".
_FLAG = r"([\d:])(?: [bcdefinprsuz]{1,3}| ?\([a-z]\)| ?\[[a-z]\]| ?[*†‡]{1,3})$"
_FLAGGED = re.compile(_FLAG)
GROUPING = {".": "[, ']", ",": "[. ']"}
_ROUGHLY = re.compile(r"[-+−(]? ?(?:R?[$€£¥₹] ?)?[-−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[%€)-]?")


def is_number(cell: str) -> bool:
    """Tell whether one cell is roughly a number; enough to tell data from a header."""
    cell = cell.strip()
    return bool(_ROUGHLY.fullmatch(cell) or _ROUGHLY.fullmatch(_FLAGGED.sub(r"\1", cell)))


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
    """Return the unit that the cells end in, as in "12 kg", or "". Of several, the commonest."""
    texts = tidy(cells[:200]).to_pylist()
    matches = list(filter(None, map(_UNIT.fullmatch, texts)))
    units = Counter(m[1] for m in matches if known_unit(m[1]) or not _FLAGGED.search(m[0]))
    unit, count = units.most_common(1)[0] if units else ("", 0)
    if not known_unit(unit):
        varied = known_numbers or len(pc.unique(cells)) > MAX_SCALE
        return unit if varied and count >= 0.9 * len(texts) else ""
    known = {other: n for other, n in units.items() if known_unit(other)}
    # A few values in several units, like "6 months" and "2 years", do well as categories.
    several = len(set(map(known_unit, known))) > 1
    if several and not known_numbers and len(pc.unique(cells)) <= MAX_SCALE:
        return ""
    bare_ones = sum(map(bool, map(_ROUGHLY.fullmatch, texts)))
    written = sum(known.values())
    return unit if written >= len(texts) / 2 and written + bare_ones >= 0.9 * len(texts) else ""


def units_in(cells: pa.Array, unit: str = "") -> dict[str, int]:
    """Each currency, percent sign or unit that `tidy` numbers have, and its first place.

    Units count only in a column that has one. Elsewhere a letter is a flag or a fault.
    """
    rests = pc.utf8_trim(cells, _NUMERALS)
    distinct = pc.unique(rests).drop_null()
    distinct = distinct.filter(pc.not_equal(distinct, ""))
    if not len(distinct):
        return {}
    places = pc.index_in(distinct, rests)
    examples = cells.take(places)
    signs = pc.match_substring_regex(distinct, rf"^(?:{_CURRENCY}|%)$")
    found: dict[str, int] = {}
    for place, text, rest, sign in zip(
        *(part.to_pylist() for part in (places, examples, distinct, signs)), strict=True
    ):
        match = _UNIT.fullmatch(text) if unit else None
        if sign and text != rest:
            found.setdefault(rest, place)
        elif match and (known_unit(match[1]) or same_unit(match[1], unit)):
            found.setdefault(match[1], place)
    return found


def written_with(cells: pa.Array, unit: str) -> pa.Array:
    """Tell which tidy cells have this one of their `units_in`."""
    return pc.equal(pc.utf8_trim(cells, _NUMERALS), unit.strip(_NUMERALS))


def tidy(cells: pa.Array) -> pa.Array:
    """Strip padding, and give signs and spaces their plain forms."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        marks = str.maketrans("−–’", "--'")
        texts = (unicodedata.normalize("NFKC", c or "").translate(marks) for c in cells.to_pylist())
        cells = pa.array(texts, pa.string())
    return pc.utf8_trim(cells, " \t\r\n\0")


def bare(cells: pa.Array, units: Collection[str] = ()) -> pa.Array:
    """Strip padding, flags, units and currency signs, put minus first, and null the missing."""
    cells = tidy(cells)
    for unit in units:
        cells = pc.replace_substring_regex(cells, rf"(\d) ?\Q{unit}\E$", r"\1")
    if worded := pc.any(pc.match_substring_regex(cells, r"[^\d.,-]|-$")).as_py():
        cells = pc.replace_substring_regex(cells, _FLAG, r"\1")
    missing = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING_NUMBER)))
    cells = pc.if_else(missing, None, cells)
    if worded:
        cells = pc.replace_substring_regex(cells, _AFFIX, r"\1\2")
        cells = pc.replace_substring_regex(cells, r"^\((.+)\)$|^([\d.,' ]+)-$", r"-\1\2")
    return cells


def fits(cells: pa.Array, decimal: str) -> pa.Array:
    """Tell which bare cells are numbers under this decimal mark."""
    return pc.match_substring_regex(cells, _NUMBER[decimal])


def spelled_numbers(
    cells: pa.Array, decimal: str, units: Collection[str] = ()
) -> tuple[pa.Array, int]:
    """Convert cells; also return the place of the first that is no number, or -1."""
    cells = bare(cells, units)
    good = fits(cells, decimal)
    digits = pc.replace_substring_regex(pc.if_else(good, cells, None), GROUPING[decimal], "")
    values = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    return values, pc.index(pc.and_kleene(good, pc.is_finite(values)), False).as_py()
