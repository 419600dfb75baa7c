"""Choosing m, the smoothing, and the reach of possibilistic clusters, from the rows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, ArrayRows, frozen, make_block
from densemeans.fuzzy.neighbors import KnnGraph
from densemeans.fuzzy.sheets import Units
from densemeans.geometry.distances import row_costs
from densemeans.geometry.nearest import label_block
from densemeans.geometry.samples import Sample

# How far m goes from 1 towards the value at which all centres meet; tuned on public tables.
_MARGIN = 0.6
_LEAST_M = 1.001
_RETRIES = 4  # Each halves m - 1; after four, memberships are all but crisp.
# Measured on public tables and synthetic blobs: smoothing helps up to the first share of neighbours
# across a border, and ruins the clusters from the second. In few columns it takes more.
_CROSSING, _CROSSING_IF_FEW, _FEW_COLUMNS = (0.2, 0.4), (0.4, 0.5), 5
# An eigenvalue errs by about the square of its residual, and m has three decimals.
_LANCZOS_STEPS, _RESIDUAL = 10, 0.01


def choose_m(sample: Sample, units: Units) -> float:
    """The usual m = 2, or less where the columns are so many that the centres would meet.

    The bounds are those of Schwämmle and Jensen (2010) and of Yu, Cheng and Huang (2004).
    """
    low, high = sample.values.min(axis=0), sample.values.max(axis=0)
    weight = sample.weights.sum()
    n, p = max(weight, len(sample.values)), int(np.count_nonzero(high > low))
    if p <= 2:  # Both bounds are then above 2.
        return 2.0
    decline = p ** (-0.0406 * math.log(n) - 0.1134)
    by_shape = 1 + (1418 / n + 22.05) / p**2 + (12.33 / n + 0.243) * decline
    shares = frozen(sample.weights / weight)
    mean = np.einsum("i,ij->j", shares, sample.values).clip(low, high)
    top = _top_eigenvalue(partial(_scatter, sample.values, shares, mean, units.scale), len(mean))
    return _rounded(min(2.0, by_shape, _below_meeting(top)))


def surely_apart(n_columns: int) -> float:
    """An m under which FCM's centres part in any cluster: no top eigenvalue is below the mean."""
    return _rounded(_below_meeting(1 / max(n_columns, 1)))


def _below_meeting(top: float) -> float:
    return 1 + _MARGIN * (1 / (1 - 2 * top) - 1) if top < 0.5 else math.inf


def _rounded(m: float) -> float:
    """Hides the last bits of an eigenvalue, which vary with the processor."""
    return max(round(float(m), 3), _LEAST_M)


def crisper_values(m: float) -> list[float]:
    """The values to try in turn if centres meet under this m."""
    return [round(1 + (m - 1) / 2**count, 5) for count in range(1, _RETRIES + 1)]


def _top_eigenvalue(product: Callable[[Array], Array], size: int) -> float:
    from scipy.sparse.linalg import LinearOperator, eigsh

    matrix = LinearOperator((size, size), lambda x: product(frozen(x.ravel())), dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    options = {"ncv": min(size, _LANCZOS_STEPS), "tol": _RESIDUAL, "return_eigenvectors": False}
    return float(eigsh(matrix, 1, v0=start, **options)[0])


@kernel(reorder=True)
def _scatter(rows: Array, shares: Array, mean: Array, scale: float, vector: Array) -> Array:
    """The mean outer product of the rows' directions from ``mean``, times a vector."""
    out, steps = np.zeros(len(mean)), np.empty(len(mean))
    for i in range(len(rows)):
        along = length = 0.0
        for j in range(len(mean)):
            steps[j] = (rows[i, j] - mean[j]) * scale
        for j in range(len(mean)):
            along += steps[j] * vector[j]
            length += steps[j] * steps[j]
        factor = shares[i] * along / length if length > 0 else 0.0
        for j in range(len(mean)):
            out[j] += factor * steps[j]
    return out


def choose_smoothing(rows: ArrayRows, neighbors: KnnGraph, start: Array) -> float:
    """1, as published, or less if many of the leading rows' ``neighbors`` lie across a border.

    In many columns a row is about as far from every centre, so its neighbours' votes decide. Where
    those are mixed, the largest cluster wins ever more of them, and in the end takes every row.
    The same befalls clusters that are smaller than a neighbourhood.
    """
    few = np.count_nonzero(np.ptp(rows.values[: len(neighbors.indices)], axis=0)) <= _FEW_COLUMNS
    involved = np.c_[np.arange(len(neighbors.indices)), neighbors.indices]
    used, places = np.unique(involved, return_inverse=True)
    labels = label_block(make_block(rows.values[used], None, 0), start)[
        places.reshape(involved.shape)
    ]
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
