"""Keeping clusters' numbers when their rows are clustered anew."""

import numpy as np

from densemeans.engine.rows import Array


def keep_numbers(old: Array, new: Array, weights: Array, n_clusters: int) -> Array:
    """The labels ``new``, each cluster taking the ``old`` number with which it shares most weight.

    The greatest overlaps choose first, and the clusters left take the numbers left, in order.
    """
    pairs, places = np.unique(new.astype(np.int64) * n_clusters + old, return_inverse=True)
    numbers, free = [-1] * n_clusters, [True] * n_clusters
    for pair in pairs[(-np.bincount(places, weights)).argsort(kind="stable")].tolist():
        cluster, number = divmod(pair, n_clusters)
        if numbers[cluster] < 0 and free[number]:
            numbers[cluster], free[number] = number, False
    given = np.array(numbers, np.int32)
    given[given < 0] = np.flatnonzero(free)
    return given[new]
