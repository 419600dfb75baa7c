"""Per-cluster sums that rows can join and leave without a trace of rounding.

Each sum is a pair of float64 values, the second holding what the first rounded away (Knuth's
two-sum). So a mean is, for all practical data, the correctly rounded one: it depends neither on
the order of the rows, nor on the blocks, nor on which rows passed through the cluster before.
"""

from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import convert, fma, load, load_part, splat, store
from densemeans.engine.rows import Array
from densemeans.engine.sparse import by_storage, cell, cell_span


class ClusterSums(NamedTuple):
    """For each cluster: the weighted sum of each column, then the weight; and the row count."""

    pairs: Array  # Shaped (clusters, 2, columns and weight, padded to a multiple of 8).
    counts: Array  # Rows of no weight are not counted.


def zero_sums(n_clusters: int, n_columns: int) -> ClusterSums:
    """The sums of no rows."""
    return ClusterSums(
        np.zeros((n_clusters, 2, (n_columns + 8) & -8)), np.zeros(n_clusters, np.int64)
    )


def cluster_weights(sums: ClusterSums, n_columns: int) -> Array:
    """The total weight in each cluster."""
    return sums.pairs[:, 0, n_columns] + sums.pairs[:, 1, n_columns]


@inner
def _accumulate(pairs: Array, c: int, at: int, values: Any, remainders: Any, width: int) -> None:
    before = load(pairs, (c, 0, at), width)
    after = before + values
    taken = after - before
    lost = (before - (after - taken)) + (values - taken)
    store(pairs, (c, 0, at), after)
    store(pairs, (c, 1, at), load(pairs, (c, 1, at), width) + (lost + remainders))


@inner
def _add_dense(rows: Any, i: int, weight: float, pairs: Array, c: int) -> None:
    n_columns = rows.shape[1]
    for at in range(0, n_columns + 1, 8):
        # The ones that pad the row add up its weight.
        values = convert(load_part(rows, (i, at), 8, n_columns - at, 1), np.float64)
        products = values * weight
        _accumulate(pairs, c, at, products, fma(values, weight, 0.0 - products), 8)


@inner
def _add_sparse(rows: Any, i: int, weight: float, pairs: Array, c: int) -> None:
    _accumulate(pairs, c, rows.shape[1], splat(weight, 1), splat(0.0, 1), 1)
    for at in range(*cell_span(rows, i)):
        column, value = cell(rows, i, at)
        product = splat(value * weight, 1)
        _accumulate(pairs, c, np.int64(column), product, fma(value, weight, 0.0 - product), 1)


_add_row = by_storage(_add_dense, _add_sparse)


@kernel
def transfer(rows: Array, moves: tuple, sums: ClusterSums, first: int, stop: int) -> None:
    """Carry the moved rows from their old clusters' sums, if any, to those of their labels.

    ``moves`` is the rows' weights and labels, those that moved, and their old labels.
    Only the clusters from ``first`` up to ``stop`` change.
    """
    weights, labels, moved, old = moves
    pairs, counts = sums
    for at in range(len(moved)):
        i = np.uint32(moved[at])
        for c, sign in (labels[i], 1), (old[at], -1):
            if first <= c < stop:
                counts[np.uint32(c)] += sign
                _add_row(rows, i, sign * weights[i], pairs, c)


@kernel
def absorb(sums: ClusterSums, part: ClusterSums) -> None:
    """Add ``part`` to ``sums``."""
    for c in range(len(sums.counts)):
        sums.counts[c] += part.counts[c]
        for at in range(0, sums.pairs.shape[2], 8):
            high, low = load(part.pairs, (c, 0, at), 8), load(part.pairs, (c, 1, at), 8)
            _accumulate(sums.pairs, c, at, high, low, 8)


@inner
def write_mean(sums: ClusterSums, c: int, n_columns: int, out: Array) -> None:
    """Write a cluster's mean to ``out``: one line as long as those of the sums, ending in zeros."""
    pairs = sums.pairs
    weight, weight_rest = pairs[c, 0, n_columns], pairs[c, 1, n_columns]
    inverse = 1 / (weight + weight_rest)
    for at in range(0, n_columns, 8):
        high = load_part(pairs, (c, 0, at), 8, n_columns - at, 0)
        low = load_part(pairs, (c, 1, at), 8, n_columns - at, 0)
        rough = (high + low) * inverse
        rest = fma(rough, -weight_rest, fma(rough, -weight, high) + low)
        store(out, (0, at), fma(rest, inverse, rough))
