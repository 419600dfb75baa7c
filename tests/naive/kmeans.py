"""K-means from its formulas, in plain NumPy."""

import numpy as np


def squared_distances(X, centers):
    return ((np.asarray(X, float)[:, None, :] - np.asarray(centers, float)[None]) ** 2).sum(axis=2)


def inertia(X, centers, weights=1):
    return (weights * squared_distances(X, centers).min(axis=1)).sum()


def lloyd(X, start, max_iter=300, weights=None):
    """Labels and centres, or None if a cluster empties on the way."""
    X, centers = np.asarray(X, float), np.array(start, float)
    weights = np.ones(len(X)) if weights is None else weights
    for done in range(max_iter + 1):
        labels = squared_distances(X, centers).argmin(axis=1)
        if not np.bincount(labels, weights, len(centers)).all():
            return None
        means = np.array(
            [np.average(X[labels == c], 0, weights[labels == c]) for c in range(len(centers))]
        )
        if done == max_iter or np.array_equal(means, centers):
            break
        centers = means
    return labels, centers
