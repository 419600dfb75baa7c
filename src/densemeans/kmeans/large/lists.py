"""The list of near centres that each cluster's rows are compared with."""

from dataclasses import replace

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import load, minimum, store, where
from densemeans.engine.rows import Array, frozen, unit_weights
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import (
    TILE,
    Quantizer,
    code_length,
    encode_centers,
    fill_tile,
    line_of,
    tile_distances,
)
from densemeans.geometry.quantized_filter import tile_room
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.points import Points, encode_points
from densemeans.kmeans.large.pools import POOL_SIZE, find_bands, pools_around
from densemeans.neighbors.exact import nearest_neighbors

# Up to this many columns a tree finds the nearest centres, and a short list holds all that matter.
_TREE_COLUMNS = 8
_TASK_CENTERS, _TASK_BANDS = 8 * TILE, TILE // 2
_INFINITY = np.float32(np.inf).view(np.int32)


def near_lists(clusters: Clusters, length: int, rng: np.random.Generator) -> Array:
    """For each open cluster, a line of itself and then up to ``length`` others, padded with -1.

    With many columns the centres are dealt at random into ``length`` hands, and the nearest of each
    hand is listed. That needs no sorting, and each call gives some farther centres a chance.
    """
    means, weights, _ = clusters.tally
    n_slots, n_columns = means.shape
    active = np.flatnonzero(weights).astype(np.int32)
    if n_columns <= _TREE_COLUMNS:
        centers = frozen(means[active])
        count = min((n_columns + 1) ** 2 + 3, length, len(active))
        near = nearest_neighbors(centers, centers, count, clusters.n_jobs).indices
    else:
        active = rng.permutation(active)
        near = _dealt(_as_points(clusters.points, means, active), length, clusters.n_jobs)
    lists = np.full((n_slots, near.shape[1] + 1), -1, np.int32)
    others = active[near]
    others[(near < 0) | (others == active[:, None])] = -1
    lists[:, 0], lists[active, 1:] = np.arange(n_slots), others
    return lists


def _as_points(points: Points, means: Array, picks: Array) -> Points:
    values = frozen(encode_points(frozen(means), picks.astype(np.int64), points.quantizer))
    return replace(points, values=values, weights=unit_weights(len(picks)))


def _dealt(centers: Points, length: int, n_jobs: int | None) -> Array:
    """For each centre, the nearest of each hand, or -1."""
    count, quantizer = len(centers.weights), centers.quantizer
    codes = encode_centers(centers.values, quantizer)
    near = np.empty((count, min(length, count)), np.int32)

    def deal(pool: Array, pool_codes: Array, first: int, stop: int) -> None:
        found = np.empty((stop - first, near.shape[1]), np.int32)
        _nearest_of_hands(centers.values, pool, first, pool_codes, quantizer, found)
        near[pool[first:stop]] = np.where(found < 0, -1, pool[found])

    def among_all(at: int) -> None:
        first = at * _TASK_CENTERS
        deal(np.arange(count, dtype=np.int32), codes, first, min(first + _TASK_CENTERS, count))

    def in_pools(at: int) -> None:
        some = bands[at * _TASK_BANDS : (at + 1) * _TASK_BANDS]
        for band, pool in zip(some, pools_around(some, centers, codes), strict=True):
            deal(pool, codes.take(np.pad(pool, (0, 16)), axis=0), 0, len(band))

    if count <= 2 * POOL_SIZE:
        fold_tasks(among_all, -(-count // _TASK_CENTERS), n_jobs)
    else:
        bands = find_bands(centers, n_jobs)
        fold_tasks(in_pools, -(-len(bands) // _TASK_BANDS), n_jobs)
    return near


@kernel
def _nearest_of_hands(
    means: Array, picks: Array, start: int, codes: Array, quantizer: Quantizer, near: Array
) -> None:
    n_hands, n_codes = near.shape[1], code_length(means.shape[1], quantizer)
    lines, tile, distances, _ = tile_room(means, n_hands, quantizer)
    least, found = np.empty((n_hands, TILE), np.float32), np.empty((n_hands, TILE), np.int32)
    for first in range(start, start + len(near), TILE):
        fill_tile(means, picks, first, quantizer, lines, tile)
        least.fill(np.inf)
        found.fill(-1)
        for dealt in range(0, len(picks), n_hands):
            count = min(n_hands, len(picks) - dealt)
            tile_distances(tile, n_codes, codes[dealt:], count, quantizer, distances)
            for own in range(max(first, dealt), min(first + TILE, dealt + count)):
                distances[own - dealt, own - first] = _INFINITY  # Or it would hide a neighbour.
            for hand in range(count):
                distance, best = line_of(distances, hand), load(least, (hand, 0), TILE)
                before = load(found, (hand, 0), TILE)
                store(found, (hand, 0), where(distance < best, dealt + hand, before))
                store(least, (hand, 0), minimum(distance, best))
        for lane in range(min(TILE, start + len(near) - first)):
            for hand in range(n_hands):
                near[first - start + lane, hand] = found[hand, lane]
