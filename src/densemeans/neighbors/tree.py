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
from densemeans.engine.threads import fold_tasks, map_tasks
from densemeans.geometry.screen import TILE, Quantizer, encode_centers
from densemeans.geometry.space import make_space
from densemeans.geometry.survey import bounding_box

LEAF = TILE
# Measured: with fewer columns or rows, the quantised filter saves less than it costs. Three leaves
# of wide rows are enough, if they have this many cells.
_SCREENED_COLUMNS, _SCREENED_ROWS, _SCREENED_WIDE_CELLS = 12, 512, 2**15
# A cut is chosen from about this many rows, which is cheap and seldom catches an outlier.
_SAMPLED = 12
# Nodes this small are cut so as to fill their leaves, if columns are many enough to repay it.
_PACKED_ROWS, _PACKED_COLUMNS = 8 * LEAF, 6
# Below this many cells, or rows to cut, a job costs less than handing it to a thread.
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
    cells: Array  # Each leaf's rows, in the frame, column after column.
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
    frame = Frame(
        np.where(box.low == box.high, box.low, 0), min(box.scale * 2.0**400, 2.0**1000), None
    )
    enough = min(max(_SCREENED_WIDE_CELLS // len(box.low), 3 * LEAF), _SCREENED_ROWS)
    if len(box.low) < _SCREENED_COLUMNS or min(map(len, tables)) < enough:
        return frame
    space = make_space(ArrayRows(rows, n_jobs=n_jobs), others, LEAF, box=box)
    return frame._replace(quantizer=space.screen)


def build_tree(rows: Array, frame: Frame, n_jobs: int | None) -> Tree:
    """Arrange at least one row in a tree."""
    rows, (n_rows, n_columns) = frozen(rows, np.float64), rows.shape
    order, spare, middles = np.arange(n_rows), np.empty(n_rows, int), np.zeros(n_rows, int)
    # Each wave cuts its parts in parallel, down to a size that gives the next one more parts.
    parts = np.array([[0, n_rows, 0]])
    for size in (
        [LEAF] if n_jobs == 1 or n_rows < _SHARED_CELLS else [n_rows - 1, n_rows // 16, LEAF]
    ):

        def divide(at: int, parts: Array = parts, size: int = max(size, LEAF)) -> Array:
            return _divide(rows, order, spare, middles, parts[at], size)

        parts = np.concatenate([parts[:0], *map_tasks(divide, len(parts), n_jobs)])
    starts, stops, children, depth = _number_nodes(middles)
    leaves = np.flatnonzero(children == 0)
    low, high = np.empty((2, len(starts), n_columns))
    cells = np.empty(rows.size + LEAF)
    cells[rows.size :] = 0
    leaves = leaves[starts[leaves].argsort()]
    quantizer, codes = Quantizer(frame.origin, 1.0, 1.0, False), np.empty((0, 0), np.int32)
    if frame.quantizer:
        # Tiles read up to a leaf beyond the last row.
        padded = np.append(order, order[-1:].repeat(LEAF))
        quantizer, codes = (
            frame.quantizer,
            encode_centers(rows, frame.quantizer).take(padded, axis=0),
        )
    zoom = quantizer.zoom / frame.scale
    tree = Tree(
        order, cells, starts, stops, children, low, high, leaves, depth, codes, quantizer, zoom
    )
    over_leaves(_fill_leaves, tree, 1, n_jobs, rows, frame.origin, frame.scale)
    _fill_boxes(children, low, high)
    return tree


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
    fold_tasks(
        lambda at: search(tree, tree.leaves[at * step : (at + 1) * step], *params),
        -(-n_leaves // step),
        n_jobs,
    )


@kernel
def _divide(
    rows: Array, order: Array, spare: Array, middles: Array, part: Array, size: int
) -> Array:
    """Cut a part (start, stop, slot) into parts of at most ``size`` rows; give those not leaves.

    A node's cut is kept in ``middles`` at its slot: the last position of a left child, or the
    first of a right one, which no two nodes share (Karras 2012).
    """
    pending = np.empty(((part[1] - part[0]) // size + 2, 3), np.int64)
    finished = np.empty((0 if size == LEAF else (part[1] - part[0]) // LEAF + 1, 3), np.int64)
    _put_part(pending, 0, part[0], part[1], part[2])
    n_pending, n_finished = 1 if part[1] - part[0] > size else 0, 0
    if LEAF < part[1] - part[0] <= size:
        _put_part(finished, 0, part[0], part[1], part[2])
        n_finished = 1
    while n_pending:
        n_pending -= 1
        start, stop = pending[n_pending, 0], pending[n_pending, 1]
        middle = middles[pending[n_pending, 2]] = _cut(rows, order, spare, start, stop)
        for first, last, slot in (middle, stop, middle), (start, middle, middle - 1):
            if last - first > size:
                _put_part(pending, n_pending, first, last, slot)
                n_pending += 1
            elif last - first > LEAF:
                _put_part(finished, n_finished, first, last, slot)
                n_finished += 1
    return finished[:n_finished]


@inner
def _put_part(parts: Array, at: int, start: int, stop: int, slot: int) -> None:
    parts[at, 0], parts[at, 1], parts[at, 2] = start, stop, slot


@inner
def _cut(rows: Array, order: Array, spare: Array, start: int, stop: int) -> int:
    """Part the rows halfway along their widest column, which tends to fall between clusters."""
    half = start + (stop - start + LEAF) // (2 * LEAF) * LEAF
    column, widest, value = 0, 0.0, 0.0
    for stride in (stop - start) // _SAMPLED, 1:
        for j in range(rows.shape[1]):
            low, high = _extent(rows, order, start, stop, stride, j)
            if high - low > widest:
                column, widest, value = j, high - low, _between(low, high)
        if widest:
            break
    wide = rows.shape[1] >= _PACKED_COLUMNS
    packed = wide and stop - start <= _PACKED_ROWS
    while widest:
        middle = _partition(rows, order, spare, start, stop, column, value)
        # Heavy tails would shed a few rows at each cut, into leaves that are nearly empty.
        packed |= wide and min(middle - start, stop - middle) < LEAF
        if not packed or middle == half:
            return middle
        start, stop = (middle, stop) if middle < half else (start, middle)
        low, high = _extent(rows, order, start, stop, 1, column)
        widest, value = high - low, _between(low, high)
    return half


@inner
def _extent(
    rows: Array, order: Array, start: int, stop: int, stride: int, column: int
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    while start < stop:
        value = rows[np.uint64(order[np.uint64(start)]), np.uint64(column)]
        low, high = value if value < low else low, value if value > high else high
        start += stride
    return low, high


@inner
def _between(low: float, high: float) -> float:
    middle = (low + high) / 2
    return middle if middle < high else low


@inner
def _partition(
    rows: Array, order: Array, spare: Array, start: int, stop: int, column: int, value: float
) -> int:
    """Move rows up to ``value`` to the front, without branches, keeping each side in order."""
    left = right = np.uint64(start)
    for at in range(np.uint64(start), np.uint64(stop)):
        row = order[at]
        order[left] = spare[right] = row
        lower = np.uint64(rows[np.uint64(row), np.uint64(column)] <= value)
        left += lower
        right += np.uint64(1) - lower
    for at in range(right - np.uint64(start)):
        order[left + at] = spare[np.uint64(start) + at]
    return np.int64(left)  # type: ignore[return-value]


@kernel
def _number_nodes(middles: Array) -> tuple[Array, Array, Array, int]:
    n_nodes = 1
    for middle in middles:
        n_nodes += 2 * (middle > 0)
    starts, stops = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    children = np.empty(n_nodes, np.int64)
    starts[0], stops[0] = 0, len(middles)
    free, depth, level_stop = 1, 1, 1
    for node in range(n_nodes):
        if node == level_stop:
            depth, level_stop = depth + 1, free
        children[node] = 0
        if stops[node] - starts[node] > LEAF:
            children[node] = free
            starts[free], stops[free + 1] = starts[node], stops[node]
            stops[free] = starts[free + 1] = middles[stops[node] - 1 if node & 1 else starts[node]]
            free += 2
    return starts, stops, children, depth


@kernel
def _fill_leaves(tree: Tree, leaves: Array, rows: Array, origin: Array, scale: float) -> None:
    for leaf in leaves:
        start, size = tree.starts[leaf], tree.stops[leaf] - tree.starts[leaf]
        for j in range(rows.shape[1]):
            low, high, line = np.inf, -np.inf, start * rows.shape[1] + j * size
            for lane in range(size):
                row = np.uint64(tree.order[np.uint64(start + lane)])
                value = tree.cells[np.uint64(line + lane)] = (rows[row, j] - origin[j]) * scale
                low, high = value if value < low else low, value if value > high else high
            tree.low[leaf, j], tree.high[leaf, j] = low, high


@kernel
def _fill_boxes(children: Array, low: Array, high: Array) -> None:
    for node in range(len(children) - 1, -1, -1):
        child = children[node]
        for j in range(low.shape[1] if child else 0):
            low[node, j] = min(low[child, j], low[child + 1, j])
            high[node, j] = max(high[child, j], high[child + 1, j])
