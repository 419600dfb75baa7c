"""A fit with large k: seed in two levels, search in local passes, and label all rows exactly."""

import math
from dataclasses import replace
from typing import NamedTuple

from densemeans.kmeans.fit import KMeansResult, KMeansSettings, as_result, finish
from densemeans.kmeans.large.levels import seed_in_levels
from densemeans.kmeans.large.points import draw_points
from densemeans.kmeans.large.search import LocalSearch
from densemeans.kmeans.problem import Problem

LARGE_K = 1000
_MOST_CELLS, _ROW_CELLS, _FEWEST_PER_CLUSTER = 2**27, 24, 32


class Effort(NamedTuple):
    """How much work a value of ``search`` stands for."""

    rows_per_cluster: int
    rows_per_seed: int
    list_length: int
    passes: int
    breaths: int
    iterations: int


EFFORTS = {
    "quick": Effort(64, 4, 64, 2, 0, 0),
    "on": Effort(256, 16, 127, 3, 6, 0),
}


def is_large(problem: Problem) -> bool:
    """Whether the problem is one for `fit_large`."""
    return problem.n_clusters >= LARGE_K and not problem.rows.sparse


def fit_large(problem: Problem, settings: KMeansSettings) -> KMeansResult:
    """Cluster the problem's rows."""
    k, effort = problem.n_clusters, EFFORTS[settings.search]
    size = min(effort.rows_per_cluster * k, _MOST_CELLS // (problem.rows.n_columns + _ROW_CELLS))
    points = draw_points(problem, max(size, _FEWEST_PER_CLUSTER * k), settings.search == "quick")
    seeds, clusters = seed_in_levels(points, k, effort.rows_per_seed, problem.rows.n_jobs)
    search = LocalSearch(clusters, effort.list_length)
    search.settle(effort.passes)
    if effort.breaths:
        search.breathe(effort.breaths)
    start = points.as_rows(search.clusters.tally.means)
    solution = finish(
        problem, start, replace(settings, search="off", max_iter=effort.iterations), math.inf
    )
    return as_result(problem, solution, points.as_rows(seeds))
