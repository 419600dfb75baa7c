"""Dividing points that no valley parts, by a mixture of Gaussians that share their covariance.

Sharing it lets columns that vary within the groups count for little, as k-means cannot.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from densemeans.engine.rows import Array, ArrayRows
from densemeans.kmeans.problem import Problem
from densemeans.mixture.em import fit_mixture
from densemeans.seeding.starts import run_kmeans
from densemeans.selection.prototypes import Prototypes
from densemeans.selection.scene import Scene

_FITTED, _PER_CLUSTER, _JUDGED = 2000, 50, 1000
# The least variance within a group: this share of a coordinate's own, and this many times its
# grain. Otherwise a mixture would gain without end from parting a category's values.
_FLOOR, _GRAINS = 0.02, 3
_STEPS = 10
# A component has been swallowed if it has this many times fewer points than any at the start.
_UNEVEN = 10
# Segments are judged by whether each point shares one with the nearest tenth of the points.
_NEAR = 10
#: What modularity charges for large groups. At 1 it would prefer slices to a whole group.
RESOLUTION = 0.5


def segments(scene: Scene, count: int, kept: Array | slice = slice(None)) -> Prototypes:
    """The mixture of ``count`` components, as centres in the space that makes them round."""
    points = scene.points[kept][: max(_FITTED, _PER_CLUSTER * count)]
    rows, variances = ArrayRows(points, None, scene.n_jobs), points.var(axis=0)
    start = run_kmeans(Problem(rows, count))
    floor = _GRAINS * scene.grain + _FLOOR * variances + 1e-9 * (variances.max() or 1.0)
    mixture = fit_mixture(rows, start.labels, "tied", floor, _STEPS, 0.0)
    root = np.linalg.cholesky(mixture.covariances)
    whitening = solve_triangular(root, np.eye(len(root)), lower=True).T
    # One more coordinate, which is 0 for every row, puts a rare component that much farther off.
    rarity = np.sqrt(-2 * np.log(mixture.weights.clip(1e-300) / mixture.weights.max()))
    projection = replace(scene.projection, whitening=np.pad(whitening, [(0, 0), (0, 1)]))
    centers = np.column_stack([np.einsum("ij,jk->ik", mixture.means, whitening), rarity])
    owners = np.arange(len(centers), dtype=np.int32)
    model = Prototypes(projection, centers, owners)
    sizes = np.bincount(model.of_values(scene.values[kept][: len(points)]), minlength=len(owners))
    if (sizes * _UNEVEN >= start.sizes.min()).all() and len(owners) == len(start.sizes):
        return model
    # One component has swallowed another, as where a count is too high for the groups.
    return Prototypes(scene.projection, start.means, np.arange(len(start.sizes), dtype=np.int32))


def ranked_segments(scene: Scene, counts: range) -> list[Prototypes]:
    """Segments for each count, best first."""
    points, values = scene.spread[:_JUDGED], scene.values[:_JUDGED]
    squares = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    near = max(len(points) // _NEAR, 1)
    close = squares <= np.partition(squares, near - 1, axis=1)[:, near - 1, None]
    first, second = np.nonzero(close)
    found = [without_lone(segments(scene, count), scene, counts.start) for count in counts]
    return sorted(found, key=lambda model: -modularity(model.of_values(values), first, second))


def without_lone(model: Prototypes, scene: Scene, least: int) -> Prototypes:
    """Drop the centres of single points, which are outliers and would give their rows away."""
    shared = np.bincount(model.of_values(scene.values), minlength=len(model.owners)) > 1
    if shared.sum() < least:
        return model
    return Prototypes(model.projection, model.centers[shared], model.owners[: shared.sum()])


def modularity(labels: Array, first: Array, second: Array, resolution: float = RESOLUTION) -> float:
    """The share of these pairs within one group, less a charge for what chance would give."""
    chance = np.square(np.bincount(labels) / len(labels)).sum()
    return float((labels[first] == labels[second]).mean() - resolution * chance)
