"""A fit with large k: seed in two levels, search in local passes, and label all rows exactly."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from densemeans.engine.rows import Array
from densemeans.geometry.codes import TILE
from densemeans.kmeans.center_index import lookup_cost
from densemeans.kmeans.fit import KMeansResult, KMeansSettings, as_result, finish
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.levels import seed_in_levels
from densemeans.kmeans.large.points import draw_points
from densemeans.kmeans.large.search import LocalSearch, Schedule
from densemeans.kmeans.problem import Problem

LARGE_K = 1000
# At least this share of the seeds must differ in their codes.
_OPEN_SHARE = 0.9
# The sample has this many rows per cluster, or fewer if they would take over about 256 MB.
_ROWS_PER_CLUSTER, _FEWEST_PER_CLUSTER, _MOST_CELLS, _ROW_CELLS = 256, 32, 2**27, 24
# Lloyd's loop on all rows may cost this much for each, in the units of `lookup_cost`.
_FINISH_COST = 3e5
# It takes at least this many iterations if the sample left rows out.
_FEWEST_ITERATIONS = 2
# The first breath moves this share of the centres, and the last that one. Neither is delicate.
_FIRST_DEPTH, _LAST_DEPTH = 0.25, 0.03
_FEWEST_BREATHS = 3
# The last passes have long lists, which reach the rows whose best centre is far from their own.
_LAST_LENGTH = 383
# Where a pass costs less than this, breaths and their passes each grow by the root of the ratio,
# up to a limit. A listed centre costs its columns, and a row as much as a thousand of those.
_USUAL_PASS, _MOST_FACTOR, _ROW_COST = 2.5e9, 3.0, 1000


class Effort(NamedTuple):
    """The work that a value of ``search`` stands for."""

    rows_per_seed: int
    list_length: int
    passes: int
    breaths: int  # Cheap rows get more.


# Measured on token embeddings: for a rough answer, more passes gain more than longer lists do.
_EFFORTS = {
    "quick": Effort(4, 15, 5, 0),
    "on": Effort(16, 95, 3, 7),
    "thorough": Effort(32, 255, 3, 60),
}


def seed_large(problem: Problem, search: str = "on") -> tuple[Array, Clusters] | None:
    """The starting centres and their clusters, if the problem is one for this module.

    It is not if k is small, the rows are sparse, or their codes tell too few of them apart.
    """
    k = problem.n_clusters
    if k < LARGE_K or problem.rows.sparse:
        return None
    size = min(_ROWS_PER_CLUSTER * k, _MOST_CELLS // (problem.rows.n_columns + _ROW_CELLS))
    points = draw_points(problem, max(size, _FEWEST_PER_CLUSTER * k), uniform=search == "quick")
    if len(points.weights) <= k:
        return None
    seeds, clusters = seed_in_levels(points, k, _EFFORTS[search].rows_per_seed, problem.rows.n_jobs)
    return (
        (seeds, clusters) if np.count_nonzero(clusters.tally.weights) >= _OPEN_SHARE * k else None
    )


def fit_large(problem: Problem, settings: KMeansSettings) -> KMeansResult | None:
    """Cluster the rows from the default seeding, if the problem is one for `seed_large`."""
    if (found := _search(problem, settings.search)) is None:
        return None
    seeds, start, exact = found
    affordable = int(_FINISH_COST / lookup_cost(problem.rows.n_columns, len(start)))
    if settings.search == "quick":
        affordable = 0
    elif not settings.tol:
        affordable = settings.max_iter
    elif not exact:
        affordable = max(affordable, _FEWEST_ITERATIONS)
    plain = replace(settings, search="off", max_iter=min(affordable, settings.max_iter))
    return as_result(problem, finish(problem, start, plain, math.inf), seeds)


def _search(problem: Problem, search: str) -> tuple[Array, Array, bool] | None:
    """The seeds, the centres found, and whether they were found on every distinct row."""
    if (seeded := seed_large(problem, search)) is None:
        return None
    (seeds, clusters), effort = seeded, _EFFORTS[search]
    seeds, points = seeds.astype(problem.rows.dtype), clusters.points
    local = LocalSearch(clusters, effort.list_length)
    del seeded, clusters  # The search replaces them, and they hold a copy of the centres.
    local.settle(effort.passes)
    if effort.breaths:
        local.breathe(_schedule(points.values, len(seeds), local.lists.shape[1], effort.breaths))
    return seeds, points.as_rows(local.clusters.tally.means), points.exact


def _schedule(points: Array, k: int, list_length: int, n_breaths: int) -> Schedule:
    """More work where passes are cheap."""
    cost = len(points) * (list_length * points.shape[1] + _ROW_COST)
    factor = min(max(math.sqrt(_USUAL_PASS / cost), 1), _MOST_FACTOR)
    filled = len(points) / (len(points) + k * TILE / 2)  # A cluster's last tile is half empty.
    count = max(round(n_breaths * factor * filled), _FEWEST_BREATHS)
    depths = np.geomspace(_FIRST_DEPTH, _LAST_DEPTH, count)
    return Schedule(depths, round(2 * factor), round(factor), round(3 * factor**2), _LAST_LENGTH)
