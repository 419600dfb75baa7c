"""Forgy's seeding: rows drawn at random."""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.seeding.methods import Seeding

# Draws come from a uniform sample, large enough that restarts seldom share a row.
_ROWS_PER_CENTER, _FEWEST_ROWS = 4, 2048


def random_rows(problem: Problem, rng: np.random.Generator) -> Array:
    """Draw distinct rows in proportion to their weights."""
    sample = problem.sample(max(_ROWS_PER_CENTER * problem.n_clusters, _FEWEST_ROWS), uniform=True)
    waits = rng.exponential(size=len(sample.weights)) / sample.weights
    return sample.values[waits.argsort()[: problem.n_clusters]].astype(np.float64)


SEEDING = Seeding(random_rows, "Forgy 1965", restarts=10)
