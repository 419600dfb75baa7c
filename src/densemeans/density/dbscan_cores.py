"""Finding DBSCAN's core rows, by counts that stop once they have enough, and its border rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, load_part, lowest_bit, splat, store, total, where
from densemeans.engine.rows import Array
from densemeans.neighbors.exact import ABSENT, nearest_keys
from densemeans.neighbors.top_k import worse
from densemeans.neighbors.tree import LEAF, Tree, over_leaves, stack_around
from densemeans.neighbors.tree_distances import (
    all_within,
    decides,
    lanes_of,
    load_tile,
    new_tile,
    rows_within,
    screen_pairs,
    to_box,
    to_rows,
)

# Weights are rounded up to this many bits below `min_samples`, which makes their sums exact.
_WEIGHT_BITS = 44
# A row remembers at most this many leaves, and no more than it has columns, which bounds memory.
_MOST_CONTACTS = 32


class NeighborCounts(NamedTuple):
    """By position: which rows are core, and the leaves in which the others met a neighbour.

    A row whose ``n_contacts`` exceeds the width of ``contacts`` met more than are listed.
    """

    core: Array
    contacts: Array
    n_contacts: Array


def count_neighbors(
    tree: Tree, weights: Array, limit: float, min_samples: int, n_jobs: int | None
) -> NeighborCounts:
    """Find the rows that have the weight ``min_samples`` within the squared distance ``limit``."""
    n_rows, enough = len(weights), float(min_samples)
    plain = weights.min() == weights.max() == 1
    weights = np.ones(n_rows) if plain else _exact_weights(weights[tree.order], enough)
    width = min(min_samples, tree.low.shape[1], _MOST_CONTACTS)
    sums, contacts = np.zeros(n_rows), np.empty((n_rows, width), np.int32)
    n_contacts, weighed = np.zeros(n_rows, np.int32), (weights, _node_weights(tree, weights))
    over_leaves(_count, tree, n_rows, n_jobs, weighed, limit, enough, (sums, contacts, n_contacts))
    return NeighborCounts((sums >= enough) & (weights > 0), contacts, n_contacts)


def border_keys(
    tree: Tree, counts: NeighborCounts, keys: Array, limit: float, n_jobs: int | None
) -> Array:
    """For each row that is not core, the key of its nearest core row in reach, or ``ABSENT``.

    ``keys`` go by position, and the result by row.
    """
    listed = counts.n_contacts <= counts.contacts.shape[1]
    unlisted = ~(counts.core | listed)
    found = nearest_keys(tree, keys, tree, unlisted, 1, limit, n_jobs)[0][:, 0]
    n_listed = np.where(listed & ~counts.core, counts.n_contacts, 0)
    over_leaves(_revisit, tree, LEAF, n_jobs, (counts.contacts, n_listed), keys, limit, found)
    return found


def _exact_weights(weights: Array, enough: float) -> Array:
    """Weights whose sums up to ``enough`` are the same in any order."""
    unit = math.ldexp(1.0, math.frexp(enough)[1] - _WEIGHT_BITS)
    return np.ceil(np.minimum(weights, enough) / unit) * unit


@kernel
def _node_weights(tree: Tree, weights: Array) -> Array:
    masses = np.empty(len(tree.starts))
    for node in range(len(masses) - 1, -1, -1):
        child = tree.children[node]
        mass = masses[child] + masses[child + 1] if child else 0.0
        for at in range(tree.starts[node], 0 if child else tree.stops[node]):
            mass += weights[np.uint64(at)]
        masses[node] = mass
    return masses


@kernel
def _count(
    tree: Tree, leaves: Array, weighed: tuple, limit: float, enough: float, outputs: tuple
) -> None:
    (weights, masses), (sums, contacts, n_contacts) = weighed, outputs
    nodes, tile = np.empty(tree.depth + 2, np.int64), new_tile(tree)
    pairs, decided = np.empty((2, LEAF), np.int64), decides(tree)
    for leaf in leaves:
        load_tile(tree, leaf, tile)
        start, short = tree.starts[leaf], lanes_of(tree, leaf)
        top = stack_around(tree, leaf, nodes)
        while top and short:
            top -= 1
            node = nodes[top]
            active = short & bits(to_box(tree, leaf, tree, node) <= limit)
            if not active:
                continue
            inside, child = all_within(tree, leaf, node, limit), tree.children[node]
            if child and not inside:
                later = np.int64(tree.starts[node] < start)
                nodes[top], nodes[top + 1] = child + 1 - later, child + later
                top += 2
                continue
            if not inside and (decided or node != leaf):
                active = screen_pairs(tile, active, limit, tree, node, pairs)
            present = splat(0.0, LEAF) if inside else _leaf_weights(tree, node, weights)
            while active:
                lane = lowest_bit(active)
                active &= active - 1
                at = np.uint64(start + lane)
                if inside:
                    sums[at] += masses[node]
                elif decided:
                    first, sure = tree.starts[node], pairs[0, lane]
                    sums[at] += _weight_of(weights, first, sure)
                    if sums[at] < enough:
                        more = rows_within(tree, leaf, lane, node, pairs[1, lane] ^ sure, limit)
                        if not sure | more:
                            continue
                        sums[at] += _weight_of(weights, first, more)
                else:
                    close = to_rows(tree, leaf, lane, tree, node) <= limit
                    if not bits(close):
                        continue
                    sums[at] += total(where(close, present, 0.0))
                if sums[at] >= enough:
                    short ^= 1 << lane
                if child or sums[at] >= enough:  # Its contacts are no longer all listed.
                    n_contacts[at] = contacts.shape[1]
                elif n_contacts[at] < contacts.shape[1]:
                    contacts[at, n_contacts[at]] = node
                n_contacts[at] += 1


@kernel
def _revisit(
    tree: Tree, leaves: Array, listed: tuple, keys: Array, limit: float, found: Array
) -> None:
    contacts, n_listed = listed
    distances = np.empty(LEAF)
    for leaf in leaves:
        for at in range(tree.starts[leaf], tree.stops[leaf]):
            least, best = limit, ABSENT
            for contact in range(n_listed[at]):
                node = np.int64(contacts[at, contact])
                squares = to_rows(tree, leaf, at - tree.starts[leaf], tree, node)
                store(distances, 0, squares)
                close = bits(squares <= least) & lanes_of(tree, node)
                while close:
                    other = lowest_bit(close)
                    close &= close - 1
                    key = keys[tree.starts[node] + other]
                    if key != ABSENT and worse(least, best, distances[other], key):
                        least, best = distances[other], key
            if best != ABSENT:
                found[tree.order[at]] = best


@inner
def _weight_of(weights: Array, start: int, lanes: int) -> float:
    weight = 0.0
    while lanes:
        weight += weights[start + lowest_bit(lanes)]
        lanes &= lanes - 1
    return weight


@inner
def _leaf_weights(tree: Tree, leaf: int, weights: Array) -> Any:
    start = tree.starts[leaf]
    return load_part(weights, start, LEAF, tree.stops[leaf] - start, 0.0)
