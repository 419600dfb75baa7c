"""Choosing the smoothing, and the reach of possibilistic clusters, from the rows."""

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, make_block
from densemeans.fuzzy.neighbors import KnnGraph
from densemeans.fuzzy.tiles import Units
from densemeans.geometry.distances import row_costs
from densemeans.geometry.nearest import label_block
from densemeans.geometry.samples import Sample

# Measured on public tables and synthetic blobs: smoothing helps up to the first share of neighbours
# across a border, and ruins the clusters from the second. In few columns it takes more.
_CROSSING, _CROSSING_IF_FEW, _FEW_COLUMNS = (0.2, 0.4), (0.4, 0.5), 5


def choose_smoothing(rows: ArrayRows, neighbors: KnnGraph, start: Array) -> float:
    """1, as published, or less if many of the leading rows' ``neighbors`` lie across a border.

    In many columns a row is about as far from every centre, so its neighbours' votes decide. Where
    those are mixed, the largest cluster wins ever more of them, and in the end takes every row.
    The same befalls clusters that are smaller than a neighbourhood.
    """
    few = np.count_nonzero(np.ptp(rows.values[: len(neighbors.indices)], axis=0)) <= _FEW_COLUMNS
    involved = np.c_[np.arange(len(neighbors.indices)), neighbors.indices]
    used, places = np.unique(involved, return_inverse=True)
    labels = label_block(make_block(rows.values[used], None, 0), start)
    labels = labels[places.reshape(involved.shape)]
    votes = neighbors.strengths * rows.weights[: len(labels), None]
    crossing = votes[labels[:, 1:] != labels[:, :1]].sum() / (votes.sum() or 1.0)
    return round(float(np.interp(crossing, _CROSSING_IF_FEW if few else _CROSSING, (1, 0))) ** 3, 3)


def typical_costs(sample: Sample, units: Units, centers: Array, decay: float) -> Array:
    """The median cost of the rows nearest to each centre.

    The textbook's mean over all rows, weighted by uᵐ, is so large that the centres merge.
    """
    block = make_block(sample.values, None, 0)
    labels = label_block(block, centers)
    costs = row_costs(block, labels, np.array(centers, np.float64), units.scale)[1]
    # A cluster of identical rows still needs some reach: a thousandth of the spread.
    medians = np.full(len(centers), (1e-3 * units.spread) ** 2)
    ends = np.bincount(labels, minlength=len(centers)).cumsum()
    for c, members in enumerate(np.split(labels.argsort(kind="stable"), ends[:-1])):
        inside, weights = costs[members], sample.weights[members]
        if inside.any():
            median = np.quantile(inside, 0.5, weights=weights, method="inverted_cdf")
            mean = np.average(inside, weights=weights)
            medians[c] = median if median > 1e-6 * mean else mean
    return -2 * np.expm1(-decay * medians) if decay else medians
