"""The neighbours of rows: the nearest training rows, never the adjacent ones.

Training rows are distinct and in a canonical order, so that neither ties nor duplicates make the
result depend on how the rows were sorted. A row of weight w fills w of a neighbourhood's places.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import fma, load, prefetch, splat, store
from densemeans.engine.once import once
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, frozen
from densemeans.fuzzy.coupled import GATHERED, Picks, spare_table
from densemeans.geometry.distances import squared_distance
from densemeans.neighbors.approximate import ApproximateIndex

_AHEAD = 8  # Neighbours lie anywhere in memory: ask for them this many rows early.


@dataclass(frozen=True)
class KnnGraph:
    """Each row's neighbours among ``n_slots`` training rows, and how much each one counts."""

    indices: Array
    strengths: Array
    n_slots: int

    @once
    def slots(self) -> Array:
        """The training rows' places in a table of penalties."""
        return np.arange(self.n_slots, dtype=np.int32)

    def of(self, rows: slice) -> "KnnGraph":
        """The neighbours of these rows alone."""
        return KnnGraph(self.indices[rows], self.strengths[rows], self.n_slots)

    @property
    def reach(self) -> int:
        """Any row may be a neighbour, so a table of penalties holds them all."""
        return self.n_slots

    def gather(self, rows: Picks, penalties: Array, low: int = 0) -> Array:
        """The weighted sum of the neighbours' penalties, for these rows."""
        indices = self.indices[rows]
        out = spare_table(len(indices), penalties.shape[1], penalties.dtype, np.empty)
        _gather(indices, self.strengths[rows], out.shape[1], penalties.base, out.base)
        return out


@kernel
def _gather(indices: Array, strengths: Array, k: int, penalties: Array, out: Array) -> None:
    """The tables are flat, with the room that `spare_table` leaves behind them."""
    for i in range(len(indices)):
        for j in range(indices.shape[1]):
            coming = indices[min(i + _AHEAD, len(indices) - 1), j]
            prefetch(penalties, coming * k)
            prefetch(penalties, coming * k + min(k, GATHERED) - 1)
        for c in range(0, k, GATHERED):
            sums = splat(out.dtype.type(0), GATHERED)
            for j in range(indices.shape[1]):
                sums = fma(load(penalties, indices[i, j] * k + c, GATHERED), strengths[i, j], sums)
            store(out, i * k + c, sums)  # The next row overwrites any lanes too many.


def find_neighbors(
    index: ApproximateIndex, weights: Array, queries: Array | None, count: int, n_jobs: int | None
) -> tuple[KnnGraph, Array]:
    """The ``count`` nearest training rows, less one exact match, and their distances.

    With no ``queries``, those of the training rows themselves.
    """
    announce("Finding neighbours")
    indices, squares = index.nearest(queries, min(count + 1, len(weights)), n_jobs)
    copies = np.empty(indices.shape)
    _fill_places(indices, squares, frozen(weights, np.float64), count, copies)
    return KnnGraph(indices, copies, len(weights)), np.sqrt(squares, out=squares)


@kernel
def _fill_places(indices: Array, squares: Array, weights: Array, count: int, copies: Array) -> None:
    for i in range(len(indices)):
        room = float(count)
        for j in range(indices.shape[1]):
            offered = max(weights[indices[i, j]], 1.0) - (squares[i, j] == 0)
            if squares[i, j] == np.inf:  # No row was found.
                offered = squares[i, j] = 0.0
            copies[i, j] = min(offered, room)
            room -= copies[i, j]


def mean_distance(neighbors: KnnGraph, distances: Array, weights: Array) -> float:
    """The mean distance to a neighbour, which frees the strengths from the rows' units."""
    count = np.einsum("ij,i->", neighbors.strengths, weights)
    summed = np.einsum("ij,ij,i->", neighbors.strengths, distances, weights)
    return float(summed / (count or 1)) or 1.0


def fade(neighbors: KnnGraph, distances: Array, reach: float, strength: float) -> KnnGraph:
    """Let each neighbour count for ``strength / (1 + d / reach)`` (Krinidis and Chatzis 2010)."""
    strengths = distances + reach
    np.divide(neighbors.strengths, strengths, out=strengths)
    strengths *= strength * reach
    return KnnGraph(neighbors.indices, strengths, neighbors.n_slots)


def blend(
    values: Array, others: Array, neighbors: KnnGraph, alpha: float, scale: float
) -> tuple[Array, Array]:
    """Each row moved towards its neighbours' mean, and a column of offsets, for FCMS.

    A row's D plus α times its neighbours' mean D (Ahmed et al. 2002) equals 1 + α times the sum of
    the blended row's D and its offset. So the loop needs no neighbours.
    """
    blended, offsets = np.empty_like(values), np.empty((len(values), 1), values.dtype)
    graph = frozen(neighbors.indices, np.int32), frozen(neighbors.strengths, float)
    _blend(frozen(values), frozen(others), graph, alpha, scale, (blended, offsets))
    return blended, offsets


@kernel
def _blend(
    values: Array, others: Array, graph: tuple, alpha: float, scale: float, outputs: tuple
) -> None:
    (indices, counts), (blended, offsets) = graph, outputs
    for i in range(len(values)):
        count = squares = 0.0
        for at in range(indices.shape[1]):
            if counts[i, at] > 0:
                count += counts[i, at]
                square = squared_distance(values, i, others, indices[i, at], scale)
                squares += counts[i, at] * square
        share = alpha / (1 + alpha) / count if count > 0 else 0.0
        offset = share * squares
        for j in range(values.shape[1]):
            step = 0.0
            for at in range(indices.shape[1]):
                step += counts[i, at] * (np.float64(others[indices[i, at], j]) - values[i, j])
            blended[i, j] = values[i, j] + share * step
            offset -= (share * step * scale) ** 2
        offsets[i, 0] = max(offset, 0.0)
