"""A sphere around each node of a tree, about the middle of its box.

With many columns a box's corners reach far beyond its rows, so from a distance the sphere gives
the better bound.
"""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import least, load, load_part, maximum, splat, sqrt, store
from densemeans.engine.rows import Array
from densemeans.neighbors.tree import LEAF, Tree

# With fewer columns, spheres rule out too little that boxes do not.
_SPHERE_COLUMNS = 12


def node_radii(tree: Tree) -> Array:
    """The radius of each node's sphere; none where spheres do not pay."""
    radii = np.zeros(len(tree.starts) if tree.low.shape[1] >= _SPHERE_COLUMNS else 0)
    if len(radii):
        _fill_radii(tree, radii)
    return radii


@inner
def to_sphere(tree: Tree, leaf: int, node: int, radii: Array) -> Any:
    """A lower bound on the squared distance from each row of a leaf to the rows of a node."""
    rounding = (tree.low.shape[1] + 8) * 2.0**-50
    offsets = sqrt(_to_middle(tree, leaf, node)) * (1 - rounding) - radii[node] * (1 + rounding)
    offsets = maximum(offsets, 0.0)
    return offsets * offsets


@inner
def _to_middle(tree: Tree, leaf: int, node: int) -> Any:
    start, n_columns, box = tree.starts[leaf], tree.low.shape[1], np.uint64(node)
    line, step, sums = start * n_columns, tree.stops[leaf] - start, splat(0.0, LEAF)
    for j in range(np.uint64(n_columns)):
        offsets = load(tree.values, line, LEAF) - (tree.low[box, j] + tree.high[box, j]) / 2
        sums = sums + offsets * offsets
        line += step
    return sums


@kernel
def _fill_radii(tree: Tree, radii: Array) -> None:
    squares = np.empty(LEAF)
    for leaf in tree.leaves:
        start, node = tree.starts[leaf], np.int64(0)
        while True:
            store(squares, 0, _to_middle(tree, leaf, node))
            farthest = -least(0.0 - load_part(squares, 0, LEAF, tree.stops[leaf] - start, 0.0))
            radii[node] = max(radii[node], np.sqrt(farthest))
            if node == leaf:
                break
            node = tree.children[node] + (start >= tree.stops[tree.children[node]])
