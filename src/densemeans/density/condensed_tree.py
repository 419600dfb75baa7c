"""The condensed tree: those splits of the hierarchy that leave two or more parts of some size.

As in Campello, Moulavi and Sander (2013), edges of one level are removed together, and each point
has an edge to itself at its core distance. So every minimum spanning tree gives the same result.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.density.spanning_tree import SpanningTree
from densemeans.density.union_find import root_of
from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array
from densemeans.neighbors.neighborhoods import enough

# In place of the cluster of a set of points: it has none yet, or several have just met in it.
_NONE, _SEVERAL = -1, -2


@dataclass(frozen=True)
class CondensedTree:
    """Clusters, with children before their parents and the root last, and the points in them.

    Levels are distances, and fall from the root to the leaves.
    """

    parents: Array  # Each cluster's parent, or -1 for the root.
    births: Array  # The level at which it parts from its siblings; infinite for the root.
    deaths: Array  # The level at which it splits or vanishes.
    sizes: Array  # Its weight at birth.
    homes: Array  # Each point's last cluster, or -1 if there are no clusters,
    exits: Array  # and the level at which the point leaves it.


def condense(tree: SpanningTree, weights: Array, min_cluster_size: int) -> CondensedTree:
    """Follow the hierarchy, taking a part that weighs under ``min_cluster_size`` as noise."""
    least = enough(min_cluster_size) if tree.cores[0] < np.inf else np.inf
    # Only a point that is heavy enough to be a cluster alone needs its edge to itself.
    heavy = np.flatnonzero(weights >= least)
    heavy = heavy[tree.cores[heavy].argsort()]
    ends, levels = tree.ends, tree.levels
    if len(heavy):
        places = levels.searchsorted(tree.cores[heavy])
        ends = np.insert(ends, places, heavy[:, None], axis=0)
        levels = np.insert(levels, places, tree.cores[heavy])

    n_points = len(weights)
    homes, exits = np.full(n_points, -1), np.full(n_points, np.inf)
    room = 2 * min(n_points, int(weights.sum() / least) + 1)
    clusters = np.full(room, -1), np.full(room, np.inf), np.empty(room), np.empty(room)
    count = _merge_upwards(ends, levels, weights.copy(), least, clusters, homes, exits)
    parents, births, deaths, sizes = (column[:count] for column in clusters)
    return CondensedTree(parents, births, deaths, sizes, homes, exits)


@kernel
def _merge_upwards(
    ends: Array,
    levels: Array,
    masses: Array,
    least: float,
    clusters: tuple,
    homes: Array,
    exits: Array,
) -> int:
    """Add the edges a level at a time, which meets each split as a merger. Count the clusters."""
    parents, births, deaths, sizes = clusters
    n_points, count, start = len(masses), 0, 0
    sets, joined = np.empty(n_points, np.int64), np.empty(n_points, np.int64)
    current, parts = np.empty(n_points, np.int64), np.empty((2 * len(levels), 2), np.int64)
    for at in range(n_points):
        sets[at], joined[at], current[at] = at, at, _NONE

    while start < len(levels):
        level, stop, n_parts = levels[start], start, 0
        while stop < len(levels) and levels[stop] == level:
            for side in range(2):  # The sets that meet at this level, and their clusters so far.
                part = root_of(sets, ends[stop, side])
                parts[n_parts, 0], parts[n_parts, 1] = part, current[part]
                n_parts += 1
            stop += 1

        for edge in range(stop - start):
            a, b = root_of(sets, parts[2 * edge, 0]), root_of(sets, parts[2 * edge + 1, 0])
            if a == b:
                continue
            a, b = min(a, b), max(a, b)
            sets[b] = a
            masses[a] += masses[b]
            if current[b] != _NONE:
                current[a] = current[b] if current[a] == _NONE else _SEVERAL

        for at in range(n_parts):
            part, before = parts[at, 0], parts[at, 1]
            whole = root_of(sets, part)
            if masses[whole] < least:
                joined[part] = whole
                continue
            if current[whole] < 0:
                current[whole], deaths[count] = count, level
                count += 1
            cluster = current[whole]
            sizes[cluster] = masses[whole]
            if before == _NONE:
                homes[part], exits[part] = cluster, level
            elif before != cluster:
                parents[before], births[before] = cluster, level
        start = stop

    for at in range(n_points):  # A small set leaves as one, with its first point.
        homes[at], exits[at] = homes[joined[at]], exits[joined[at]]
    return count
