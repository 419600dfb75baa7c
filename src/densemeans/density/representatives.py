"""A point to stand for each cluster: the weighted mean of its points, or the most central one."""

import numpy as np

from densemeans.engine.rows import Array
from densemeans.neighbors.balls import ball_sums
from densemeans.neighbors.pairs import tile_points


def centroids(values: Array, weights: Array, labels: Array) -> Array:
    """Each cluster's weighted mean. The label -1 is noise."""
    means = [np.average(values[at], axis=0, weights=weights[at]) for at in _members(labels)]
    return np.reshape(means, (-1, values.shape[1]))


def medoids(values: Array, weights: Array, labels: Array, n_jobs: int | None) -> Array:
    """Each cluster's point of least weighted distance to the others. It compares all pairs."""
    central = []
    for at in _members(labels):
        offsets = values[at] - values[at[0]]
        offsets /= np.abs(offsets).max() or 1.0  # Keeps the squares in range.
        sums = ball_sums(tile_points(offsets, weights[at]), np.array([np.inf]), n_jobs)[1]
        central.append(at[sums[0].argmin()])
    return values[central]


def _members(labels: Array) -> list[Array]:
    return np.split(labels.argsort(kind="stable"), np.bincount(labels + 1).cumsum())[1:-1]
