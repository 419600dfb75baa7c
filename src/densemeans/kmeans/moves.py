"""The search's two moves: adding centres where error is large, and dropping those least needed."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array
from densemeans.geometry.distances import squared_distance
from densemeans.geometry.samples import Sample
from densemeans.kmeans.lloyd import Solution


@kernel
def draw_members(rows: Array, weights: Array, labels: Array, centers: Array, scale: float, targets: Array) -> Array:
    """For each cluster with a target of 0 or more, the row at which its running error passes it."""
    members = np.zeros(len(centers), np.int64)
    for i in range(len(rows)):
        label = np.uint32(labels[i])
        if targets[label] >= 0:
            targets[label] -= weights[i] * squared_distance(rows, i, centers, label, scale)
            members[label] = i
    return members


@kernel
def cheapest_merges(centers: Array, masses: Array, scale: float) -> tuple[Array, Array]:
    """Each cluster's best partner, and the rise in J if the two became one (Ward 1963)."""
    partners, costs = np.zeros(len(centers), np.int64), np.full(len(centers), np.inf)
    for a in range(len(centers)):
        for b in range(a):
            pull = masses[a] * (masses[b] / (masses[a] + masses[b]))
            cost = pull * squared_distance(centers, a, centers, b, scale)
            if cost < costs[a]:
                partners[a], costs[a] = b, cost
            if cost < costs[b]:
                partners[b], costs[b] = a, cost
    return partners, costs
