"""Rows for empty clusters: those that add most to J."""

from functools import partial

import numpy as np

from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.geometry.distances import row_costs

# Each line of a table of rows holds the row's values and then these three.
LABEL, WEIGHT, COST = -3, -2, -1


def costliest_rows(rows: Rows, centers: Array, scale: float, count: int) -> Array:
    """A table of up to ``count`` distinct rows that lie off their centres, the costliest first."""
    return rows.fold(_step, centers, scale, count, combine=partial(_join, count=count))


def _step(block: Block, state: State, centers: Array, scale: float, count: int) -> Array:
    labels = state["labels"]
    costs = row_costs(block, labels, centers, scale)[1]
    # Copies of a row cost the same, so these levels hold at least `count` distinct rows.
    levels = np.unique(costs[costs > 0])[-count:]
    chosen = np.flatnonzero(costs >= levels[0]) if len(levels) else np.empty(0, np.intp)
    columns = block.values[chosen], labels[chosen], block.weights[chosen], costs[chosen]
    return _leading(np.column_stack(columns), count)


def _join(first: Array, second: Array, count: int) -> Array:
    return _leading(np.concatenate([first, second]), count)


def _leading(table: Array, count: int) -> Array:
    """Ties go to the lexicographically smallest row, so that row order cannot matter."""
    table = table[np.argsort(-table[:, COST], kind="stable")]
    distinct = np.unique(table[:, :LABEL], axis=0, return_index=True)[1]
    return table[distinct[np.argsort(-table[distinct, COST], kind="stable")[:count]]]
