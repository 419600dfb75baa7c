"""Rows that only add up other rows: subtotals, and a last row of sums without a label.

A label alone proves nothing here, since Total is also a cereal. The arithmetic has to hold.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densemeans.tables.cells.blocks import Cells, as_text
from densemeans.tables.cells.notes import Sums
from densemeans.tables.schema.readings import Reading, apply_readings

_WORDS = "sub[ -]?total|total|totale|totaal|zwischensumme|summe|ergebnis|sous-total|итого?"
# A lone "Total" may be a category beside "Male" and "Female", and is left alone.
_LABEL = (
    rf"^\s*(?:(?:{_WORDS}):?\s+\S.*|.*\S\s+(?:{_WORDS})"
    r"|sub[ -]?total|sous-total|zwischensumme|小计|小計)[:\s]*$"
)
# Labels stand at the left, and a few columns of numbers are proof enough.
_LABEL_COLUMNS, _SUMMED_COLUMNS = 3, 8
# An export shows rounded values, but the sum of the exact ones.
_ROUNDING = 1e-3
# In fewer rows, one may be the sum of the others by chance.
_LEAST_ADDED = 5
# A last row is added up only if, somewhere, it outweighs this many before it.
_GLANCE = 200

Floats = NDArray[np.float64]


def without_totals(cells: Cells, readings: Mapping[str, Reading]) -> Cells:
    """Take the sums out of a whole table, with a note of which rows they were."""
    table = cells.table
    labelled = np.zeros(len(table), bool)
    numbers = [name for name, reading in readings.items() if reading.kind == "number"]
    others = [name for name, reading in readings.items() if reading.kind != "number"]
    for column in table.select(others[:_LABEL_COLUMNS]).columns:
        if pa.types.is_string(column.type):
            labelled |= pc.match_substring_regex(column, _LABEL, ignore_case=True).to_numpy()
    unlabelled = not any(_last_cell(table[name]) for name in others)

    def typed(start: int) -> Floats:
        summed = Cells(table.select(numbers[:_SUMMED_COLUMNS])[start:], cells.locate)
        return apply_readings(readings, summed, ()).to_numpy()

    if not numbers or not (labelled.any() or (unlabelled and _ends_high(typed(-_GLANCE)))):
        return cells
    values = typed(0)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = _subtotals(values, np.flatnonzero(labelled))
        if unlabelled:
            matches, added = _adds_up(values[-1], values[:-1][~sums[:-1]])
            # Without a blank in the row, one column is too little to go by.
            blank = bool(others) or np.isnan(values[-1]).any()
            sums[-1] = added >= _LEAST_ADDED and matches >= (1 if blank else 2)
    if not sums.any():
        return cells
    first = cells.locate(int(sums.argmax()))
    note = Sums(first.unit, first.number, int(sums.sum()))
    return replace(cells.take(np.flatnonzero(~sums)), notes=[note])


def _ends_high(values: Floats) -> bool:
    sizes = np.nan_to_num(abs(values))
    return bool((sizes[-1] > sizes[:-1].max(axis=0, initial=0)).any())


def _last_cell(column: pa.ChunkedArray) -> str:
    return (as_text(column[-1:])[0].as_py() or "").strip()


def _subtotals(values: Floats, labelled: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Mark the labelled rows that add up those since the one before."""
    sums, proven = np.zeros(len(values), bool), False
    for start, row in zip([0, *(labelled + 1)], labelled, strict=False):
        matches, added = _adds_up(values[row], values[start:row])
        sums[row] = matches > 0
        proven |= added > 1  # A group of one row may be a mere duplicate.
    return sums & proven


def _adds_up(row: Floats, above: Floats) -> tuple[int, int]:
    """Count the cells that are the sums of those above, and the most values that one adds.

    Both are 0 unless half the row's filled cells are such sums.
    """
    equal = np.isclose(row, np.nansum(above, axis=0), rtol=_ROUNDING, atol=0) & (row != 0)
    if 2 * equal.sum() < max(np.isfinite(row).sum(), 1):
        return 0, 0
    return int(equal.sum()), int(np.count_nonzero(np.nan_to_num(above[:, equal]), axis=0).max())
