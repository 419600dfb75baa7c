"""A local pass: each cluster's rows meet a short list of centres, and each finds its best offer.

The lists are those of k²-means (Agustsson, Timofte and Van Gool 2017). An offer is what J would
rise by, per unit of weight, if the row joined that cluster and its centre moved (Hartigan 1975).
"""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import load, minimum, prefetch, splat, store, where
from densemeans.engine.rows import Array
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE, encode_centers, line_of
from densemeans.geometry.quantized_filter import screen_tile, tile_room
from densemeans.kmeans.large.points import Points

# Cells of the rows in one task: some milliseconds of work.
_TASK_CELLS = 2**21


class Groups(NamedTuple):
    """Rows by cluster: those of cluster c are ``order[bounds[c]:bounds[c + 1]]``, rising."""

    order: Array
    bounds: Array


class Offers(NamedTuple):
    """For each row, in the order of its `Groups`."""

    own: Array  # The squared distance to the first centre of its list.
    rivals: Array  # The best of the list's other clusters, or -1 if there is none,
    costs: Array  # and the cost of joining that one.


@kernel
def group_rows(labels: Array, n_clusters: int) -> Groups:
    """Sort the rows by label."""
    order, bounds = np.empty(len(labels), np.int32), np.zeros(n_clusters + 2, np.int64)
    for label in labels:
        bounds[np.uint32(label + 2)] += 1
    for c in range(n_clusters):
        bounds[c + 2] += bounds[c + 1]
    for i in range(len(labels)):
        slot = np.uint32(labels[i] + 1)
        order[np.uint64(bounds[slot])] = i
        bounds[slot] += 1
    return Groups(order, bounds[:-1])


def find_offers(
    points: Points, groups: Groups, lists: Array, centers: Array, terms: Array, n_jobs: int | None
) -> Offers:
    """Compare the rows of group c with the centres ``lists[c]``.

    ``terms`` has a line (a, b, c) for each centre, and a row of weight w at squared distance D
    is offered (D - c) / (a + b·w). A listed centre is passed over if it is -1, or if a is 0.
    """
    n_rows, quantizer = len(groups.order), points.quantizer
    offers = Offers(*(np.empty(n_rows, kind) for kind in (np.float32, np.int32, np.float32)))
    given = lists, encode_centers(centers, quantizer), terms.astype(np.float32), quantizer
    step = max(_TASK_CELLS // (centers.shape[1] + 64), TILE)

    def task(at: int) -> None:
        span = at * step, min((at + 1) * step, n_rows)
        _compare(points.values, points.weights, groups, span, given, offers)

    fold_tasks(task, -(-n_rows // step), n_jobs)
    return offers


@kernel
def _compare(
    rows: Array, weights: Array, groups: Groups, span: tuple, given: tuple, offers: Offers
) -> None:
    (order, bounds), (start, end), (lists, codes, terms, quantizer) = groups, span, given
    lines, tile, distances, _ = tile_room(rows, lists.shape[1], quantizer)
    near, listed = np.zeros((len(distances), codes.shape[1]), np.int32), np.empty_like(lists[0])
    lanes, found, group = np.ones((3, TILE), np.float32), np.empty(TILE, np.int32), 0
    while start < end:
        while bounds[group + 1] <= start:
            group += 1
        stop, count = min(bounds[group + 1], end), 0
        for center in lists[group]:
            if count == 0 or (center >= 0 and terms[center, 0] > 0):
                for at in range(0, codes.shape[1], 16):
                    store(near, (count, at), load(codes, (center, at), 16))
                listed[count], count = center, count + 1
        for first in range(start, stop, TILE):
            for ahead in range(first + TILE, min(first + 2 * TILE, end)):
                prefetch(weights, order[ahead])
                prefetch(rows, (order[ahead], 0))
            screen_tile(rows, order[:stop], first, near, quantizer, (lines, tile, distances, count))
            present = min(TILE, stop - first)
            for lane in range(present):
                lanes[0, lane] = weights[np.uint32(order[np.uint64(first + lane)])]
            weight = load(lanes, (0, 0), TILE)
            best, rival = splat(np.float32(np.inf), TILE), splat(np.int32(-1), TILE)
            for at in range(1, count):
                c = np.uint32(listed[at])
                cost = (line_of(distances, at) - terms[c, 2]) / (weight * terms[c, 1] + terms[c, 0])
                rival, best = where(cost < best, listed[at], rival), minimum(cost, best)
            store(lanes, (1, 0), line_of(distances, np.int64(0)))
            store(lanes, (2, 0), best)
            store(found, 0, rival)
            for lane in range(present):
                place = np.uint64(first + lane)
                offers.own[place], offers.costs[place] = lanes[1, lane], lanes[2, lane]
                offers.rivals[place] = found[lane]
        start = stop
