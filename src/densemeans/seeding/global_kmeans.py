"""Global k-means (Likas, Vlassis and Verbeek 2003)."""

import math

import numpy as np

from densemeans.engine.rows import Array
from densemeans.engine.threads import map_tasks
from densemeans.kmeans.lloyd import pass_cost
from densemeans.kmeans.problem import Problem
from densemeans.seeding.growth import FORCED_FACTOR, Growth, grow
from densemeans.seeding.methods import Seeding
from densemeans.seeding.pool import Limits, round_scores

# In the units of `pass_cost`, measured: the first passes of all runs that take several seconds,
# and what starting a run costs.
_BUDGET, _START_COST = 1.5e11, 5e5


def global_kmeans(problem: Problem, exact: bool = False) -> Array:
    """Run Lloyd's loop from every row as the new centre, and keep the best."""
    k = problem.n_clusters
    per_row, per_center = pass_cost(1, problem.rows.n_columns, k // 2), _BUDGET / max(k - 1, 1)
    # The n for which n runs, each of a start and n rows, use up one centre's share.
    most = int((math.sqrt(_START_COST**2 + 4 * per_row * per_center) - _START_COST) / (2 * per_row))
    return grow(problem, Limits(most, 1024, FORCED_FACTOR * most), exact, _best_row)


def _best_row(growth: Growth) -> Array:
    values = growth.pool.sample.values
    errors = map_tasks(lambda at: growth.with_center(values[at]).error, len(values), growth.n_jobs)
    return values[round_scores(np.array(errors)).argmin()]


SEEDING = Seeding(global_kmeans, "Likas, Vlassis and Verbeek 2003")
