"""HDBSCAN from the full matrix of mutual reachability, splitting from the top down."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from tests.naive.neighbors import squared_distances


def mutual_reachability(X, weights, min_samples, alpha=1.0):
    """The diagonal holds the core distances."""
    distances = np.sqrt(squared_distances(X, X))
    order = distances.argsort(axis=1)
    last = (weights[order].cumsum(axis=1) >= min_samples).argmax(axis=1)
    cores = np.sort(distances, axis=1)[np.arange(len(X)), last]
    return np.maximum(distances / alpha, np.maximum.outer(cores, cores))


def prim(graph):
    """The sorted weights of a minimum spanning tree's edges."""
    outside, nearest, levels = np.arange(len(graph)) > 0, graph[0], []
    while outside.any():
        at = np.where(outside, nearest, np.inf).argmin()
        levels.append(nearest[at])
        outside[at], nearest = False, np.minimum(nearest, graph[at])
    return np.sort(levels)


def hdbscan(X, weights, min_cluster_size, min_samples, leaves=False):
    """Labels in no special order, with -1 for noise."""
    graph = mutual_reachability(X, weights, min_samples)
    levels = np.unique(np.append(prim(graph), graph.diagonal()))[::-1]

    def parts_below(members, level):
        members = members[graph[members, members] < level]
        count, sets = connected_components(graph[np.ix_(members, members)] < level)
        parts = (members[sets == number] for number in range(count))
        return [part for part in parts if weights[part].sum() >= min_cluster_size]

    def best(cluster, birth):
        """The greatest total stability within a cluster, and the clusters that give it."""
        members, stability, parts = cluster, 0.0, []
        for level in levels[levels < birth]:
            parts = parts_below(members, level)
            staying = parts[0] if len(parts) == 1 else members[:0]
            if len(leaving := np.setdiff1d(members, staying)):
                stability += weights[leaving].sum() * (1 / level - 1 / birth) if level else np.inf
            if len(parts) != 1:
                break
            members = staying
        below = [best(part, level) for part in parts]
        total = sum(score for score, _ in below)
        if birth == np.inf or total > stability or (leaves and parts):
            return total, [found for _, chosen in below for found in chosen]
        return stability, [cluster]

    labels = np.full(len(X), -1)
    for number, members in enumerate(best(np.arange(len(X)), np.inf)[1]):
        labels[members] = number
    return labels
