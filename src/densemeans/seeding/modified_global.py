"""Modified global k-means (Bagirov 2008)."""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.pairs import ROUNDING, squares_from, tile_points
from densemeans.seeding.gains import captured_means
from densemeans.seeding.growth import Growth, grow, sweep_limits
from densemeans.seeding.methods import Seeding

# Each averaging lowers f, so the set cannot cycle; this only guards against rounding.
_MOST_ROUNDS = 1000


def modified_global(problem: Problem, exact: bool = False) -> Array:
    """Add a local minimum of f(y) = Σ min(d², |y − row|²), and run Lloyd's loop."""
    return grow(problem, sweep_limits(problem, 3), exact, _settled_mean)


def _settled_mean(growth: Growth) -> Array:
    tiled = growth.arranged[0]
    # A row that is as near to its centre stays there.
    distances = growth.distances() * (1 - ROUNDING)
    points, weights = tiled.points[: len(distances)], tiled.weights[: len(distances)]
    means = captured_means(tiled, distances, growth.n_jobs)
    center = means[growth.most_gainful(tile_points(means, weights), distances)]  # The lowest f.
    captured = np.zeros(len(distances), bool)
    for _ in range(_MOST_ROUNDS):
        before, captured = captured, squares_from(tiled, center) < distances
        if not captured.any() or np.array_equal(before, captured):
            break
        center = np.average(points[captured], 0, weights[captured])
    return growth.pool.to_values(center)


SEEDING = Seeding(modified_global, "Bagirov 2008")
