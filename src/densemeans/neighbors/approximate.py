"""Cells of about equal size, made by halving on the widest column, and a search within them."""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, fma, load, lowest_bit, minimum, splat, store, where
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.distances import squared_distance

_LANES, _CELL_ROWS, _VALUES_PER_TASK = 32, 256, 2**14
# Up to this many points, comparing every pair takes well under a second in 16 columns.
EXACT_POINTS = 16_384
# The cells that a query searches beyond that size.
_PROBES = 5
_ROWS_PER_MEAN = 32  # Enough to place a cell's mean.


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


class _Tiles(NamedTuple):
    """Each cell's points as float32 offsets from its mean, transposed in tiles of 32."""

    means: Array
    bounds: Array  # Each cell's first tile.
    offsets: Array  # Spare lanes hold infinity.
    members: Array


class ApproximateIndex:
    """Finds near points: among few by comparing all, and among many within the nearest few cells.

    Each point lives in the cell whose mean is nearest. Those come from an index of the means, so
    time grows as n log n. Coordinates should stay below 1e16, so that squares fit in float32.
    """

    def __init__(self, points: Array, n_jobs: int | None = None) -> None:
        self._points = points = frozen(points, np.float64)
        self._guide: ApproximateIndex | None = None
        # Few points have cells too: offsets from a near mean keep their digits in float32.
        few = points[:: _CELL_ROWS // _ROWS_PER_MEAN] if len(points) > EXACT_POINTS else points
        order, bounds = split_cells(few, -(-len(points) // _CELL_ROWS))
        sizes = np.diff(bounds)
        means = np.add.reduceat(few[order], bounds[:-1]) / sizes[:, None]
        if len(points) > EXACT_POINTS:
            self._guide = ApproximateIndex(means, n_jobs)
            self._own_probes = self._guide.nearest(points, _PROBES, n_jobs)[0]
            order = self._own_probes[:, 0].argsort(kind="stable")
            sizes = np.bincount(self._own_probes[:, 0], minlength=len(means))
        bounds = np.r_[0, (-(-sizes // _LANES)).cumsum()]
        offsets = np.full((bounds[-1], points.shape[1], _LANES), np.inf, np.float32)
        self._tiles = _Tiles(means, bounds, offsets, np.zeros((bounds[-1], _LANES), np.int32))
        _lay_out(points, order, sizes, self._tiles)

    def nearest(self, queries: Array | None, count: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Each query's ``count`` nearest points, nearest first, and their squared distances.

        ``None`` stands for the points themselves. Points are ranked in float32 and measured in
        float64. Where too few are found, the remaining distances are infinite.
        """
        asking = self._points if queries is None else frozen(queries, np.float64)
        if self._guide is None:
            probes, order = (
                np.arange(len(self._tiles.means), dtype="i4")[None],
                np.arange(len(asking)),
            )
        else:
            own = queries is None
            probes = self._own_probes if own else self._guide.nearest(asking, _PROBES, n_jobs)[0]
            order = probes[:, 0].argsort()  # Neighbouring queries then find their cells in cache.
        found = np.zeros((len(asking), count), np.int32)
        squares = np.full((len(asking), count), np.inf)

        length = _VALUES_PER_TASK // asking.shape[1] + 1

        def search(task: int) -> None:
            picks = order[task * length :][:length]
            _search(asking, picks, probes, self._points, self._tiles, found, squares)

        fold_tasks(search, -(-len(asking) // length), n_jobs)
        return found, squares


@kernel
def _lay_out(points: Array, order: Array, sizes: Array, tiles: _Tiles) -> None:
    done = 0
    for cell in range(len(sizes)):
        for at in range(sizes[cell]):
            tile, lane, point = tiles.bounds[cell] + at // _LANES, at % _LANES, order[done + at]
            tiles.members[tile, lane] = point
            for j in range(points.shape[1]):
                tiles.offsets[tile, j, lane] = points[point, j] - tiles.means[cell, j]
        done += sizes[cell]


@kernel
def _search(
    queries: Array,
    picks: Array,
    probes: Array,
    points: Array,
    tiles: _Tiles,
    found: Array,
    squares: Array,
) -> None:
    n_columns, count = points.shape[1], found.shape[1]
    lines, visited = (
        np.empty(tiles.members.shape, np.float32),
        np.empty(len(tiles.members), np.int64),
    )
    query, spare = np.empty(n_columns, np.float32), np.empty(_LANES, np.float32)
    for pick in picks:
        i, n_lines, least = np.uint64(pick), 0, splat(np.float32(np.inf), _LANES)
        for probe in range(probes.shape[1]):
            cell = np.uint64(probes[min(pick, len(probes) - 1), probe])
            for j in range(n_columns):
                query[j] = queries[i, j] - tiles.means[cell, j]
            for tile in range(tiles.bounds[cell], tiles.bounds[np.int64(cell) + 1]):
                sums = splat(np.float32(0), _LANES)
                for j in range(n_columns):
                    steps = load(tiles.offsets, (tile, j, 0), _LANES) - query[j]
                    sums = fma(steps, steps, sums)
                store(lines, (n_lines, 0), sums)
                least, visited[n_lines] = minimum(sums, least), tile
                n_lines += 1
        limit = _ranked(least, count, spare)
        for line in range(n_lines):
            near = bits(load(lines, (line, 0), _LANES) <= limit)
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                _insert(lines[line, lane], tiles.members[visited[line], lane], i, found, squares)
        for at in range(count):
            if squares[i, at] < np.inf:
                squares[i, at] = squared_distance(queries, i, points, found[i, at], 1.0)


@inner
def _ranked(lanes: Array, rank: int, spare: Array) -> float:
    """The lane of that rank, if there is one. Few points are nearer, so few need to be sorted."""
    store(spare, 0, lanes)
    ranks = splat(np.int32(0), _LANES)
    for lane in range(_LANES):
        ranks = where(spare[lane] <= lanes, ranks + 1, ranks)
    store(spare, 0, where(ranks < rank, np.inf, lanes))
    limit = spare[0]
    for lane in range(1, _LANES):
        limit = min(limit, spare[lane])
    return limit


@inner
def _insert(square: float, point: int, i: int, found: Array, squares: Array) -> None:
    at = found.shape[1] - 1
    if square < squares[i, at]:
        while at > 0 and square < squares[i, at - 1]:
            squares[i, at], found[i, at] = squares[i, at - 1], found[i, at - 1]
            at -= 1
        squares[i, at], found[i, at] = square, point
