"""Exact labels under thousands of centres: by a tree in few columns, and by bytes in many.

An index settles most rows, and leaves the others to `geometry/nearest.py`. So it changes no label.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from densemeans.engine.lanes import FAST_BYTES
from densemeans.engine.rows import Array, Block, Rows, State, frozen, make_block, require_finite
from densemeans.geometry.byte_filter import (
    MOST_COLUMNS,
    ByteCenters,
    byte_centers,
    nearest_by_bytes,
)
from densemeans.geometry.nearest import label_block, label_rows
from densemeans.neighbors.exact import nearest_neighbors

# From a block's values and some of its row numbers: each one's nearest centre or else -1, and a
# lower bound on how much farther the next centre is.
CenterIndex = Callable[[Array, Array], tuple[Array, Array]]

# Measured: a tree pays from this many centres, by the number of columns. Below eight, it adds
# squares in the order of the exact distance, and so breaks ties alike.
_TREE_CENTERS = {1: 2000, 2: 2500, 3: 3000, 4: 5000, 5: 8000, 6: 10_000, 7: 20_000}
# Measured: bytes pay from this many columns, centres and rows.
_BYTE_COLUMNS, _BYTE_CENTERS, _FEWEST_ROWS = 48, 1000, 256
# More than float32 loses in a margin.
_ROUNDING = 2.0**-20
# The tree refuses values that could overflow a sum.
_LARGEST = 1e280


def suits_index(rows: Rows, n_centers: int) -> bool:
    """Whether `index_centers` is faster than comparing these rows with every centre."""
    if rows.sparse or rows.n_rows < _FEWEST_ROWS:
        return False
    if rows.n_columns in _TREE_CENTERS:
        return n_centers >= _TREE_CENTERS[rows.n_columns]
    wide = _BYTE_COLUMNS <= rows.n_columns <= MOST_COLUMNS
    return FAST_BYTES and wide and n_centers >= _BYTE_CENTERS


def lookup_cost(n_columns: int, n_centers: int) -> float:
    """The time to label a row, as in `pass_cost`. It is the same on every processor."""
    return min(n_centers, _TREE_CENTERS.get(n_columns, n_centers)) * (n_columns + 4.0)


def index_centers(centers: Array, gaps: bool = True) -> CenterIndex:
    """An index of at least two centres. Without ``gaps`` it may give 0 for them, and is faster."""
    centers = frozen(centers, np.float64)
    if centers.shape[1] in _TREE_CENTERS:
        return partial(_nearest_by_tree, centers, 1 + gaps)
    return partial(_nearest_by_bytes, byte_centers(centers))


def _nearest_by_bytes(rounded: ByteCenters, rows: Array, picks: Array) -> tuple[Array, Array]:
    """A plain function goes to Dask's workers by name. A kernel would be compiled there anew."""
    return nearest_by_bytes(rounded, rows, picks)


def _nearest_by_tree(centers: Array, count: int, rows: Array, picks: Array) -> tuple[Array, Array]:
    queries = frozen(rows.take(picks, axis=0), np.float64)
    if not max(np.abs(queries).max(initial=0), np.abs(centers).max()) < _LARGEST:
        return np.full(len(picks), -1, np.int32), np.zeros(len(picks))
    indices, distances = nearest_neighbors(centers, queries, count, 1)
    gaps = np.maximum(distances[:, -1] * (1 - _ROUNDING) - distances[:, 0], 0)
    return indices[:, 0].astype(np.int32), gaps


def label_by_index(rows: Rows, centers: Array) -> Rows:
    """As `label_rows`, with an index where one pays."""
    if not suits_index(rows, len(centers)):
        return label_rows(rows, centers)
    rows = rows.fresh()
    rows.fold(_label_step, index_centers(centers, gaps=False), centers)
    return rows


def _label_step(block: Block, state: State, index: CenterIndex, centers: Array) -> None:
    state["labels"] = labels = index(block.values, np.arange(len(block.values), dtype=np.int32))[0]
    if len(unsure := np.flatnonzero(labels < 0)):
        require_finite(block)
        labels[unsure] = label_block(make_block(block.values[unsure], None, 0), centers)
