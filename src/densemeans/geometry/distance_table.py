"""The distance from every row to every centre."""

import math

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    ROOMY,
    bits,
    fma,
    least,
    load,
    lowest_bit,
    minimum,
    repeat,
    splat,
    splat_column,
    sqrt,
    store,
)
from densemeans.engine.rows import Array, Block, Rows, frozen, require_finite
from densemeans.geometry.distances import center_distance, squared_distance

# A patch of this many rows and centres fills the registers. With fewer centres most lanes idle.
_ROWS, _CENTERS, _FEWEST_CENTERS = 8 if ROOMY else 2, 16, 5
_PATCH = _ROWS * _CENTERS
# The rows that meet each group of centres while it is in cache.
_RUN = 32


def distances_to(rows: Rows, centers: Array, scale: float) -> Array:
    """The distances, in the rows' type. Each row's least are those that decide its label."""
    centers, groups = frozen(centers, np.float64), None
    if len(centers) >= _FEWEST_CENTERS and not rows.sparse:
        padded = centers.take(np.arange((len(centers) + _CENTERS - 1) & -_CENTERS), 0, mode="clip")
        with np.errstate(over="ignore"):
            groups = frozen(padded.reshape(-1, _CENTERS, rows.n_columns).swapaxes(1, 2) * scale)
    return rows.fill(_step, (len(centers),), rows.dtype, centers, groups, scale)


def _step(block: Block, out: Array, centers: Array, groups: Array | None, scale: float) -> None:
    if groups is None:
        _fill_exactly(block.values, centers, scale, out)
    else:
        _fill_by_patches(block.values, centers, groups, scale, out)
    if not np.isfinite(out[:, 0]).all():
        require_finite(block)


@kernel
def _fill_exactly(rows: Array, centers: Array, scale: float, out: Array) -> None:
    unscale, memo = 1 / scale, np.zeros(len(centers))
    for i in range(len(rows)):
        for c in range(len(centers)):
            out[i, c] = math.sqrt(center_distance(rows, i, centers, c, scale, memo)) * unscale


@kernel
def _fill_by_patches(rows: Array, centers: Array, groups: Array, scale: float, out: Array) -> None:
    """A lane follows each pair of a row and a centre. ``groups`` holds centres transposed."""
    n_columns, unscale = rows.shape[1], 1 / scale
    scaled, squares = np.zeros((_RUN, n_columns)), np.empty((len(groups), _RUN, _CENTERS))
    line = np.empty(len(groups) * _CENTERS)
    for first in range(0, len(rows), _RUN):
        count = min(_RUN, len(rows) - first)
        for i in range(count):
            for j in range(n_columns):
                scaled[i, j] = rows[np.uint64(first + i), j] * scale
        for group in range(len(groups)):
            for i in range(0, count, _ROWS):
                sums = splat(0.0, _PATCH)
                for j in range(np.uint64(n_columns)):
                    across = repeat(load(groups, (group, j, 0), _CENTERS), _ROWS)
                    steps = across - splat_column(scaled, (i, j), _ROWS, _CENTERS)
                    sums = fma(steps, steps, sums)
                store(squares, (group, i, 0), sums)
        for i in range(count):
            limit = _take_roots(squares, i, unscale, line) * (1 + (n_columns + 8) * 2.0**-51)
            for group in range(len(groups)):
                # The sums were added in another order, which must not decide among the nearest.
                unsure = bits(load(squares, (group, i, 0), _CENTERS) > limit) ^ (2**_CENTERS - 1)
                while unsure:
                    c = min(group * _CENTERS + lowest_bit(unsure), len(centers) - 1)
                    square = squared_distance(rows, first + i, centers, c, scale)
                    line[c], unsure = math.sqrt(square) * unscale, unsure & (unsure - 1)
            for c in range(np.uint64(len(centers))):
                out[np.uint64(first + i), c] = line[c]


@inner
def _take_roots(squares: Array, i: int, unscale: float, line: Array) -> float:
    """Write a row's distances to ``line``, and return the least of their squares."""
    lowest = splat(np.inf, _CENTERS)
    for group in range(len(squares)):
        sums = load(squares, (group, i, 0), _CENTERS)
        store(line, group * _CENTERS, sqrt(sums) * unscale)
        lowest = minimum(sums, lowest)
    return least(lowest)
