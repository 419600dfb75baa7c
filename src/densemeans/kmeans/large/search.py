"""The search of `kmeans/search.py` in local passes: add many centres at once, and drop as many."""

import math
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.lists import near_lists
from densemeans.kmeans.large.offers import Groups, Offers

# The search ends early if this many breaths in a row lead back to the same J.
_RETURNS, _SAME = 2, 1e-7


class Schedule(NamedTuple):
    """The share of the centres that each breath moves, and the local passes that go with them."""

    depths: Array
    grown: int  # After adding centres,
    trial: int  # after dropping them,
    last: int  # and at the end,
    last_length: int  # with lists of this length.


class LocalSearch:
    """Improves ``clusters``, with a fixed stream of draws and a fixed amount of work."""

    def __init__(self, clusters: Clusters, list_length: int) -> None:
        self.clusters, self.list_length = clusters, list_length
        self.n_clusters, self.rng = len(clusters.tally.weights), np.random.default_rng(0)
        self.lists = near_lists(clusters, list_length, self.rng)

    def settle(self, n_passes: int) -> None:
        """Run local passes with the present lists."""
        for _ in range(n_passes):
            if not self.clusters.improve(self.lists):
                return

    def breathe(self, schedule: Schedule) -> None:
        """Take the breaths, and end with the best clusters that any of them left."""
        depths = np.ceil(schedule.depths * self.n_clusters)
        n_slots = self.n_clusters + int(depths[0])
        self.clusters = self.clusters.relabelled(self.clusters.labels, n_slots)
        self.lists = np.pad(self.lists, [(0, n_slots - len(self.lists)), (0, 0)])
        least, best, returns = math.inf, self.clusters.labels, 0
        for done, depth in enumerate([*depths.astype(int), 0]):
            announce("Searching", done, len(depths))
            groups, offers, errors, _ = self._survey()
            n_open = int(np.count_nonzero(self.clusters.tally.weights))
            returns = returns + 1 if math.isclose(errors.sum(), least, rel_tol=_SAME) else 0
            if errors.sum() < least and n_open <= self.n_clusters:
                least, best = errors.sum(), self.clusters.labels.copy()
            if returns == _RETURNS:
                break
            if depth:
                self._add(groups, offers, errors, self.n_clusters + depth - n_open)
                self._relist()
                self.settle(schedule.grown)
                self._drop()
                self.settle(schedule.trial)
        numbers = (np.bincount(best) > 0).cumsum(dtype=np.int32) - 1
        self.clusters = self.clusters.relabelled(numbers[best], self.n_clusters)
        self.lists = near_lists(self.clusters, schedule.last_length, self.rng)
        self.settle(schedule.last)

    def _relist(self) -> None:
        self.lists = near_lists(self.clusters, self.list_length, self.rng)

    def _survey(self) -> tuple[Groups, Offers, Array, Array]:
        groups = self.clusters.groups()
        offers = self.clusters.offers(groups, self.lists)
        return groups, offers, *self.clusters.totals(groups, offers)

    def _add(self, groups: Groups, offers: Offers, errors: Array, count: int) -> None:
        """In each of the clusters with most error, a row drawn by its error starts a new one."""
        clusters, (order, bounds) = self.clusters, groups
        errors = errors * (np.diff(bounds) > 1)
        count = min(max(count, 0), int(np.count_nonzero(errors)))
        parents = (-errors).argsort(kind="stable")[:count]
        places = _draw_members(
            clusters.points.weights, groups, offers.own, parents, self.rng.random(count)
        )
        free = np.flatnonzero(clusters.tally.weights == 0)[:count].astype(np.int32)
        leaps = Offers(offers.own[places], free, offers.costs[places])
        clusters.move(Groups(order[places], bounds), leaps, forced=True)

    def _drop(self) -> None:
        """Close the clusters whose loss costs least, and give their rows to the others."""
        clusters, weights = self.clusters, self.clusters.tally.weights
        (order, bounds), offers, _, losses = self._survey()
        ranked = np.flatnonzero(weights)[losses[weights > 0].argsort(kind="stable")]
        heirs = offers.rivals[bounds[ranked]]
        dropped = _least_needed(ranked, heirs, len(ranked) - self.n_clusters, len(weights))
        counts = np.diff(bounds)
        orphans = Groups(order[dropped.repeat(counts)], np.append(0, (counts * dropped).cumsum()))
        weights[dropped] = 0
        clusters.move(orphans, clusters.offers(orphans, self.lists), forced=True)
        clusters.tally.means[dropped] = 0


@kernel
def _draw_members(
    weights: Array, groups: Groups, squares: Array, parents: Array, draws: Array
) -> Array:
    """For each parent, the place at which its running error passes the drawn share."""
    (order, bounds), places = groups, np.empty(len(parents), np.int64)
    for at in range(len(parents)):
        first, stop, left = bounds[parents[at]], bounds[parents[at] + 1], 0.0
        for place in range(first, stop):
            left += weights[order[place]] * squares[place] * draws[at]
        for place in range(first, stop):
            if left >= 0:
                places[at], left = place, left - weights[order[place]] * squares[place]
    return places


@kernel
def _least_needed(ranked: Array, heirs: Array, count: int, n_slots: int) -> Array:
    """Mark the first ``count`` clusters that have an heir, and are not the heir of one marked."""
    dropped, needed = np.zeros(n_slots, np.bool_), np.zeros(n_slots, np.bool_)
    for at in range(len(ranked)):
        if count > 0 and heirs[at] >= 0 and not (needed[ranked[at]] or dropped[heirs[at]]):
            dropped[ranked[at]] = needed[heirs[at]] = True
            count -= 1
    return dropped
