"""The list of near centres that each cluster's rows are compared with."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import load, minimum, store, where
from densemeans.engine.rows import Array, frozen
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
from densemeans.neighbors.exact import nearest_neighbors

# Up to this many columns a tree finds the nearest centres, and a short list holds all that matter.
_TREE_COLUMNS = 8
_TASK_CENTERS = 8 * TILE
_INFINITY = np.float32(np.inf).view(np.int32)


def listing_cost(n_clusters: int, n_columns: int) -> float:
    """The columns of distances that `near_lists` works through, of which a tree needs few."""
    return n_clusters * n_columns * (n_clusters if n_columns > _TREE_COLUMNS else 1)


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
        active, quantizer = rng.permutation(active), clusters.points.quantizer
        codes = encode_centers(means, quantizer).take(np.pad(active, (0, 16)), axis=0)
        near = np.empty((len(active), min(length, len(active))), np.int32)

        def task(at: int) -> None:
            span = at * _TASK_CENTERS, min((at + 1) * _TASK_CENTERS, len(active))
            _nearest_of_hands(means, active, span, codes, quantizer, near)

        fold_tasks(task, -(-len(active) // _TASK_CENTERS), clusters.n_jobs)
    lists = np.full((n_slots, near.shape[1] + 1), -1, np.int32)
    others = active[near]
    others[(near < 0) | (others == active[:, None])] = -1
    lists[:, 0], lists[active, 1:] = np.arange(n_slots), others
    return lists


@kernel
def _nearest_of_hands(
    means: Array, picks: Array, span: tuple, codes: Array, quantizer: Quantizer, near: Array
) -> None:
    n_hands, n_codes = near.shape[1], code_length(means.shape[1], quantizer)
    lines, tile, distances, _ = tile_room(means, n_hands, quantizer)
    least, found = np.empty((n_hands, TILE), np.float32), np.empty((n_hands, TILE), np.int32)
    for first in range(span[0], span[1], TILE):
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
        for lane in range(min(TILE, len(picks) - first)):
            for hand in range(n_hands):
                near[first + lane, hand] = found[hand, lane]
