"""Exact search among a few thousand points under the mixed dissimilarity.

The points lie in tiles of 32 neighbours. A row is compared with the boxes round 32 tiles at a time,
and then only with the tiles whose box is near enough. Box and point go through the same monotone
arithmetic, so skipping never changes a result. Only the row may have missing values.
"""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    bits,
    fma,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    total,
    where,
)
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE
from densemeans.neighbors.partition import kd_partition
from densemeans.neighbors.tiles import full_tiles
from densemeans.neighbors.top_k import offer, sort_nearest

# What is left of differences within a column of noise. Twenty such columns then spread a cluster
# less than a fiftieth of another column's range does.
NOISE_WEIGHT = 0.02
# Values in the rows of one task: about 0.3 ms of work, against 0.07 ms to hand it to a thread.
_TASK_CELLS, _ROW_OVERHEAD = 2**14, 16
_F = np.float32
_DONORS = 32


class MixedIndex:
    """Points without gaps, arranged for search. Ties go to the earliest point."""

    def __init__(self, points: Array, n_numbers: int) -> None:
        if not len(points) or not 0 <= n_numbers <= points.shape[1]:
            raise ValueError("there is nothing to search")
        self.n_points, self.n_numbers = len(points), n_numbers
        points = frozen(np.asarray(points, _F), np.float64)
        order, _ = kd_partition(points, full=True, n_numbers=n_numbers)
        self._tiles = full_tiles(points, order, _F)
        # The boxes go in tiles too, each as a point with its least values and then its greatest.
        corners = self._tiles.boxes.reshape(len(self._tiles.boxes), -1)
        self._boxes = full_tiles(corners, np.arange(len(corners)), _F).values

    def neighbours(self, rows: Array, count: int, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """For each row, the ``count`` nearest points and their distances, nearest first."""
        rows = self._checked(rows)
        found = np.zeros((len(rows), count), np.int64)
        squares = np.full((len(rows), count), np.inf, _F)
        step = max(_TASK_CELLS // (rows.shape[1] + _ROW_OVERHEAD), 1)
        arranged = *self._tiles[:2], self._boxes, self.n_points, self.n_numbers

        def search(task: int) -> None:
            part = slice(task * step, (task + 1) * step)
            _search(rows[part], arranged, found[part], squares[part])

        fold_tasks(search, -(-len(rows) // step), n_jobs)
        return found, np.sqrt(squares, out=squares)

    def nearest(self, rows: Array, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """For each row, the nearest point and its distance."""
        found, distances = self.neighbours(rows, 1, n_jobs)
        return found[:, 0], distances[:, 0]

    def radii(self, rows: Array, masses: Array, share: float) -> Array:
        """For each row, the least radius that holds ``share`` of the points' total mass."""
        tiles, members, _ = self._tiles
        whole = np.zeros(len(members), np.int32)  # Whole numbers add up to the same in any order.
        whole[: self.n_points] = (masses / masses.sum() * 2**30)[members[: self.n_points]]
        squares = np.empty(len(rows), np.int32)
        wanted = max(int(share * whole.sum()), 1)
        _radii(self._checked(rows), tiles, self.n_numbers, whole, wanted, squares)
        return np.sqrt(squares.view(_F))

    def _checked(self, rows: Array) -> Array:
        if rows.shape[1:] != self._tiles.values.shape[1:2]:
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
    nearest = donors[MixedIndex(donors, n_numbers).nearest(points[incomplete])[0]]
    filled[incomplete] = np.where(missing[incomplete], nearest, points[incomplete])
    return filled


def _from_neighbours(points: Array, n_numbers: int) -> Array:
    """Where hardly a point is complete, take each value from the nearest that has that column."""
    middles = np.nanquantile(points, 0.5, axis=0, method="lower")
    rough = MixedIndex(np.where(np.isnan(points), middles, points), n_numbers)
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
    sums = splat(_F(0), TILE)
    for j in range(n_numbers):
        if rows[i, j] == rows[i, j]:
            offset = load(tiles, (at, j, 0), TILE) - rows[i, j]
            sums = fma(offset, offset, sums)
    sums = sums * factor
    for j in range(n_numbers, rows.shape[1]):
        same = load(tiles, (at, j, 0), TILE) == rows[i, j]
        sums = where(same, sums, sums + mismatch_cost(rows[i, j]))
    return sums


@inner
def _to_boxes(rows: Array, i: int, n_numbers: int, factor: Any, boxes: Array, at: int) -> Any:
    sums = splat(_F(0), TILE)
    for j in range(n_numbers):
        if rows[i, j] == rows[i, j]:
            offset = _outside(rows[i, j], boxes, at, j)
            sums = fma(offset, offset, sums)
    sums = sums * factor
    for j in range(n_numbers, rows.shape[1]):
        absent = _outside(rows[i, j], boxes, at, j) > _F(0)
        sums = where(absent, sums + mismatch_cost(rows[i, j]), sums)
    return sums


@inner
def _outside(value: Any, boxes: Array, at: int, j: int) -> Any:
    below = load(boxes, (at, j, 0), TILE) - value
    above = value - load(boxes, (at, boxes.shape[1] // 2 + j, 0), TILE)
    return maximum(maximum(below, above), _F(0))


@kernel
def _search(rows: Array, arranged: tuple, found: Array, squares: Array) -> None:
    tiles, members, boxes, n_points, n_numbers = arranged
    bounds, near = np.empty(len(boxes) * TILE, _F), np.empty(TILE, _F)
    for i in range(len(rows)):
        factor = gap_factor(rows, i, n_numbers)
        for group in range(len(boxes)):
            store(bounds, group * TILE, _to_boxes(rows, i, n_numbers, factor, boxes, group))
        first, lowest = 0, bounds[0]
        for at in range(len(tiles)):
            if bounds[at] < lowest:
                first, lowest = at, bounds[at]
        # The likeliest tile goes first, as group -1, and its distances rule out most others.
        for group in range(-1, len(boxes)):
            start, wanted = first, 1
            if group >= 0:
                start = group * TILE
                wanted = bits(load(bounds, start, TILE) <= squares[i, 0])
            while wanted:
                at = start + lowest_bit(wanted)
                wanted &= wanted - 1
                if at >= len(tiles) or bounds[at] > squares[i, 0] or (group >= 0 and at == first):
                    continue
                sums = _to_tile(rows, i, n_numbers, factor, tiles, at)
                store(near, 0, sums)
                closer = bits(sums <= squares[i, 0])
                if closer and found.shape[1] == 1:  # Only the tile's nearest is worth an offer.
                    closer = bits(sums <= least(minimum(sums, squares[i, 0])))
                while closer:
                    lane = lowest_bit(closer)
                    closer &= closer - 1
                    if at * TILE + lane < n_points:
                        offer(found, squares, i, near[lane], members[at * TILE + lane])
        sort_nearest(found, squares, i)


@kernel
def _radii(
    rows: Array, tiles: Array, n_numbers: int, masses: Array, wanted: int, squares: Array
) -> None:
    """Build each squared radius bit by bit: positive floats sort as their bit patterns do."""
    patterns = np.empty(len(masses), np.int32)
    for i in range(len(rows)):
        for at in range(len(tiles)):
            sums = _to_tile(rows, i, n_numbers, _F(1), tiles, at)
            store(patterns, at * TILE, reinterpret(sums, np.int32))
        radius = 0
        for bit in range(30, -1, -1):
            trial, within = np.int32(radius | 1 << bit), splat(np.int32(0), TILE)
            for start in range(0, len(masses), TILE):
                inside = load(patterns, start, TILE) < trial
                within = where(inside, within + load(masses, start, TILE), within)
            if total(within) < wanted:
                radius |= 1 << bit
        squares[i] = radius
