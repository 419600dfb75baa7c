"""Fast global k-means (Likas, Vlassis and Verbeek 2003)."""

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.seeding.growth import Growth, grow, sweep_limits
from densemeans.seeding.methods import Seeding


def fast_global(problem: Problem, exact: bool = False) -> Array:
    """Add the row x with the largest gain, Σ max(d² − |x − row|², 0), and run Lloyd's loop."""
    return grow(problem, sweep_limits(problem, 1), exact, _most_gainful_row)


def _most_gainful_row(growth: Growth) -> Array:
    tiled = growth.arranged[0]
    return growth.pool.to_values(tiled.points[growth.most_gainful(tiled, growth.distances())])


SEEDING = Seeding(fast_global, "Likas, Vlassis and Verbeek 2003")
