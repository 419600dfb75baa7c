"""Uniting core rows that lie within reach of each other, with no lists of neighbours.

Threads share one union-find structure. A node whose core rows are known to be in one set is
marked with one of them, and rows of that set skip it (Wang, Gu and Shun 2020). Sets only ever
merge, so a mark or a root that is out of date costs time but is never wrong, and the final sets do
not depend on the order of the work.
"""

import numpy as np

from densemeans.density.union_find import root_of, unite
from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, lowest_bit
from densemeans.engine.rows import Array
from densemeans.neighbors.tree import LEAF, Tree, over_leaves, stack_around
from densemeans.neighbors.tree_distances import (
    load_tile,
    new_tile,
    rows_within,
    screen_pairs,
    to_box,
    to_rows,
)

# A node's mark is the position of a core row that stands for all of its own, or one of these.
_MIXED, _EMPTY = -1, -2


def link_cores(tree: Tree, core: Array, limit: float, n_jobs: int | None) -> tuple[Array, int]:
    """Number the sets of core rows from 0, by position, and count them. Other rows get -1."""
    parents = np.arange(len(core))
    masks, marks = np.zeros(len(tree.starts), int), np.full(len(tree.starts), _MIXED)
    over_leaves(_link_inside, tree, LEAF, n_jobs, core, limit, parents, masks, marks)
    over_leaves(_link_to_earlier, tree, len(core), n_jobs, limit, parents, masks, marks)
    return parents, _number_sets(parents, core)


@kernel
def _link_inside(
    tree: Tree, leaves: Array, core: Array, limit: float, parents: Array, masks: Array, marks: Array
) -> None:
    """Flood each leaf's core rows, and note in ``masks`` which lanes they are."""
    for leaf in leaves:
        start, unseen = tree.starts[leaf], 0
        for lane in range(tree.stops[leaf] - start):
            unseen |= (1 << lane) if core[start + lane] else 0
        masks[leaf], marks[leaf] = unseen, _EMPTY
        while unseen:
            root, edge = start + lowest_bit(unseen), unseen & -unseen
            marks[leaf] = root if marks[leaf] == _EMPTY else _MIXED
            unseen ^= edge
            while edge:
                lane = lowest_bit(edge)
                parents[start + lane] = root
                edge &= edge - 1
                if unseen:
                    edge |= unseen & bits(to_rows(tree, leaf, lane, tree, leaf) <= limit)
                    unseen &= ~edge


@kernel
def _link_to_earlier(
    tree: Tree, leaves: Array, limit: float, parents: Array, masks: Array, marks: Array
) -> None:
    nodes, tile = np.empty(tree.depth + 2, np.int64), new_tile(tree)
    pairs = np.empty((2, LEAF), np.int64)
    for leaf in leaves:
        load_tile(tree, leaf, tile)
        start = tree.starts[leaf]
        top = stack_around(tree, leaf, nodes) - 1 if masks[leaf] else 0
        while top:
            top -= 1
            node = nodes[top]
            if tree.starts[node] > start or marks[node] == _EMPTY:
                continue
            active = masks[leaf] & bits(to_box(tree, leaf, tree, node) <= limit)
            if not active:
                continue
            mark, child = _mark(tree, node, parents, masks, marks), tree.children[node]
            if mark == _EMPTY:
                continue
            if mark != _MIXED:
                active = _outside(tree, leaf, active, mark, parents, masks, marks)
            if active and child:
                nodes[top], nodes[top + 1] = child, child + 1
                top += 2
                continue
            active = screen_pairs(tile, active, limit, tree, node, pairs)
            while active:
                lane = lowest_bit(active)
                active &= active - 1
                close, maybe = masks[node] & pairs[0, lane], masks[node] & pairs[1, lane]
                if close and mark == _MIXED:
                    _unite_each(parents, start + lane, tree.starts[node], close)
                    maybe = _apart(parents, start + lane, tree.starts[node], maybe & ~close)
                    close = 0
                if maybe and not close:
                    close = rows_within(tree, leaf, lane, node, maybe, limit)
                if close and mark != _MIXED:
                    unite(parents, start + lane, mark)
                    active = _outside(tree, leaf, active, mark, parents, masks, marks)
                else:
                    _unite_each(parents, start + lane, tree.starts[node], close)


@inner
def _unite_each(parents: Array, member: int, start: int, lanes: int) -> None:
    while lanes:
        unite(parents, member, start + lowest_bit(lanes))
        lanes &= lanes - 1


@inner
def _apart(parents: Array, member: int, start: int, lanes: int) -> int:
    """Those of the lanes from position ``start`` on that are not in the set of ``member``."""
    root, rest = root_of(parents, member), lanes
    while rest:
        lane = lowest_bit(rest)
        rest &= rest - 1
        lanes ^= np.int64(root_of(parents, start + lane) == root) << lane
    return lanes


@inner
def _outside(
    tree: Tree, leaf: int, lanes: int, member: int, parents: Array, masks: Array, marks: Array
) -> int:
    """Those of a leaf's lanes that are not known to be in the set of ``member``."""
    own = _mark(tree, leaf, parents, masks, marks)
    if own != _MIXED:
        return 0 if root_of(parents, own) == root_of(parents, member) else lanes
    return _apart(parents, member, tree.starts[leaf], lanes)


@inner
def _mark(tree: Tree, node: int, parents: Array, masks: Array, marks: Array) -> int:
    """A node's mark, brought up to date from its children's marks, or from its rows."""
    mark, child = marks[node], tree.children[node]
    if mark != _MIXED:
        return mark
    if child:
        mark, other = max(marks[child], marks[child + 1]), min(marks[child], marks[child + 1])
        if _MIXED in (mark, other) or (
            other >= 0 and root_of(parents, other) != root_of(parents, mark)
        ):
            return _MIXED
    else:
        rest, start = masks[node], tree.starts[node]
        mark = root_of(parents, start + lowest_bit(rest))
        while rest:
            if root_of(parents, start + lowest_bit(rest)) != mark:
                return _MIXED
            rest &= rest - 1
    marks[node] = mark
    return mark


@kernel
def _number_sets(parents: Array, core: Array) -> int:
    """Replace each parent by its set's number. Parents come first, so theirs is already there."""
    count = 0
    for at in range(len(parents)):
        if not core[at]:
            parents[at] = -1
        elif parents[at] == at:
            parents[at] = count
            count += 1
        else:
            parents[at] = parents[parents[at]]
    return count
