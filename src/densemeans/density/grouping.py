"""Grouping a sample by density: groups unite unless a valley lies between them."""

from dataclasses import dataclass

import numpy as np

from densemeans.density.lookup import Lookup
from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array

# The fewest points that make a group.
FEWEST = 6
_TINY = 1e-12


@dataclass(frozen=True)
class Grouping:
    """Each point's group, its radius r, and whether it is a leftover that only joined a group."""

    labels: Array
    radii: Array
    leftover: Array


def min_points(count: int) -> int:
    """The paper's MinPts for ``count`` points."""
    return min(max(FEWEST, min(10, count // 5), int(0.4 * count**0.5)), count - 1)


def group_points(
    points: Array, n_numbers: int, floor: float = _TINY, n_jobs: int | None = 1
) -> Grouping:
    """Group at least two points, taking no radius as less than ``floor``."""
    count, least = len(points), min_points(len(points))
    found, distances = Lookup(points, n_numbers).neighbours(points, least + 1, n_jobs)
    radii = np.maximum(distances[:, -1].astype(np.float64), floor)
    own = np.arange(count)[:, None]
    first, place = np.nonzero((distances <= radii[found]) & (found != own))
    second = found[first, place]
    levels = np.maximum(radii[first], radii[second])
    order = np.argsort(levels, kind="stable")
    roughness = np.abs(np.log(radii[first] / radii[second])).mean()
    tolerance = min(1.4, np.exp(2.5 * roughness))
    roots = _unite(first[order], second[order], levels[order], radii, least, tolerance)
    leftover = np.bincount(roots)[roots] < least
    if leftover.all():
        return Grouping(np.zeros(count, np.int64), radii, leftover)
    if leftover.any():
        nearest = Lookup(points[~leftover], n_numbers).nearest(points[leftover])[0]
        roots[leftover] = roots[~leftover][nearest]
    return Grouping(np.unique(roots, return_inverse=True)[1], radii, leftover)


@kernel
def _unite(
    first: Array, second: Array, levels: Array, radii: Array, least: int, tolerance: float
) -> Array:
    parents, sizes, sums = np.arange(len(radii)), np.ones(len(radii)), radii.copy()
    for link in range(len(levels)):
        a, b = _root(parents, first[link]), _root(parents, second[link])
        usual = max(sums[a] / sizes[a], sums[b] / sizes[b])
        if a != b and (min(sizes[a], sizes[b]) < least or levels[link] <= tolerance * usual):
            parents[b] = a
            sizes[a] += sizes[b]
            sums[a] += sums[b]
    for point in range(len(radii)):
        parents[point] = _root(parents, point)
    return parents


@inner
def _root(parents: Array, point: int) -> int:
    while parents[point] != point:
        parents[point] = parents[parents[point]]
        point = parents[point]
    return point
