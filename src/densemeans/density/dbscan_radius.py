"""The distances at which rows become core, and the radius that their curve suggests."""

import numpy as np

from densemeans.engine.rows import Array, ArrayRows
from densemeans.neighbors.exact import nearest_neighbors

# The most neighbours held at once: 32 MB of indices and distances.
_HELD_NEIGHBORS = 2**21
# The curve ends at this quantile, or a single far row would move the knee to the very end.
_CURVE_END = 0.995


def knee_radius(radii: Array, n_columns: int) -> float:
    """A little more than the knee of the sorted core distances.

    The knee is the point farthest below the chord of their curve. At that radius chance gaps still
    break up a cluster of even density, so it is widened by one part in the number of columns, which
    makes the ball 2.25 to 2.72 times as large (1.5 times, for one column).
    """
    radii = np.sort(radii)[: int(_CURVE_END * len(radii)) + 1]
    sag = np.linspace(0, radii[-1] - radii[0], len(radii)) - (radii - radii[0])
    return float(radii[sag.argmax() if sag.max() > 0 else -1]) * (1 + 1 / max(n_columns, 2))


def core_distances(points: ArrayRows, queries: Array, min_samples: int) -> Array:
    """The least radius that holds the weight ``min_samples`` and another distinct row.

    Where all rows together weigh less, it is the radius that holds them all.
    """
    radii, pending = np.empty(len(queries)), np.arange(len(queries))
    count = max(min_samples, 2)
    while len(pending):
        count = min(count, points.n_rows)
        step = max(_HELD_NEIGHBORS // count, 1)
        for batch in np.split(pending, range(step, len(pending), step)):
            found = nearest_neighbors(points.values, queries[batch], count, points.n_jobs)
            short = (points.weights[found.indices].cumsum(axis=1) < min_samples).sum(axis=1)
            reached = found.distances[np.arange(len(batch)), short.clip(1, count - 1)]
            radii[batch] = np.where((short < count) | (count == points.n_rows), reached, np.nan)
        pending, count = np.flatnonzero(np.isnan(radii)), 4 * count
    return radii
