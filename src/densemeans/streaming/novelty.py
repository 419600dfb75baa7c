"""Deciding whether rows far from every micro-cluster are a new cluster, and admitting them."""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import MixedIndex
from densemeans.selection.relevance import quantiles
from densemeans.streaming.far_groups import FEWEST, far_groups
from densemeans.streaming.grouping import are_parted
from densemeans.streaming.micro_clusters import MicroClustering, MicroClusters, RowTally

# In multiples of Eps: beyond FAR a row waits; a group's median row must lie beyond REMOTE.
FAR, REMOTE = 2, 4
# The rows that a stream's buffer holds, and the rows seen between two looks at it.
BUFFER = 256
# Clusters stop appearing when they would have fewer micro-clusters than this each, which bounds
# memory.
_MICROS_PER_CLUSTER = 4
# Fewer points than this cannot show a valley.
_BURST = 40


def beyond(radius: float, times: int, clustering: MicroClustering) -> float:
    """``times`` the radius, or less where rows could never be that far apart.

    No two categories differ by more than 1, so among many of them four times Eps is out of reach.
    """
    widest = len(clustering.metric.order) ** 0.5
    return min(times * radius, radius + max(widest - radius, 0) * times / (2 * REMOTE))


def cluster_room(clustering: MicroClustering, max_cells: int) -> int:
    """How many more clusters there may be."""
    return max_cells // _MICROS_PER_CLUSTER - len(clustering.clusters)


def find_new(
    clustering: MicroClustering, eps: float, values: Array, distances: Array, max_cells: int
) -> Array:
    """Number the new clusters among far rows, from 0; the other rows get -1."""
    new = np.full(len(values), -1)
    room = cluster_room(clustering, max_cells)
    remote, widest = beyond(eps, REMOTE, clustering), len(clustering.metric.order) ** 0.5
    if len(values) <= FEWEST or np.count_nonzero(distances > remote) < FEWEST / 2:
        return new
    points, n_numbers = _far_points(clustering, eps, values), clustering.metric.n_numbers
    labels, radii = far_groups(points, n_numbers, eps)
    # In a single column, chance leaves holes between micro-clusters that are several times their
    # spacing.
    margin = 2 if points.shape[1] == 1 else 0.5
    for group in np.unique(labels[(distances > remote) & (labels >= 0)]):
        members = labels == group
        own, inside = np.sort(distances[members]), points[members]
        least, middle = own[len(own) // 20], own[(len(own) - 1) // 2]
        if middle <= remote or new.max() + 1 >= room:
            continue
        reach = beyond(float(quantiles(radii[members], 0.5)), FAR, clustering)
        # Every waiting row is far, so a cluster that only spreads would pass a lower bar.
        apart = least > max(reach, remote)
        # The outer part of a tail is remote too, but other far rows lead up to it.
        leading = points[(labels >= 0) & (distances < own[0])]
        apart = apart and not (MixedIndex(inside, n_numbers).nearest(leading)[1] <= reach).any()
        burst = len(inside) >= _BURST and len(values) >= BUFFER
        if not (apart or burst) or middle <= min(margin * _spacing(clustering, inside), widest / 2):
            continue
        if apart or _is_peak(clustering, inside, eps):
            new[members] = new.max() + 1
    return new


def has_company(
    clustering: MicroClustering, eps: float, values: Array, distances: Array, latest: Array
) -> bool:
    """Whether one of the ``latest`` rows lies among enough remote ones to be worth `find_new`."""
    remote = distances > beyond(eps, REMOTE, clustering)
    if np.count_nonzero(remote) < FEWEST:
        return False
    points = _far_points(clustering, eps, values[remote])
    radii = MixedIndex(points, clustering.metric.n_numbers).neighbours(
        points[latest[remote]], FEWEST
    )[1]
    pairs = zip(radii[:, -1].tolist(), distances[remote & latest].tolist(), strict=True)
    return any(distance > beyond(radius, FAR, clustering) for radius, distance in pairs)


def _far_points(clustering: MicroClustering, eps: float, values: Array) -> Array:
    """Far rows as points. Missing values come from a near micro-cluster or whole far row.

    Otherwise all get the same value. The nearest of several remote clusters would split them.
    """
    points, micros = clustering.metric.points(values), clustering.micros.points
    missing = np.isnan(points)
    if (incomplete := missing.any(axis=1)).any():
        donors = np.concatenate([micros, points[~incomplete]])
        nearest, distances = MixedIndex(donors, clustering.metric.n_numbers).nearest(
            points[incomplete]
        )
        near = distances[:, None] <= beyond(eps, FAR, clustering)
        usual = np.quantile(micros, 0.5, axis=0, method="lower")
        points[missing] = np.where(near, donors[nearest], usual)[missing[incomplete]]
    return points


def _is_peak(clustering: MicroClustering, points: Array, eps: float) -> bool:
    """Whether a burst of points that touches old micro-clusters is parted from them by a valley."""
    micros, n_numbers = clustering.micros, clustering.metric.n_numbers
    touched = np.bincount(micros.clusters[clustering.lookup.nearest(points)[0]]).argmax()
    old = micros[micros.clusters == touched]
    towards, distances = MixedIndex(points, n_numbers).nearest(old.points)
    order = distances.argsort(kind="stable")
    copies = np.clip(old.tally.counts[order], 1, len(points)).astype(np.intp)
    rows = order.repeat(copies)[: len(points)]
    # Rows near the old micro-clusters never waited, which leaves a hole that is no valley. The
    # micro-clusters counted them, so they are put back, spread over the hole.
    shares = np.random.default_rng(0).random(len(rows)) * np.append(0, rows[1:] == rows[:-1])
    steps = np.minimum(FAR * eps / np.maximum(distances[rows], eps), 1) * shares
    counted = old.points[rows]
    counted[:, :n_numbers] += (points[towards[rows]] - counted)[:, :n_numbers] * steps[:, None]
    return are_parted(points, counted, n_numbers)


def _spacing(clustering: MicroClustering, points: Array) -> float:
    """The neighbour radius of the nearest micro-clusters. In a thin tail it dwarfs Eps."""
    micros = clustering.micros.points[clustering.lookup.nearest(points)[0]]
    count = min(2 * FEWEST, len(clustering.micros))
    return float(np.median(clustering.lookup.neighbours(micros, count)[1][:, -1]))


def admit(
    clustering: MicroClustering, eps: float, values: Array, new: Array, tally: RowTally
) -> tuple[MicroClustering, Array]:
    """Make far rows micro-clusters, of their new cluster or the nearest, and say of which."""
    points, n_numbers = _far_points(clustering, eps, values), clustering.metric.n_numbers
    nearest, distances = clustering.lookup.nearest(points)
    clusters, founding = clustering.micros.clusters[nearest], new >= 0
    if founding.any():
        founder, to_founder = MixedIndex(points[founding], n_numbers).nearest(points)
        joined = len(clustering.clusters) + new[founding][founder]
        clusters = np.where(founding | (to_founder < distances), joined, clusters)
    twins = MixedIndex(points, n_numbers).nearest(points)[0]
    kept, owners = np.unique(twins, return_inverse=True)
    added = MicroClusters(
        values[kept], points[kept], clusters[kept], tally.pooled(owners, len(kept))
    )
    totals = clustering.clusters + RowTally.blank(new.max() + 1, tally.votes.shape[1])
    return MicroClustering(clustering.metric, clustering.micros + added, totals), clusters


def survivors(micros: MicroClusters, max_cells: int) -> Array:
    """Those to keep. Others go from whichever cluster has the most: lowest count, oldest first.

    Evicting over all clusters would delete a new one at birth, and announce it again and again.
    """
    if len(micros) <= max_cells:
        return np.arange(len(micros))
    order = np.lexsort(
        (micros.tally.counts, micros.clusters)
    )  # Micro-clusters stand in order of age.
    ends = np.bincount(micros.clusters).cumsum()
    ranks = np.empty(len(micros), np.int64)
    ranks[order] = ends[micros.clusters[order]] - np.arange(len(micros))
    return np.sort(np.argsort(ranks, kind="stable")[:max_cells])
