"""Telling columns of pure noise, which blur every cluster, from those that carry structure."""

from typing import Any

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array

# Six bins a column leave five rows to each pair of bins in the smallest sample that is judged.
_BINS, _FEWEST_ROWS = 6, 180
# Past this many columns, the table of all pairs costs more than the clustering.
_MOST_COLUMNS = 400
# In standard deviations. Chance passes it about once in a million pairs of columns.
_DEPENDENT = 4.75
# In standard deviations, high enough to allow for the hundred or so bins that are tried.
_VALLEY = 4.5


def noise_columns(points: Array, copies: Array, n_numbers: int) -> Array:
    """The columns that have a single mode and depend on no other, if some column does better.

    A column that nearly always has one value blurs nothing, and is never among them.
    """
    if copies.sum() < _FEWEST_ROWS or not 1 < points.shape[1] <= _MOST_COLUMNS:
        return np.empty(0, np.intp)
    bins = np.column_stack([_binned(x, at < n_numbers) for at, x in enumerate(points.T)])
    pairs = _count_pairs(bins + _BINS * np.arange(bins.shape[1]), copies)
    telling = _dependent(pairs, copies.sum())
    for at in np.flatnonzero(~telling[:n_numbers]):
        telling[at] = _has_valley(points[:, at])
    spread_out = np.array([np.bincount(column).max() < 0.9 * len(column) for column in bins.T])
    return np.flatnonzero(~telling & spread_out & telling.any())


def quantiles(values: Array, shares: Any) -> Array:
    """`numpy.quantile` without its overhead, which a stream pays for each column many times."""
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values)), np.sort(values))


def _binned(column: Array, numeric: bool) -> Array:
    if numeric and not np.isnan(column).all():
        edges = quantiles(column[~np.isnan(column)], np.arange(1, _BINS) / _BINS)
        return np.searchsorted(edges, column)
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[places] % _BINS


@kernel
def _count_pairs(bins: Array, copies: Array) -> Array:
    pairs = np.zeros((_BINS * bins.shape[1], _BINS * bins.shape[1]))
    for i in range(len(bins)):
        for first in bins[i]:
            for second in bins[i]:
                pairs[first, second] += copies[i]
    return pairs


def _dependent(pairs: Array, n_rows: int) -> Array:
    """Pearson's test on every pair of columns, made normal by Wilson and Hilferty's cube root."""
    n_columns, totals = len(pairs) // _BINS, pairs.diagonal()
    expected = np.outer(totals, totals) / n_rows
    terms = (pairs - expected) ** 2 / np.maximum(expected, 2)
    statistics = terms.reshape(n_columns, _BINS, n_columns, _BINS).sum(axis=(1, 3))
    free = np.count_nonzero(totals.reshape(n_columns, _BINS), axis=1) - 1
    freedom = np.maximum(np.outer(free, free), 1)
    variance = 2 / (9 * freedom)
    scores = (np.cbrt(statistics / freedom) - 1 + variance) / np.sqrt(variance)
    np.fill_diagonal(scores, 0)
    return scores.max(axis=1) > _DEPENDENT


def _has_valley(column: Array) -> bool:
    """Whether a histogram dips between two peaks. Holes between whole numbers are no dips."""
    column = column[~np.isnan(column)]
    distinct = len(np.unique(column))
    for n_bins in (count for count in (6, 12, 24, 48) if 4 * count <= distinct):
        counts = np.histogram(column, n_bins, range=(-0.05, 1.05))[0]
        sides = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        if (sides - counts > _VALLEY * np.sqrt(sides + counts)).any():
            return True
    return False
