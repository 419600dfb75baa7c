"""OICM seeding (Liu, Kang, Hou, Wang and Liu, section 2.1): dense, loosely coupled rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.balls import ball_sums
from densemeans.neighbors.pairs import TiledPoints
from densemeans.seeding.coupling import loosely_coupled
from densemeans.seeding.methods import Seeding
from densemeans.seeding.pool import Limits, seed_from_pool

_LIMITS = Limits(exact=50_000, coreset=8192, forced=2_000_000)


def oicm(problem: Problem, exact: bool = False) -> Array:
    """Try rows by falling density: the inverse of the mean distance within their neighbourhood."""
    limits = _LIMITS.for_columns(problem.rows.n_columns)
    return seed_from_pool(problem, limits, exact, partial(loosely_coupled, ranking=_densities))


def _densities(tiled: TiledPoints, radii: Array, n_jobs: int | None) -> Iterator[Array]:
    masses, sums = ball_sums(tiled, radii, n_jobs)
    # An isolated row has infinite density, and ranks first: the paper's liver result needs that.
    with np.errstate(divide="ignore", over="ignore"):
        return iter(masses / sums)


SEEDING = Seeding(oicm, "Liu, Kang, Hou, Wang and Liu, Jilin University")
