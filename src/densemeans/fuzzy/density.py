"""Point-density weights (Liu, Zeng and Lü 2004; Wu 2018, section 2.1).

A row's density is the sum of 1 / sqrt(d² + h²) over the other rows. The papers' 1 / d is infinite
on duplicates.
"""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import splat, sqrt, store
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Block, Rows, State, add_each, frozen
from densemeans.fuzzy.sheets import LANES, SHEET_ROWS, Frame, distances_at, fill_sheet, new_sheet
from densemeans.geometry.cells import split_cells
from densemeans.kmeans.problem import Problem

# Beyond this many distinct rows, as many cells stand for them, cut from a summary of the rows.
_CELLS, _SUMMARY_ROWS, _SUMMARY_VALUES = 4096, 2**16, 2**23
_WIDE = 2 * LANES


def weigh_by_density(rows: Rows, problem: Problem, frame: Frame, bandwidth: float) -> Rows:
    """The rows with ``masses`` in the state: their weights times their relative densities."""
    size = max(min(_SUMMARY_ROWS, _SUMMARY_VALUES // rows.n_columns), _CELLS)
    sample, softening = problem.sample(size), (bandwidth * frame.spread) ** 2
    announce("Measuring density")
    points = frame.enter(sample.values)
    order, bounds = split_cells(points, _CELLS)
    points, weights = points[order], sample.weights[order]
    masses = np.add.reduceat(weights, bounds[:-1])
    means = np.add.reduceat(points * weights[:, None], bounds[:-1]) / masses[:, None]
    offsets = points - means.repeat(np.diff(bounds), axis=0)
    scatter = np.add.reduceat((offsets * offsets).sum(axis=1) * weights, bounds[:-1]) / masses
    rows, cells = rows.fresh(), (means, masses, scatter + softening)
    mass, weight = rows.fold(_density_step, frame, cells, softening, combine=add_each)
    rows.fold(_normalize_step, weight / mass)
    return rows


def _density_step(
    block: Block, state: State, frame: Frame, cells: tuple, softening: float
) -> tuple[float, float]:
    everyone = _densities(block.values, frozen(frame.origin), frame.scale, *cells)
    others = everyone - np.minimum(block.weights, 1) / np.sqrt(softening)
    # A lone row has no others, and cells can hold less than a far row's own term.
    state["masses"] = block.weights * np.where(others > 1e-9 * everyone, others, everyone)
    return state["masses"].sum(), block.weights.sum()


def _normalize_step(block: Block, state: State, factor: float) -> None:
    state["masses"] = state["masses"] * factor


@kernel
def _densities(
    rows: Array, origin: Array, scale: float, means: Array, masses: Array, softening: Array
) -> Array:
    sheet, out = new_sheet(rows.shape[1]), np.empty(len(rows) + _WIDE)
    for first in range(0, len(rows), SHEET_ROWS):
        for at in range(0, fill_sheet(rows, first, origin, scale, sheet), _WIDE):
            sums = splat(0.0, _WIDE)
            for c in range(len(means)):
                sums = sums + masses[c] / sqrt(distances_at(sheet, at, means, c) + softening[c])
            store(out, first + at, sums)
    return out[: len(rows)]
