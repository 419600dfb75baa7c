"""Approximate neighbours from an inverted file: a query searches the few cells nearest to it."""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, fma, load, lowest_bit, minimum, splat, store, where
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE
from densemeans.geometry.distances import squared_distance
from densemeans.neighbors.partition import split_cells
from densemeans.neighbors.tiles import full_tiles
from densemeans.neighbors.top_k import offer, sort_nearest

_CELL_ROWS, _VALUES_PER_TASK = 256, 2**14
# Up to this many points, comparing every pair takes well under a second in 16 columns.
EXACT_POINTS = 16_384
# The cells that a query searches beyond that size.
_PROBES = 5
_ROWS_PER_MEAN = 32  # Enough to place a cell's mean.


class _InvertedFile(NamedTuple):
    """Each cell's points as float32 offsets from its mean, in tiles of its own."""

    means: Array
    first_tiles: Array
    tiles: Array  # Spare lanes hold infinity.
    members: Array


class ApproximateIndex:
    """Finds near points: among few by comparing all, and among many within the nearest few cells.

    Each point lives in the cell whose mean is nearest. Those come from an index of the means, so
    time grows as n log n. Coordinates should stay below 1e16, so that squares fit in float32.
    """

    def __init__(self, points: Array, n_jobs: int | None = None) -> None:
        self._points = points = frozen(points, np.float64)
        self._coarse: ApproximateIndex | None = None
        # Few points have cells too: offsets from a near mean keep their digits in float32.
        few = points[:: _CELL_ROWS // _ROWS_PER_MEAN] if len(points) > EXACT_POINTS else points
        order, bounds = split_cells(few, -(-len(points) // _CELL_ROWS))
        sizes = np.diff(bounds)
        means = np.add.reduceat(few[order], bounds[:-1]) / sizes[:, None]
        if len(points) > EXACT_POINTS:
            self._coarse = ApproximateIndex(means, n_jobs)
            self._own_probes = self._coarse.nearest(points, _PROBES, n_jobs)[0]
            order = self._own_probes[:, 0].argsort(kind="stable")
            sizes = np.bincount(self._own_probes[:, 0], minlength=len(means))
        self._cells = _tile_cells(points, order, sizes, means)

    def nearest(self, queries: Array | None, count: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Each query's ``count`` nearest points, nearest first, and their squared distances.

        ``None`` stands for the points themselves. Points are ranked in float32 and measured in
        float64. Where too few are found, the remaining distances are infinite.
        """
        asking = self._points if queries is None else frozen(queries, np.float64)
        if self._coarse is None:
            probes = np.arange(len(self._cells.means), dtype=np.int32)[None]
            order = np.arange(len(asking))
        else:
            own = queries is None
            probes = self._own_probes if own else self._coarse.nearest(asking, _PROBES, n_jobs)[0]
            order = probes[:, 0].argsort()  # Neighbouring queries then find their cells in cache.
        found = np.zeros((len(asking), count), np.int32)
        squares = np.full((len(asking), count), np.inf)
        parts = self._points, *self._cells
        length = _VALUES_PER_TASK // asking.shape[1] + 1

        def search(task: int) -> None:
            picks = order[task * length :][:length]
            _search(asking, picks, probes, parts, found, squares)

        fold_tasks(search, -(-len(asking) // length), n_jobs)
        return found, squares


def _tile_cells(points: Array, order: Array, sizes: Array, means: Array) -> _InvertedFile:
    n_tiles = -(-sizes // TILE)
    first_tiles, spare = np.append(0, n_tiles.cumsum()), n_tiles * TILE - sizes
    members = np.full(first_tiles[-1] * TILE, -1)
    members[np.arange(len(order)) + (spare.cumsum() - spare).repeat(sizes)] = order
    tiles = full_tiles(points, np.maximum(members, 0), np.float32, means.repeat(n_tiles, axis=0))
    tiles.values.swapaxes(1, 2)[members.reshape(-1, TILE) < 0] = np.inf
    return _InvertedFile(means, first_tiles, tiles.values, members)


@kernel
def _search(
    queries: Array, picks: Array, probes: Array, parts: tuple, found: Array, squares: Array
) -> None:
    """Ties go to the point that is met first, so a point's key is its place in ``lines``."""
    points, means, first_tiles, tiles, members = parts
    n_tiles, n_columns, count = len(tiles), points.shape[1], found.shape[1]
    lines, visited = np.empty((n_tiles, TILE), np.float32), np.empty(n_tiles, np.int64)
    query, spare = np.empty(n_columns, np.float32), np.empty(TILE, np.float32)
    for pick in picks:
        i, n_lines, least = np.uint64(pick), 0, splat(np.float32(np.inf), TILE)
        for probe in range(probes.shape[1]):
            cell = np.uint64(probes[min(pick, len(probes) - 1), probe])
            for j in range(n_columns):
                query[j] = queries[i, j] - means[cell, j]
            for tile in range(first_tiles[cell], first_tiles[np.int64(cell) + 1]):
                sums = splat(np.float32(0), TILE)
                for j in range(n_columns):
                    steps = load(tiles, (tile, j, 0), TILE) - query[j]
                    sums = fma(steps, steps, sums)
                store(lines, (n_lines, 0), sums)
                least, visited[n_lines] = minimum(sums, least), tile
                n_lines += 1
        limit = _ranked(least, count, spare)
        for line in range(n_lines):
            near = bits(load(lines, (line, 0), TILE) <= limit)
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                offer(found, squares, i, lines[line, lane], line * TILE + lane)
        sort_nearest(found, squares, i)
        for at in range(count):
            if squares[i, at] < np.inf:
                key = np.uint32(found[i, at])
                found[i, at] = members[visited[key // TILE] * TILE + key % TILE]
                squares[i, at] = squared_distance(queries, i, points, found[i, at], 1.0)


@inner
def _ranked(lanes: Array, rank: int, spare: Array) -> float:
    """The lane of that rank, if there is one. Few points are nearer, so few need to be sorted."""
    store(spare, 0, lanes)
    ranks = splat(np.int32(0), TILE)
    for lane in range(TILE):
        ranks = where(spare[lane] <= lanes, ranks + 1, ranks)
    store(spare, 0, where(ranks < rank, np.inf, lanes))
    limit = spare[0]
    for lane in range(1, TILE):
        limit = min(limit, spare[lane])
    return limit
