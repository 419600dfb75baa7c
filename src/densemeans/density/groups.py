"""Grouping a sample by density: groups unite unless a valley lies between them."""

from dataclasses import dataclass

import numpy as np

from densemeans.density.union_find import root_of
from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import MixedIndex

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


@dataclass(frozen=True)
class Links:
    """Pairs of points that are among each other's nearest, by rising level: the larger radius."""

    first: Array
    second: Array
    levels: Array
    radii: Array

    @classmethod
    def between(cls, first: Array, second: Array, radii: Array) -> "Links":
        levels = np.maximum(radii[first], radii[second])
        order = np.argsort(levels, kind="stable")
        return cls(first[order], second[order], levels[order], radii)

    @property
    def tolerance(self) -> float:
        """The factor by which radii vary without a valley."""
        ratios = self.radii[self.first] / self.radii[self.second]
        return float(min(1.4, np.exp(2.5 * np.abs(np.log(ratios)).mean())))


def link_points(
    points: Array, n_numbers: int, floor: float = _TINY, n_jobs: int | None = 1
) -> Links:
    """Link at least two points, taking no radius as less than ``floor``."""
    count = len(points)
    found, distances = MixedIndex(points, n_numbers).neighbours(
        points, min_points(count) + 1, n_jobs
    )
    radii = np.maximum(distances[:, -1].astype(np.float64), floor)
    first, place = np.nonzero((distances <= radii[found]) & (found != np.arange(count)[:, None]))
    return Links.between(first, found[first, place], radii)


def bridged(points: Array, n_numbers: int, links: Links) -> tuple[Links, float]:
    """The links and their tolerance, both widened on a line, where any chance gap cuts them all."""
    if n_numbers != 1:
        return links, links.tolerance
    order = np.lexsort(points.T)
    before, after = order[:-1], order[1:]
    alike = (points[before, 1:] == points[after, 1:]).all(axis=1)
    close = points[after, 0] - points[before, 0] < 2 * (links.radii[before] + links.radii[after])
    first = np.append(links.first, before[alike & close])
    second = np.append(links.second, after[alike & close])
    return Links.between(first, second, links.radii), 2 * links.tolerance


def group_points(
    points: Array, n_numbers: int, links: Links, least: int, tolerance: float
) -> Grouping:
    """Unite linked groups if one has under ``least`` points, or the level is within tolerance."""
    roots = _unite(links.first, links.second, links.levels, links.radii, least, tolerance)
    return join_leftovers(points, n_numbers, roots, links.radii, least)


def join_leftovers(
    points: Array, n_numbers: int, roots: Array, radii: Array, least: int
) -> Grouping:
    """Give the points of groups under ``least`` the group of their nearest other point."""
    leftover = np.bincount(roots)[roots] < least
    if leftover.all():
        return Grouping(np.zeros(len(points), np.int64), radii, leftover)
    if leftover.any():
        nearest = MixedIndex(points[~leftover], n_numbers).nearest(points[leftover])[0]
        roots[leftover] = roots[~leftover][nearest]
    return Grouping(np.unique(roots, return_inverse=True)[1], radii, leftover)


@kernel
def _unite(
    first: Array, second: Array, levels: Array, radii: Array, least: int, tolerance: float
) -> Array:
    parents, sizes, sums = np.arange(len(radii)), np.ones(len(radii)), radii.copy()
    for link in range(len(levels)):
        a, b = root_of(parents, first[link]), root_of(parents, second[link])
        usual = max(sums[a] / sizes[a], sums[b] / sizes[b])
        if a != b and (min(sizes[a], sizes[b]) < least or levels[link] <= tolerance * usual):
            parents[b] = a
            sizes[a] += sizes[b]
            sums[a] += sums[b]
    for point in range(len(radii)):
        parents[point] = root_of(parents, point)
    return parents
