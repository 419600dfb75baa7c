"""Which cells of text can be stored as numbers without losing anything.

A currency, a unit, a flag, a leading zero or plus, and a sixteenth digit would all be lost.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densemeans.tables.cells import numbers

# The ways in which programs write "no value". A null says the same.
NULLS = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n")


class Part(NamedTuple):
    """Rows to be written, and the decimal mark of each column of text that is read as numbers."""

    table: pa.Table
    decimals: Mapping[str, str]


def bare_numbers(cells: pa.Array, decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The cells' values, and which of them say all that their cells do. NaN says nothing."""
    cells = cells.fill_null("")
    if decimal == "." and (plain := numbers.plain_numbers(cells)) is not None:
        values, doubtful = np.asarray(plain), _doubtful(cells)
    else:
        values = np.asarray(numbers.spelled_numbers(cells, decimal)[0])
        doubtful = np.ones(len(cells), bool)
    whole = np.isfinite(values)
    if doubtful.any():
        whole[doubtful] &= _are_bare(numbers.tidy(cells.filter(doubtful)), decimal)
    return values, whole


def are_nulls(cells: pa.Array) -> bool:
    """Whether every cell is empty, or a program's word for that."""
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(cells.fill_null("")))
    return pc.all(pc.is_in(folded, pa.array(NULLS)), min_count=0).as_py()


def _doubtful(cells: pa.Array) -> NDArray[np.bool_]:
    """Of cells that Arrow reads as numbers, the few that need a pattern's closer look."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    text = np.frombuffer(bytes(data or b"")[: ends[-1]] + b"  ", np.uint8)
    starts, lengths = ends[:-1], np.diff(ends)
    first = starts + (text[starts] == ord("-"))
    padded = (text[first] == ord("0")) & (text[first + 1] != ord(".")) & (first + 1 < ends[1:])
    doubtful = padded | (text[starts] == ord("+")) | (lengths > 18)
    letters = np.flatnonzero(text[ends[0] :] > ord("9")) + ends[0]
    doubtful[ends.searchsorted(letters, "right") - 1] = True
    if (lengths > 12).any():
        points = np.asarray(pc.find_substring(cells, "."))
        doubtful |= np.where(points < 0, lengths, points) > 12
    return doubtful


def _are_bare(cells: pa.Array, decimal: str) -> NDArray[np.bool_]:
    mark, group = re.escape(decimal), numbers.GROUPING[decimal]
    power = rf"^-?\d(?:{mark}\d+[eE][-+]?|e[-+]?|E[-+])\d+$"
    fixed = rf"^-?(?:0|[1-9](?:\d|{group})*)?(?:{mark}\d*)?$"
    figures = pc.replace_substring_regex(cells, rf"({mark}\d*?)0+$", r"\1")
    count = pc.binary_length(pc.utf8_ltrim(pc.replace_substring_regex(figures, r"\D", ""), "0"))
    # Programs print a float with up to 17 digits, which then say no more than the float does.
    printed = np.asarray(pc.match_substring_regex(figures, rf"{mark}\d{{3}}"))
    short = np.asarray(count) <= np.where(printed, 17, 15)
    matches = (np.asarray(pc.match_substring_regex(cells, pattern)) for pattern in (power, fixed))
    return next(matches) | (next(matches) & short)
