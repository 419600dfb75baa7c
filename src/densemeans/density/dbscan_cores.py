"""Finding DBSCAN's core rows, by counts that stop as soon as they have enough."""

import math
from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, load_part, lowest_bit, splat, total, where
from densemeans.engine.rows import Array
from densemeans.geometry.tree import LEAF, Tree, over_leaves
from densemeans.geometry.tree_distances import all_within, lanes_of, load_tile, new_tile, sift, to_box, to_rows

# Weights are rounded up to this many bits below `min_samples`, which makes their sums exact.
_WEIGHT_BITS = 44


def weights_within(
    tree: Tree, weights: Array, limit: float, enough: float, n_jobs: int | None
) -> Array:
    """The weight within the squared distance ``limit`` of each position, counted up to ``enough``.

    ``weights`` go by position too, and come from ``exact_weights``.
    """
    sums = np.zeros(len(weights))
    masses = _node_weights(tree, weights)
    over_leaves(_count, tree, len(weights), n_jobs, weights, masses, limit, enough, sums)
    return sums


def exact_weights(weights: Array, enough: float) -> Array:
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
    tree: Tree, leaves: Array, weights: Array, masses: Array, limit: float, enough: float, sums: Array
) -> None:
    nodes, tile = np.empty(tree.depth + 2, np.int64), new_tile(tree)
    for leaf in leaves:
        load_tile(tree, leaf, tile)
        start, short = tree.starts[leaf], lanes_of(tree, leaf)
        top = stack_relatives(tree, leaf, nodes)
        while top and short:
            top -= 1
            node = nodes[top]
            needy = short & bits(to_box(tree, leaf, tree, node) <= limit)
            if not needy:
                continue
            inside, child = all_within(tree, leaf, node, limit), tree.children[node]
            if child and not inside:
                later = np.int64(tree.starts[node] < start)
                nodes[top], nodes[top + 1] = child + 1 - later, child + later
                top += 2
                continue
            if not inside and node != leaf:
                needy = sift(tile, needy, splat(limit, LEAF), tree, node)
            present = splat(0.0, LEAF) if inside else _leaf_weights(tree, node, weights)
            while needy:
                lane = lowest_bit(needy)
                needy &= needy - 1
                if inside:
                    sums[start + lane] += masses[node]
                else:
                    close = to_rows(tree, leaf, lane, tree, node) <= limit
                    if bits(close):
                        sums[start + lane] += total(where(close, present, 0.0))
                short &= ~(np.int64(sums[start + lane] >= enough) << lane)


@inner
def _leaf_weights(tree: Tree, leaf: int, weights: Array) -> Any:
    start = tree.starts[leaf]
    return load_part(weights, start, LEAF, tree.stops[leaf] - start, 0.0)


@inner
def stack_relatives(tree: Tree, leaf: int, nodes: Array) -> int:
    """Stack nodes that cover all rows: the leaf on top, its sibling next, then its parent's."""
    node = top = 0
    while node != leaf:
        child = tree.children[node]
        right = np.int64(tree.starts[leaf] >= tree.stops[child])
        nodes[top], node = child + 1 - right, child + right
        top += 1
    nodes[top] = leaf
    return top + 1
