"""What max-min and max-product share: centres come from the rows with many neighbours."""

from collections.abc import Callable

import numpy as np

from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.balls import ball_sums, radii_holding
from densemeans.neighbors.pairs import ROUNDING, tile_points
from densemeans.seeding.pool import Limits, Pool, round_scores, seed_from_pool, spread_out

_LIMITS = Limits(exact=50_000, coreset=8192, forced=2_000_000)
# A dense row has a tenth of an average cluster around it, and at least DBSCAN's classic four rows.
_CLUSTER_PARTS, _FEWEST_ROWS = 10, 4


def spread_dense_rows(
    problem: Problem,
    start: float,
    combine: Callable[[Array, Array], Array],
    eps: float | None,
    min_samples: int | None,
    exact: bool,
) -> Array:
    """The densest row, and then dense rows by a score that ``combine`` builds up from ``start``."""

    def choose(pool: Pool) -> Array:
        dense, densest = _dense_rows(pool, eps, min_samples)
        tiled = tile_points(pool.points[dense], pool.copies[dense])
        scores = np.full(len(dense), start)
        scores[densest] = -np.inf
        more = spread_out(tiled, tiled.points[[densest]], problem.n_clusters - 1, scores, combine)
        return pool.sample.values[dense[[densest, *more]]]

    return seed_from_pool(problem, _LIMITS.for_columns(problem.rows.n_columns), exact, choose)


def _dense_rows(pool: Pool, eps: float | None, min_samples: int | None) -> tuple[Array, int]:
    """At least k rows, and the place of the densest among them."""
    k, n_jobs = pool.problem.n_clusters, pool.problem.rows.n_jobs
    tiled, places = pool.arranged(pool.points)
    least = min_samples or max(_FEWEST_ROWS, pool.copies.sum() // (_CLUSTER_PARTS * k))
    if eps is None:  # A row is not its own neighbour, hence one more.
        radius = np.average(radii_holding(tiled, least + 1.0, n_jobs)[places], weights=pool.copies)
    else:
        radius = float(eps) * pool.problem.box.scale
    counts = round_scores(ball_sums(tiled, np.array([radius]), n_jobs)[0][0, places])
    dense = np.flatnonzero(counts >= min(least * (1 - ROUNDING), np.sort(counts)[-k]))
    return dense, int(counts[dense].argmax())
