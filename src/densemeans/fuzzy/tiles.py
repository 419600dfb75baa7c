"""Tiles: a few hundred rows, transposed, so that each vector lane follows one row.

A tile has a line for each column, or for each cluster, and stays in cache while every step of an
iteration works on it. Values are float64, in the fit's ``Units``.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import load_part, splat, store
from densemeans.engine.rows import Array, Rows, frozen
from densemeans.engine.squares import SIDE, read_square, write_square
from densemeans.geometry.codes import aligned_lines
from densemeans.geometry.survey import Box, spread_about

LANES = 32  # Four of the widest vectors, whose long chains of operations then overlap.
# Measured: tiles of about this many values together stay in the second-level cache.
_CACHED_VALUES, _FEWEST_ROWS, _MOST_ROWS = 2**15, 64, 256


@dataclass(frozen=True, eq=False)
class Units:
    """Units in which squares neither overflow nor vanish, and the rows' spread S in them."""

    origin: Array
    scale: float
    spread: float

    def enter(self, points: Array) -> Array:
        """Points in these units."""
        return frozen((points - self.origin) * self.scale)

    def leave(self, points: Array) -> Array:
        """Points in the rows' own units."""
        return points / self.scale + self.origin

    def place(self, centers: Array) -> tuple[Array, float, Array]:
        """What a kernel needs to measure rows against centres that are in these units."""
        return frozen(self.origin, np.float64), float(self.scale), frozen(centers, np.float64)


def units_of(rows: Rows, box: Box) -> Units:
    """Units from the point of the box nearest to zero: subtracting that one loses no digits."""
    origin = np.clip(0.0, box.low, box.high)
    variance = spread_about(rows, np.pad(origin, (0, 8)), box.scale).variance
    return Units(origin, box.scale, float(np.sqrt(variance)) or 1.0)


@inner
def tile_length(rows: Array, k: int) -> int:
    """The rows that a tile holds: a multiple of ``LANES``."""
    cached = max(_CACHED_VALUES // (2 * rows.shape[1] + k), _FEWEST_ROWS)
    return min(cached, _MOST_ROWS, len(rows) + LANES) & -LANES


@kernel
def zero_tile(n_lines: int, length: int) -> Array:
    """A tile of zeros, with room behind it for the rest of a square."""
    # Lines a power of two apart would compete for the same cache sets.
    tile = aligned_lines(n_lines, 2 * (length + SIDE)).view(np.float64)
    for line in range((n_lines + SIDE - 1) & -SIDE):
        for at in range(0, tile.shape[1], SIDE):
            store(tile, (line, at), splat(0.0, SIDE))
    return tile[:n_lines]


@inner
def read_rows(
    table: Array, first: int, count: int, origin: Array, scale: float, tile: Array
) -> None:
    """Copy in ``(row - origin) * scale``. Where ``origin`` is too short, it is 0.

    Spare lanes hold other rows, or 0.
    """
    if table.shape[1] == 1:
        shift = origin[0] if len(origin) else 0.0
        for i in range(count):
            tile[0, i] = (table[np.uint64(first + i), 0] - shift) * scale
        return
    for at in range(0, count, SIDE):
        for j in range(0, table.shape[1], SIDE):
            shifts = load_part(origin, j, SIDE, len(origin) - j, 0)
            read_square(table, (first + at, first + count - 1), shifts, scale, tile, (j, at))


@inner
def write_rows(tile: Array, first: int, count: int, table: Array, slots: Any) -> None:
    """Copy a tile out to a table's rows from ``first`` on, or to those rows' ``slots``."""
    for at in range(0, count, SIDE):
        for j in range(0, table.shape[1], SIDE):
            write_square(tile, (j, at), table, (first + at, first + count - 1), slots)


@inner
def read_line(values: Array, first: int, count: int, tile: Array) -> None:
    """Copy a value for each row to a tile's first line. Spare lanes get 0."""
    for at in range(0, count, LANES):
        store(tile, (0, at), load_part(values, first + at, LANES, count - at, 0))
