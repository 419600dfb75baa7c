"""Deciding whether rows far from every cell are a new cluster, and making room for them."""

import numpy as np

from densemeans.density.cells import Cells, Chart, Tally
from densemeans.density.grouping import FEWEST, group_points, link_points, min_points
from densemeans.density.lookup import Lookup, without_gaps
from densemeans.engine.rows import Array

# In multiples of Eps: beyond FAR a row waits; a group's median row must lie beyond REMOTE.
FAR, REMOTE = 2, 4
# Clusters stop appearing when they would have fewer cells than this each, which bounds memory.
_CELLS_PER_CLUSTER = 4


def beyond(radius: float, times: int, chart: Chart) -> float:
    """``times`` the radius, or less where rows could never be that far apart.

    No two categories differ by more than 1, so among many of them four times Eps is out of reach.
    """
    widest = len(chart.metric.order) ** 0.5
    return min(times * radius, radius + max(widest - radius, 0) * times / (2 * REMOTE))


def find_new(chart: Chart, eps: float, values: Array, gaps: Array, max_cells: int) -> Array:
    """Number the new clusters among far rows, from 0; the other rows get -1."""
    new = np.full(len(values), -1)
    room = max_cells // _CELLS_PER_CLUSTER - len(chart.clusters)
    remote, widest = beyond(eps, REMOTE, chart), len(chart.metric.order) ** 0.5
    if len(values) <= FEWEST or np.count_nonzero(gaps > remote) < FEWEST / 2:
        return new
    points, n_numbers = _points(chart, values), chart.metric.n_numbers
    links = link_points(points, n_numbers, eps)
    groups = group_points(points, n_numbers, links, min_points(len(points)), links.tolerance)
    labels = np.where(groups.leftover, -1, groups.labels)
    for group in np.unique(labels[(gaps > remote) & (labels >= 0)]):
        members = labels == group
        own = np.sort(gaps[members])
        if own[(len(own) - 1) // 2] > remote and new.max() + 1 < room:
            radius = float(np.sort(groups.radii[members])[len(own) // 2])
            apart = own[len(own) // 20] > beyond(radius, FAR, chart)
            if apart and own[len(own) // 2] > min(_spacing(chart, points[members]), widest) / 2:
                new[members] = new.max() + 1
    return new


def _spacing(chart: Chart, points: Array) -> float:
    """The neighbour radius of the cells nearest to these points. In a thin tail it dwarfs Eps."""
    cells = chart.cells.points[chart.lookup.nearest(points)[0]]
    count = min(2 * FEWEST, len(chart.cells))
    return float(np.median(chart.lookup.neighbours(cells, count)[1][:, -1]))


def admit(chart: Chart, values: Array, new: Array, tally: Tally) -> tuple[Chart, Array]:
    """Make far rows cells, of their new cluster or of the nearest. Also give those clusters."""
    points, n_numbers = _points(chart, values), chart.metric.n_numbers
    nearest, gaps = chart.lookup.nearest(points)
    clusters, founding = chart.cells.clusters[nearest], new >= 0
    if founding.any():
        founder, distances = Lookup(points[founding], n_numbers).nearest(points)
        joined = len(chart.clusters) + new[founding][founder]
        clusters = np.where(founding | (distances < gaps), joined, clusters)
    twins = Lookup(points, n_numbers).nearest(points)[0]
    kept, owners = np.unique(twins, return_inverse=True)
    added = Cells(values[kept], points[kept], clusters[kept], tally.pooled(owners, len(kept)))
    totals = chart.clusters + Tally.blank(new.max() + 1, tally.votes.shape[1])
    return Chart(chart.metric, chart.cells + added, totals), clusters


def survivors(chart: Chart, max_cells: int) -> Array:
    """The cells to keep. Others go from whichever cluster has the most: lowest count, oldest first.

    Evicting over all clusters would delete a new one at birth, and announce it again and again.
    """
    cells = chart.cells
    if len(cells) <= max_cells:
        return np.arange(len(cells))
    order = np.lexsort((cells.tally.counts, cells.clusters))  # Cells stand in order of age.
    ends = np.bincount(cells.clusters).cumsum()
    ranks = np.empty(len(cells), np.int64)
    ranks[order] = ends[cells.clusters[order]] - np.arange(len(cells))
    return np.sort(np.argsort(ranks, kind="stable")[:max_cells])


def _points(chart: Chart, values: Array) -> Array:
    return without_gaps(chart.metric.points(values), chart.metric.n_numbers, chart.cells.points)
