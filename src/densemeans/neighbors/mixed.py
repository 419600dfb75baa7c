"""Exact search among a few thousand points under the mixed dissimilarity.

The points lie in tiles of 32 neighbours. A row is compared with the boxes round 32 tiles at a time,
and then only with the tiles whose box is near enough. Box and point go through the same monotone
arithmetic, so skipping never changes a result. Only the row may have missing values.
"""

from typing import Any

import numpy as np

from densemeans.engine import lanes
from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array
from densemeans.engine.threads import fold_tasks

# What is left of differences within a column of noise. Twenty such columns then spread a cluster
# less than a fiftieth of another column's range does.
NOISE_WEIGHT = 0.02
_TILE = 32
# Values in the rows of one task: about 0.3 ms of work, against 0.07 ms to hand it to a thread.
_TASK_CELLS, _ROW_OVERHEAD = 2**14, 16
_F = np.float32
_DONORS = 32


class Lookup:
    """Points without gaps, arranged for search. Ties go to the earliest point."""

    def __init__(self, points: Array, n_numbers: int) -> None:
        count, width = -(-len(points) // _TILE), points.shape[1]
        if not count or not 0 <= n_numbers <= width:
            raise ValueError("there is nothing to search")
        self.n_points, self.n_numbers = len(points), n_numbers
        points = np.array(points, _F, order="C")
        self._ids = np.minimum(np.arange(count * _TILE), len(points) - 1)
        _arrange(points, n_numbers, self._ids)
        tiled = points[self._ids].reshape(count, _TILE, width)
        self._tiles = np.ascontiguousarray(tiled.transpose(0, 2, 1))
        self._boxes = np.zeros((2, -(-count // _TILE), width, _TILE), _F)
        _enclose(tiled, self._boxes)

    def neighbours(self, rows: Array, count: int, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """For each row, the ``count`` nearest points and their distances, nearest first."""
        rows = self._checked(rows)
        found = np.zeros((len(rows), count), np.int64)
        squares = np.full((len(rows), count), np.inf, _F)
        step = max(_TASK_CELLS // (rows.shape[1] + _ROW_OVERHEAD), 1)
        arranged = self._tiles, self._boxes, self._ids, self.n_points, self.n_numbers

        def search(task: int) -> None:
            part = slice(task * step, (task + 1) * step)
            _search(rows[part], *arranged, found[part], squares[part])

        fold_tasks(search, -(-len(rows) // step), n_jobs)
        return found, np.sqrt(squares, out=squares)

    def nearest(self, rows: Array, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """For each row, the nearest point and its distance."""
        found, distances = self.neighbours(rows, 1, n_jobs)
        return found[:, 0], distances[:, 0]

    def radii(self, rows: Array, masses: Array, share: float) -> Array:
        """For each row, the least radius that holds ``share`` of the points' total mass."""
        # Whole numbers add up to the same in any order.
        whole = np.zeros(len(self._ids), np.int32)
        whole[: self.n_points] = (masses / masses.sum() * 2**30)[self._ids[: self.n_points]]
        squares = np.empty(len(rows), np.int32)
        wanted = max(int(share * whole.sum()), 1)
        _radii(self._checked(rows), self._tiles, self.n_numbers, whole, wanted, squares)
        return np.sqrt(squares.view(_F))

    def _checked(self, rows: Array) -> Array:
        if rows.shape[1:] != self._tiles.shape[1:2]:
            raise ValueError("the rows and the points have different columns")
        return np.require(rows, _F, ["C", "W"])


def without_gaps(points: Array, n_numbers: int, donors: Array | None = None) -> Array:
    """Fill missing values from the nearest of ``donors``, or else of the complete points.

    Left missing, a value would make its point near to every cluster along that column.
    """
    missing = np.isnan(points)
    incomplete = missing.any(axis=1)
    if not incomplete.any():
        return points
    if donors is None:
        unknown = missing.all(axis=0)
        points = np.where(unknown, _F(0), points)
        donors = points[~np.isnan(points).any(axis=1)]
        if len(donors) < len(points) / 10:
            return _from_neighbours(points, n_numbers)
    filled = points.copy()
    nearest = donors[Lookup(donors, n_numbers).nearest(points[incomplete])[0]]
    filled[incomplete] = np.where(missing[incomplete], nearest, points[incomplete])
    return filled


def _from_neighbours(points: Array, n_numbers: int) -> Array:
    """Where hardly a point is complete, take each value from the nearest that has that column."""
    middles = np.nanquantile(points, 0.5, axis=0, method="lower")
    rough = Lookup(np.where(np.isnan(points), middles, points), n_numbers)
    filled = points.copy()
    for donors in rough.neighbours(points, min(_DONORS, len(points)))[0].T:
        filled = np.where(np.isnan(filled), points[donors], filled)
    return np.where(np.isnan(filled), middles, filled)


@inner
def gap_factor(rows: Array, i: int, n_numbers: int) -> Any:
    """What scales up the sum over the numbers that a row has, to stand for all."""
    present = 0
    for j in range(n_numbers):
        present += rows[i, j] == rows[i, j]
    return _F(n_numbers) / _F(max(present, 1))


@inner
def mismatch_cost(code: Any) -> Any:
    if code != code:
        return _F(0)
    return _F(NOISE_WEIGHT**2) if code < 0 else _F(1)


@inner
def _to_tile(rows: Array, i: int, n_numbers: int, factor: Any, tiles: Array, at: int) -> Any:
    total = lanes.splat(_F(0), _TILE)
    for j in range(n_numbers):
        if rows[i, j] == rows[i, j]:
            offset = lanes.load(tiles, (at, j, 0), _TILE) - rows[i, j]
            total = lanes.fma(offset, offset, total)
    total = total * factor
    for j in range(n_numbers, rows.shape[1]):
        same = lanes.load(tiles, (at, j, 0), _TILE) == rows[i, j]
        total = lanes.where(same, total, total + mismatch_cost(rows[i, j]))
    return total


@inner
def _to_boxes(rows: Array, i: int, n_numbers: int, factor: Any, boxes: Array, at: int) -> Any:
    total = lanes.splat(_F(0), _TILE)
    for j in range(n_numbers):
        if rows[i, j] == rows[i, j]:
            offset = _outside(rows[i, j], boxes, at, j)
            total = lanes.fma(offset, offset, total)
    total = total * factor
    for j in range(n_numbers, rows.shape[1]):
        absent = _outside(rows[i, j], boxes, at, j) > _F(0)
        total = lanes.where(absent, total + mismatch_cost(rows[i, j]), total)
    return total


@inner
def _outside(value: Any, boxes: Array, at: int, j: int) -> Any:
    below = lanes.load(boxes, (0, at, j, 0), _TILE) - value
    above = value - lanes.load(boxes, (1, at, j, 0), _TILE)
    return lanes.maximum(lanes.maximum(below, above), _F(0))


@kernel
def _search(
    rows: Array,
    tiles: Array,
    boxes: Array,
    ids: Array,
    n_points: int,
    n_numbers: int,
    found: Array,
    squares: Array,
) -> None:
    n_shelves, last = boxes.shape[1], found.shape[1] - 1
    bounds, near = np.empty(n_shelves * _TILE, _F), np.empty(_TILE, _F)
    for i in range(len(rows)):
        factor = gap_factor(rows, i, n_numbers)
        for shelf in range(n_shelves):
            lanes.store(bounds, shelf * _TILE, _to_boxes(rows, i, n_numbers, factor, boxes, shelf))
        first, least = 0, bounds[0]
        for at in range(len(tiles)):
            if bounds[at] < least:
                first, least = at, bounds[at]
        # The likeliest tile goes first, as shelf -1, and its distances rule out most others.
        for shelf in range(-1, n_shelves):
            start, wanted = first, 1
            if shelf >= 0:
                start = shelf * _TILE
                wanted = lanes.bits(lanes.load(bounds, start, _TILE) <= squares[i, last])
            while wanted:
                at = start + lanes.lowest_bit(wanted)
                wanted &= wanted - 1
                if (
                    at >= len(tiles)
                    or bounds[at] > squares[i, last]
                    or (shelf >= 0 and at == first)
                ):
                    continue
                total = _to_tile(rows, i, n_numbers, factor, tiles, at)
                lanes.store(near, 0, total)
                closer = lanes.bits(total <= squares[i, last])
                while closer:
                    lane = lanes.lowest_bit(closer)
                    closer &= closer - 1
                    if at * _TILE + lane < n_points:
                        _insert(found, squares, i, ids[at * _TILE + lane], near[lane])


@inner
def _insert(found: Array, squares: Array, i: int, point: int, square: Any) -> None:
    at = count = found.shape[1]
    while at > 0 and (
        square < squares[i, at - 1] or (square == squares[i, at - 1] and point < found[i, at - 1])
    ):
        if at < count:
            found[i, at], squares[i, at] = found[i, at - 1], squares[i, at - 1]
        at -= 1
    if at < count:
        found[i, at], squares[i, at] = point, square


@kernel
def _radii(
    rows: Array, tiles: Array, n_numbers: int, masses: Array, wanted: int, squares: Array
) -> None:
    """Build each squared radius bit by bit: positive floats sort as their bit patterns do."""
    patterns = np.empty(len(masses), np.int32)
    for i in range(len(rows)):
        for at in range(len(tiles)):
            total = _to_tile(rows, i, n_numbers, _F(1), tiles, at)
            lanes.store(patterns, at * _TILE, lanes.reinterpret(total, np.int32))
        radius = 0
        for bit in range(30, -1, -1):
            trial, within = np.int32(radius | 1 << bit), lanes.splat(np.int32(0), _TILE)
            for start in range(0, len(masses), _TILE):
                inside = lanes.load(patterns, start, _TILE) < trial
                within = lanes.where(inside, within + lanes.load(masses, start, _TILE), within)
            if lanes.total(within) < wanted:
                radius |= 1 << bit
        squares[i] = radius


@kernel
def _arrange(points: Array, n_numbers: int, ids: Array) -> None:
    """Order the points as the leaves of a k-d tree whose every split falls between tiles."""
    span = _TILE
    while span < len(points):
        span *= 2
    while span > _TILE:
        for start in range(0, len(points) - span // 2, span):
            stop = min(start + span, len(points))
            column = _widest(points, n_numbers, ids, start, stop)
            _select(points, column, ids, start, stop - 1, start + span // 2)
        span //= 2
    for at in range(len(points), len(ids)):
        ids[at] = ids[len(points) - 1]


@inner
def _widest(points: Array, n_numbers: int, ids: Array, start: int, stop: int) -> int:
    best, widest, step = 0, -1.0, (stop - start) // 16
    for j in range(points.shape[1]):
        spread = 0.0
        for at in range(start, stop - step, step):
            offset = points[ids[at], j] - points[ids[at + step], j]
            spread += abs(offset) if j < n_numbers else (offset != 0) * (points[ids[at], j] > 0)
        if spread > widest:
            best, widest = j, spread
    return best


@inner
def _select(points: Array, column: int, ids: Array, low: int, high: int, middle: int) -> None:
    """Hoare's selection: put the lesser values before ``middle``, and the greater after it."""
    while low < high:
        pivot, left, right = points[ids[middle], column], low, high
        while left <= right:
            while points[ids[left], column] < pivot:
                left += 1
            while pivot < points[ids[right], column]:
                right -= 1
            if left <= right:
                ids[left], ids[right] = ids[right], ids[left]
                left, right = left + 1, right - 1
        low, high = (left if right < middle else low), (right if middle < left else high)


@kernel
def _enclose(tiled: Array, boxes: Array) -> None:
    for at in range(len(tiled)):
        for j in range(tiled.shape[2]):
            low = high = tiled[at, 0, j]
            for lane in range(_TILE):
                low, high = min(low, tiled[at, lane, j]), max(high, tiled[at, lane, j])
            boxes[0, at // _TILE, j, at % _TILE], boxes[1, at // _TILE, j, at % _TILE] = low, high
