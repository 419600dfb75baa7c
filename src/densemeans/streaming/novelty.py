"""Deciding whether rows far from every cell are a new cluster, and making room for them."""

import numpy as np

from densemeans.density.grouping import FEWEST, bridged, group_points, link_points, min_points
from densemeans.density.valleys import are_parted
from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import Lookup
from densemeans.streaming.micro_clusters import Cells, Chart, Tally
from densemeans.streaming.relevance import quantiles

# In multiples of Eps: beyond FAR a row waits; a group's median row must lie beyond REMOTE.
FAR, REMOTE = 2, 4
# The rows that a stream's buffer holds, and the rows seen between two looks at it.
BUFFER = 256
# Clusters stop appearing when they would have fewer cells than this each, which bounds memory.
_CELLS_PER_CLUSTER = 4
# Fewer points than this cannot show a valley.
_BURST = 40


def beyond(radius: float, times: int, chart: Chart) -> float:
    """``times`` the radius, or less where rows could never be that far apart.

    No two categories differ by more than 1, so among many of them four times Eps is out of reach.
    """
    widest = len(chart.metric.order) ** 0.5
    return min(times * radius, radius + max(widest - radius, 0) * times / (2 * REMOTE))


def cluster_room(chart: Chart, max_cells: int) -> int:
    """How many more clusters there may be."""
    return max_cells // _CELLS_PER_CLUSTER - len(chart.clusters)


def find_new(chart: Chart, eps: float, values: Array, gaps: Array, max_cells: int) -> Array:
    """Number the new clusters among far rows, from 0; the other rows get -1."""
    new = np.full(len(values), -1)
    room = cluster_room(chart, max_cells)
    remote, widest = beyond(eps, REMOTE, chart), len(chart.metric.order) ** 0.5
    if len(values) <= FEWEST or np.count_nonzero(gaps > remote) < FEWEST / 2:
        return new
    points, n_numbers = _far_points(chart, eps, values), chart.metric.n_numbers
    links, tolerance = bridged(points, n_numbers, link_points(points, n_numbers, eps))
    groups = group_points(points, n_numbers, links, min_points(len(points)), tolerance)
    # In a single column, chance leaves holes between cells that are several times their spacing.
    margin = 2 if points.shape[1] == 1 else 0.5
    labels = np.where(groups.leftover, -1, groups.labels)
    for group in np.unique(labels[(gaps > remote) & (labels >= 0)]):
        members = labels == group
        own, inside = np.sort(gaps[members]), points[members]
        least, middle = own[len(own) // 20], own[(len(own) - 1) // 2]
        if middle <= remote or new.max() + 1 >= room:
            continue
        reach = beyond(float(quantiles(groups.radii[members], 0.5)), FAR, chart)
        # Every waiting row is far, so a cluster that only spreads would pass a lower bar.
        apart = least > max(reach, remote)
        # The outer part of a tail is remote too, but other far rows lead up to it.
        leading = points[(labels >= 0) & (gaps < own[0])]
        apart = apart and not (Lookup(inside, n_numbers).nearest(leading)[1] <= reach).any()
        burst = len(inside) >= _BURST and len(values) >= BUFFER
        if not (apart or burst) or middle <= min(margin * _spacing(chart, inside), widest / 2):
            continue
        if apart or _is_peak(chart, inside, eps):
            new[members] = new.max() + 1
    return new


def has_company(chart: Chart, eps: float, values: Array, gaps: Array, latest: Array) -> bool:
    """Whether one of the ``latest`` rows lies among enough remote ones to be worth `find_new`."""
    remote = gaps > beyond(eps, REMOTE, chart)
    if np.count_nonzero(remote) < FEWEST:
        return False
    points = _far_points(chart, eps, values[remote])
    radii = Lookup(points, chart.metric.n_numbers).neighbours(points[latest[remote]], FEWEST)[1]
    pairs = zip(radii[:, -1].tolist(), gaps[remote & latest].tolist(), strict=True)
    return any(gap > beyond(radius, FAR, chart) for radius, gap in pairs)


def _far_points(chart: Chart, eps: float, values: Array) -> Array:
    """Far rows as points. Gaps are filled from a cell or a whole far row, if one is near.

    Otherwise all get the same value. The nearest of several remote clusters would split them.
    """
    points, cells = chart.metric.points(values), chart.cells.points
    gaps = np.isnan(points)
    if (gappy := gaps.any(axis=1)).any():
        donors = np.concatenate([cells, points[~gappy]])
        nearest, distances = Lookup(donors, chart.metric.n_numbers).nearest(points[gappy])
        near = distances[:, None] <= beyond(eps, FAR, chart)
        usual = np.quantile(cells, 0.5, axis=0, method="lower")
        points[gaps] = np.where(near, donors[nearest], usual)[gaps[gappy]]
    return points


def _is_peak(chart: Chart, points: Array, eps: float) -> bool:
    """Whether a burst of points that touches old cells is parted from them by a valley."""
    cells, n_numbers = chart.cells, chart.metric.n_numbers
    touched = np.bincount(cells.clusters[chart.lookup.nearest(points)[0]]).argmax()
    old = cells[cells.clusters == touched]
    towards, distances = Lookup(points, n_numbers).nearest(old.points)
    order = distances.argsort(kind="stable")
    copies = np.clip(old.tally.counts[order], 1, len(points)).astype(np.intp)
    rows = order.repeat(copies)[: len(points)]
    # Rows near the old cells never waited, which leaves a gap that is no valley. The cells
    # counted them, so they are put back, spread over the gap.
    shares = np.random.default_rng(0).random(len(rows)) * np.append(0, rows[1:] == rows[:-1])
    steps = np.minimum(FAR * eps / np.maximum(distances[rows], eps), 1) * shares
    counted = old.points[rows]
    counted[:, :n_numbers] += (points[towards[rows]] - counted)[:, :n_numbers] * steps[:, None]
    return are_parted(points, counted, n_numbers)


def _spacing(chart: Chart, points: Array) -> float:
    """The neighbour radius of the cells nearest to these points. In a thin tail it dwarfs Eps."""
    cells = chart.cells.points[chart.lookup.nearest(points)[0]]
    count = min(2 * FEWEST, len(chart.cells))
    return float(np.median(chart.lookup.neighbours(cells, count)[1][:, -1]))


def admit(chart: Chart, eps: float, values: Array, new: Array, tally: Tally) -> tuple[Chart, Array]:
    """Make far rows cells, of their new cluster or of the nearest. Also give those clusters."""
    points, n_numbers = _far_points(chart, eps, values), chart.metric.n_numbers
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


def survivors(cells: Cells, max_cells: int) -> Array:
    """The cells to keep. Others go from whichever cluster has the most: lowest count, oldest first.

    Evicting over all clusters would delete a new one at birth, and announce it again and again.
    """
    if len(cells) <= max_cells:
        return np.arange(len(cells))
    order = np.lexsort((cells.tally.counts, cells.clusters))  # Cells stand in order of age.
    ends = np.bincount(cells.clusters).cumsum()
    ranks = np.empty(len(cells), np.int64)
    ranks[order] = ends[cells.clusters[order]] - np.arange(len(cells))
    return np.sort(np.argsort(ranks, kind="stable")[:max_cells])
