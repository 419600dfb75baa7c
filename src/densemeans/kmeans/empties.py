"""Rows for empty clusters: those that add most to J."""

from functools import partial
from typing import NamedTuple

import numpy as np

from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.geometry.distances import row_costs
from densemeans.geometry.hashes import hash_rows


class Costliest(NamedTuple):
    """Distinct rows that lie off their centres, the costliest first."""

    costs: Array
    hashes: Array
    values: Array
    weights: Array
    labels: Array


def costliest_rows(rows: Rows, centers: Array, scale: float, count: int) -> Costliest:
    """Find up to ``count`` such rows, under the ``labels`` in the state."""
    return rows.fold(_step, centers, scale, count, combine=partial(_join, count=count))


def _step(block: Block, state: State, centers: Array, scale: float, count: int) -> Costliest:
    labels, hashes = state["labels"], hash_rows(block.values)
    costs = row_costs(block, labels, centers, scale)[1]
    # Copies of a row cost the same, so these levels hold at least `count` distinct rows.
    high = np.flatnonzero((costs >= np.unique(costs)[-count:][0]) & (costs > 0))
    at = high[_leading(costs[high], hashes[high], count)]
    return Costliest(costs[at], hashes[at], block.values[at], block.weights[at], labels[at])


def _join(first: Costliest, second: Costliest, count: int) -> Costliest:
    both = Costliest(*map(np.concatenate, zip(first, second, strict=True)))
    at = _leading(both.costs, both.hashes, count)
    return Costliest(*(column[at] for column in both))


def _leading(costs: Array, hashes: Array, count: int) -> Array:
    """Ties go by the rows' hashes, so that row order cannot matter."""
    order = np.lexsort([hashes, -costs])
    return order[np.sort(np.unique(hashes[order], return_index=True)[1])[:count]]
