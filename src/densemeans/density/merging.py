"""Groups that valleys of density part: from single points, neighbours unite unless one does.

The order is that of average linkage on the neighbour graph. As in ISO-SPLIT (Magland and Barnett
2015), two groups that stay apart move their border to the valley.
"""

from collections.abc import Callable

import numpy as np

from densemeans.density.borders import FEWEST, Border, BorderTest
from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.neighbors.graph import Edges, NeighborGraph

# A border stays from these log-odds. Uniting two groups cannot be undone, so doubt keeps it.
_KEPT = -0.3
# Groups that send each other this share of the smaller one's edges unite unexamined.
_ENTWINED = 0.12
# A border that moves by this share of a group calls its other borders into question again.
_MOVED = 0.2
# After this many rounds borders stay where they are, so that two cannot take turns for ever.
_FREE_ROUNDS = 150

Links = tuple[Array, Array, Array]  # Two groups, and the weight of the edges between them.


def is_real(border: Border) -> bool:
    return border.log_odds > _KEPT


def parted_groups(
    graph: NeighborGraph, parts: Callable[[Border], bool] = is_real, start: Array | None = None
) -> Array:
    """Each point's group, from 0. ``parts`` says whether a border stays.

    The groups of a ``start`` are only united: a valley counts only if it lies near their border.
    """
    size, test = len(graph), BorderTest(graph)
    labels, versions, parted = np.arange(size), np.zeros(size, np.int64), np.empty(0, np.int64)
    labels = labels if start is None else np.unique(start, return_inverse=True)[1]
    volumes, links = point_volumes(graph), links_between(graph, labels)

    def keys(first: Array, second: Array) -> Array:
        return ((first * size + second) << 24) + (versions[first] << 12) + versions[second]

    for turn in range(size + _FREE_ROUNDS):
        sizes, totals = np.bincount(labels, None, size), np.bincount(labels, volumes, size)
        fresh = ~np.isin(keys(*links[:2]), parted)
        if not fresh.any():
            break
        first, second, weights = _closest(links, fresh, sizes * totals)
        doubtful = np.minimum(sizes[first], sizes[second]) >= FEWEST
        doubtful &= weights < _ENTWINED * np.minimum(totals[first], totals[second])
        members = labels.astype(np.min_scalar_type(size)).argsort(kind="stable")  # A radix sort.
        ends = sizes.cumsum()
        unite, moved = np.ones(len(first), bool), False
        for at in np.flatnonzero(doubtful):
            pair = [first[at], second[at]]
            one, other = (members[ends[group] - sizes[group] : ends[group]] for group in pair)
            border = test(one, other, anywhere=start is None)
            unite[at] = not parts(border)
            if not unite[at] and start is None and turn < _FREE_ROUNDS:
                sides = np.repeat(pair, [border.before, len(border.order) - border.before])
                changes = int(np.count_nonzero(labels[border.order] != sides))
                labels[border.order], moved = sides, moved or changes > 0
                versions[pair] += changes > _MOVED * sizes[pair].min()
        parted = np.append(parted, keys(first[~unite], second[~unite]))
        owners = np.arange(size)
        owners[second[unite]] = first[unite]
        labels = owners[labels]
        versions[first[unite]] += 1
        links = links_between(graph, labels) if moved else _summed(owners, *links)
    return np.unique(labels, return_inverse=True)[1]


def _closest(links: Links, fresh: Array, masses: Array) -> Links:
    """The fresh links that are the closest of both their groups. No two share a group."""
    first, second, weights = (part[fresh] for part in links)
    closeness, best = weights / np.sqrt(masses[first] * masses[second]), np.zeros(len(masses))
    for groups in first, second:
        np.maximum.at(best, groups, closeness)
    chosen = np.flatnonzero((closeness >= best[first]) & (closeness >= best[second]))
    earliest = np.full(len(masses), len(weights))
    for groups in first, second:
        np.minimum.at(earliest, groups[chosen], chosen)
    chosen = chosen[(earliest[first[chosen]] == chosen) & (earliest[second[chosen]] == chosen)]
    return first[chosen], second[chosen], weights[chosen]


def point_volumes(graph: NeighborGraph) -> Array:
    """The weight of each point's edges."""
    return np.bincount(graph.edges.ends, graph.edges.weights, len(graph))


def links_between(graph: NeighborGraph, labels: Array) -> Links:
    """Each pair of groups that edges join, the lower number first."""
    first, second, weights = _crossing(graph.edges, frozen(labels, np.int64))
    return _summed(labels, first, second, weights)


@kernel
def _crossing(edges: Edges, labels: Array) -> Links:
    starts, ends, weights, _ = edges
    sources, across, count = np.empty(len(ends), np.int64), np.empty(len(ends), np.int64), 0
    for point in range(len(labels)):
        for edge in range(starts[point], starts[point + 1]):
            sources[count], across[count] = point, edge
            count += labels[point] < labels[ends[edge]]
    return sources[:count], ends[across[:count]], weights[across[:count]]


def _summed(owners: Array, first: Array, second: Array, weights: Array) -> Links:
    first, second = owners[first].astype(np.int64), owners[second].astype(np.int64)
    across = np.flatnonzero(first != second)
    keys = (np.minimum(first, second) * len(owners) + np.maximum(first, second))[across]
    # With its place in its last bits, a key needs no argsort, and sums keep their order.
    shift = len(first).bit_length()
    ordered = np.sort(keys << shift | across)
    starts = np.flatnonzero(np.diff(ordered >> shift, prepend=-1))
    sums = np.add.reduceat(weights[ordered & ((1 << shift) - 1)], starts)
    first, second = np.divmod(ordered[starts] >> shift, len(owners))
    return first, second, sums


def united(graph: NeighborGraph, labels: Array, count: int) -> Array:
    """Unite the closest groups until ``count`` are left; those with no edges, by Ward's rule."""
    volumes = point_volumes(graph)
    while (found := labels.max() + 1) > count:
        sizes, (first, second, weights) = np.bincount(labels), links_between(graph, labels)
        if len(weights):
            totals = np.bincount(labels, volumes)
            best = (weights / np.minimum(totals[first], totals[second])).argmax()
        else:
            first, second = np.triu_indices(found, 1)
            means = np.array([np.bincount(labels, x) for x in graph.points.T]).T / sizes[:, None]
            squares = np.square(means[first] - means[second]).sum(axis=1)
            best = (squares / (1 / sizes[first] + 1 / sizes[second])).argmin()
        labels = np.where(labels == second[best], first[best], labels)
        labels = labels - (labels > second[best])
    return labels
