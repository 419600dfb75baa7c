"""The search's two moves: adding centres where error is large, and dropping those least needed."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import store
from densemeans.engine.rows import Array, Block, State
from densemeans.geometry.codes import TILE, Quantizer
from densemeans.geometry.distances import center_distance, cluster_errors, squared_distance
from densemeans.geometry.nearest import label_rows, two_least
from densemeans.geometry.quantized_filter import center_codes, screen_tile, tile_room
from densemeans.geometry.samples import Sample
from densemeans.geometry.space import Space
from densemeans.kmeans.lloyd import Solution

# A new centre starts this far along the way from an old one to a member, which splits the cluster,
# or, at these odds, on the member itself, which catches a small far group. Neither is delicate:
# odds from 0.1 to 0.6 gave the same J on the quality suite.
_SPLIT_STEP, _LEAP_ODDS = 0.05, 0.3


def add_centers(
    sample: Sample, space: Space, solution: Solution, clusters: Array, draws: Array
) -> Array:
    """The centres, and one more in each of ``clusters``, toward a sampled row drawn by its error.

    ``draws`` has two lines of numbers in [0, 1), with one for each of the clusters.
    """
    centers, scale, (shares, leaps) = solution.centers, space.quantizer.scale, draws
    if getattr(space.rows, "values", None) is sample.values:
        labels, errors = solution.rows.collect("labels"), solution.errors
    else:
        rows = label_rows(sample.rows(space.rows.n_jobs), centers)
        labels, errors = rows.collect("labels"), cluster_errors(rows, centers, scale)
    targets = errors[clusters] * shares
    members = _members((sample.values, sample.weights, labels), centers, scale, clusters, targets)
    steps, parents = np.where(leaps < _LEAP_ODDS, 1, _SPLIT_STEP)[:, None], centers[clusters]
    return np.concatenate([centers, parents + steps * (sample.values[members] - parents)])


@kernel
def _members(data: tuple, centers: Array, scale: float, clusters: Array, targets: Array) -> Array:
    """For each listed cluster, the row at which its running error passes the target."""
    rows, weights, labels = data
    members, memo = np.zeros(len(clusters), np.int64), np.zeros(len(centers))
    latest, earlier = np.full(len(centers), -1), np.empty(len(clusters), np.int64)
    for at in range(len(clusters)):  # A cluster may be listed more than once: chain its entries.
        earlier[at], latest[clusters[at]] = latest[clusters[at]], at
    for i in range(len(rows)):
        label = np.uint32(labels[i])
        at = latest[label]
        if at >= 0:
            cost = weights[i] * center_distance(rows, i, centers, label, scale, memo)
            while at >= 0:
                if targets[at] >= 0:
                    targets[at], members[at] = targets[at] - cost, i
                at = earlier[at]
    return members


def drop_centers(sample: Sample, space: Space, centers: Array, n_kept: int) -> Array:
    """Drop the centres whose loss costs least, but never one that a dropped centre relies on."""
    codes = center_codes(sample.values, centers, space.quantizer)
    losses = space.rows.fold(_loss_step, codes, len(centers), space.quantizer, combine=np.add)
    dropped: list[int] = []
    needed: set[int] = set()
    for center in losses.argsort(kind="stable").tolist():
        if len(centers) - len(dropped) <= n_kept:
            break
        if center not in needed:
            dropped.append(center)
            needed.add(_nearest_other(centers, center, space.quantizer.scale))
    kept = np.ones(len(centers), bool)
    kept[dropped] = False
    return centers[kept]


def _loss_step(
    block: Block, state: State, codes: Array, n_centers: int, quantizer: Quantizer
) -> Array:
    everyone = np.arange(len(block.weights), dtype=np.int32)
    return _losses(block.values, block.weights, everyone, codes, n_centers, quantizer)


@kernel
def _losses(
    rows: Array, weights: Array, everyone: Array, codes: Array, n_centers: int, quantizer: Quantizer
) -> Array:
    """How much J would rise if each centre's rows went to their next nearest."""
    room, losses = tile_room(rows, n_centers, quantizer), np.zeros(n_centers)
    labels, rises = np.empty(TILE, np.int32), np.empty(TILE, np.float32)
    for first in range(0, len(rows), TILE):
        screen_tile(rows, everyone, first, codes, quantizer, room)
        label, best, second = two_least(room[2], n_centers)
        store(labels, 0, label)
        store(rises, 0, second - best)
        for lane in range(min(TILE, len(rows) - first)):
            if weights[first + lane] > 0:
                losses[labels[lane]] += weights[first + lane] * rises[lane]
    return losses


@kernel
def _nearest_other(centers: Array, center: int, scale: float) -> int:
    nearest, least = center, np.inf
    for other in range(len(centers)):
        distance = squared_distance(centers, center, centers, other, scale)
        if distance < least and other != center:
            nearest, least = other, distance
    return nearest
