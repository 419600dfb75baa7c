"""A fit with large k: seed in two levels, search in local passes, and label all rows exactly."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from densemeans.engine.rows import Array, Shape
from densemeans.kmeans.center_index import lookup_cost
from densemeans.kmeans.fit import KMeansResult, KMeansSettings, as_result, finish
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.levels import seed_in_levels
from densemeans.kmeans.large.lists import listing_cost
from densemeans.kmeans.large.points import draw_points
from densemeans.kmeans.large.search import LocalSearch, Schedule
from densemeans.kmeans.problem import Problem

LARGE_K = 1000
# The sample has this many rows per cluster, or fewer if they would take over about 256 MB.
_ROWS_PER_CLUSTER, _FEWEST_PER_CLUSTER, _MOST_CELLS, _ROW_CELLS = 256, 32, 2**27, 24
# Lloyd's loop on all rows may cost this much for each, in the units of `lookup_cost`.
_FINISH_COST = 3e5
# It takes at least this many iterations if the sample left rows out.
_FEWEST_ITERATIONS = 2
# The first breath moves this share of the centres, and the last that one. Neither is delicate.
_FIRST_DEPTH, _LAST_DEPTH = 0.2, 0.02
# Where a pass costs less than this, breaths and their passes each grow by the root of the ratio,
# up to a limit. A listed centre costs its columns, and a row as much as a thousand of those.
_USUAL_PASS, _MOST_FACTOR, _ROW_COST = 2.5e9, 3.0, 1000
_PASSES_PER_BREATH, _FEWEST_BREATHS = 5, 2


class Effort(NamedTuple):
    """The work that a value of ``search`` stands for."""

    rows_per_seed: int
    list_length: int
    passes: int
    breaths: int  # Cheap rows get more.


# Measured on token embeddings: for a rough answer, more passes gain more than longer lists do.
_EFFORTS = {
    "quick": Effort(4, 15, 5, 0),
    "on": Effort(16, 95, 3, 6),
    "thorough": Effort(32, 255, 3, 60),
}


def is_large(problem: Problem) -> bool:
    """Whether the problem is one for this module."""
    return problem.n_clusters >= LARGE_K and not problem.rows.sparse


def seed_large(problem: Problem, search: str = "on") -> tuple[Array, Clusters | None]:
    """The starting centres, and their clusters unless there is a centre for each distinct row."""
    k = problem.n_clusters
    size = min(_ROWS_PER_CLUSTER * k, _MOST_CELLS // (problem.rows.n_columns + _ROW_CELLS))
    points = draw_points(problem, max(size, _FEWEST_PER_CLUSTER * k), uniform=search == "quick")
    if len(points.weights) <= k:
        return problem.sample(k, uniform=True).values.astype(float), None
    return seed_in_levels(points, k, _EFFORTS[search].rows_per_seed, problem.rows.n_jobs)


def fit_large(problem: Problem, settings: KMeansSettings) -> KMeansResult:
    """Cluster the problem's rows from the default seeding."""
    seeds, start, exact = _search(problem, settings.search)
    affordable = int(_FINISH_COST / lookup_cost(problem.rows.n_columns, len(start)))
    if settings.search == "quick":
        affordable = 0
    elif not settings.tol:
        affordable = settings.max_iter
    elif not exact:
        affordable = max(affordable, _FEWEST_ITERATIONS)
    plain = replace(settings, search="off", max_iter=min(affordable, settings.max_iter))
    return as_result(problem, finish(problem, start, plain, math.inf), seeds)


def _search(problem: Problem, search: str) -> tuple[Array, Array, bool]:
    """The seeds, the centres found, and whether they were found on every distinct row."""
    (seeds, clusters), effort = seed_large(problem, search), _EFFORTS[search]
    if clusters is None:
        return seeds, seeds, True
    seeds, points = seeds.astype(problem.rows.dtype), clusters.points
    local = LocalSearch(clusters, effort.list_length)
    del clusters  # The search replaces them, and they hold a copy of the centres.
    local.settle(effort.passes)
    if effort.breaths:
        local.breathe(_schedule(points.values.shape, local.lists.shape, effort.breaths))
    return seeds, points.as_rows(local.clusters.tally.means), points.exact


def _schedule(points: Shape, lists: Shape, n_breaths: int) -> Schedule:
    """More work where passes are cheap, and fewer breaths where new lists cost more than they."""
    (n_rows, n_columns), (n_clusters, length) = points, lists
    cost = n_rows * (length * n_columns + _ROW_COST)
    factor = min(max(math.sqrt(_USUAL_PASS / cost), 1), _MOST_FACTOR)
    thrift = min(math.sqrt(_PASSES_PER_BREATH * cost / listing_cost(n_clusters, n_columns)), 1)
    count = max(round(n_breaths * factor * thrift), _FEWEST_BREATHS)
    depths = np.geomspace(_FIRST_DEPTH, _LAST_DEPTH, count)
    return Schedule(depths, round(2 * factor), round(factor), round(3 * factor**2))
