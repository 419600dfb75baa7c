"""The lightest edge that leaves each component of a tree's points.

An edge weighs the greatest of its squared length and the ``cores`` of its two ends. All arrays go
by position in the tree, and run on for a leaf beyond the last point, so that whole vectors load.
"""

from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    bits,
    gather,
    least,
    load,
    load_part,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from densemeans.engine.rows import Array
from densemeans.neighbors.spheres import node_radii, to_sphere
from densemeans.neighbors.tree import LEAF, Tree, over_leaves
from densemeans.neighbors.tree_distances import (
    load_tile,
    new_tile,
    screen_leaf,
    stack_children,
    to_box,
    to_rows,
)

_MIXED = -1


class Exits(NamedTuple):
    """What is known of the edges from each point to other components."""

    targets: Array  # The far end of the lightest edge that was found, or -1,
    weights: Array  # and its weight, or infinity.
    floors: Array  # No edge that is yet to be found weighs less.


def search_outside(
    tree: Tree, cores: Array, components: Array, bounds: Array, exits: Exits, n_jobs: int | None
) -> None:
    """Put in ``exits`` each component's lightest edge, if it weighs less than its bound.

    Each task tightens its own copy of the bounds, so no race decides among equal edges.
    """
    nodes = *_summarize_nodes(tree, cores, components), node_radii(tree)

    def search(tree: Tree, leaves: Array) -> None:
        _search(tree, leaves, cores, components, nodes, bounds.copy(), exits)

    over_leaves(search, tree, len(tree.order), n_jobs)


@kernel
def _summarize_nodes(tree: Tree, cores: Array, components: Array) -> tuple[Array, Array]:
    """Each node's least core, and its component if it has only one."""
    lowest, owners = np.empty(len(tree.starts)), np.empty(len(tree.starts), np.int64)
    for node in range(len(lowest) - 1, -1, -1):
        child, start = tree.children[node], tree.starts[node]
        if child:
            lowest[node] = min(lowest[child], lowest[child + 1])
            owners[node] = owners[child] if owners[child] == owners[child + 1] else _MIXED
        else:
            size, first = tree.stops[node] - start, components[start]
            lowest[node] = least(load_part(cores, start, LEAF, size, np.inf))
            alike = bits(load_part(components, start, LEAF, size, first) == first)
            owners[node] = first if alike == (1 << LEAF) - 1 else _MIXED
    return lowest, owners


@kernel
def _search(
    tree: Tree,
    leaves: Array,
    cores: Array,
    components: Array,
    nodes: tuple,
    bounds: Array,
    exits: Exits,
) -> None:
    stack, stacked = np.empty(tree.depth + 2, np.int64), np.empty((tree.depth + 2, LEAF))
    tile, seen = new_tile(tree), np.empty(LEAF)
    for leaf in leaves:
        start, size = tree.starts[leaf], tree.stops[leaf] - tree.starts[leaf]
        own, floors = (
            load(components, start, LEAF),
            load_part(exits.floors, start, LEAF, size, np.inf),
        )
        limits = gather(bounds, own)
        if not bits(floors < limits):
            continue
        load_tile(tree, leaf, tile)
        # The least that an edge may weigh, in the nodes passed over and in the leaves measured.
        passed = splat(np.inf, LEAF)
        store(seen, 0, passed)
        store(stacked, (0, 0), floors)
        stack[0], top = 0, 1
        while top:
            top -= 1
            node, near = stack[top], load(stacked, (top, 0), LEAF)
            passed = minimum(passed, where(near < limits, np.inf, near))
            active, child = bits(near < limits), tree.children[node]
            if not active:
                continue
            if child:
                left = maximum(near, _to_node(tree, leaf, own, active, nodes, child))
                right = maximum(near, _to_node(tree, leaf, own, active, nodes, child + 1))
                top = stack_children(stack, stacked, top, child, left, right, active)
                continue
            kept = screen_leaf(tile, active, limits, tree, node)
            if kept != active:
                passed = minimum(passed, maximum(near, limits))
            first, count = tree.starts[node], tree.stops[node] - tree.starts[node]
            while kept:
                lane = lowest_bit(kept)
                kept &= kept - 1
                at = np.uint64(start + lane)
                component = components[at]
                weights = maximum(to_rows(tree, leaf, lane, tree, node), load(cores, first, LEAF))
                inside = load_part(components, first, LEAF, count, component) == component
                weights = where(inside, np.inf, weights)
                lightest = least(weights)
                weight = max(lightest, cores[at])
                seen[lane] = min(seen[lane], weight)
                if weight < exits.weights[at]:
                    exits.targets[at] = first + lowest_bit(bits(weights == lightest))
                    exits.weights[at] = weight
                if weight < bounds[component]:
                    bounds[component] = weight
                    limits = where(own == component, weight, limits)
        store(seen, 0, maximum(floors, minimum(passed, load(seen, 0, LEAF))))
        for lane in range(size):
            exits.floors[start + lane] = seen[lane]


@inner
def _to_node(tree: Tree, leaf: int, own: Any, active: int, nodes: tuple, node: int) -> Any:
    """For each active lane, the least that an edge to another component in a node may weigh."""
    lowest, owners, radii = nodes
    inside = own == owners[node]
    if not active & ~bits(inside):
        return splat(np.inf, LEAF)
    near = maximum(to_box(tree, leaf, tree, node), lowest[node])
    if len(radii):
        near = maximum(near, to_sphere(tree, leaf, node, radii))
    return where(inside, np.inf, near)
