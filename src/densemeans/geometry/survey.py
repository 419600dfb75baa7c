"""What one pass tells about the rows: their box, weight and spread, and whether they are finite."""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import (
    convert,
    fma,
    load,
    load_part,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from densemeans.engine.rows import Array, Block, Rows, State, require_finite
from densemeans.engine.sparse import SparseValues
from densemeans.errors import InputError
from densemeans.geometry.distances import scale_for

# Beyond this size, the sum of a column or the difference of two values could overflow.
_LARGEST = 1e290


class Box(NamedTuple):
    """The least and greatest value of each column, and a scale for distances inside them."""

    low: Array
    high: Array
    scale: float


class Spread(NamedTuple):
    """Squared, scaled distances: the greatest from an origin, and the mean from the rows' mean.

    Rows of no weight count in neither.
    """

    farthest: float
    variance: float


def bounding_box(rows: Rows) -> Box:
    """The box around the rows. Raises ``NotFiniteError`` for the first cell that is not finite."""
    low, high = rows.fold(_box_step, combine=_join_boxes)
    require_summable(max(-low.min(), high.max()))
    return Box(low, high, scale_for((high - low).max()))


def require_summable(largest: float) -> None:
    """Refuse rows with a value of this size, if sums of them could overflow."""
    if largest > _LARGEST:
        raise InputError(f"values beyond {_LARGEST:g} cannot be summed; divide them by a constant")


def _box_step(block: Block, state: State) -> tuple[Array, Array]:
    n_columns = block.values.shape[1]
    if isinstance(block.values, SparseValues):  # One range for all columns serves as well.
        require_finite(block)
        cells = block.values.matrix.data
        low, high = float(cells.min(initial=0)), float(cells.max(initial=0))
        return np.full(n_columns, low), np.full(n_columns, high)
    limits = np.empty((2, n_columns + 8))
    limits[0], limits[1] = np.inf, -np.inf
    if not _widen(block.values, limits):
        require_finite(block)
    return limits[0, :n_columns], limits[1, :n_columns]


def _join_boxes(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


@kernel
def _widen(rows: Array, limits: Array) -> bool:
    n_rows, n_columns = rows.shape
    poison = splat(0.0, 8)
    for first in range(0, n_rows, 16):
        for at in range(0, n_columns, 8):
            low, high = load(limits, (0, at), 8), load(limits, (1, at), 8)
            for i in range(first, min(first + 16, n_rows)):
                values = convert(load_part(rows, (i, at), 8, n_columns - at, 0), np.float64)
                low, high = minimum(values, low), maximum(values, high)
                poison = poison + (values - values)
            store(limits, (0, at), low)
            store(limits, (1, at), high)
    return total(poison) == 0


def spread_about(rows: Rows, origin: Array, scale: float) -> Spread:
    """Measure the rows from ``origin``, which is padded with zeros to a multiple of eight."""
    farthest, weight, squares, offsets = rows.fold(
        _spread_step, origin, scale, combine=_join_spreads
    )
    mean = offsets / weight
    return Spread(farthest, max(squares / weight - float((mean * mean).sum()), 0.0))


Moments = tuple[float, float, float, Array]


def _spread_step(block: Block, state: State, origin: Array, scale: float) -> Moments:
    offsets = np.zeros(len(origin))
    if isinstance(block.values, SparseValues):  # Their origin is zero.
        scaled = block.values.matrix.astype(np.float64) * scale
        offsets[: scaled.shape[1]] = scaled.T @ block.weights
        lengths = scaled.power(2).sum(axis=1)
        return lengths.max(), block.weights.sum(), (lengths * block.weights).sum(), offsets
    farthest, weight, squares = moments(block.values, block.weights, origin, scale, offsets)
    return farthest, weight, squares, offsets


def _join_spreads(a: Moments, b: Moments) -> Moments:
    return max(a[0], b[0]), a[1] + b[1], a[2] + b[2], a[3] + b[3]


@kernel
def moments(
    rows: Array, weights: Array, origin: Array, scale: float, offsets: Array
) -> tuple[float, float, float]:
    """The greatest squared offset, the weight and the weighted squares; adds up ``offsets``."""
    n_rows, n_columns = rows.shape
    farthest = weight = squares = 0.0
    for i in range(n_rows):
        sums = splat(0.0, 8)
        for at in range(0, n_columns, 8):
            values = convert(load_part(rows, (i, at), 8, n_columns - at, 0), np.float64)
            steps = (values - load(origin, at, 8)) * scale
            store(offsets, at, fma(steps, weights[i], load(offsets, at, 8)))
            sums = fma(steps, steps, sums)
        distance = total(sums)
        farthest = distance if distance > farthest and weights[i] > 0 else farthest
        weight += weights[i]
        squares += weights[i] * distance
    return farthest, weight, squares
