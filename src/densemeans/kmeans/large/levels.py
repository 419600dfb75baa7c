"""Seeding in two levels: √k parts, and then each part's share of the centres within it."""

import math
from dataclasses import replace

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, frozen
from densemeans.engine.threads import map_tasks
from densemeans.geometry.samples import Sample
from densemeans.kmeans.greedy import spread_centers
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.offers import Groups, find_offers, group_rows
from densemeans.kmeans.large.points import Points

# The parts are seeded from this many rows for each, and refined on so many, in so many passes.
_PART_SEED_ROWS, _PART_ROWS, _PART_PASSES = 64, 256, 4
# Seeding from this many rows in all costs less than a pass.
_SEED_ROWS = 2**15
# Points up to this size are put in the order of their parts, which keeps a pass in the cache.
_SORTED_BYTES = 2**25


def seed_in_levels(
    points: Points, n_clusters: int, rows_per_seed: int, n_jobs: int | None
) -> tuple[Array, Clusters]:
    """The seeds, in the rows' units, and the clusters of the points that chose each in its part."""
    n_parts, rows_per_seed = math.isqrt(n_clusters), max(rows_per_seed, _SEED_ROWS // n_clusters)
    head = slice(_PART_ROWS * n_parts)  # The order is that of hashes, so this is a fair sample.
    few = replace(points, values=points.values[head], weights=points.weights[head])
    _, parts = _split(few, as_one(few), np.array([n_parts]), _PART_SEED_ROWS, n_jobs)
    everyone = (np.arange(n_parts)[:, None] + np.arange(n_parts)).astype(np.int32) % n_parts
    for _ in range(_PART_PASSES):
        parts.improve(everyone)
    centers = parts.tally.means
    labels, squares = nearest_in_groups(
        points, as_one(points), np.array([n_parts]), centers, n_jobs
    )
    groups = group_rows(labels, n_parts)
    weights, errors = (np.bincount(labels, points.weights * by, n_parts) for by in (1, squares))
    shares = share_out(n_clusters, weights, errors, np.diff(groups.bounds), centers.shape[1])
    if points.values.nbytes <= _SORTED_BYTES:
        values, weights = points.values.take(groups.order, axis=0), points.weights[groups.order]
        points = replace(points, values=frozen(values), weights=frozen(weights))
        groups = groups._replace(order=np.arange(len(labels), dtype=np.int32))
    seeds, clusters = _split(points, groups, shares, rows_per_seed, n_jobs)
    return points.as_rows(seeds), clusters


def share_out(total: int, weights: Array, errors: Array, counts: Array, n_columns: int) -> Array:
    """Each part's number of centres: at least one if it has rows, and at most one for each row.

    The shares follow the best density of centres for the part's weight and spread (Zador 1982).
    """
    power = n_columns / (n_columns + 2)
    claims = errors**power * weights ** (1 - power)
    most = np.minimum(counts, total)
    owners = np.repeat(np.arange(len(counts)), most)
    held = np.arange(len(owners)) - np.repeat(most.cumsum() - most, most)
    bids = np.where(held > 0, claims[owners] / (held + 0.5), np.inf)
    high = np.flatnonzero(bids >= np.partition(bids, -total)[-total])
    return np.bincount(owners[high[(-bids[high]).argsort(kind="stable")[:total]]], None, len(most))


def as_one(points: Points) -> Groups:
    """All the points as one group."""
    return group_rows(np.zeros(len(points.weights), np.int32), 1)


def _split(
    points: Points, groups: Groups, shares: Array, rows_per_seed: int, n_jobs: int | None
) -> tuple[Array, Clusters]:
    """Seed each group with its share of centres, and give its rows to the nearest of those."""
    quantizer = points.quantizer

    def seed(part: int) -> Array:
        announce("Seeding", part, len(shares))
        rows = groups.order[groups.bounds[part] : groups.bounds[part + 1]]
        rows = rows[: rows_per_seed * shares[part]]
        sample = Sample(frozen(points.values[rows], np.float32), points.weights[rows], False)
        with listening(None):
            return spread_centers(sample, quantizer, shares[part], np.random.default_rng(part))

    seeds = np.concatenate(map_tasks(seed, len(shares), n_jobs))
    labels, _ = nearest_in_groups(points, groups, shares, seeds, n_jobs)
    return seeds, Clusters(points, labels, len(seeds), n_jobs)


def nearest_in_groups(
    points: Points, groups: Groups, shares: Array, centers: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    """Each row's nearest among its group's run of the centres, and the squared distance."""
    places = np.arange(-1, shares.max()).clip(0)  # A list's first centre makes no offer.
    lists = np.where(places < shares[:, None], (shares.cumsum() - shares)[:, None] + places, -1)
    plain = np.tile([1, 0, 0], (len(centers), 1))
    offers = find_offers(points, groups, lists.astype(np.int32), centers, plain, n_jobs)
    labels, squares = np.empty_like(offers.rivals), np.empty_like(offers.costs)
    labels[groups.order], squares[groups.order] = offers.rivals, offers.costs
    return labels, squares
