"""A k-d tree whose leaves hold up to 32 rows, one to a vector lane.

A search takes a whole leaf of queries down the tree at once, and a mask of bits tells which of
them still need a node. Where boxes rule nothing out, as with many columns, that becomes a tiled
sweep over all pairs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.codes import TILE, Quantizer, encode_centers
from densemeans.geometry.space import make_space
from densemeans.geometry.survey import bounding_box
from densemeans.neighbors.partition import kd_partition
from densemeans.neighbors.tiles import lay_out

LEAF = TILE
# Measured: with fewer columns or rows, the quantised filter saves less than it costs. Three leaves
# of wide rows are enough, if they have this many cells.
_SCREENED_COLUMNS, _SCREENED_ROWS, _SCREENED_WIDE_CELLS = 12, 512, 2**15
# Below this many cells, a job costs less than handing it to a thread.
_SHARED_CELLS = 2**12
# The same for a whole search, in comparisons of two cells, and what it costs to fetch a cell.
_SHARED_COST, _READING_COST = 2**26, 200
# A task that has to compare all its pairs still ends within about a second, so Ctrl-C is seen.
_TASK_CELLS = 2**34


class Frame(NamedTuple):
    """Rows become ``(row - origin) * scale``, which rounds nothing and keeps squares in range."""

    origin: Array
    scale: float
    quantizer: Quantizer | None  # Where there are enough columns for one.


class Tree(NamedTuple):
    """Rows in the order of the leaves. Node 0 is the root, and children follow their parents."""

    order: Array  # The row at each position.
    values: Array  # Each leaf's rows as a tile, in the frame.
    starts: Array  # Each node's first position,
    stops: Array  # and the one after its last.
    children: Array  # The first of two adjacent children, or 0 for a leaf.
    low: Array  # Each node's box.
    high: Array
    leaves: Array  # The leaves, from left to right.
    depth: int
    codes: Array  # The quantised rows, by position; none if the frame has no quantiser.
    quantizer: Quantizer
    to_codes: float  # The factor from the frame's units to the codes'.


def frame_around(rows: Array, others: Array, n_jobs: int | None) -> Frame:
    """A frame for distances between rows and others. Raises if a cell is not finite."""
    tables = [rows] if others is rows else [rows, others]
    boxes = [bounding_box(ArrayRows(table, n_jobs=n_jobs)) for table in tables]
    corners = np.array([corner for box in boxes for corner in (box.low, box.high)])
    box = boxes[0] if len(boxes) == 1 else bounding_box(ArrayRows(corners))
    # Only a constant column can be so large, beside the differences, that scaling overflows it.
    # These squares stay in float64, whose range has room for a greater scale than float32's.
    scale = min(box.scale * 2.0**400, 2.0**1000)
    frame = Frame(np.where(box.low == box.high, box.low, 0), scale, None)
    enough = min(max(_SCREENED_WIDE_CELLS // len(box.low), 3 * LEAF), _SCREENED_ROWS)
    if len(box.low) < _SCREENED_COLUMNS or min(map(len, tables)) < enough:
        return frame
    space = make_space(ArrayRows(rows, n_jobs=n_jobs), others, LEAF, box=box)
    return frame._replace(quantizer=space.quantizer)


def build_tree(rows: Array, frame: Frame, n_jobs: int | None) -> Tree:
    """Arrange at least one row in a tree."""
    rows = frozen(rows, np.float64)
    order, cuts = kd_partition(rows, n_jobs)
    starts, stops, children, depth = _number_nodes(cuts)
    leaves = np.flatnonzero(children == 0)
    leaves = leaves[starts[leaves].argsort()]
    bounds = np.append(starts[leaves], len(rows))
    values, _, boxes = lay_out(rows, order, bounds, float, frame.origin[None], frame.scale, n_jobs)
    low, high = np.empty((2, len(starts), rows.shape[1]))
    _fill_boxes(children, leaves, boxes, low, high)
    quantizer = frame.quantizer or Quantizer(frame.origin, 1.0, 1.0, False)
    codes = np.empty((0, 0), np.int32)
    if frame.quantizer:  # Tiles read up to a leaf beyond the last row.
        codes = encode_centers(rows, quantizer).take(np.append(order, [order[-1]] * LEAF), axis=0)
    zoom = quantizer.zoom / frame.scale
    return Tree(
        order, values, starts, stops, children, low, high, leaves, depth, codes, quantizer, zoom
    )


def over_leaves(
    search: Callable[..., Any], tree: Tree, n_others: int, n_jobs: int | None, *params: Any
) -> None:
    """Run ``search(tree, leaves, *params)`` on threads. A row meets up to ``n_others`` rows."""
    n_leaves, cells = len(tree.leaves), LEAF * tree.low.shape[1]
    if n_leaves * cells * (n_others + _READING_COST) < _SHARED_COST:
        search(tree, tree.leaves, *params)
        return
    fewest = _SHARED_CELLS // cells // (8 if n_others > 1000 else 1)
    step = max(min(max(n_leaves // 32, fewest), _TASK_CELLS // (cells * n_others)), 1)
    shares = [tree.leaves[at : at + step] for at in range(0, n_leaves, step)]
    fold_tasks(lambda at: search(tree, shares[at], *params), len(shares), n_jobs)


@inner
def stack_around(tree: Tree, leaf: int, nodes: Array) -> int:
    """Stack nodes that cover all rows: the leaf on top, its sibling next, then its parent's."""
    node = top = 0
    while node != leaf:
        child = tree.children[node]
        right = np.int64(tree.starts[leaf] >= tree.stops[child])
        nodes[top], node = child + 1 - right, child + right
        top += 1
    nodes[top] = leaf
    return top + 1


@kernel
def _number_nodes(cuts: Array) -> tuple[Array, Array, Array, int]:
    n_nodes = 1
    for middle in cuts:
        n_nodes += 2 * (middle > 0)
    starts, stops = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    children = np.empty(n_nodes, np.int64)
    starts[0], stops[0] = 0, len(cuts)
    free, depth, level_stop = 1, 1, 1
    for node in range(n_nodes):
        if node == level_stop:
            depth, level_stop = depth + 1, free
        children[node] = 0
        if stops[node] - starts[node] > LEAF:
            children[node] = free
            starts[free], stops[free + 1] = starts[node], stops[node]
            stops[free] = starts[free + 1] = cuts[stops[node] - 1 if node & 1 else starts[node]]
            free += 2
    return starts, stops, children, depth


@kernel
def _fill_boxes(children: Array, leaves: Array, boxes: Array, low: Array, high: Array) -> None:
    for t in range(len(leaves)):
        for j in range(low.shape[1]):
            low[leaves[t], j], high[leaves[t], j] = boxes[t, 0, j], boxes[t, 1, j]
    for node in range(len(children) - 1, -1, -1):
        child = children[node]
        for j in range(low.shape[1] if child else 0):
            low[node, j] = min(low[child, j], low[child + 1, j])
            high[node, j] = max(high[child, j], high[child + 1, j])
