"""What a new centre would take over: the points nearer to it than to their present centre."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import bits, fma, load, maximum, splat, store, where
from densemeans.engine.rows import Array
from densemeans.geometry.codes import TILE
from densemeans.neighbors.pairs import TiledPoints, box_distance, fill_panel, sweep


def gains(
    candidates: TiledPoints, tiled: TiledPoints, distances: Array, n_jobs: int | None
) -> Array:
    """Σ weight·max(d² − |candidate − point|², 0). ``distances`` holds each point's d²."""
    out = np.empty(len(candidates.weights))
    sweep(_sum_gains, candidates, n_jobs, tiled, _by_tile(tiled, distances), out)
    return out[: candidates.n_points]


def captured_means(tiled: TiledPoints, distances: Array, n_jobs: int | None) -> Array:
    """For each point, the mean of those that it would take over; itself, if there are none."""
    sums, masses = np.zeros_like(tiled.tiles), np.empty(len(tiled.weights))
    sweep(_sum_captured, tiled, n_jobs, _by_tile(tiled, distances), sums, masses)
    sums, masses = sums.transpose(0, 2, 1).reshape(tiled.points.shape), masses[:, None]
    return np.divide(sums, masses, out=tiled.points.copy(), where=masses > 0)[: tiled.n_points]


def _by_tile(tiled: TiledPoints, distances: Array) -> tuple[Array, Array]:
    """The squared distances with a line for each tile, and the greatest of each line."""
    padded = np.zeros((len(tiled.tiles), TILE))
    padded.ravel()[: len(distances)] = distances
    return padded, padded.max(axis=1)


@kernel
def _sum_gains(
    candidates: TiledPoints, first: int, stop: int, tiled: TiledPoints, own: tuple, out: Array
) -> None:
    distances, widest = own
    panel = np.empty((TILE, TILE))
    for t in range(first, stop):
        sums = splat(0.0, TILE)
        for u in range(len(tiled.tiles)):
            if box_distance(candidates, t, tiled, u) < widest[u]:
                fill_panel(candidates.tiles, t, tiled.points, u * TILE, panel, 0)
                for i in range(TILE):
                    saved = maximum(distances[u, i] - load(panel, (i, 0), TILE), 0.0)
                    sums = fma(saved, tiled.weights[u * TILE + i], sums)
        store(out, t * TILE, sums)


@kernel
def _sum_captured(
    tiled: TiledPoints, first: int, stop: int, own: tuple, sums: Array, masses: Array
) -> None:
    distances, widest = own
    panel, taken = np.empty((TILE, TILE)), np.empty(TILE, np.uint64)
    for t in range(first, stop):
        mass = splat(0.0, TILE)
        for u in range(len(tiled.tiles)):
            if box_distance(tiled, t, tiled, u) >= widest[u]:
                continue
            fill_panel(tiled.tiles, t, tiled.points, u * TILE, panel, 0)
            count = 0
            for i in range(TILE):  # The lines that any lane captures move up, and become weights.
                nearer = load(panel, (i, 0), TILE) < distances[u, i]
                shares = where(nearer, splat(tiled.weights[u * TILE + i], TILE), 0)
                store(panel, (count, 0), shares)
                mass, taken[count] = mass + shares, u * TILE + i
                count += bits(nearer) != 0
            for j in range(tiled.points.shape[1] if count else 0):
                column = load(sums, (t, j, 0), TILE)
                for i in range(count):
                    column = fma(load(panel, (i, 0), TILE), tiled.points[taken[i], j], column)
                store(sums, (t, j, 0), column)
        store(masses, t * TILE, mass)
