"""Squared distances from a leaf of queries to the rows and boxes of a tree, a lane at a time.

Squares are added column by column in float64, for rows and boxes alike, so rounding never puts a
box farther away than a row inside it. With many columns, boxes rule out little, and the quantised
filter first discards those queries that certainly have no row in reach.
"""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    bits,
    convert,
    fma,
    load,
    load_part,
    lowest_bit,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    transpose,
    where,
)
from densemeans.engine.rows import Array
from densemeans.geometry.codes import (
    aligned_lines,
    code_length,
    line_of,
    relative_error,
    tile_distances,
)
from densemeans.neighbors.tree import LEAF, Tree

# Measured: screening a leaf costs as much as the exact distances of about this many queries.
_SCREENED_LANES = 5
# With many columns, testing each query against a node this small costs more than it saves.
_COARSE_ROWS = 4 * LEAF
# Measured: from this many columns on, it pays to note which pairs the filter has decided.
_DECIDED_COLUMNS = 48
# Measured: up to this many pairs cost less one by one than a whole leaf does.
_LONE_PAIRS = 2


@inner
def lanes_of(tree: Tree, leaf: int) -> int:
    """The mask of the lanes that hold a leaf's rows. The other lanes' values mean nothing."""
    return (1 << (tree.stops[leaf] - tree.starts[leaf])) - 1


@inner
def _layout(tree: Tree, leaf: int) -> tuple[int, int]:
    """Where a leaf's cells start, and the step from one column to the next."""
    start = tree.starts[np.uint64(leaf)]
    return start * tree.low.shape[1], tree.stops[np.uint64(leaf)] - start


@inner
def to_rows(queries: Tree, leaf: int, lane: int, tree: Tree, node: int) -> Any:
    """The squared distances from one row of a leaf of queries to each row of the leaf ``node``."""
    (query, query_step), (line, step) = _layout(queries, leaf), _layout(tree, node)
    sums = splat(0.0, LEAF)
    for j in range(tree.low.shape[1]):
        value = queries.values[np.uint64(query + lane + j * query_step)]
        offsets = load(tree.values, line + j * step, LEAF) - value
        sums = sums + offsets * offsets
    return sums


@inner
def rows_within(tree: Tree, leaf: int, lane: int, node: int, rows: int, limit: float) -> int:
    """Those of the masked ``rows`` of the leaf ``node`` that are within the limit of one row."""
    if not decides(tree) or count_lanes(rows) > _LONE_PAIRS:
        return rows & bits(to_rows(tree, leaf, lane, tree, node) <= limit)
    (query, query_step), (line, step), rest = _layout(tree, leaf), _layout(tree, node), rows
    while rest:
        row, square = lowest_bit(rest), 0.0
        rest &= rest - 1
        for j in range(tree.low.shape[1]):
            value = tree.values[np.uint64(query + lane + j * query_step)]
            offset = tree.values[np.uint64(line + row + j * step)] - value
            square += offset * offset
        rows ^= np.int64(square > limit) << row
    return rows


@inner
def to_box(queries: Tree, leaf: int, tree: Tree, node: int) -> Any:
    """The squared distance from each row of a leaf of queries to a box, or a lower bound of it."""
    if len(tree.codes) and tree.stops[node] - tree.starts[node] <= _COARSE_ROWS:
        return splat(_between_boxes(queries, leaf, tree, node), LEAF)
    (line, step), box = _layout(queries, leaf), np.uint64(node)
    sums = splat(0.0, LEAF)
    for j in range(np.uint64(tree.low.shape[1])):
        values = load(queries.values, line, LEAF)
        offsets = maximum(maximum(tree.low[box, j] - values, values - tree.high[box, j]), 0.0)
        sums = sums + offsets * offsets
        line += step
    return sums


@inner
def all_within(tree: Tree, first: int, second: int, limit: float) -> bool:
    """Whether every point of one box is within the squared distance ``limit`` of all the other."""
    result, a, b = 0.0, np.uint64(first), np.uint64(second)
    for j in range(np.uint64(tree.low.shape[1])):
        offset = max(tree.high[a, j] - tree.low[b, j], tree.high[b, j] - tree.low[a, j])
        result += offset * offset
        if result > limit:
            return False
    return True


@inner
def _between_boxes(queries: Tree, leaf: int, tree: Tree, node: int) -> float:
    """A little less than the least squared distance between points of two boxes."""
    n_columns, sums = tree.low.shape[1], splat(0.0, 8)
    for at in range(0, n_columns, 8):
        rest = n_columns - at
        above = _sides(tree.low, node, at, rest) - _sides(queries.high, leaf, at, rest)
        below = _sides(queries.low, leaf, at, rest) - _sides(tree.high, node, at, rest)
        offsets = maximum(maximum(above, below), 0.0)
        sums = sums + offsets * offsets
    return total(sums) * (1 - n_columns * 2.0**-50)  # The order of this sum is not the rows'.


@inner
def _sides(corners: Array, node: int, at: int, present: int) -> Any:
    return load_part(corners, (node, at), 8, present, 0.0)


@inner
def count_lanes(mask: int) -> int:
    """The number of set bits."""
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@inner
def stack_children(
    nodes: Array, bounds: Array, top: int, child: int, left: Any, right: Any, active: int
) -> int:
    """Stack two siblings with their bounds, the one nearer to more active lanes on top."""
    votes = count_lanes(bits(left < right) & active) - count_lanes(bits(right < left) & active)
    left_first = np.int64(votes >= 0)
    nodes[top + left_first], nodes[top + 1 - left_first] = child, child + 1
    store(bounds, (top + left_first, 0), left)
    store(bounds, (top + 1 - left_first, 0), right)
    return top + 2


@kernel
def new_tile(tree: Tree) -> Array:
    """Room for a leaf's quantised distances, followed by its codes."""
    return aligned_lines(LEAF + tree.codes.shape[1], LEAF)


@inner
def load_tile(queries: Tree, leaf: int, tile: Array) -> None:
    """Make a leaf of queries ready for `screen_leaf`."""
    for at in range(0, queries.codes.shape[1], 16):
        for lane in range(0, LEAF, 16):
            transpose(queries.codes, (queries.starts[leaf] + lane, at), tile, (LEAF + at, lane), 16)


@inner
def screen_leaf(tile: Array, lanes: int, limits: Any, tree: Tree, node: int) -> int:
    """Those of a tile's lanes that may have a row of the leaf ``node`` within their limits."""
    if not len(tree.codes) or count_lanes(lanes) < _SCREENED_LANES:
        return lanes
    outer = _quantized_distances(tile, limits, tree, node)[1]
    least = line_of(tile, 0)
    for row in range(1, tree.stops[node] - tree.starts[node]):
        least = minimum(least, line_of(tile, row))
    return lanes & ~bits(sqrt(least) > outer)


@inner
def decides(tree: Tree) -> bool:
    """Whether `screen_pairs` finds pairs that are surely in reach."""
    return len(tree.codes) > 0 and tree.low.shape[1] >= _DECIDED_COLUMNS


@inner
def screen_pairs(tile: Array, lanes: int, limit: float, tree: Tree, node: int, masks: Array) -> int:
    """`screen_leaf`, and for each lane the rows surely within the limit, and those that may be.

    These go to the two lines of ``masks``. Where they are equal, no exact distance is needed.
    """
    limits, sure = splat(limit, LEAF), splat(np.int64(0), LEAF)
    if not decides(tree) or count_lanes(lanes) < 2:
        maybe, lanes = sure + lanes_of(tree, node), screen_leaf(tile, lanes, limits, tree, node)
    else:
        (inner_reach, outer), maybe = _quantized_distances(tile, limits, tree, node), sure
        for row in range(tree.stops[node] - tree.starts[node]):
            distances = sqrt(line_of(tile, row))
            sure = where(distances < inner_reach, sure + (1 << row), sure)
            maybe = where(distances > outer, maybe, maybe + (1 << row))
        lanes &= bits(maybe > 0)
    store(masks, (0, 0), sure)
    store(masks, (1, 0), maybe)
    return lanes


@inner
def _quantized_distances(tile: Array, limits: Any, tree: Tree, node: int) -> tuple[Any, Any]:
    """Put the quantised squares in the tile. Give the distances between which doubt remains."""
    start, size, quantizer = tree.starts[node], tree.stops[node] - tree.starts[node], tree.quantizer
    n_codes = code_length(tree.low.shape[1], quantizer)
    error_bound = tile_distances(tile[LEAF:], n_codes, tree.codes[start:], size, quantizer, tile)
    reach = sqrt(convert(limits * tree.to_codes * tree.to_codes, np.float32))
    error = 2 * relative_error(n_codes, quantizer)
    return reach * (1 - error) - error_bound, fma(reach, 1 + error, error_bound)
