"""Exact nearest neighbours, in memory that grows only with the rows and the answer."""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import bits, load, lowest_bit, store
from densemeans.engine.rows import Array
from densemeans.errors import InputError
from densemeans.neighbors.top_k import offer, sort_nearest
from densemeans.neighbors.tree import LEAF, Tree, build_tree, frame_around, over_leaves
from densemeans.neighbors.tree_distances import (
    count_lanes,
    lanes_of,
    load_tile,
    new_tile,
    screen_leaf,
    to_box,
    to_rows,
)

# The key of a row that no search may find, and of a neighbour that was not found.
ABSENT = 2**63 - 1


class Neighbors(NamedTuple):
    """A line for each query, nearest first."""

    indices: Array
    distances: Array


def nearest_neighbors(
    points: Array, queries: Array, count: int, n_jobs: int | None = None
) -> Neighbors:
    """The ``count`` points nearest to each query, ties going to the lowest index.

    A query that is one of the points finds itself, or an earlier copy, first. Pass the same array
    twice to spare a second tree. Distances are Euclidean, in float64.

    Examples
    --------
    >>> points = np.array([[0.0], [2.0], [7.0]])
    >>> indices, distances = nearest_neighbors(points, np.array([[1.0], [6.0]]), 2)
    >>> indices.tolist(), distances.tolist()
    ([[0, 1], [2, 1]], [[1.0, 1.0], [1.0, 4.0]])
    """
    if not 0 <= count <= len(points):
        raise InputError(f"{len(points)} rows have no {count} nearest; ask for fewer neighbours")
    if points.shape[1] != queries.shape[1]:
        raise InputError(
            f"the queries have {queries.shape[1]} columns and the points {points.shape[1]}; "
            "give both the same columns"
        )
    if not count or not len(queries):
        return Neighbors(np.empty((len(queries), count), int), np.empty((len(queries), count)))
    frame = frame_around(points, queries, n_jobs)
    tree = build_tree(points, frame, n_jobs)
    asking = tree if queries is points else build_tree(queries, frame, n_jobs)
    wanted = np.ones(len(queries), bool)
    indices, squares = nearest_keys(tree, tree.order, asking, wanted, count, np.inf, n_jobs)
    np.sqrt(squares, out=squares)
    return Neighbors(indices, np.divide(squares, frame.scale, out=squares))


def nearest_keys(
    tree: Tree,
    keys: Array,
    queries: Tree,
    wanted: Array,
    count: int,
    limit: float,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    """The keys and squared distances of the rows nearest to each query, up to ``limit``.

    Ties go to the lowest key. ``keys`` and ``wanted`` go by position in their trees, and the
    result by the queries' rows. Where no row was found, or none was wanted, the key is ``ABSENT``.
    """
    shape = len(queries.order), count
    found, squares = np.full(shape, ABSENT), np.full(shape, limit)
    keyed = tree, keys, lowest_keys(tree, keys)
    over_leaves(_search, queries, len(keys), n_jobs, wanted, keyed, found, squares)
    return found, squares


@kernel
def lowest_keys(tree: Tree, keys: Array) -> Array:
    """The lowest key in each node."""
    lowest = np.empty(len(tree.starts), np.int64)
    for node in range(len(lowest) - 1, -1, -1):
        child = tree.children[node]
        least = min(lowest[child], lowest[child + 1]) if child else ABSENT
        for at in range(tree.starts[node], 0 if child else tree.stops[node]):
            least = min(least, keys[np.uint64(at)])
        lowest[node] = least
    return lowest


@kernel
def _search(
    queries: Tree, leaves: Array, wanted: Array, keyed: tuple, found: Array, squares: Array
) -> None:
    tree, keys, lowest = keyed
    nodes, bounds = np.empty(tree.depth + 2, np.int64), np.empty((tree.depth + 2, LEAF))
    worst, worst_keys, distances = np.empty(LEAF), np.empty(LEAF, np.int64), np.empty(LEAF)
    tile = new_tile(tree)
    for leaf in leaves:
        start, asking = queries.starts[leaf], 0
        for lane in range(queries.stops[leaf] - start):
            asking |= (1 << lane) if wanted[start + lane] else 0
            worst[lane], worst_keys[lane] = squares[queries.order[start + lane], 0], ABSENT
        if not asking:
            continue
        load_tile(queries, leaf, tile)
        store(bounds, (0, 0), to_box(queries, leaf, tree, 0))
        nodes[0], top = 0, 1
        while top:
            top -= 1
            node, near, limits = nodes[top], load(bounds, (top, 0), LEAF), load(worst, 0, LEAF)
            # Heeding the keys at equal distance keeps many copies of a row from costing n².
            ties = bits(near == limits) & bits(load(worst_keys, 0, LEAF) > lowest[node])
            active = asking & (bits(near < limits) | ties)
            if not active or lowest[node] == ABSENT:
                continue
            child = tree.children[node]
            if child:
                left = to_box(queries, leaf, tree, child)
                right = to_box(queries, leaf, tree, child + 1)
                for_left, for_right = bits(left < right) & active, bits(right < left) & active
                votes = count_lanes(for_left) - count_lanes(for_right)
                left_first = np.int64(votes > 0 if votes else lowest[child] <= lowest[child + 1])
                nodes[top + left_first], nodes[top + 1 - left_first] = child, child + 1
                store(bounds, (top + left_first, 0), left)
                store(bounds, (top + 1 - left_first, 0), right)
                top += 2
                continue
            active = screen_leaf(tile, active, limits, tree, node)
            while active:
                lane = lowest_bit(active)
                active &= active - 1
                sums = to_rows(queries, leaf, lane, tree, node)
                close = bits(sums <= worst[lane]) & lanes_of(tree, node)
                if not close:
                    continue
                store(distances, 0, sums)
                row = np.uint64(queries.order[start + lane])
                while close:
                    other = lowest_bit(close)
                    close &= close - 1
                    square, key = distances[other], keys[tree.starts[node] + other]
                    if key != ABSENT:
                        offer(found, squares, row, square, key)
                worst[lane], worst_keys[lane] = squares[row, 0], found[row, 0]
        for at in range(start, queries.stops[leaf]):
            sort_nearest(found, squares, np.uint64(queries.order[at]))
