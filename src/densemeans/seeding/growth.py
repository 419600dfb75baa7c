"""What the global methods share: start from the mean, add a centre, run Lloyd's loop, repeat."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from densemeans.engine.once import once
from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array
from densemeans.geometry.distances import own_squares
from densemeans.kmeans.lloyd import Solution, Stop, lloyd
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.pairs import TiledPoints
from densemeans.seeding.gains import gains
from densemeans.seeding.pool import LEAST_PER_CLUSTER, Limits, Pool, round_scores, seed_from_pool

# Column-by-column distances in all the sweeps of one seeding: several seconds' worth.
_SWEEPS_COST = 2e11
# Forced, a method may take this many times its usual limit of rows, or 900 times as long.
FORCED_FACTOR = 30


class Growth:
    """A pool, and the solution so far."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.n_jobs = pool, pool.problem.rows.n_jobs
        self.space = pool.problem.space(pool.sample.values, pool.sample)
        self.solution = lloyd(self.space, pool.sample.values[:1], Stop())

    @once
    def arranged(self) -> tuple[TiledPoints, Array]:
        """The pool's points as sweeps want them, and each row's place among them."""
        return self.pool.arranged(self.pool.points)

    def distances(self) -> Array:
        """The squared distance from each arranged point to its centre."""
        labels, centers = self.solution.rows.collect("labels"), self.solution.centers
        squares = own_squares(self.pool.sample.values, labels, centers, self.pool.problem.box.scale)
        distances = np.empty(len(squares))
        distances[self.arranged[1]] = squares
        return distances

    def most_gainful(self, candidates: TiledPoints, distances: Array) -> Array:
        """Of a candidate for each arranged point, the one that would lower J most as a centre."""
        tiled, places = self.arranged
        scores = round_scores(gains(candidates, tiled, distances, self.n_jobs)[places])
        return places[scores.argmax()]

    def with_center(self, center: Array) -> Solution:
        """Lloyd's result from the present centres and one more."""
        return lloyd(self.space, np.vstack([self.solution.centers, center]), Stop())


def grow(
    problem: Problem, limits: Limits, exact: bool, propose: Callable[[Growth], Array]
) -> Array:
    """The centres after ``propose`` has named a new one k - 1 times."""
    return seed_from_pool(problem, limits, exact, partial(_grown, propose=propose))


def _grown(pool: Pool, propose: Callable[[Growth], Array]) -> Array:
    growth, k = Growth(pool), pool.problem.n_clusters
    for done in range(1, k):
        announce("Seeding", done, k)
        with listening(None):
            growth.solution = growth.with_center(propose(growth))
    return growth.solution.centers


def sweep_limits(problem: Problem, sweeps: int) -> Limits:
    """The limits of a method that sweeps all pairs ``sweeps`` times for each centre."""
    cost = sweeps * problem.n_clusters * (problem.rows.n_columns + 4)
    most = int(math.sqrt(_SWEEPS_COST / cost))
    # Many centres let a sweep skip most tiles, so the limit stretches before the method refuses.
    stretched = min(max(most, LEAST_PER_CLUSTER * problem.n_clusters), 3 * most)
    return Limits(stretched, 4096, FORCED_FACTOR * most)
