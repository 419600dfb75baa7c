"""The minimum spanning tree of mutual reachability, by Borůvka's algorithm.

The mutual reachability of two points is the greatest of their distance and their core distances
(Campello, Moulavi and Sander 2013). In each round, components take the lightest edge that leaves
them. The lists of nearest neighbours give most of those edges, and the k-d tree the rest.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.density.core_distances import core_distances
from densemeans.density.points import Points
from densemeans.density.union_find import root_of
from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.neighbors.neighborhoods import Neighborhoods
from densemeans.neighbors.outside import Exits, search_outside
from densemeans.neighbors.tree import LEAF


@dataclass(frozen=True)
class SpanningTree:
    """Edges by rising level, and each point's core distance, in the units of the rows.

    ``ends`` has a line of two points for each edge. Where all points together weigh less than
    ``min_samples``, levels and cores are infinite.
    """

    ends: Array
    levels: Array
    cores: Array


def spanning_tree(points: Points, min_samples: int, alpha: float = 1.0) -> SpanningTree:
    """Join the points. Distances, but not core distances, are divided by ``alpha``."""
    n_points, found = len(points.weights), core_distances(points, min_samples)
    if found is None or found.radii.max() == np.inf:
        chain = np.column_stack([np.arange(n_points - 1), np.arange(1, n_points)])
        return SpanningTree(chain, np.full(n_points - 1, np.inf), np.full(n_points, np.inf))
    cores = np.sqrt(found.radii) / points.frame.scale
    # Stretching the cores ranks edges as shrinking the distances would.
    stretched = np.append(found.radii * (alpha * alpha), np.zeros(LEAF))
    ends, squares = _boruvka(points, found._replace(radii=stretched))
    levels = np.sqrt(squares) / points.frame.scale / alpha
    for end in ends.T if alpha != 1 else ():  # Rounding must not part an edge from its core.
        levels = np.where(squares == stretched[end], cores[end], np.maximum(levels, cores[end]))
    order = levels.argsort()
    return SpanningTree(ends.take(order, axis=0), levels[order], cores)


def _boruvka(points: Points, found: Neighborhoods) -> tuple[Array, Array]:
    n_points = n_components = len(points.weights)
    ends, squares = np.empty((n_points - 1, 2), np.int64), np.empty(n_points - 1)
    components = np.append(np.arange(n_points), np.zeros(LEAF, np.int64))
    floors = np.maximum(found.radii[:n_points], found.beyond)
    # A target inside a point's own component sends it to its list of neighbours.
    exits = Exits(np.arange(n_points), np.full(n_points, np.inf), floors)
    while n_components > 1:
        announce("Joining rows", n_points - n_components, n_points)
        bounds = np.full(n_components, np.inf)
        _listed_exits(found, components, exits, bounds)
        # The largest component has the most points to search from, and others will reach it.
        idle = int(np.bincount(components[:n_points]).argmax())
        bounds[idle] = 0
        search_outside(points.tree, found.radii, components, bounds, exits, points.n_jobs)
        free = n_points - n_components
        n_components = _join(components, exits, idle, ends[free:], squares[free:])
    return ends, squares


@kernel
def _listed_exits(found: Neighborhoods, components: Array, exits: Exits, bounds: Array) -> None:
    """Replace exits that now lead inside by the best of the lists, and bound each component's."""
    for at in range(len(exits.targets)):
        own, target = components[at], exits.targets[at]
        if target < 0:
            continue
        if components[np.uint64(target)] == own:
            lightest, target = np.inf, -1
            for place in range(found.nearest.shape[1]):
                other = np.uint64(found.nearest[at, place])
                weight = max(found.squares[at, place], found.radii[other])
                weight = np.inf if components[other] == own else weight
                target = found.nearest[at, place] if weight < lightest else target
                lightest = min(weight, lightest)
            exits.targets[at], exits.weights[at] = target, max(lightest, found.radii[at])
        bounds[np.uint64(own)] = min(bounds[np.uint64(own)], exits.weights[at])


@kernel
def _join(components: Array, exits: Exits, idle: int, ends: Array, squares: Array) -> int:
    """Add each component's lightest exit to the edges, renumber the components, and count them.

    Only edges of equal weight can close a loop, so it does not matter which of them is left out.
    """
    count = len(ends) + 1
    parents, starts = np.empty(count, np.int64), np.empty(count, np.int64)
    for own in range(count):
        parents[own], starts[own] = own, -1
    for at in range(len(exits.targets)):
        best = starts[np.uint64(components[at])]
        if best < 0 or exits.weights[at] < exits.weights[np.uint64(best)]:
            starts[np.uint64(components[at])] = at
    n_edges = 0
    for own in range(count):
        if own == idle:
            continue
        at = starts[own]
        a, b = root_of(parents, np.int64(own)), root_of(parents, components[exits.targets[at]])
        if a != b:
            parents[max(a, b)] = min(a, b)
            ends[n_edges, 0], ends[n_edges, 1] = at, exits.targets[at]
            squares[n_edges] = exits.weights[at]
            n_edges += 1
    n_left = 0
    for own in range(count):  # Parents come first, so they already hold their new number.
        is_root = parents[own] == own
        parents[own] = n_left if is_root else parents[parents[own]]
        n_left += is_root
    for at in range(len(exits.targets)):
        components[at] = parents[np.uint64(components[at])]
    return n_left
