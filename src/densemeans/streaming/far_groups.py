"""Gathering a buffer's far rows into groups, and leaving the scattered ones out.

A stream does this every few hundred rows, so it takes one pass over the links, and no test of
borders. `novelty` decides which groups are clusters.
"""

import numpy as np

from densemeans.density.union_find import root_of
from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import MixedIndex

#: The fewest points that make a group.
FEWEST = 6


def min_points(count: int) -> int:
    """The paper's MinPts for ``count`` points."""
    return min(max(FEWEST, min(10, count // 5), int(0.4 * count**0.5)), count - 1)


def far_groups(points: Array, n_numbers: int, eps: float) -> tuple[Array, Array]:
    """Each point's group or -1, and the radius that holds MinPts others, which is at least Eps."""
    count, least = len(points), min_points(len(points))
    found, distances = MixedIndex(points, n_numbers).neighbours(points, least + 1)
    radii = np.maximum(distances[:, -1].astype(np.float64), eps)
    first, place = np.nonzero((distances <= radii[found]) & (found != np.arange(count)[:, None]))
    second = found[first, place]
    # The factor by which radii vary without a valley.
    tolerance = min(1.4, np.exp(2.5 * np.abs(np.log(radii[first] / radii[second])).mean()))
    if n_numbers == 1:  # On a line, any chance gap would cut all links.
        order = np.lexsort(points.T)
        before, after = order[:-1], order[1:]
        close = points[after, 0] - points[before, 0] < 2 * (radii[before] + radii[after])
        close &= (points[before, 1:] == points[after, 1:]).all(axis=1)
        first, second = np.append(first, before[close]), np.append(second, after[close])
        tolerance *= 2
    order = np.maximum(radii[first], radii[second]).argsort(kind="stable")
    roots = _unite(first[order], second[order], radii, least, float(tolerance))
    return np.where(np.bincount(roots)[roots] < least, -1, roots), radii


@kernel
def _unite(first: Array, second: Array, radii: Array, least: int, tolerance: float) -> Array:
    """Unite linked groups if one has under ``least`` points, or the link is as dense as usual."""
    parents, sizes, sums = np.arange(len(radii)), np.ones(len(radii)), radii.copy()
    for link in range(len(first)):
        a, b = root_of(parents, first[link]), root_of(parents, second[link])
        level = max(radii[first[link]], radii[second[link]])
        usual = max(sums[a] / sizes[a], sums[b] / sizes[b])
        if a != b and (min(sizes[a], sizes[b]) < least or level <= tolerance * usual):
            parents[b] = a
            sizes[a] += sizes[b]
            sums[a] += sums[b]
    for point in range(len(radii)):
        parents[point] = root_of(parents, point)
    return parents
