"""The graph of nearest neighbours, weighted so that a cut's weight goes with the density on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.neighbors.exact import nearest_neighbors
from densemeans.neighbors.tangents import alignments

# Fewer neighbours let chance break a thin curve; more reach across to the next group.
_MOST, _FEWEST, _FEWEST_EVEN = 20, 6, 4
# In one column, no group lies beside another.
_MOST_ON_A_LINE = 80
# Among random points, the radii of neighbours differ by at least this, in the volume's logarithm.
# Even spacing is credited down to this share of that.
_RANDOM, _EVENEST = 0.47, 0.35
# Room for a resample to find its own neighbours among those of all points.
_SPARE = 1.3


class Edges(NamedTuple):
    """Compressed rows: point i has the edges from ``starts[i]`` to ``starts[i + 1]``."""

    starts: Array
    ends: Array
    weights: Array
    lengths: Array


@dataclass(frozen=True)
class NeighborGraph:
    """Each point's nearest others, and the symmetric edges to ``count`` of them.

    ``thinness`` is one over the dimension in which the points round each one seem to lie.
    ``scatter`` is how much the density varies from point to point: 1 among random points, and less
    among evenly spaced ones, where fewer neighbours and shallower valleys are enough.
    """

    points: Array
    indices: Array
    distances: Array
    count: int
    edges: Edges
    thinness: Array
    scatter: float

    def __len__(self) -> int:
        return len(self.indices)

    def among(self, kept: Array) -> "NeighborGraph":
        """The graph of most of the points, given as a mask."""
        indices, distances = self.indices[kept], self.distances[kept]
        first = np.argsort(~kept[indices], axis=1, kind="stable")[:, : self.count]
        indices = np.take_along_axis(indices, first, axis=1)
        # A point with too few neighbours left takes itself in their place, which makes no edge.
        numbers = np.where(
            kept[indices], kept.cumsum()[indices] - 1, np.arange(len(first))[:, None]
        )
        distances = np.take_along_axis(distances, first, axis=1)
        # Leaving points out at random makes even spacing less so.
        scatter = float(np.sqrt(1 - kept.mean() * (1 - self.scatter**2)))
        thinness = self.thinness[kept]
        return _weighted(self.points[kept], numbers, distances, self.count, thinness, scatter)


def neighbor_graph(points: Array, n_jobs: int | None = None) -> NeighborGraph:
    """The graph of two or more points."""
    most = _MOST_ON_A_LINE if points.shape[1] == 1 else _MOST
    count = np.sqrt(len(points)) * (2 if points.shape[1] == 1 else 0.8)
    count = min(int(np.clip(count, _FEWEST, most)), len(points) - 1)
    wanted = min(int(count * _SPARE) + 2, len(points))
    indices, distances = nearest_neighbors(points, points, wanted, n_jobs)
    indices, distances = indices[:, 1:], distances[:, 1:]
    # Lengths in a unit that keeps their powers in range, and copies a little apart.
    unit = 1e-3 * (np.median(distances[:, count - 1]) or distances.max() or 1.0)
    distances = np.clip(distances / unit, 1, 1e50)
    scatter = _scatter(indices, distances)
    count = min(max(round(count * scatter), _FEWEST_EVEN), count)
    return _weighted(points, indices, distances, count, _thinness(distances[:, :count]), scatter)


def _scatter(indices: Array, distances: Array) -> float:
    if distances.shape[1] < 10:
        return 1.0
    logs = np.log(np.square(distances[:, :3]).mean(axis=1)) / 2
    usual = _RANDOM * _thinness(distances[:, :10]).mean()
    differences = np.median(abs(logs - logs[indices[:, 5]]))
    return float(np.clip(differences / usual, _EVENEST, 1)) if usual else 1.0


def _thinness(lengths: Array) -> Array:
    """After Levina and Bickel 2004, less the two nearest, which rounding puts too near."""
    count = lengths.shape[1]
    ranks, skipped = np.log(count / np.arange(1, count + 1)), min(2, count - 1)
    logs = np.minimum(np.log(lengths[:, -1:] / lengths), 4)
    return np.clip(logs[:, skipped:].sum(axis=1) / max(ranks[skipped:].sum(), 0.1), 0, 1.5)


def _weighted(
    points: Array, indices: Array, distances: Array, count: int, thinness: Array, scatter: float
) -> NeighborGraph:
    """An edge weighs less the longer it is, the sparser its sparser end, and across a curve."""
    size, others, lengths = len(indices), indices[:, :count], distances[:, :count]
    radii = np.sqrt(np.square(lengths).mean(axis=1))
    own, theirs = radii[:, None], radii[others]
    weights = np.exp(np.maximum(-0.5 * lengths**2 / (own * theirs), -200))
    weights *= (1 - (np.arange(count) / count) ** 2) / np.maximum(own, theirs) ** 2
    weights *= alignments(points, others)
    weights[others == np.arange(size)[:, None]] = 0
    layout = others.ravel(), np.arange(size + 1) * count
    directed = csr_array((weights.ravel(), *layout), (size, size))
    both = (directed + directed.T).tocsr()
    starts, ends = both.indptr.astype(np.int64), both.indices.astype(np.int64)
    edges = Edges(starts, ends, both.data, _lengths(frozen(points), starts, ends))
    return NeighborGraph(points, indices, distances, count, edges, thinness, scatter)


@kernel
def _lengths(points: Array, starts: Array, ends: Array) -> Array:
    lengths = np.empty(len(ends))
    for i in range(len(points)):
        for edge in range(starts[i], starts[i + 1]):
            square = 0.0
            for j in range(points.shape[1]):
                square += (points[i, j] - points[ends[edge], j]) ** 2
            lengths[edge] = np.sqrt(square)
    return lengths
