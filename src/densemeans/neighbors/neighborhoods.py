"""For each point of a tree, the radius that holds a given weight, and its few nearest points.

Candidates are gathered unsorted and thinned now and then, so the time grows only in proportion to
the points in that radius, and they are held for one leaf at a time.
"""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    bits,
    least,
    load,
    load_part,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    total,
    where,
)
from densemeans.engine.rows import Array
from densemeans.neighbors.pairs import ROUNDING
from densemeans.neighbors.tree import LEAF, Tree, over_leaves
from densemeans.neighbors.tree_distances import (
    lanes_of,
    load_tile,
    new_tile,
    screen_leaf,
    stack_children,
    to_box,
    to_rows,
)

# Candidates are thinned when they have grown by this factor, and this many more,
_GROWTH, _EXTRA = 1.5, 2
# and a radius that holds this many times the weight is then close enough.
_SLACK = 1.1
_STEP = 8  # Candidates to a vector.
_LARGEST = float(np.finfo(float).max)


class Neighborhoods(NamedTuple):
    """By position. Distances are squared, and in the tree's frame."""

    radii: Array  # Infinite if all points together are too light.
    nearest: Array  # A line of positions in no order, the point's own among them,
    squares: Array  # and their distances.
    beyond: Array  # No point that is not listed is nearer than this.


class _Candidates(NamedTuple):
    """A line for each lane of a leaf."""

    squares: Array
    weights: Array
    positions: Array


def enough(weight: float) -> float:
    """The least sum that counts as ``weight``, so that ten tenths make one."""
    return weight * (1 - ROUNDING)


def find_neighborhoods(
    tree: Tree, weights: Array, weight: float, listed: int, n_jobs: int | None
) -> Neighborhoods:
    """Find the radii that hold ``weight``, and list up to ``listed`` nearest points."""
    n_points = len(weights)
    shape = n_points, min(listed, n_points)
    found = Neighborhoods(
        np.empty(n_points), np.empty(shape, np.int64), np.empty(shape), np.empty(n_points)
    )
    # If no point counts for more than this, a radius that holds the weight also fills the list.
    cap = weight / listed
    # Thinning keeps less than the slack, the weight again in ties, and one point more.
    kept = np.minimum(np.sort(weights), cap).cumsum().searchsorted((_SLACK + 1) * weight) + 2
    room = min(int(_GROWTH * kept) + _EXTRA, n_points) + 2 * LEAF
    over_leaves(_search, tree, n_points, n_jobs, weights, enough(weight), cap, room, found)
    return found


@kernel
def _search(
    tree: Tree,
    leaves: Array,
    weights: Array,
    wanted: float,
    cap: float,
    room: int,
    found: Neighborhoods,
) -> None:
    stack, stacked = np.empty(tree.depth + 2, np.int64), np.empty((tree.depth + 2, LEAF))
    lines = LEAF, room
    held = _Candidates(np.empty(lines), np.empty(lines), np.empty(lines, np.int64))
    counts, due = np.empty(LEAF, np.int64), np.empty(LEAF, np.int64)
    tile, worst, distances = new_tile(tree), np.empty(LEAF), np.empty(LEAF)
    for leaf in leaves:
        start, size = tree.starts[leaf], tree.stops[leaf] - tree.starts[leaf]
        for lane in range(LEAF):
            worst[lane], counts[lane], due[lane] = np.inf if lane < size else 0.0, 0, 0
        load_tile(tree, leaf, tile)
        store(stacked, (0, 0), splat(0.0, LEAF))
        stack[0], top = 0, 1
        while top:
            top -= 1
            node, limits = stack[top], load(worst, 0, LEAF)
            active, child = bits(load(stacked, (top, 0), LEAF) < limits), tree.children[node]
            if not active:
                continue
            if child:
                left, right = to_box(tree, leaf, tree, child), to_box(tree, leaf, tree, child + 1)
                top = stack_children(stack, stacked, top, child, left, right, active)
                continue
            active, first = screen_leaf(tile, active, limits, tree, node), tree.starts[node]
            while active:
                lane = lowest_bit(active)
                active &= active - 1
                squares = to_rows(tree, leaf, lane, tree, node)
                close = bits(squares < worst[lane]) & lanes_of(tree, node)
                if not close:
                    continue
                store(distances, 0, squares)
                line, count = np.uint64(lane), counts[lane]
                while close:
                    other, at = lowest_bit(close), np.uint64(count)
                    close &= close - 1
                    held.squares[line, at] = distances[np.uint64(other)]
                    held.weights[line, at] = weights[np.uint64(first + other)]
                    held.positions[line, at] = first + other
                    count += 1
                if count >= due[lane]:
                    worst[lane] = _radius(held, line, count, wanted, _SLACK * wanted, 0.0, cap)
                    count = _thin(held, line, count, worst[lane], wanted, cap)
                    due[lane] = np.int64(_GROWTH * count) + _EXTRA
                counts[lane] = count
        for lane in range(size):
            _finish(held, np.uint64(lane), counts[lane], wanted, found, np.uint64(start + lane))


@inner
def _finish(
    held: _Candidates, line: int, count: int, wanted: float, found: Neighborhoods, at: int
) -> None:
    listed, free = found.nearest.shape[1], 0
    found.radii[at] = _radius(held, line, count, wanted, 0.0, 0.0, np.inf)
    beyond = found.beyond[at] = _radius(held, line, count, np.float64(listed), 0.0, 1.0, 1.0)
    for ties in range(2):  # Nearer points first, then as many at the limit as there is room for.
        for place in range(np.uint64(count)):
            if free == listed:
                return
            square, to = held.squares[line, place], np.uint64(free)
            found.squares[at, to], found.nearest[at, to] = square, held.positions[line, place]
            free += square == beyond if ties else square < beyond


@inner
def _thin(held: _Candidates, line: int, count: int, limit: float, wanted: float, cap: float) -> int:
    """Keep the candidates within the limit, but of those on it no more than ``wanted`` weigh."""
    kept, tied = 0, 0.0
    for place in range(np.uint64(count)):
        square, weight, to = held.squares[line, place], held.weights[line, place], np.uint64(kept)
        held.squares[line, to], held.weights[line, to] = square, weight
        held.positions[line, to] = held.positions[line, place]
        kept += (square < limit) | ((square == limit) & (tied < wanted))
        tied += min(weight, cap) * (square == limit)
    return kept


@inner
def _radius(
    held: _Candidates, line: int, count: int, wanted: float, most: float, floor: float, cap: float
) -> float:
    """The least distance that holds ``wanted``, or infinity; or any that holds up to ``most``.

    Each weight counts for at least ``floor`` and at most ``cap``.
    """
    if count <= LEAF:
        squares, sums = load_part(held.squares, (line, 0), LEAF, count, np.inf), splat(0.0, LEAF)
        for place in range(np.uint64(count)):
            weight = min(max(held.weights[line, place], floor), cap)
            sums = where(held.squares[line, place] <= squares, sums + weight, sums)
        return least(where(sums < wanted, np.inf, squares))

    # The answer is a candidate from `low` to `high`. Interpolation finds it in a few passes.
    store(held.squares, (line, count), splat(np.inf, _STEP))
    low, high, below, within, pivot = 0.0, np.inf, 0.0, np.inf, _LARGEST
    while low < high and within > most:
        masses, inner_edge, outer_edge = splat(0.0, _STEP), splat(0.0, _STEP), splat(np.inf, _STEP)
        for at in range(0, count, _STEP):
            part, shares = (
                load(held.squares, (line, at), _STEP),
                load(held.weights, (line, at), _STEP),
            )
            inside = part <= pivot
            masses = masses + where(inside, minimum(maximum(shares, floor), cap), 0.0)
            inner_edge = maximum(inner_edge, where(inside, part, 0.0))
            outer_edge = minimum(outer_edge, where(inside, np.inf, part))
        mass = total(masses)
        if mass < wanted:
            low, below = least(outer_edge), mass
        else:
            high, within = abs(least(0.0 - inner_edge)), mass
        share = (max(wanted, (wanted + most) / 2) - below) / (within - below)
        pivot = low + (high - low) * min(max(share, 0.1), 0.9)
        pivot = pivot if pivot < high else low
    return high
