"""DBSCAN (Ester, Kriegel, Sander and Xu 1996), in linear memory and free of the rows' order."""

from dataclasses import dataclass

import numpy as np

from densemeans.density.dbscan_cores import border_keys, count_neighbors
from densemeans.density.dbscan_links import link_cores
from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.geometry.samples import round_bits
from densemeans.geometry.survey import bounding_box
from densemeans.neighbors.exact import ABSENT, nearest_keys
from densemeans.neighbors.tree import Frame, build_tree, frame_around


@dataclass(frozen=True)
class DensityClusters:
    """Each row's cluster or -1, the core rows' numbers, each cluster's weight, and the radius."""

    labels: Array
    cores: Array
    sizes: Array
    eps: float


class DensityIndex:
    """Rows in a tree, to be clustered at any radius. Rows of zero weight only receive a label."""

    def __init__(self, rows: ArrayRows, min_samples: int) -> None:
        self.rows, self.min_samples = rows, min_samples
        self.values = frozen(rows.values, np.float64)
        self.frame = frame_around(self.values, self.values, rows.n_jobs)
        self.tree = build_tree(self.values, self.frame, rows.n_jobs)

    def clusters(self, eps: float) -> DensityClusters:
        tree, weights, n_jobs = self.tree, self.rows.weights, self.rows.n_jobs
        announce("Finding core rows", 0, 3)
        limit = _squared(eps, self.frame)
        counts = count_neighbors(tree, weights, limit, self.min_samples, n_jobs)

        announce("Linking core rows", 1, 3)
        sets, n_sets = link_cores(tree, counts.core, limit, n_jobs)
        ranks = rank_sets(self.values, tree.order, sets, n_sets)

        announce("Placing border rows", 2, 3)
        keys = ranks[sets]
        labels = border_keys(tree, counts, keys, limit, n_jobs)
        is_core, sizes = _settle(labels, tree.order, keys, weights, n_sets)
        # Rounding hides the order in which fractional weights were added.
        sizes = round_bits(sizes, 32)
        by_size = (-sizes).argsort(kind="stable")
        labels = _inverse(by_size, -1)[labels]
        return DensityClusters(labels, is_core.nonzero()[0], sizes[by_size], eps)


def nearest_core_labels(rows: ArrayRows, cores: Array, labels: Array, eps: float) -> Array:
    """The label of each row's nearest core row within ``eps``, or -1: the rule for border rows."""
    if not len(cores):
        bounding_box(rows)  # Cells must be finite all the same.
        return np.full(rows.n_rows, -1)
    cores, n_jobs = frozen(cores, np.float64), rows.n_jobs
    frame = frame_around(rows.values, cores, n_jobs)
    tree, queries = build_tree(cores, frame, n_jobs), build_tree(rows.values, frame, n_jobs)
    names, sets = np.unique(labels, return_inverse=True)
    sets = sets[tree.order]
    ranks = rank_sets(cores, tree.order, sets, len(names))
    wanted = np.ones(rows.n_rows, bool)
    found = nearest_keys(tree, ranks[sets], queries, wanted, 1, _squared(eps, frame), n_jobs)[0]
    return np.append(names[ranks[:-1].argsort()], -1)[np.minimum(found[:, 0], len(names))]


def _squared(eps: float, frame: Frame) -> float:
    return (eps * frame.scale) * (eps * frame.scale)


def _inverse(order: Array, last: int) -> Array:
    """The inverse of a permutation, followed by the value that the index -1 is to give."""
    inverse = np.full(len(order) + 1, last)
    inverse[order] = np.arange(len(order))
    return inverse


def rank_sets(values: Array, order: Array, sets: Array, n_sets: int) -> Array:
    """Rank the sets by their least rows, compared column by column. Ranks settle every tie."""
    least = values[_least_rows(values, order, sets, n_sets)]
    by_first = least[:, 0].argsort()
    tied = (np.diff(least[by_first, 0]) == 0).any()
    return _inverse(np.lexsort(least.T[::-1]) if tied else by_first, ABSENT)


@kernel
def _least_rows(values: Array, order: Array, sets: Array, n_sets: int) -> Array:
    least = np.empty(n_sets, np.int64)
    for at in range(n_sets):
        least[at] = -1
    for at in range(len(order)):
        if sets[at] < 0:
            continue
        row, best, j = order[at], least[sets[at]], 0
        while best >= 0 and j + 1 < values.shape[1] and values[row, j] == values[best, j]:
            j += 1
        if best < 0 or values[row, j] < values[best, j]:
            least[sets[at]] = row
    return least


@kernel
def _settle(
    labels: Array, order: Array, keys: Array, weights: Array, n_sets: int
) -> tuple[Array, Array]:
    """Add core rows to the border rows' labels. Give which rows are core, and each set's weight."""
    is_core, sizes = np.zeros(len(order), np.bool_), np.zeros(n_sets)
    for at in range(len(order)):
        if keys[at] != ABSENT:
            labels[order[at]], is_core[order[at]] = keys[at], True
    for row in range(len(labels)):
        if labels[row] == ABSENT:
            labels[row] = -1
        else:
            sizes[labels[row]] += weights[row]
    return is_core, sizes
