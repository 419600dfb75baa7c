"""Sheets: a few hundred rows, transposed, so that each vector lane follows one row.

A sheet has a line for each column, or for each cluster, and stays in cache while every step of an
iteration works on it. Values are float64, in the units of a ``Frame``.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    convert,
    fma,
    load,
    load_part,
    minimum,
    splat,
    store,
    total,
    transpose,
)
from densemeans.engine.rows import Array, Rows, frozen
from densemeans.geometry.survey import Box, spread_about

SHEET_ROWS, LANES = 256, 16
_WIDE = 2 * LANES
_LINE = SHEET_ROWS + 8  # Lines a power of two apart would compete for the same cache sets.
_FARTHEST = 1e300
_SQUARE = 8  # Rows are transposed in squares of this side, unless they have under half the columns.


@dataclass(frozen=True, eq=False)
class Frame:
    """Units in which squares neither overflow nor vanish, and the rows' spread S in them."""

    origin: Array
    scale: float
    spread: float

    def enter(self, points: Array) -> Array:
        """Points in this frame's units."""
        return frozen((points - self.origin) * self.scale)

    def leave(self, points: Array) -> Array:
        """Points in the rows' own units."""
        return points / self.scale + self.origin


def frame_of(rows: Rows, box: Box) -> Frame:
    """A frame from the point of the box nearest to zero: subtracting that one loses no digits."""
    origin = np.clip(0.0, box.low, box.high)
    variance = spread_about(rows, np.pad(origin, (0, 8)), box.scale).variance
    return Frame(origin, box.scale, float(np.sqrt(variance)) or 1.0)


@kernel
def new_sheet(n_lines: int) -> Array:
    """A sheet of zeros whose lines start on cache lines."""
    room = np.zeros(n_lines * _LINE + 8)
    skip = (-np.int64(room.ctypes.data) >> 3) & 7
    return room[skip : skip + n_lines * _LINE].reshape((n_lines, _LINE))


@kernel
def sheet_for(rows: Array) -> Array:
    """A sheet for ``fill_sheet``, which needs spare lines."""
    return new_sheet(rows.shape[1] + 2 * _SQUARE)


@inner
def fill_sheet(rows: Array, first: int, origin: Array, scale: float, sheet: Array) -> int:
    """Copy in the rows from ``first`` on, and count them. Spare lanes hold other rows, or 0."""
    count, n_columns = min(len(rows) - first, SHEET_ROWS), rows.shape[1]
    if n_columns < _SQUARE // 2:
        for j in range(n_columns):
            shift = origin[j]
            for i in range(count):
                sheet[j, i] = (rows[np.uint64(first + i), j] - shift) * scale
        return count
    stage = len(sheet) - _SQUARE
    for at in range(0, count, _SQUARE):
        for j in range(0, n_columns, _SQUARE):
            shifts = load_part(origin, j, _SQUARE, n_columns - j, 0)
            for line in range(_SQUARE):
                row = first + min(at + line, count - 1)
                values = convert(load_part(rows, (row, j), _SQUARE, n_columns - j, 0), np.float64)
                store(sheet, (stage + line, 0), (values - shifts) * scale)
            transpose(sheet, (stage, 0), sheet, (j, at), _SQUARE)
    return count


@inner
def square_distances(sheet: Array, count: int, centers: Array, out: Array) -> None:
    """Write each centre's squared distances to its line of ``out``. Two share each load."""
    for at in range(0, count, _WIDE):
        for a in range(0, len(centers), 2):
            b = min(a + 1, len(centers) - 1)
            to_a = to_b = splat(0.0, _WIDE)
            for j in range(centers.shape[1]):
                values = load(sheet, (j, at), _WIDE)
                from_a, from_b = (
                    values - centers[np.uint64(a), j],
                    values - centers[np.uint64(b), j],
                )
                to_a, to_b = fma(from_a, from_a, to_a), fma(from_b, from_b, to_b)
            store(out, (a, at), minimum(to_a, _FARTHEST))
            store(out, (b, at), minimum(to_b, _FARTHEST))


@inner
def add_pulls(sheet: Array, count: int, pulls: Array, centers: Array, sums: Array) -> None:
    """Add up, for each centre, the rows' offsets from it times their pulls, and then the pulls.

    Two centres and two columns share each load. At an odd end, the last one is taken twice.
    """
    k, n_columns = centers.shape
    for a in range(0, k, 2):
        b = min(a + 1, k - 1)
        for i in range(0, n_columns, 2):
            j = min(i + 1, n_columns - 1)
            ai = aj = bi = bj = splat(0.0, LANES)
            for at in range(0, count, LANES):
                first, second = load(sheet, (i, at), LANES), load(sheet, (j, at), LANES)
                on_a, on_b = load(pulls, (a, at), LANES), load(pulls, (b, at), LANES)
                ai, aj = fma(on_a, first - centers[a, i], ai), fma(on_a, second - centers[a, j], aj)
                bi, bj = fma(on_b, first - centers[b, i], bi), fma(on_b, second - centers[b, j], bj)
            for_a = sums[a, i] + total(ai), sums[a, j] + total(aj)
            for_b = sums[b, i] + total(bi), sums[b, j] + total(bj)
            sums[a, i], sums[a, j] = for_a
            sums[b, i], sums[b, j] = for_b
    for c in range(k):
        lanes = splat(0.0, LANES)
        for at in range(0, count, LANES):
            lanes = lanes + load(pulls, (c, at), LANES)
        sums[c, n_columns] += total(lanes)
