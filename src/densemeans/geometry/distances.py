"""The exact distance: the one definition of "nearer" that every faster path must agree with."""

import math
from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import convert, fma, load, load_part, splat, total
from densemeans.engine.rows import Array, Block, Rows, State, frozen, make_block
from densemeans.engine.sparse import SparseValues, by_storage, cell, cell_span

# Differences are scaled to about 2**50: squares of the largest still fit in float32, and so do
# those of differences 1e30 times smaller.
_SCALED_EXPONENT = 50
_CANCELLED = 2.0**-46


def scale_for(extent: float) -> float:
    """A power of two for differences up to ``extent``, so that their squares stay in range."""
    return math.ldexp(1.0, min(_SCALED_EXPONENT - math.frexp(extent)[1], 1000))


def unit_length(rows: Any) -> Any:
    """Each row divided by its length. A row of zeros stays as it is."""
    if isinstance(rows, SparseValues):
        data = np.empty_like(rows.data)
        _normalize(rows, data, 0)
        return SparseValues(data, rows.indices, rows.indptr, rows.shape[1])
    out = np.empty(rows.shape, rows.dtype)
    _normalize(frozen(rows), out.reshape(-1), rows.shape[1])
    return out


def cosine_distance(chords: Any) -> Any:
    """One minus the cosine between unit rows that are this far apart."""
    return chords * chords / 2


def single_unit_length(rows: Any) -> Any:
    """`unit_length` of float64 rows, rounded as it would be if they were float32."""
    unit = unit_length(rows)
    cells = unit.data if isinstance(unit, SparseValues) else unit
    cells[...] = cells.astype(np.float32)
    return unit


def fit_in_single(rows: Rows) -> bool:
    """Whether float32 holds every value of the rows that have weight."""
    return rows.fold(_single_step, combine=min)


def _single_step(block: Block, state: State) -> bool:
    return _are_single(block.values, block.weights)


@kernel
def _are_single(rows: Any, weights: Array) -> bool:
    for i in range(len(rows)):
        for at in range(*cell_span(rows, i)):
            value = cell(rows, i, at)[1]
            if np.float32(value) != value and weights[i] > 0:
                return False
    return True


@kernel
def _normalize(rows: Any, out: Array, stride: int) -> None:
    for i in range(len(rows)):
        first, stop = cell_span(rows, i)
        scale = 1.0
        squares = squared_length(rows, i, scale)
        if not 1e-200 < squares < 1e200:
            scale = 2.0**600 if squares < 1 else 2.0**-600
            squares = squared_length(rows, i, scale)
        # A row that is not finite stays as it is too, so that an error can name the cell.
        factor = scale / math.sqrt(squares) if 0 < squares < np.inf else 1.0
        for at in range(first, stop):
            out[np.uint64(i * stride + at)] = cell(rows, i, at)[1] * factor


@inner
def _dense_length(rows: Any, i: int, scale: float) -> float:
    sums = splat(0.0, 8)
    for at in range(0, rows.shape[1], 8):
        part = convert(load_part(rows, (i, at), 8, rows.shape[1] - at, 0), np.float64) * scale
        sums = fma(part, part, sums)
    return total(sums)


@inner
def _sparse_length(rows: Any, i: int, scale: float) -> float:
    squares = 0.0
    for at in range(*cell_span(rows, i)):
        squares += (cell(rows, i, at)[1] * scale) ** 2
    return squares


# The squared, scaled length of a row.
squared_length = by_storage(_dense_length, _sparse_length)


@inner
def squared_distance(rows: Array, i: int, others: Array, j: int, scale: float) -> float:
    """``sum(((rows[i] - others[j]) * scale) ** 2)`` in float64, added in NumPy's order."""
    n_columns = rows.shape[1]
    whole = n_columns & -8
    result = 0.0
    if whole:
        sums = splat(0.0, 8)
        for at in range(0, whole, 8):
            row = convert(load(rows, (i, at), 8), np.float64)
            steps = (row - convert(load(others, (j, at), 8), np.float64)) * scale
            sums = sums + steps * steps
        result = total(sums)
    for column in range(np.uint64(whole), np.uint64(n_columns)):
        step = (np.float64(rows[np.uint64(i), column]) - others[np.uint64(j), column]) * scale
        result += step * step
    return result


@inner
def _dense_distance(rows: Any, i: int, centers: Array, c: int, scale: float, memo: Array) -> float:
    return squared_distance(rows, i, centers, c, scale)


@inner
def _sparse_distance(rows: Any, i: int, centers: Array, c: int, scale: float, memo: Array) -> float:
    if memo[c] == 0:
        memo[c] = _dense_length(centers, c, scale)
    stored = covered = 0.0
    for at in range(*cell_span(rows, i)):
        column, value = cell(rows, i, at)
        stored += ((value - centers[c, column]) * scale) ** 2
        covered += (centers[c, column] * scale) ** 2
    rest = memo[c] - covered  # From the columns where the row is zero, unless it is only rounding.
    return stored + rest if rest > _CANCELLED * covered else stored


# The squared, scaled distance of a dense or sparse row to a centre. `memo` starts as a zero per
# centre, and is zeroed again where a centre moves.
center_distance = by_storage(_dense_distance, _sparse_distance)


@kernel
def _measure_errors(
    rows: Array, weights: Array, labels: Array, centers: Array, scale: float, costs: Array
) -> Array:
    """Each cluster's share of J, in scaled units. Each row's share goes to ``costs``."""
    errors, memo = np.zeros(len(centers)), np.zeros(len(centers))
    for i in range(len(rows)):
        label = np.uint32(labels[i])
        distance = center_distance(rows, i, centers, label, scale, memo)
        costs[i] = weights[i] * distance if weights[i] > 0 else 0.0
        errors[label] += costs[i]
    return errors


def row_costs(block: Block, labels: Array, centers: Array, scale: float) -> tuple[Array, Array]:
    """Each cluster's and each row's share of J within a block, in scaled units."""
    costs = np.empty(len(labels))
    return _measure_errors(block.values, block.weights, labels, centers, scale, costs), costs


def own_squares(values: Array, labels: Array, centers: Array, scale: float) -> Array:
    """Each row's squared, scaled distance to the centre of its label."""
    return row_costs(make_block(values, None, 0), labels, centers, scale)[1]


def cluster_errors(rows: Rows, centers: Array, scale: float) -> Array:
    """Each cluster's share of J under the ``labels`` in the state, in scaled units."""
    return rows.fold(_errors_step, centers, scale, combine=np.add)


def _errors_step(block: Block, state: State, centers: Array, scale: float) -> Array:
    return row_costs(block, state["labels"], centers, scale)[0]
