"""The rows that a published seeding chooses from: all distinct rows, or a coreset of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from densemeans.engine.once import once
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, frozen
from densemeans.errors import Argument, InputError
from densemeans.geometry.samples import Sample, round_bits
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.pairs import TiledPoints, squares_from, tile_points
from densemeans.neighbors.partition import kd_partition

# A coreset has this many rows per cluster if the method can afford them, and never under the least.
_ROWS_PER_CLUSTER, LEAST_PER_CLUSTER = 100, 4
# Up to this many columns a method's limit holds in full. Beyond, it falls so as to keep the time.
_USUAL_COLUMNS = 64


class Limits(NamedTuple):
    """In distinct rows: how far a method is exact, its coreset's size, and how far it is forced.

    The coreset is far smaller than the exact limit: once exactness is lost, more rows add little.
    """

    exact: int
    coreset: int
    forced: int

    def for_columns(self, n_columns: int) -> "Limits":
        """The limits of a method whose cost is rows² × columns."""
        return self._replace(exact=int(self.exact * min(_USUAL_COLUMNS / n_columns, 1) ** 0.5))


@dataclass(frozen=True)
class Pool:
    """Distinct rows in lexicographic order, so that the first of any tied rows is the smallest."""

    problem: Problem
    sample: Sample

    @once
    def copies(self) -> Array:
        """The weights as counts of rows. Where some are below 1, the least of them is one row."""
        weights = self.sample.weights
        return weights / max(min(weights.min(), 1.0), weights.max() * 1e-100)

    @once
    def origin(self) -> Array:
        """The least value of each column that lies far from 0, where subtracting it is exact."""
        low, high, _ = self.problem.box
        return np.where(high - low <= np.minimum(np.abs(low), np.abs(high)), low, 0.0)

    @once
    def points(self) -> Array:
        """The rows in units in which no square under- or overflows."""
        return self.to_points(self.sample.values)

    @once
    def tiled(self) -> TiledPoints:
        """The points, ready for distances."""
        return tile_points(self.points, self.copies)

    def to_points(self, values: Array) -> Array:
        """Values in the units of ``points``."""
        return (values - self.origin) * self.problem.box.scale

    def to_values(self, points: Array) -> Array:
        """Points in the rows' own units."""
        return points / self.problem.box.scale + self.origin

    def arranged(self, points: Array) -> tuple[TiledPoints, Array]:
        """These points, tiled in the order that suits sweeps, and each row's place among them."""
        order, _ = kd_partition(points, full=True)  # Sweeps can then skip far pairs of tiles.
        return tile_points(points[order], self.copies[order]), order.argsort()

    def completed(self, centers: Array) -> Array:
        """These centres without repeats, and then the farthest rows until there are k."""
        first = {_key(center, self): at for at, center in reversed(list(enumerate(centers)))}
        centers = centers[sorted(first.values())]
        if (missing := self.problem.n_clusters - len(centers)) == 0:
            return centers
        scores = np.array(
            [-np.inf if _key(row, self) in first else np.inf for row in self.sample.values]
        )
        picks = spread_out(self.tiled, self.to_points(centers), missing, scores)
        return np.concatenate([centers, self.sample.values[picks]])


def _key(center: Array, pool: Pool) -> bytes:
    """Equal for centres that the rows' type cannot tell apart. Adding 0 turns -0.0 into 0.0."""
    return (center.astype(pool.sample.values.dtype) + 0).tobytes()


def seed_from_pool(
    problem: Problem, limits: Limits, exact: bool, choose: Callable[[Pool], Array]
) -> Array:
    """Run ``choose`` on a pool of more than k rows. With no more than k, they are the centres."""
    sample = _affordable_sample(problem, limits, exact)
    order = sample.values[:, 0].argsort()
    if not np.diff(sample.values[order, 0]).all():
        order = np.lexsort(sample.values.T[::-1])
    sample = Sample(frozen(sample.values[order]), frozen(sample.weights[order]), sample.exact)
    if len(order) <= problem.n_clusters:
        return sample.values.astype(np.float64)
    pool = Pool(problem, sample)
    return pool.completed(np.asarray(choose(pool), np.float64))


def _affordable_sample(problem: Problem, limits: Limits, exact: bool) -> Sample:
    k = problem.n_clusters
    most = max(limits.forced if exact else limits.exact, k)
    if (sample := problem.sample(most)).exact:
        return sample
    if exact:
        raise InputError(
            f"this seeding is too costly to be exact on over {most:,} distinct rows; leave out ",
            Argument("exact", True),
            " to run it on a coreset, or use the 'density' seeding",
        )
    if most < LEAST_PER_CLUSTER * k:
        raise InputError(
            f"this seeding is too slow for {k:,} clusters of over {most:,} distinct rows; "
            "use the 'density' seeding, or ask for fewer clusters"
        )
    return problem.sample(min(max(limits.coreset, _ROWS_PER_CLUSTER * k), most))


def round_scores(scores: Array) -> Array:
    """Scores without their last bits, so that those which differ only by rounding are tied."""
    return round_bits(scores, 36)


def spread_out(
    tiled: TiledPoints,
    chosen: Array,
    count: int,
    scores: Array,
    combine: Callable[[Array, Array], Array] = np.minimum,
) -> list[int]:
    """After the ``chosen`` points, pick ``count`` more, each the point with the highest score.

    Each choice changes the scores to ``combine(scores, squared distances to it)``. A point whose
    score is -inf is never picked.
    """
    for point in chosen:
        scores = combine(scores, squares_from(tiled, point))
    picks = []
    for done in range(count):
        announce("Seeding", done, count)
        best = scores.max()
        picks.append(int((scores >= best - abs(best) * 2.0**-44).argmax()))
        scores[picks[-1]] = -np.inf
        scores = combine(scores, squares_from(tiled, tiled.points[picks[-1]]))
    return picks
