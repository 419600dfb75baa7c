"""DBSCAN from the full matrix of distances."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from tests.naive.neighbors import squared_distances


def dbscan(X, eps, min_samples, weights):
    """The labels and the core rows. Ties go to the cluster whose least core row is least."""
    squares = squared_distances(X, X)
    near = squares <= eps * eps
    cores = np.flatnonzero((near @ weights >= min_samples) & (weights > 0))
    count, sets = connected_components(near[np.ix_(cores, cores)])
    ranked = sorted(range(count), key=lambda s: min(X[cores[sets == s]].tolist()))
    ranks = np.argsort(ranked)[sets] if count else sets
    labels = np.full(len(X), -1)
    for row in np.flatnonzero(near[:, cores].any(axis=1)):
        labels[row] = ranks[squares[row, cores] == squares[row, cores].min()].min()
    sizes = np.bincount(labels + 1, weights, count + 1)[1:]
    return np.append((-sizes).argsort(kind="stable").argsort(), -1)[labels], cores
