"""How sure a clustering is: whether valleys part its clusters, and whether they come again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from sklearn.metrics import adjusted_rand_score

from densemeans.density.borders import FEWEST, Border, BorderTest
from densemeans.density.merging import links_between, parted_groups
from densemeans.engine.rows import Array
from densemeans.neighbors.graph import NeighborGraph
from densemeans.selection.gaussians import gaussian_groups
from densemeans.selection.scene import Scene

KINDS = "clear", "overlapping", "none"
# To claim any groups, some border needs the first log-odds. Given that, others need the second.
_SURE, _LIKELY = 1.5, 0.0
# Or it needs this dip, from that share of the lower side, between clusters of so many dimensions.
_DIP, _LEVEL, _SOLID, _POLLED = 2.5, 0.9, 1.4, 200
# A valley is deep if a cut through it weighs at most this share of one through the cluster.
_DEEP = 0.4
# Clusters are clear if those with only deep borders have this share of the rows.
_MOST_ROWS = 0.8
# They also need this mean stability: deep valleys that move with the sample are chance.
_STABLE = 0.8
# Rows that are set apart from all others are outliers rather than a group, below this share.
_OUTLIERS = 0.02
_NEGLIGIBLE = 0.1
# Mixtures that only tile one cloud have more doubt. Clusters are a mixture's from this agreement.
_DOUBT, _ALIKE = 0.13, 0.6
_RESAMPLES, _RESAMPLED = 3, 0.8


@dataclass(frozen=True)
class Verdict:
    """One of `KINDS`, and the evidence.

    ``n_parted`` groups remain if clusters that neither a valley nor a mixture parts are united.
    ``borders`` has each cluster's highest `Border.ratio`, or NaN if it is too small to tell.
    """

    kind: str
    n_parted: int
    borders: Array


def judge(scene: Scene, labels: Array, n_clusters: int, steady: Array | None) -> Verdict:
    """Judge the clusters of a scene's points, given their `stability` if that is known.

    Points of noise, -1, join their neighbours.
    """
    sizes = np.bincount(labels + 1, minlength=n_clusters + 1)[1:]
    tested = sizes >= FEWEST
    if scene.unrelated or np.count_nonzero(tested) < 2:
        return Verdict("none", 1, np.full(n_clusters, np.nan))
    # Left out, they would leave valleys where the rows have none.
    labels = _spread(scene, np.where(tested[labels] & (labels >= 0), labels, -1))
    graph, members = scene.graph, [np.flatnonzero(labels == at) for at in range(n_clusters)]
    for odds in _SURE, _LIKELY:
        owners = _owners(graph, labels, members, odds)
        masses = np.bincount(owners[tested], sizes[tested])
        if whole := masses.max() > (1 - _OUTLIERS) * masses.sum():
            break
    test, borders = BorderTest(graph), np.where(tested, 0.0, np.nan)
    likely = tested.copy()  # Only neighbours can show that a border is clear.
    for pair in np.column_stack(links_between(graph, labels + 1)[:2]) - 1:
        if pair[0] >= 0:
            border = test(members[pair[0]], members[pair[1]])
            # Beside a far larger cluster, a border says little of that one.
            heeded = pair[sizes[pair[::-1]] >= _NEGLIGIBLE * sizes[pair]]
            borders[heeded] = np.maximum(borders[heeded], min(border.ratio, 1))
            likely[heeded] &= border.log_odds > _LIKELY
    kind, n_parted = "none", 1 if whole else np.count_nonzero(masses)
    if not whole and 2 * n_parted >= tested.sum():
        sharp = likely & (borders <= _DEEP) & (sizes >= (1 - _NEGLIGIBLE) * masses[owners])
        stable = steady is None or np.average(np.nan_to_num(steady), weights=sizes) >= _STABLE
        kind = (
            "clear" if stable and sizes[sharp].sum() >= _MOST_ROWS * sizes.sum() else "overlapping"
        )
    elif count := _count_gaussians(scene, labels):
        kind, n_parted = "overlapping", count
    return Verdict(kind, int(n_parted), borders)


def _count_gaussians(scene: Scene, labels: Array) -> int:
    """The number of distinct Gaussians, if such explain the points and the clusters are those."""
    groups = np.unique(labels, return_inverse=True)[1]
    found = gaussian_groups(scene.spread, scene.grain, scene.graph.scatter, groups)
    if found is None or found.doubt > _DOUBT or adjusted_rand_score(groups, found.labels) < _ALIKE:
        return 0
    return int(found.labels.max() + 1)


def _owners(graph: NeighborGraph, labels: Array, members: list[Array], odds: float) -> Array:
    """Each cluster's group, once all borders without these log-odds are gone."""

    def parts(border: Border) -> bool:
        sides = np.split(graph.points[border.order], [border.before])
        return border.log_odds > odds or _dip_between_means(*sides) > _DIP + (odds - _SURE) / 2

    groups = parted_groups(graph, parts, labels)
    return np.array([groups[points[0]] if len(points) else -1 for points in members])


def _dip_between_means(first: Array, second: Array) -> float:
    """How far the points thin out along the line through two means, in standard errors.

    Among many dimensions, this count sees valleys that neighbours do not. Along a curve it would
    see the bends, so it is 0 unless both sides are solid.
    """
    means = first.mean(axis=0), second.mean(axis=0)
    line = means[1] - means[0]
    if not line @ line or not (_is_solid(first - means[0]) and _is_solid(second - means[1])):
        return 0.0
    # Each point is left out of its own mean, or it would pull the line its way.
    offsets = np.concatenate([first, second]) - (means[0] + means[1]) / 2
    pulls = np.repeat([-1 / len(first), 1 / len(second)], [len(first), len(second)])
    along = (offsets * (line - offsets * pulls[:, None])).sum(axis=1) / (line @ line)
    places = np.array([-0.5, 0.5, -0.15, 0, 0.15])
    counts = (abs(along - places[:, None]) < np.array([0.125, 0.2])[:, None, None]).sum(axis=2)
    sides, floors = counts[:, :2].min(axis=1), counts[:, 2:].min(axis=1)
    return float(((_LEVEL * sides - floors) / np.sqrt(sides + floors + 1)).max())


def _is_solid(offsets: Array) -> bool:
    """Whether the variance is spread over more than a line, by its participation ratio."""
    scatter = np.einsum("ij,ik->jk", offsets[:_POLLED], offsets[:_POLLED])
    return bool(scatter.trace() ** 2 > _SOLID * np.square(scatter).sum())


def _spread(scene: Scene, labels: Array) -> Array:
    """Give unlabelled points the label of their nearest labelled neighbour, as far as edges go."""
    while len(lacking := np.flatnonzero(labels < 0)):
        theirs = labels[scene.graph.indices[lacking]]
        labels[lacking] = theirs[np.arange(len(lacking)), (theirs >= 0).argmax(axis=1)]
        if (labels[lacking] < 0).all():
            break
    return labels


def stability(labels: Array, n_clusters: int, recluster: Callable[[Array], Array]) -> Array:
    """For each cluster, the mean Jaccard index of its best match in a resample (Hennig 2007).

    ``recluster`` gives new labels for the points in a mask. A cluster without points has NaN.
    """
    random, totals, counts = np.random.default_rng(0), np.zeros(n_clusters), np.zeros(n_clusters)
    for _ in range(_RESAMPLES):
        kept = random.permutation(len(labels)) < _RESAMPLED * len(labels)
        own, theirs = labels[kept] + 1, recluster(kept) + 1
        shape = n_clusters + 1, max(theirs.max() + 1, 2)
        shared = coo_array((np.ones(len(own)), (own, theirs)), shape).toarray()
        unions = shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
        totals += (shared / unions.clip(1))[1:, 1:].max(axis=1)
        counts += shared[1:].any(axis=1)
    return totals / np.where(counts, counts, np.nan)
