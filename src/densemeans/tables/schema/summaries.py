"""Summaries of a block's columns, which merge exactly and stay small.

A summary holds only counts, so neither the order of the rows nor the way they are cut into
blocks can change a bit of it.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densemeans.errors import InputError
from densemeans.tables.cells.threads import each
from densemeans.tables.cells.words import CODE, MAX_CATEGORIES
from densemeans.tables.schema.frames import (
    as_numbers,
    as_spellings,
    index_of,
    joined_order,
    joined_units,
    units_of,
)
from densemeans.tables.schema.names import names_a_code
from densemeans.tables.schema.vectors import is_vectors, vector_lengths, vector_type

# Up to this many distinct values a column is summarised exactly. Past it, the mean and the
# spread of normal data are still right to about five digits.
MAX_BINS = 16_384
# The columns of a wide table share this many, 128 MB, but each keeps enough for three digits.
_ALL_BINS, _LEAST_BINS = 2**23, 1024
# Leaves room for several spellings of each category.
MAX_SPELLINGS = 5 * MAX_CATEGORIES
# What instruments and surveys write for "no value".
CODES = np.array(
    [
        *(-999999, -99999, -9999, -999.99, -999.9, -999, -888, -777, -200, -99.99, -99.9, -99),
        *(-98, -88, -77, -9, -8, -7, 77, 88, 96, 97, 98, 99, 777, 888, 997, 998, 999, 999.9),
        *(9997, 9998, 9999, 9999.9, 99999, 999999, 9999999, 99999999),
    ]
)

_NUMBER = r"^ *[-+]?[$€£]?\d+(?:,\d{3})*(?:[.,]\d+)?%? *$"
# Three words, or a run of a script that has no spaces. A person's name is mostly shorter.
_PHRASE = r"\pL\S*\s+\S+\s+\S*\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{5}"


@dataclass(frozen=True)
class NumberSummary:
    """A histogram whose bins are the values' bit patterns without the last ``shift`` bits.

    Values that may be codes for "missing" are counted apart, and are not in ``low`` and ``high``.
    """

    keys: NDArray[np.uint64]
    counts: NDArray[np.int64]
    shift: int
    code_counts: NDArray[np.int64]
    low: float
    high: float
    whole: bool

    def edges(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the values at the two ends of each bin."""
        first = self.keys << np.uint64(self.shift)
        return first.view(np.float64), (first | np.uint64((1 << self.shift) - 1)).view(np.float64)


@dataclass(frozen=True)
class TextSummary:
    """How often each spelling occurs, or None if there are too many.

    Of the ``filled`` cells, ``numbers`` look like numbers, ``codes`` like numeric codes, and
    ``phrases`` have several words. ``order`` lists the categories of an ordered type.
    """

    counts: dict[str, int] | None
    filled: int = 0
    numbers: int = 0
    codes: int = 0
    phrases: int = 0
    order: tuple[str, ...] = ()


@dataclass(frozen=True)
class DateSummary:
    """A column of dates or times, about which nothing more is needed."""


@dataclass(frozen=True)
class VectorSummary:
    """How many vectors have each length, and the type of their numbers."""

    lengths: dict[int, int]
    dtype: str


ColumnSummary = NumberSummary | TextSummary | DateSummary | VectorSummary


@dataclass(frozen=True)
class Summary:
    """What preparing needs to know of some rows, with what `Table` noted of their columns."""

    rows: int
    columns: dict[str, ColumnSummary]
    units: dict[str, str] = field(default_factory=dict)
    index: tuple[str, ...] = ()


def summarise(block: pd.DataFrame) -> Summary:
    """Summarise one block of typed rows."""
    summarised = partial(_column, bins=_bins_each(block.shape[1]))
    columns = each(summarised, [column for _, column in block.items()], len(block))
    named = dict(zip(map(str, block.columns), columns, strict=True))
    return Summary(len(block), named, units_of(block), index_of(block))


def merge(first: Summary, second: Summary) -> Summary:
    """Return the summary of two summaries' rows together."""
    if not (first.rows and second.rows):
        return first if first.rows else second
    if differing := sorted(first.columns.keys() ^ second.columns.keys()):
        raise InputError(f"only some blocks have the column {differing[0]!r}; add it to the rest")
    bins = _bins_each(len(first.columns))
    columns = {
        name: _join(name, one, second.columns[name], bins) for name, one in first.columns.items()
    }
    units = joined_units(first.units, second.units)
    return Summary(first.rows + second.rows, columns, units, first.index or second.index)


def _bins_each(width: int) -> int:
    return min(max(_ALL_BINS // max(width, 1), _LEAST_BINS), MAX_BINS)


def _column(column: pd.Series, bins: int) -> ColumnSummary:
    if is_vectors(column):
        return VectorSummary(vector_lengths(column), vector_type(column))
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith(("date", "time", "period")):
        return DateSummary()
    if kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        return _numbers(as_numbers(column), bins)
    filled, numbers, codes, phrases = int(column.count()), 0, 0, 0
    if kind == "string":
        texts = pa.array(column.astype("string[pyarrow]"))
        if not names_a_code(str(column.name)):  # Such a name settles what the tallies are for.
            numbers = _matches(texts, _NUMBER)
            codes = numbers and _matches(texts, CODE)
            phrases = _matches(texts, _PHRASE)
        if pc.count_distinct(texts[: 2 * MAX_SPELLINGS]).as_py() > MAX_SPELLINGS:
            return TextSummary(None, filled, numbers, codes, phrases)
    places, spellings = as_spellings(column)
    if len(spellings) > MAX_SPELLINGS:
        return TextSummary(None, filled, numbers, codes, phrases)
    counts: Counter[str] = Counter()
    for spelling, count in zip(spellings, np.bincount(places + 1)[1:].tolist(), strict=True):
        counts[spelling] += count
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    order = as_spellings(pd.Series(column.cat.categories))[1] if ordered else []
    return TextSummary(dict(counts), filled, numbers, codes, phrases, tuple(order))


def _matches(texts: pa.Array, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(texts, pattern), min_count=0).as_py()


def _numbers(values: NDArray[np.float64], bins: int) -> NumberSummary:
    values = values + 0.0  # a copy, in which -0.0 is 0.0
    values.sort()
    values = values[: np.searchsorted(values, np.inf)]
    starts, stops = np.searchsorted(values, CODES), np.searchsorted(values, CODES, "right")
    if (stops > starts).any():
        kept = zip([0, *stops], [*starts, len(values)], strict=True)
        values = np.concatenate([values[start:stop] for start, stop in kept])
    low, high = (float(values[0]), float(values[-1])) if len(values) else (np.inf, -np.inf)
    whole = low == np.floor(low) and bool((values == np.floor(values)).all())
    keys, firsts, shift = _bins(values.view(np.uint64), bins)
    counts = np.diff(firsts, append=len(values))
    order = np.argsort(keys)
    return NumberSummary(keys[order], counts[order], shift, stops - starts, low, high, whole)


def _bins(keys: NDArray[np.uint64], most: int) -> tuple[NDArray[np.uint64], NDArray[np.intp], int]:
    """Drop the fewest bits that leave at most ``most`` runs; return their keys and starts."""
    changes = keys[1:] ^ keys[:-1]
    shift = 0
    if np.count_nonzero(changes) >= most:
        shift = int(np.partition(changes, -most)[-most]).bit_length()
    firsts = np.concatenate([[0], np.flatnonzero(changes >= np.uint64(1 << shift)) + 1])
    firsts = firsts[: len(keys)]
    return keys[firsts] >> np.uint64(shift), firsts, shift


def _is_empty(column: ColumnSummary) -> bool:
    if isinstance(column, NumberSummary):
        return not (len(column.keys) or column.code_counts.any())
    return isinstance(column, TextSummary) and not column.filled


def _join(name: str, one: ColumnSummary, other: ColumnSummary, bins: int) -> ColumnSummary:
    if _is_empty(one) or _is_empty(other):
        return other if _is_empty(one) else one
    if isinstance(one, NumberSummary) and isinstance(other, NumberSummary):
        shift = max(one.shift, other.shift)
        keys = np.concatenate([part.keys >> np.uint64(shift - part.shift) for part in (one, other)])
        order = np.argsort(keys, kind="stable")
        keys, firsts, more = _bins(keys[order], bins)
        counts = np.add.reduceat(np.concatenate([one.counts, other.counts])[order], firsts)
        codes = one.code_counts + other.code_counts
        low, high = min(one.low, other.low), max(one.high, other.high)
        return NumberSummary(
            keys, counts, shift + more, codes, low, high, one.whole and other.whole
        )
    if isinstance(one, TextSummary) and isinstance(other, TextSummary):
        tallies = (
            one.filled + other.filled,
            one.numbers + other.numbers,
            one.codes + other.codes,
            one.phrases + other.phrases,
        )
        if one.counts is None or other.counts is None:
            return TextSummary(None, *tallies)
        spellings = Counter(one.counts) + Counter(other.counts)
        few = len(spellings) <= MAX_SPELLINGS
        levels = joined_order(one.order, other.order)
        return TextSummary(dict(spellings) if few else None, *tallies, levels)
    if isinstance(one, VectorSummary) and isinstance(other, VectorSummary):
        lengths = Counter(one.lengths) + Counter(other.lengths)
        return VectorSummary(dict(lengths), max(one.dtype, other.dtype))
    if type(one) is not type(other):
        raise InputError(f"column {name!r} changes type between blocks; give it one type")
    return one
