"""Max-min-distance seeding among dense rows (Xiong, Chen and Zhang 2011, section 2)."""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.seeding.dense_set import spread_dense_rows
from densemeans.seeding.methods import Seeding


def max_min(
    problem: Problem, eps: float | None = None, min_samples: int | None = None, exact: bool = False
) -> Array:
    """Pick dense rows, each as far as possible from the nearest of those before it."""
    return spread_dense_rows(problem, np.inf, np.minimum, eps, min_samples, exact)


SEEDING = Seeding(max_min, "Xiong, Chen and Zhang 2011, doi:10.3969/j.issn.1001-3695.2011.11.050")
