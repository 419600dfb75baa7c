"""Max-distance-product seeding (Xiong, Chen and Zhang 2011, section 3)."""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.seeding import max_min
from densemeans.seeding.dense_set import spread_dense_rows
from densemeans.seeding.methods import Seeding


def max_product(
    problem: Problem, eps: float | None = None, min_samples: int | None = None, exact: bool = False
) -> Array:
    """Pick dense rows, each with the largest product of distances to those before it."""
    return spread_dense_rows(problem, 0.0, _add_logarithm, eps, min_samples, exact)


def _add_logarithm(scores: Array, squares: Array) -> Array:
    # The product itself overflows after a few centres.
    return scores + np.log(np.maximum(squares, np.finfo(float).tiny))


SEEDING = Seeding(max_product, max_min.SEEDING.reference)
