"""Greedy k-means++, with as many candidates per centre as scikit-learn tries."""

import math

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.greedy import spread_centers
from densemeans.kmeans.problem import Problem
from densemeans.seeding.methods import Seeding


def plus_plus(problem: Problem, rng: np.random.Generator) -> Array:
    """Draw candidates in proportion to w·d², and keep the best of each few."""
    sample, k = problem.sample(), problem.n_clusters
    quantizer = problem.space(sample.values, sample).quantizer
    return spread_centers(sample, quantizer, k, rng, 2 + int(math.log(k)), problem.rows.n_columns)


SEEDING = Seeding(plus_plus, "Arthur and Vassilvitskii 2007", restarts=1)
