"""K-means from its formulas, in plain NumPy."""

import numpy as np


def squared_distances(X, centers):
    return ((np.asarray(X, float)[:, None, :] - np.asarray(centers, float)[None]) ** 2).sum(axis=2)


def inertia(X, centers, weights=1):
    return (weights * squared_distances(X, centers).min(axis=1)).sum()


def lloyd(X, start, max_iter=300, weights=None):
    """Labels and centres, or None where the row for an empty cluster is not the only choice."""
    X, centers = np.asarray(X, float), np.array(start, float)
    weights, k = np.ones(len(X)) if weights is None else weights, len(centers)
    for done in range(max_iter + 1):
        distances = squared_distances(X, centers)
        labels = distances.argmin(axis=1)
        members, costs = labels.copy(), weights * distances.min(axis=1)
        for empty in np.flatnonzero(np.bincount(labels, weights, k) == 0):
            if done == max_iter or (costs == costs.max()).sum() > 1:
                return None
            members[costs.argmax()], costs[costs.argmax()] = empty, 0
        if not np.bincount(members, weights, k).all():
            return None
        means = np.array([np.average(X[members == c], 0, weights[members == c]) for c in range(k)])
        if done == max_iter or np.array_equal(means, centers):
            break
        centers = means
    return labels, centers
