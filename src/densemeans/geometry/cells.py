"""Cells of about equal size, made by halving on the widest column, and a search within them."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import bits, fma, load, lowest_bit, splat, store
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks

_LANES, _CELL_ROWS, _QUERIES_PER_TASK = 32, 256, 2048
# Up to this many points, comparing every pair takes well under a second in 16 columns.
EXACT_POINTS = 16_384
# The cells that a query searches beyond that size.
_PROBES = 12


def split_cells(points: Array, least: int) -> tuple[Array, Array]:
    """At least ``least`` cells of float64 points, or a cell for each point if they are fewer.

    Cell ``c`` holds the points ``order[bounds[c]:bounds[c + 1]]``; returns ``order, bounds``.
    """
    n_points = len(points)
    order, bounds = np.arange(n_points), np.array([0, n_points])
    if n_points <= least:
        return order, np.arange(n_points + 1)
    while (count := len(bounds) - 1) < least:
        order = order[_places(frozen(points), order, bounds).argsort()]
        bounds = np.unique(n_points * np.arange(2 * count + 1) // (2 * count))
    return order, bounds


@kernel
def _places(points: Array, order: Array, bounds: Array) -> Array:
    """Keys that keep the cells apart, and sort each along its column of greatest variance."""
    n_columns = points.shape[1]
    keys, sums, squares = np.empty(len(order)), np.empty(n_columns), np.empty(n_columns)
    for cell in range(len(bounds) - 1):
        first, stop = bounds[cell], bounds[cell + 1]
        for j in range(n_columns):
            sums[j] = squares[j] = 0.0
        for at in range(first, stop):
            for j in range(n_columns):
                step = points[np.uint64(order[at]), j] - points[np.uint64(order[first]), j]
                sums[j] += step
                squares[j] += step * step
        widest, most = 0, 0.0
        for j in range(n_columns):
            scatter = squares[j] - sums[j] ** 2 / (stop - first)
            if scatter > most:
                widest, most = j, scatter
        reach = 4 * np.sqrt(squares[widest]) + 1e-300
        for at in range(first, stop):
            keys[at] = cell + (points[order[at], widest] - points[order[first], widest]) / reach
    return keys


class CellIndex:
    """Finds near points: exactly among few, and among many within the nearest few cells.

    The nearest cells come from an index of the cells' means, so time grows as n log n.
    """

    def __init__(self, points: Array) -> None:
        order, bounds = split_cells(points, -(-len(points) // _CELL_ROWS))
        sizes = np.diff(bounds)
        width = -(-sizes.max() // _LANES) * _LANES
        self._members = np.zeros((len(sizes), width), np.int32)
        self._cells = np.full((len(sizes), points.shape[1], width), np.inf)
        means = np.empty((len(sizes), points.shape[1]))
        for cell, members in enumerate(np.split(order, bounds[1:-1])):
            self._members[cell, : len(members)] = members
            self._cells[cell, :, : len(members)] = (inside := points[members]).T
            means[cell] = inside.mean(axis=0)
        self._guide = CellIndex(means) if len(points) > EXACT_POINTS else None

    def nearest(self, queries: Array, count: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Each query's ``count`` nearest points, nearest first, and their squared distances.

        Where there are too few points, the remaining distances are infinite.
        """
        queries, n_cells = frozen(queries, np.float64), len(self._cells)
        if self._guide is None:
            probes, order = np.arange(n_cells, dtype=np.int32)[None], np.arange(len(queries))
        else:
            wanted = min(max(_PROBES, count // 16), n_cells)
            probes = self._guide.nearest(queries, wanted, n_jobs)[0]
            order = probes[:, 0].argsort()  # Neighbouring queries then find their cells in cache.
        found = np.zeros((len(queries), count), np.int32)
        squares = np.full((len(queries), count), np.inf)

        def search(task: int) -> None:
            picks = order[task * _QUERIES_PER_TASK :][:_QUERIES_PER_TASK]
            _search(queries, picks, probes, self._cells, self._members, found, squares)

        fold_tasks(search, -(-len(queries) // _QUERIES_PER_TASK), n_jobs)
        return found, squares


@kernel
def _search(
    queries: Array,
    picks: Array,
    probes: Array,
    cells: Array,
    members: Array,
    found: Array,
    squares: Array,
) -> None:
    last, line = found.shape[1] - 1, np.empty(_LANES)
    for pick in picks:
        i = np.uint64(pick)
        for probe in range(probes.shape[1]):
            cell = probes[min(pick, len(probes) - 1), probe]
            for first in range(0, cells.shape[2], _LANES):
                sums = splat(0.0, _LANES)
                for j in range(queries.shape[1]):
                    steps = load(cells, (cell, j, first), _LANES) - queries[i, j]
                    sums = fma(steps, steps, sums)
                nearer = bits(sums < squares[i, last])
                if nearer:
                    store(line, 0, sums)
                while nearer:
                    lane = lowest_bit(nearer)
                    nearer &= nearer - 1
                    at = last + 1
                    while at > 0 and line[lane] < squares[i, at - 1]:
                        at -= 1
                        if at < last:
                            squares[i, at + 1], found[i, at + 1] = squares[i, at], found[i, at]
                    if at <= last:
                        squares[i, at], found[i, at] = line[lane], members[cell, first + lane]
