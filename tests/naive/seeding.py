"""The published seedings from their formulas, on full distance matrices and without weights."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from tests.naive.kmeans import inertia, lloyd, squared_distances


def in_order(X):
    """Rows in lexicographic order, so that the first of tied rows is the smallest."""
    return X[np.lexsort(X.T[::-1])]


def first_best(scores):
    scores = np.asarray(scores)
    return int(np.isclose(scores, scores.max(), rtol=1e-11, atol=0).argmax())


def by_falling(scores):
    return np.argsort([-float(f"{score:.10g}") for score in scores], kind="stable")


def density(D, near):
    with np.errstate(divide="ignore"):
        return near.sum(1) / (D * near).sum(1)


def cohesion(D, near):
    ones = near.astype(float)
    shared = ones @ ones.T
    return (shared == near.sum(1)).sum(1) / (shared > 0).sum(1)


def unit_distances(X):
    """The distances after scaling each column to [0, 1], and their mean over all pairs."""
    Z = (X - X.min(0)) / np.where(np.ptp(X, axis=0), np.ptp(X, axis=0), 1)
    D = cdist(Z, Z)
    return D, D[np.triu_indices(len(X), 1)].mean()


def coupled(X, k, ranking):
    X = in_order(X)
    D, eps = unit_distances(X)

    def walk(radius, limit, apart):
        near, picks = radius >= D, []
        for x in by_falling(ranking(D, near)):
            couplings = [(near[x] & near[c]).sum() / (near[x] | near[c]).sum() for c in picks]
            if all(c < limit for c in couplings) and not (apart and near[x, picks].any()):
                picks.append(x)
        return picks[:k]

    if eps <= 2 / 3 and len(picks := walk(eps, eps, False)) == k:
        return X[picks]
    tries = [walk(0.8**t * eps, min(eps, 0.5), True) for t in range(1, 16)]
    if full := [picks for picks in tries if len(picks) == k]:
        return X[full[first_best([-inertia(X, X[picks]) for picks in full])]]
    picks = tries[-1]
    while len(picks) < k:
        picks.append(first_best(D[picks].min(0)))
    return X[picks]


def spread(X, k, combine, eps=None, min_samples=None):
    X = in_order(X)
    D = cdist(X, X)
    least = min_samples or max(4, len(X) // (10 * k))
    eps = np.sort(D)[:, min(least, len(X) - 1)].mean() if eps is None else eps
    counts = (eps >= D).sum(1)
    while len(np.unique(X[counts >= least], axis=0)) < k:
        least -= 1
    picks = [counts.argmax()]
    while len(picks) < k:
        picks.append(first_best(combine(D[picks], axis=0) * (counts >= least)))
    return X[picks]


def closest_pair(X, k):
    X = in_order(X)
    D, left, means = cdist(X, X) + np.diag(np.full(len(X), np.inf)), list(range(len(X))), []
    for _ in range(k):
        group = [left.pop(D[np.ix_(left, left)].min(1).argmin())]
        while left and len(group) < math.ceil(0.75 * len(X) / k):
            group.append(left.pop(D[np.ix_(group, left)].min(0).argmin()))
        means.append(X[group].mean(0))
    return np.array(means)


def grown(X, k, candidates):
    X = in_order(X)
    centers = X.mean(0, keepdims=True)
    while len(centers) < k:
        distances = squared_distances(X, centers).min(1)
        runs = [lloyd(X, np.vstack([centers, new])) for new in candidates(X, distances)]
        runs = [run[1] for run in runs if run]
        centers = runs[first_best([-inertia(X, run) for run in runs])]
    return centers


def largest_gain(X, distances):
    return [X[first_best(np.maximum(distances - squared_distances(X, X), 0).sum(1))]]


def lowest_mean(X, distances):
    def averaged(y):
        nearer = ((X - y) ** 2).sum(1) < distances * (1 - 1e-12)
        return X[nearer].mean(0) if nearer.any() else y

    means = np.array([averaged(x) for x in X])
    y = means[first_best(-np.minimum(distances, squared_distances(means, X)).sum(1))]
    while not np.array_equal(y, averaged(y)):
        y = averaged(y)
    return [y]


METHODS = {
    "oicm": lambda X, k: coupled(X, k, density),
    "cao": lambda X, k: coupled(X, k, cohesion),
    "max-min": lambda X, k, **options: spread(X, k, np.min, **options),
    "max-product": lambda X, k, **options: spread(X, k, np.prod, **options),
    "closest-pair": closest_pair,
    "global": lambda X, k: grown(X, k, lambda X, distances: X),
    "fast-global": lambda X, k: grown(X, k, largest_gain),
    "modified-global": lambda X, k: grown(X, k, lowest_mean),
}
