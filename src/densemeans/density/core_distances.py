"""Core distances: the radius around each point that holds the weight ``min_samples``."""

import math
from typing import NamedTuple

import numpy as np

from densemeans.density.points import Points
from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.neighbors.exact import nearest_keys
from densemeans.neighbors.pairs import ROUNDING
from densemeans.neighbors.tree import build_tree

# Measured: a longer list of neighbours costs more than the searches that it spares the spanning
# tree. Searches cost more with more columns, so each column adds one neighbour.
_FEWEST_LISTED, _MOST_LISTED = 4, 16
# Longer lists are held this many cells at a time, so that memory does not grow with `min_samples`.
_BATCH_CELLS = 2**21


class Neighborhoods(NamedTuple):
    """Each point's core distance, its few nearest points, and their distances.

    Distances are squared, and in the tree's frame. A point is among its own nearest.
    """

    cores: Array
    nearest: Array
    squares: Array


def enough(weight: float) -> float:
    """The least sum that counts as ``weight``, so that ten tenths make one."""
    return weight * (1 - ROUNDING)


def core_distances(points: Points, min_samples: int) -> Neighborhoods:
    """Find every point's neighbourhood. Cores are infinite if all points weigh too little."""
    (n_points, n_columns), tree = points.values.shape, points.tree
    listed = min(max(_FEWEST_LISTED + n_columns, min_samples), _MOST_LISTED, n_points)
    cores = np.full(n_points, np.inf)
    nearest, squares = np.empty((n_points, listed), np.int64), np.empty((n_points, listed))

    reachable = points.weights.sum() >= enough(min_samples)
    usual = math.ceil(min(min_samples / points.weights.mean(), n_points)) if reachable else 0
    pending, count = tree.order, max(listed, usual)
    while len(pending):
        step = n_points if count == listed else max(_BATCH_CELLS // count, 1)
        for start in range(0, len(pending), step):
            announce("Finding core distances", start, len(pending))
            batch = pending[start : start + step]
            found = _nearest(points, batch, count)
            cores[batch] = _radii(*found, points.weights, enough(min_samples))
            if count == listed and len(batch) == n_points:
                nearest, squares = found
            else:
                nearest[batch], squares[batch] = (lines[:, :listed] for lines in found)
        if count == n_points or not reachable:
            break
        # Among light points, it takes more neighbours to make up the weight.
        pending, count = np.flatnonzero(cores == np.inf), min(2 * count, n_points)
    return Neighborhoods(cores, nearest, squares)


def _nearest(points: Points, batch: Array, count: int) -> tuple[Array, Array]:
    tree = queries = points.tree
    if len(batch) < len(tree.order):
        queries = build_tree(points.values[batch], points.frame, points.n_jobs)
    wanted = np.ones(len(batch), bool)
    return nearest_keys(tree, tree.order, queries, wanted, count, np.inf, points.n_jobs)


@kernel
def _radii(nearest: Array, squares: Array, weights: Array, wanted: float) -> Array:
    radii = np.empty(len(nearest))
    for row in range(len(nearest)):
        radii[row], weight = np.inf, 0.0
        for at in range(nearest.shape[1]):
            weight += weights[np.uint64(nearest[row, at])]
            if weight >= wanted:
                radii[row] = squares[row, at]
                break
    return radii
