"""HDBSCAN (Campello, Moulavi and Sander 2013): from rows to a hierarchy, and from that to labels.

The steps are `core_distances`, `spanning_tree`, `condensed_tree` and `cluster_selection`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from densemeans.density.cluster_selection import SelectionRule, select_clusters
from densemeans.density.condensed_tree import condense
from densemeans.density.dbscan import rank_sets
from densemeans.density.points import distinct_points
from densemeans.density.spanning_tree import SpanningTree, spanning_tree
from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.geometry.distances import cosine_distance
from densemeans.geometry.samples import round_bits
from densemeans.neighbors.exact import nearest_neighbors
from densemeans.neighbors.neighborhoods import enough


@dataclass(frozen=True)
class Hierarchy:
    """Distinct rows with their weights and spanning tree, and where each row stands among them.

    A row of no weight is no point itself. It has the nearest one, at a level above zero.
    """

    values: Array
    weights: Array
    tree: SpanningTree
    alpha: float
    row_points: Array
    row_levels: Array


@dataclass(frozen=True)
class FlatClusters:
    """Each point's cluster or -1, and its strength there; each cluster's weight and levels.

    Rows belong to a cluster up to its ``reach``, and with full strength up to its ``death``.
    """

    labels: Array
    strengths: Array
    sizes: Array
    reaches: Array
    deaths: Array


def build_hierarchy(
    rows: ArrayRows, min_samples: int, alpha: float = 1.0, cosine: bool = False
) -> Hierarchy:
    """The density hierarchy of the rows. With ``cosine``, they must have unit length."""
    points = distinct_points(rows)
    tree = spanning_tree(points, min_samples, alpha**0.5 if cosine else alpha)
    if cosine:  # Chords give the same tree, but other levels, and so other stabilities.
        tree = SpanningTree(tree.ends, cosine_distance(tree.levels), cosine_distance(tree.cores))
    of_row, levels = points.of_row, np.zeros(rows.n_rows)
    if (absent := of_row < 0).any():
        found = nearest_points(points.values, rows.values[absent], alpha, cosine, rows.n_jobs)
        of_row[absent], levels[absent] = found
    return Hierarchy(points.values, points.weights, tree, alpha, of_row, levels)


def nearest_points(
    values: Array, queries: Array, alpha: float, cosine: bool, n_jobs: int | None
) -> tuple[Array, Array]:
    """Each query's nearest point, and their distance as a level of the hierarchy."""
    indices, distances = nearest_neighbors(values, queries, 1, n_jobs)
    return indices[:, 0], (cosine_distance(distances) if cosine else distances)[:, 0] / alpha


def flat_clusters(hierarchy: Hierarchy, min_cluster_size: int, rule: SelectionRule) -> FlatClusters:
    """Condense the hierarchy and choose from it. Clusters are numbered by falling size."""
    tree = condense(hierarchy.tree, hierarchy.weights, min_cluster_size)
    owners = np.append(select_clusters(tree, hierarchy.weights, rule), -1)[tree.homes]
    reaches = tree.births.copy()
    if len(reaches) and owners[0] == len(reaches) - 1:
        # Every point is in the root at first, so it keeps only those that stay long enough.
        reaches[-1] = rule.epsilon or tree.deaths[-1]
        owners[tree.exits > reaches[-1]] = -1
    labels, chosen, sizes = _by_size(hierarchy, owners)
    deaths = tree.deaths[chosen]
    strengths = strength_at(tree.exits, labels, deaths)
    return FlatClusters(labels, strengths, sizes, reaches[chosen], deaths)


def labels_within(labels: Array, levels: Array, reaches: Array) -> Array:
    """The labels of rows whose levels are within their clusters' reach, and -1 for the others."""
    return np.where(levels <= np.append(reaches, 0)[labels], labels, -1)


def strength_at(levels: Array, labels: Array, deaths: Array) -> Array:
    """The density at each level, as a share of that at which its cluster dies; 0 for noise."""
    death = np.append(deaths, 0)[labels]
    return np.divide(death, levels, out=(labels >= 0).astype(float), where=levels > death)


def cut_labels(hierarchy: Hierarchy, level: float, min_cluster_size: int) -> Array:
    """Each row's cluster where the edges from ``level`` on are removed. This is DBSCAN*."""
    tree, n_points = hierarchy.tree, len(hierarchy.weights)
    ends = tree.ends[tree.levels < level]
    graph = coo_array((np.ones(len(ends), bool), tuple(ends.T)), (n_points, n_points))
    sets = connected_components(graph, directed=False)[1].astype(np.int64)
    large = np.bincount(sets, hierarchy.weights) >= enough(min_cluster_size)
    labels = _by_size(hierarchy, np.where(large[sets] & (tree.cores < level), sets, -1))[0]
    return np.where(hierarchy.row_levels < level, labels[hierarchy.row_points], -1)


def _by_size(hierarchy: Hierarchy, sets: Array) -> tuple[Array, Array, Array]:
    """Number sets of points as DBSCAN does. Give the labels, and each label's set and weight."""
    sizes = round_bits(np.bincount(sets + 1, hierarchy.weights)[1:], 40)
    numbers, used = np.full(len(sizes) + 1, -1), np.flatnonzero(sizes)
    numbers[used] = np.arange(len(used))
    ranks = rank_sets(frozen(hierarchy.values), np.arange(len(sets)), numbers[sets], len(used))
    used = used[np.lexsort((ranks[:-1], -sizes[used]))]
    numbers[used] = np.arange(len(used))
    return numbers[sets], used, sizes[used]
