"""The rule that OICM and Cao share: take well-ranked rows whose neighbourhoods overlap little.

As printed, it can run out of rows, and it compares a ratio with the distance ε, so that with many
columns it accepts every row. In both cases it starts afresh at smaller radii, with a stricter test.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.geometry.codes import TILE
from densemeans.geometry.distances import cluster_errors, squared_distance
from densemeans.geometry.nearest import label_rows
from densemeans.neighbors.balls import BATCH, fill_ball_bits, shared_weight
from densemeans.neighbors.pairs import CALL_COST, ROUNDING, TiledPoints, mean_distance, tile_points
from densemeans.seeding.pool import Pool, round_scores, spread_out

# For each of the falling radii in turn, a score for every point: the highest is tried first.
Ranking = Callable[[TiledPoints, Array, int | None], Iterator[Array]]

# Above this ε, rows of one cluster pass the printed test. The paper's sets reach 0.64.
_WIDEST_PRINTED = 2 / 3
# The radii reach down to 3.5% of ε, which parts a grid of about 200 clusters.
_RADIUS_RATIO, _N_RADII, _MOST_COUPLING = 0.8, 15, 0.5


class _Test(NamedTuple):
    """A point passes if its coupling with each earlier pick is below ``limit``."""

    radius: float
    limit: float
    apart: bool  # Whether it must also lie outside their neighbourhoods.


def unit_box(values: Array) -> Array:
    """Each column scaled to [0, 1]. A constant one becomes 0."""
    shifted = values - values.min(axis=0).astype(np.float64)
    widths = shifted.max(axis=0)
    return shifted / np.where(widths > 0, widths, 1)


def loosely_coupled(pool: Pool, ranking: Ranking) -> Array:
    """The rows that the printed rule picks or, where that fails, the repaired one."""
    k, n_jobs, values = pool.problem.n_clusters, pool.problem.rows.n_jobs, pool.sample.values
    points = unit_box(values)
    tiled, places = pool.arranged(points)
    rows_at = places.argsort()
    epsilon = mean_distance(tiled, n_jobs)
    first = 0 if epsilon <= _WIDEST_PRINTED else 1
    radii = epsilon * _RADIUS_RATIO ** np.arange(first, _N_RADII + 1)
    complete = []
    for at, scores in enumerate(ranking(tiled, radii, n_jobs)):
        printed = first + at == 0
        order = places[(-round_scores(scores[places])).argsort(kind="stable")]
        limit = epsilon if printed else min(epsilon, _MOST_COUPLING)
        picks = rows_at[_accept(tiled, order, k, _Test(radii[at], limit, apart=not printed))]
        if len(picks) == k:
            if printed:
                return values[picks]
            complete.append(picks)
    if complete:
        return values[min(complete, key=lambda picks: _error(pool, picks))]
    scores = np.full(len(points), np.inf)
    scores[picks] = -np.inf
    more = spread_out(tile_points(points, pool.copies), points[picks], k - len(picks), scores)
    return values[[*picks, *more]]


def _error(pool: Pool, picks: Array) -> float:
    centers = pool.sample.values[picks].astype(np.float64)
    rows = label_rows(pool.sample.rows(pool.problem.rows.n_jobs), centers)
    return float(round_scores(cluster_errors(rows, centers, pool.problem.box.scale).sum()))


def _accept(tiled: TiledPoints, order: Array, k: int, test: _Test) -> Array:
    """Up to k points that pass the test, tried in order."""
    picks, masses, n_tiles = np.empty(k, np.int64), np.empty(k), len(tiled.tiles)
    kept = picks, masses, np.empty((k, n_tiles), np.uint32), np.zeros(n_tiles, np.uint32)
    n_batches = int(CALL_COST / (BATCH * len(order) * (tiled.points.shape[1] + 16))) + 1
    tried = found = 0
    while tried < len(order) and found < k:
        announce("Seeding", found, k)
        tried, found = _walk(tiled, order, test, kept, (tried, found), n_batches)
    return picks[:found]


@kernel
def _walk(
    tiled: TiledPoints, order: Array, test: _Test, kept: tuple, done: tuple, n_batches: int
) -> tuple[int, int]:
    (radius, limit, apart), (picks, masses, balls, covered), (tried, found) = test, kept, done
    points, weights = tiled.points, tiled.weights
    batch, members = np.zeros((BATCH, points.shape[1])), np.empty(BATCH, np.int64)
    theirs = np.empty((BATCH, len(covered)), np.uint32)
    touching = 4.1 * radius**2  # Balls more than two radii apart share nothing.
    for _ in range(n_batches):
        size = 0
        while size < BATCH and tried < len(order):
            i, tried = order[tried], tried + 1
            if not covered[i // TILE] >> i % TILE & 1:
                for j in range(points.shape[1]):
                    batch[size, j] = points[i, j]
                members[size], size = i, size + 1
        if size == 0:
            break
        fill_ball_bits(tiled, batch, radius, theirs)
        for at in range(size):
            i, ball = members[at], theirs[at]
            mass = shared_weight(weights, ball, ball)
            accepted = not covered[i // TILE] >> i % TILE & 1
            for c in range(found):
                if accepted and squared_distance(points, i, points, picks[c], 1.0) <= touching:
                    shared = shared_weight(weights, ball, balls[c])
                    accepted = shared < limit * (1 - ROUNDING) * (mass + masses[c] - shared)
            if accepted:
                picks[found], masses[found] = i, mass
                for t in range(len(ball)):
                    balls[found, t] = ball[t]
                    if apart:
                        covered[t] |= ball[t]
                found += 1
                if found == len(picks):
                    return tried, found
    return tried, found
