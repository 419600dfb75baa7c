"""Per-cluster sums that rows can join and leave without a trace of rounding.

Each sum is a pair of float64 values, the second holding what the first rounded away (Knuth's
two-sum). So a mean is, for all practical data, the correctly rounded one: it depends neither on
the order of the rows, nor on the blocks, nor on which rows passed through the cluster before.
"""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import convert, fma, load, load_part, splat, store
from densemeans.engine.rows import Array


class Sums(NamedTuple):
    """For some clusters: the weighted sum of each column, then the weight; and the row count."""

    clusters: Array
    pairs: Array  # Shaped (clusters, 2, columns and weight, padded to a multiple of 8).
    counts: Array  # Rows of no weight are not counted.


def zero_sums(clusters: Array, n_columns: int) -> Sums:
    """Empty sums for the clusters with these numbers."""
    pairs = np.zeros((len(clusters), 2, (n_columns + 8) & -8))
    return Sums(clusters, pairs, np.zeros(len(clusters), np.int64))


def cluster_weights(sums: Sums, n_columns: int) -> Array:
    """The total weight in each cluster."""
    return sums.pairs[:, 0, n_columns] + sums.pairs[:, 1, n_columns]


@inner
def _accumulate(pairs: Array, slot: int, at: int, values: Array, remainders: Array) -> None:
    before = load(pairs, (slot, 0, at), 8)
    after = before + values
    taken = after - before
    lost = (before - (after - taken)) + (values - taken)
    store(pairs, (slot, 0, at), after)
    store(pairs, (slot, 1, at), load(pairs, (slot, 1, at), 8) + (lost + remainders))


@inner
def add_row(sums: Sums, slot: int, rows: Array, i: int, weight: float) -> None:
    """Add a row to a cluster's sums or, with its weight negated, take it away."""
    n_columns = rows.shape[1]
    sums.counts[np.uint64(slot)] += 1 if weight > 0 else -1
    for at in range(0, n_columns + 1, 8):
        # The ones that pad the row add up its weight.
        values = convert(load_part(rows, (i, at), 8, n_columns - at, 1), np.float64)
        products = values * weight
        _accumulate(sums.pairs, slot, at, products, fma(values, weight, 0.0 - products))


@inner
def write_mean(sums: Sums, slot: int, n_columns: int, out: Array) -> None:
    """Write a cluster's mean to ``out``, which is as long as a line of the sums."""
    pairs = sums.pairs
    weight, weight_rest = pairs[slot, 0, n_columns], pairs[slot, 1, n_columns]
    whole = splat(weight + weight_rest, 8)
    for at in range(0, n_columns, 8):
        high, low = load(pairs, (slot, 0, at), 8), load(pairs, (slot, 1, at), 8)
        rough = (high + low) / whole
        rest = fma(rough, -weight_rest, fma(rough, -weight, high) + low)
        store(out, at, rough + rest / whole)


@kernel
def absorb(sums: Sums, slots: Array, part: Sums) -> None:
    """Add each cluster of ``part`` to the given slot of ``sums``."""
    for source in range(len(slots)):
        sums.counts[slots[source]] += part.counts[source]
        for at in range(0, sums.pairs.shape[2], 8):
            high, low = load(part.pairs, (source, 0, at), 8), load(part.pairs, (source, 1, at), 8)
            _accumulate(sums.pairs, slots[source], at, high, low)


def join_sums(first: Sums, second: Sums) -> Sums:
    """Combine two partial sums, whose clusters are listed in rising order."""
    if len(first.clusters) and first.clusters[-1] == len(first.clusters) - 1 >= _last(second):
        absorb(first, second.clusters, second)
        return first
    clusters = np.arange(max(_last(first), _last(second)) + 1)
    joined = zero_sums(clusters, first.pairs.shape[2] - 1)
    absorb(joined, first.clusters, first)
    absorb(joined, second.clusters, second)
    return joined


def _last(sums: Sums) -> int:
    return sums.clusters[-1] if len(sums.clusters) else -1
