"""Point-density weights (Liu, Zeng and Lü 2004; Wu 2018, section 2.1).

A row's density is the sum of 1 / sqrt(d² + h²) over the other rows. The papers' 1 / d is infinite
on duplicates.
"""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import (
    ROOMY,
    convert,
    fma,
    load,
    repeat,
    splat,
    splat_column,
    sqrt,
    store,
)
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Block, Rows, State, add_each, frozen
from densemeans.fuzzy.tiles import Units
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.partition import split_cells

# Beyond this many distinct rows, half as many cells stand for them, cut from a coreset of the rows.
_EXACT_ROWS, _CORESET_ROWS, _CORESET_VALUES = 4096, 2**16, 2**23
_TILE, _GROUP = 32 if ROOMY else 8, 4  # The rows and the cells whose sums stay in registers.
_PAIRS = _TILE * _GROUP


def weigh_by_density(rows: Rows, problem: Problem, units: Units, bandwidth: float) -> Rows:
    """The rows with ``masses`` in the state: their weights times their relative densities."""
    size = max(min(_CORESET_ROWS, _CORESET_VALUES // rows.n_columns), _EXACT_ROWS)
    sample, softening = problem.sample(size), (bandwidth * units.spread) ** 2
    announce("Measuring density")
    means, masses, scatter = _cells(units.enter(sample.values), sample.weights)
    # Cells are only right to a few digits, so float32 serves for them at twice the speed.
    dtype, whole = np.float64 if len(means) == len(sample.weights) else np.float32, masses.sum()
    spare = -len(means) % _GROUP  # Cells without mass fill the last group.
    parts = means, masses[:, None] / whole, scatter[:, None] + softening
    cells = [np.concatenate([part, part[[0] * spare]], dtype=dtype) for part in parts]
    cells[1][len(means) :] = 0
    rows, own = rows.fresh(), 1 / np.sqrt(softening) / whole
    mass, weight = rows.fold(_density_step, units, cells, own, combine=add_each)
    rows.fold(_normalize_step, weight / mass)
    return rows


def _cells(points: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each cell's mean, its weight, and its points' mean squared distance from the mean."""
    if len(points) <= _EXACT_ROWS:
        return points, weights, np.zeros(len(points))
    order, bounds = split_cells(points, _EXACT_ROWS // 2)
    points, weights, starts = points[order], weights[order], bounds[:-1]
    masses = np.add.reduceat(weights, starts)
    means = np.add.reduceat(points * weights[:, None], starts) / masses[:, None]
    points -= means.repeat(np.diff(bounds), axis=0)
    squares = np.einsum("ij,ij->i", points, points)
    return means, masses, np.add.reduceat(squares * weights, starts) / masses


def _density_step(
    block: Block, state: State, units: Units, cells: list[Array], own: float
) -> tuple[float, float]:
    everyone = _densities(block.values, frozen(units.origin), units.scale, *cells)
    others = everyone - np.minimum(block.weights, 1) * own
    # A lone row has no others, and cells can hold less than a far row's own term.
    state["masses"] = block.weights * np.where(others > 1e-9 * everyone, others, everyone)
    return state["masses"].sum(), block.weights.sum()


def _normalize_step(block: Block, state: State, factor: float) -> None:
    state["masses"] = state["masses"] * factor


@kernel
def _densities(
    rows: Array, origin: Array, scale: float, means: Array, masses: Array, softening: Array
) -> Array:
    tile, out = np.zeros((rows.shape[1], _TILE), means.dtype), np.empty(len(rows) + _TILE)
    parts = np.empty((_GROUP, _TILE))
    for first in range(0, len(rows), _TILE):
        for i in range(min(_TILE, len(rows) - first)):
            for j in range(len(tile)):
                tile[j, i] = (rows[np.uint64(first + i), j] - origin[j]) * scale
        sums = splat(means.dtype.type(0), _PAIRS)
        for c in range(0, len(means), _GROUP):
            squares = splat_column(softening, (c, 0), _GROUP, _TILE)
            for j in range(len(tile)):
                values = repeat(load(tile, (j, 0), _TILE), _GROUP)
                steps = values - splat_column(means, (c, j), _GROUP, _TILE)
                squares = fma(steps, steps, squares)
            sums = sums + splat_column(masses, (c, 0), _GROUP, _TILE) / sqrt(squares)
        store(parts, (0, 0), convert(sums, np.float64))
        whole = splat(0.0, _TILE)
        for part in range(_GROUP):
            whole = whole + load(parts, (part, 0), _TILE)
        store(out, first, whole)
    return out[: len(rows)]
