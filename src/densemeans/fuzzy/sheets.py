"""Sheets: a few hundred rows, transposed, so that each vector lane follows one row.

A sheet has a line for each column, or for each cluster, and stays in cache while every step of an
iteration works on it. Values are float64, in the units of a ``Frame``.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import fma, load, minimum, splat, store, total
from densemeans.engine.rows import Array, Rows, frozen
from densemeans.geometry.survey import Box, spread_about

SHEET_ROWS, LANES = 256, 16
_WIDE = 2 * LANES
_LINE = SHEET_ROWS + 8  # Lines a power of two apart would compete for the same cache sets.
_FARTHEST = 1e300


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


@inner
def fill_sheet(rows: Array, first: int, origin: Array, scale: float, sheet: Array) -> int:
    """Copy in the rows from ``first`` on, and count them. Spare lanes keep their old values."""
    count = min(len(rows) - first, SHEET_ROWS)
    for j in range(rows.shape[1]):
        shift = origin[j]
        for i in range(count):
            sheet[j, i] = (rows[np.uint64(first + i), j] - shift) * scale
    return count


@inner
def square_distances(sheet: Array, count: int, centers: Array, out: Array) -> None:
    """Write each centre's squared distances to its line of ``out``."""
    for at in range(0, count, _WIDE):
        for c in range(len(centers)):
            store(out, (c, at), minimum(distances_at(sheet, at, centers, c), _FARTHEST))


@inner
def distances_at(sheet: Array, at: int, centers: Array, c: int) -> Array:
    """The squared distances from centre ``c`` to the ``2 * LANES`` rows from ``at`` on."""
    sums = splat(0.0, _WIDE)
    for j in range(centers.shape[1]):
        steps = load(sheet, (j, at), _WIDE) - centers[np.uint64(c), j]
        sums = fma(steps, steps, sums)
    return sums


@inner
def add_pulls(sheet: Array, count: int, pulls: Array, centers: Array, sums: Array) -> None:
    """Add up, for each centre, the rows' offsets from it times their pulls, and then the pulls."""
    n_columns = centers.shape[1]
    for c in range(len(centers)):
        for j in range(n_columns):
            lanes, center = splat(0.0, LANES), centers[c, j]
            for at in range(0, count, LANES):
                offsets = load(sheet, (j, at), LANES) - center
                lanes = fma(load(pulls, (c, at), LANES), offsets, lanes)
            sums[c, j] += total(lanes)
        lanes = splat(0.0, LANES)
        for at in range(0, count, LANES):
            lanes = lanes + load(pulls, (c, at), LANES)
        sums[c, n_columns] += total(lanes)
