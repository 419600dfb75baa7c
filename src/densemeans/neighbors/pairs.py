"""Sweeping all pairs of rows, a panel of 32 by 32 exact distances at a time.

No sweep keeps more than a few lines of the n×n matrix. Each row's result is computed by one task
in a fixed order, so the number of threads cannot change it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import fma, load, splat, sqrt, store
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE
from densemeans.neighbors.tiles import full_tiles

# Column-by-column distances per compiled call: about 10 ms, so that Ctrl-C is noticed.
CALL_COST = 2e8
# A distance this close to a limit is on it. Far above the rounding of sums, far below any data's.
ROUNDING = 1e-12
_HALF = TILE // 2


class TiledPoints(NamedTuple):
    """Weighted float64 points, padded to whole tiles with weightless copies of the last one."""

    points: Array
    weights: Array
    tiles: Array
    boxes: Array
    n_points: int


def tile_points(points: Array, weights: Array) -> TiledPoints:
    """The points in their given order. Their squared distances must not overflow."""
    tiles, members, boxes = full_tiles(points, np.arange(len(points)))
    weights = np.where(np.arange(len(members)) < len(points), weights[members], 0.0)
    padded = points.astype(np.float64, copy=False).take(members, axis=0)
    return TiledPoints(padded, weights, tiles, boxes, len(points))


def sweep(step: Callable[..., None], tiled: TiledPoints, n_jobs: int | None, *params: Any) -> None:
    """Call ``step(tiled, first, stop, *params)`` on threads, for spans that cover the tiles."""
    n_tiles, n_columns, _ = tiled.tiles.shape
    span = max(int(CALL_COST / (n_tiles * TILE * TILE * (n_columns + 16))), 1)

    def task(at: int) -> None:
        announce("Comparing rows", at * span, n_tiles)
        step(tiled, at * span, min((at + 1) * span, n_tiles), *params)

    fold_tasks(task, -(-n_tiles // span), n_jobs)


@inner
def fill_panel(tiles: Array, t: int, points: Array, first: int, out: Array, at: int) -> None:
    """Put the squared distances from ``points[first + i]`` to tile t in ``out[i, at:at + 32]``.

    ``out`` has a multiple of four lines: four points go at a time, to keep the multipliers busy.
    """
    for line in range(0, len(out), 4):
        i = np.uint64(first + line)
        for lane in range(0, TILE, _HALF):
            s0 = s1 = s2 = s3 = splat(0.0, _HALF)
            for j in range(np.uint64(points.shape[1])):
                values = load(tiles, (t, j, lane), _HALF)
                s0 = _add_square(s0, values, points[i, j])
                s1 = _add_square(s1, values, points[i + np.uint64(1), j])
                s2 = _add_square(s2, values, points[i + np.uint64(2), j])
                s3 = _add_square(s3, values, points[i + np.uint64(3), j])
            store(out, (line, at + lane), s0)
            store(out, (line + 1, at + lane), s1)
            store(out, (line + 2, at + lane), s2)
            store(out, (line + 3, at + lane), s3)


@inner
def _add_square(sums: Array, values: Array, value: float) -> Array:
    steps = values - value
    return fma(steps, steps, sums)


@inner
def box_distance(tiled: TiledPoints, t: int, other: TiledPoints, u: int) -> float:
    """A lower bound on the squared distances between the points of two tiles."""
    squares, ours, theirs = 0.0, tiled.boxes, other.boxes
    for j in range(ours.shape[2]):
        offset = max(ours[t, 0, j] - theirs[u, 1, j], theirs[u, 0, j] - ours[t, 1, j], 0.0)
        squares += offset * offset
    return squares * (1 - ROUNDING)


def squares_from(tiled: TiledPoints, point: Array) -> Array:
    """The squared distance from one point to each of the tiled ones."""
    return _squares_from(tiled.tiles, point)[: tiled.n_points]


@kernel
def _squares_from(tiles: Array, point: Array) -> Array:
    out = np.empty(len(tiles) * TILE)
    for t in range(len(tiles)):
        sums = splat(0.0, TILE)
        for j in range(len(point)):
            sums = _add_square(sums, load(tiles, (t, j, 0), TILE), point[j])
        store(out, t * TILE, sums)
    return out


def mean_distance(tiled: TiledPoints, n_jobs: int | None) -> float:
    """The mean distance over all pairs of rows, where a weight is a number of copies."""
    sums = np.empty(len(tiled.weights))
    sweep(_sum_distances, tiled, n_jobs, sums)
    count = tiled.weights.sum()
    return float((sums / count * tiled.weights).sum() / (count - 1))


@kernel
def _sum_distances(tiled: TiledPoints, first: int, stop: int, out: Array) -> None:
    panel = np.empty((TILE, TILE))
    for t in range(first, stop):
        sums = splat(0.0, TILE)
        for u in range(t + 1):
            fill_panel(tiled.tiles, t, tiled.points, u * TILE, panel, 0)
            times = 2.0 if u < t else 1.0  # A panel below the diagonal stands for its mirror too.
            for i in range(TILE):
                sums = fma(
                    sqrt(load(panel, (i, 0), TILE)), times * tiled.weights[u * TILE + i], sums
                )
        store(out, t * TILE, sums)
