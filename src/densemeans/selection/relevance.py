"""Telling columns of pure noise, which blur every group, from those that carry structure."""

from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array

# The chance that a column of noise passes for dependent on one of the others.
_FALSE_ALARMS = 0.003
# The chance that any number joins those by mistake, which does less harm than losing a real one.
_FALSE_ADDITIONS = 0.02
# Among many rows, a dependence must be as strong as this correlation, or have the second score.
_SLIGHT, _CERTAIN = 0.1, 6.0
# Past this many columns, the table of all pairs costs more than the clustering.
_MOST_COLUMNS = 200
# The pairs of cells that are counted, and the rows that are used at least.
_BUDGET, _FEWEST_USED = 2e7, 500
# In standard deviations, high enough to allow for the hundred or so bins that are tried.
_VALLEY = 4.5


def telling_columns(values: Array, categorical: Array) -> Array:
    """Which columns depend on another, or have a valley of their own. NaN is a missing value."""
    width = values.shape[1]
    if not 1 < width <= _MOST_COLUMNS:
        return np.ones(width, bool)
    some = values[: max(int(_BUDGET / width**2), _FEWEST_USED)]
    scores = np.maximum(_association(some, categorical), _correlation(some, categorical))
    np.fill_diagonal(scores, 0)
    least = min(_SLIGHT * np.sqrt(len(some)), _CERTAIN)
    telling = scores.max(axis=1) > max(-ndtri(_FALSE_ALARMS / 2 / width), least)
    if tests := telling.sum() * np.count_nonzero(~telling & ~categorical):
        bar = max(-ndtri(_FALSE_ADDITIONS / tests), least)
        telling |= ~categorical & (scores[:, telling].max(axis=1) > bar)
    for at in np.flatnonzero(~telling & ~categorical):
        telling[at] = _has_valley(values[:, at])
    return telling


def quantiles(values: Array, shares: Any) -> Array:
    """`numpy.quantile` without its overhead, which a stream pays for each column many times."""
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values)), np.sort(values))


def _correlation(values: Array, categorical: Array) -> Array:
    """Spearman's test on every pair of numbers, which sees a steady trend in few rows.

    On the distances from the middle rank, it sees groups that lie round a centre.
    """
    ranks = rankdata(np.where(categorical, 0, values), axis=0, nan_policy="omit")
    known = ranks == ranks
    ranks = np.nan_to_num(ranks - (known.sum(axis=0) + 1) / 2)
    usual = abs(ranks).sum(axis=0) / known.sum(axis=0).clip(1)
    folded = (abs(ranks) - np.rint(2 * usual) / 2) * known
    scores = []
    for columns in ranks, folded:
        products = columns.T @ columns  # Halves of whole numbers, whose sums are exact.
        norms = np.sqrt(np.maximum(products.diagonal(), 1))
        scores.append(abs(products) / np.outer(norms, norms) * np.sqrt(len(values)))
    return np.maximum(*scores)


def _association(values: Array, categorical: Array) -> Array:
    """Pearson's test on every pair of columns, made normal by Wilson and Hilferty's cube root."""
    n_rows, width = values.shape
    n_bins = int(np.clip(np.sqrt(n_rows / 12), 3, 8))  # A dozen rows to each pair of bins.
    bins = [_binned(x, n_bins, named) for x, named in zip(values.T, categorical, strict=True)]
    pairs = _count_pairs(np.column_stack(bins) + n_bins * np.arange(width), n_bins * width)
    totals = pairs.diagonal()
    expected = np.outer(totals, totals) / n_rows
    terms = (pairs - expected) ** 2 / np.maximum(expected, 2)
    statistics = terms.reshape(width, n_bins, width, n_bins).sum(axis=(1, 3))
    free = np.count_nonzero(totals.reshape(width, n_bins), axis=1) - 1
    freedom = np.maximum(np.outer(free, free), 1)
    variance = 2 / (9 * freedom)
    return (np.cbrt(statistics / freedom) - 1 + variance) / np.sqrt(variance)


def _binned(column: Array, n_bins: int, categorical: bool) -> Array:
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    if categorical or len(counts) <= n_bins:
        return np.argsort(np.argsort(-counts, kind="stable"))[places] % n_bins
    return ((counts.cumsum() - counts / 2) * n_bins / len(column)).astype(np.int64)[places]


@kernel
def _count_pairs(bins: Array, size: int) -> Array:
    pairs = np.zeros((size, size))
    for i in range(len(bins)):
        for first in bins[i]:
            for second in bins[i]:
                pairs[first, second] += 1
    return pairs


def _has_valley(column: Array) -> bool:
    """Whether a histogram dips between two peaks. Holes between whole numbers are no dips."""
    column = column[~np.isnan(column)]
    distinct = len(np.unique(column))
    for n_bins in (count for count in (3, 6, 12, 24, 48) if 4 * count <= distinct):
        low, high = quantiles(column, [0.005, 0.995])
        counts = np.histogram(column, n_bins, range=(low, high))[0]
        sides = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        if (sides - counts > _VALLEY * np.sqrt(sides + counts)).any():
            return True
    return False
