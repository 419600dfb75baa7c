"""What a new centre would take over: the points nearer to it than to their present centre."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import bits, fma, load, maximum, splat, store, where
from densemeans.engine.rows import Array
from densemeans.geometry.screen import TILE
from densemeans.neighbors.pairs import Cloud, fill_panel, sweep, tile_gap


def gains(candidates: Cloud, cloud: Cloud, gaps: Array, n_jobs: int | None) -> Array:
    """Σ weight·max(gap − |candidate − point|², 0), where a gap is a point's squared distance."""
    out = np.empty(len(candidates.weights))
    sweep(_sum_gains, candidates, n_jobs, cloud, *_by_tile(cloud, gaps), out)
    return out[: candidates.n_points]


def captured_means(cloud: Cloud, gaps: Array, n_jobs: int | None) -> Array:
    """For each point, the mean of those within their gap of it; itself, if there are none."""
    sums, masses = np.zeros_like(cloud.tiles), np.empty(len(cloud.weights))
    sweep(_sum_captured, cloud, n_jobs, *_by_tile(cloud, gaps), sums, masses)
    sums, masses = sums.transpose(0, 2, 1).reshape(cloud.points.shape), masses[:, None]
    return np.divide(sums, masses, out=cloud.points.copy(), where=masses > 0)[: cloud.n_points]


def _by_tile(cloud: Cloud, gaps: Array) -> tuple[Array, Array]:
    padded = np.zeros((len(cloud.tiles), TILE))
    padded.ravel()[: len(gaps)] = gaps
    return padded, padded.max(axis=1)


@kernel
def _sum_gains(
    candidates: Cloud, first: int, stop: int, cloud: Cloud, gaps: Array, widest: Array, out: Array
) -> None:
    panel = np.empty((TILE, TILE))
    for t in range(first, stop):
        sums = splat(0.0, TILE)
        for u in range(len(cloud.tiles)):
            if tile_gap(candidates, t, cloud, u) < widest[u]:
                fill_panel(candidates.tiles, t, cloud.points, u * TILE, panel, 0)
                for i in range(TILE):
                    saved = maximum(gaps[u, i] - load(panel, (i, 0), TILE), 0.0)
                    sums = fma(saved, cloud.weights[u * TILE + i], sums)
        store(out, t * TILE, sums)


@kernel
def _sum_captured(
    cloud: Cloud, first: int, stop: int, gaps: Array, widest: Array, sums: Array, masses: Array
) -> None:
    panel, taken = np.empty((TILE, TILE)), np.empty(TILE, np.uint64)
    for t in range(first, stop):
        mass = splat(0.0, TILE)
        for u in range(len(cloud.tiles)):
            if tile_gap(cloud, t, cloud, u) >= widest[u]:
                continue
            fill_panel(cloud.tiles, t, cloud.points, u * TILE, panel, 0)
            count = 0
            for i in range(TILE):  # The lines that any lane captures move up, and become weights.
                nearer = load(panel, (i, 0), TILE) < gaps[u, i]
                shares = where(nearer, splat(cloud.weights[u * TILE + i], TILE), 0)
                store(panel, (count, 0), shares)
                mass, taken[count] = mass + shares, u * TILE + i
                count += bits(nearer) != 0
            for j in range(cloud.points.shape[1] if count else 0):
                column = load(sums, (t, j, 0), TILE)
                for i in range(count):
                    column = fma(load(panel, (i, 0), TILE), cloud.points[taken[i], j], column)
                store(sums, (t, j, 0), column)
        store(masses, t * TILE, mass)
