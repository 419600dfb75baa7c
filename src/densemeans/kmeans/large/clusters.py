"""A labelling of the points, with each cluster's mean kept up to date as single rows move."""

import math
from typing import NamedTuple, Self

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import convert, fma, load, prefetch, store
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import fold_tasks, thread_count
from densemeans.geometry.distances import squared_distance
from densemeans.kmeans.large.offers import Groups, Offers, find_offers, group_rows
from densemeans.kmeans.large.points import Points

# A row stays if the rest of its cluster weighs under this share: their mean would be rounding.
_LEAST_REST = 1e-6
_TASK_CELLS = 2**23


class Tally(NamedTuple):
    """For each cluster. One of no weight is closed: it makes no offers."""

    means: Array
    weights: Array
    lengths: Array  # On the sphere, the mean's length; otherwise 1.


def tally_of(
    values: Array, weights: Array, labels: Array, n_slots: int, n_jobs: int | None
) -> Tally:
    """The means and weights of labelled rows, all of positive weight."""
    tally = Tally(np.zeros((n_slots, values.shape[1])), np.zeros(n_slots), np.ones(n_slots))
    given = frozen(values), frozen(weights), labels, tally
    count = 1 if n_jobs == 1 else min(values.size // _TASK_CELLS + 1, thread_count(n_jobs))
    cuts = n_slots * np.arange(count + 1) // count  # Each cluster meets its rows in their order.
    fold_tasks(lambda at: _average(*given, cuts[at], cuts[at + 1]), count, n_jobs)
    return tally


class Clusters:
    """The points' ``labels`` and their ``tally``. J is in the points' units."""

    def __init__(self, points: Points, labels: Array, n_slots: int, n_jobs: int | None) -> None:
        self.points, self.labels, self.n_jobs = points, labels, n_jobs
        self.radius = points.source.zoom if points.spherical else 0.0
        self.tally = tally_of(points.values, points.weights, labels, n_slots, n_jobs)
        if points.spherical:
            lengths = np.sqrt(np.square(points.as_rows(self.tally.means)).sum(axis=1))
            np.clip(lengths, _LEAST_REST, 1, out=self.tally.lengths)

    def relabelled(self, labels: Array, n_slots: int) -> Self:
        """The same points under other labels."""
        return type(self)(self.points, labels, n_slots, self.n_jobs)

    def groups(self) -> Groups:
        """The rows of each cluster."""
        return group_rows(self.labels, len(self.tally.weights))

    def offers(self, groups: Groups, lists: Array) -> Offers:
        """Each grouped row's best offer from the clusters on its own one's list."""
        means, weights, lengths = self.tally
        inverses = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)
        terms = lengths * (weights > 0), inverses, np.square((1 - lengths) * self.radius)
        return find_offers(self.points, groups, lists, means, np.stack(terms, 1), self.n_jobs)

    def totals(self, groups: Groups, offers: Offers) -> tuple[Array, Array]:
        """Each cluster's share of J, and how much J would rise if its rows took their offers."""
        errors, offered = _totals(self.points.weights, groups, offers)
        errors *= 2 / (1 + self.tally.lengths)
        return errors, offered - errors

    def move(self, groups: Groups, offers: Offers, forced: bool = False) -> float:
        """Let rows take their offers in turn, if J still falls by that. Returns the fall."""
        rows = self.points.values, self.points.weights, self.labels
        return _move(rows, groups.order, offers, self.tally, self.radius, forced)

    def improve(self, lists: Array) -> float:
        """One local pass. Returns the fall in J."""
        groups = self.groups()
        return self.move(groups, self.offers(groups, lists))


@kernel
def _average(
    rows: Array, weights: Array, labels: Array, tally: Tally, first: int, stop: int
) -> None:
    for i in range(len(rows)):
        if first <= labels[i] < stop:
            _join(rows, i, weights[i], tally, labels[i])


@inner
def _fetch(rows: Array, i: int) -> None:
    for j in range(0, rows.shape[1], 64 // rows.itemsize):
        prefetch(rows, (i, j))


@inner
def _join(rows: Array, i: int, weight: float, tally: Tally, c: int) -> None:
    """Add a row to a cluster or, with a negative weight, take it out."""
    means, whole = tally.means, rows.shape[1] & -8
    tally.weights[c] += weight
    share = weight / tally.weights[c]
    for at in range(0, whole, 8):
        mean = load(means, (c, at), 8)
        store(means, (c, at), fma(convert(load(rows, (i, at), 8), np.float64) - mean, share, mean))
    for j in range(whole, rows.shape[1]):
        means[c, j] += (rows[i, j] - means[c, j]) * share


@inner
def _rise(square: float, weight: float, tally: Tally, c: int, radius: float) -> tuple[float, float]:
    """The change in J if a row joins a cluster, or with a negative weight leaves; the new length.

    On the sphere a cluster's J is twice its weight less twice the length of its sum.
    """
    held, length = tally.weights[c], tally.lengths[c]
    if radius == 0 or held == 0:
        return square * weight * held / (held + weight), 1.0
    excess = (square - ((1 - length) * radius) ** 2) * weight * held
    aligned = held * length + weight
    after = math.sqrt(max(aligned * aligned - excess / radius / radius, 0.0))
    rise = 2 * excess / (aligned + after) if aligned > 0 else 2 * (aligned - after) * radius**2
    return rise, min(max(after / (held + weight), _LEAST_REST), 1.0)


@kernel
def _move(
    data: tuple, order: Array, offers: Offers, tally: Tally, radius: float, forced: bool
) -> float:
    rows, weights, labels = data
    due, n_due, fall = np.empty(len(order), np.int32), 0, 0.0
    for at in range(len(order)):
        i = np.uint32(order[at])
        kept = -_rise(offers.own[at], -weights[i], tally, labels[i], radius)[0]
        due[n_due] = at
        n_due += (offers.rivals[at] >= 0) & (forced | (offers.costs[at] * weights[i] < kept))
    for turn in range(n_due):
        _fetch(rows, order[due[min(turn + 2, n_due - 1)]])
        i, new = order[due[turn]], offers.rivals[due[turn]]
        old, weight = labels[i], weights[i]
        stays = tally.weights[old] - weight > _LEAST_REST * weight
        here = squared_distance(rows, i, tally.means, old, 1.0)
        there = squared_distance(rows, i, tally.means, new, 1.0)
        saved, old_length = _rise(here, -weight, tally, old, radius)
        cost, new_length = _rise(there, weight, tally, new, radius)
        if forced or (stays and cost + saved < 0):
            if stays:
                _join(rows, i, -weight, tally, old)
                tally.lengths[old], fall = old_length, fall - cost - saved
            _join(rows, i, weight, tally, new)
            tally.lengths[new], labels[i] = new_length, new
    return fall


@kernel
def _totals(weights: Array, groups: Groups, offers: Offers) -> tuple[Array, Array]:
    order, bounds = groups
    errors, offered = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1)
    for c in range(len(errors)):
        for at in range(bounds[c], bounds[c + 1]):
            errors[c] += weights[np.uint32(order[at])] * offers.own[at]
            offered[c] += weights[np.uint32(order[at])] * offers.costs[at]
    return errors, offered
