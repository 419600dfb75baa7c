"""The update for rows whose memberships follow from the centres alone, so that none are kept."""

from dataclasses import replace
from typing import Any

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, add_each, frozen
from densemeans.fuzzy.loop import SETTLED, Assignment, Ordering
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sweep import WeightedSums, sweep
from densemeans.fuzzy.tiles import Units

_SCRATCH_VALUES = 2**16  # Memberships held at once to see how far they move.


class Independent:
    """An ``Update`` of rows anywhere.

    A block's state may hold ``masses`` to use in place of its weights. ``offsets``, for rows in
    memory, is a column that is added to each row's costs.
    """

    def __init__(self, rows: Rows, units: Units, rule: Rule, offsets: Array | None = None) -> None:
        self.rows, self.units, self.rule, self.offsets = rows, units, rule, offsets
        self.dtype = rows.dtype

    def center_sums(self, centers: Array, accelerate: bool) -> WeightedSums:
        return WeightedSums(*self.rows.fold(_sums_step, self._terms(), centers, combine=add_each))

    def settled(self, before: Array, after: Array) -> bool:
        return self.rows.fold(_settled_step, self._terms(), before, after, combine=min)

    def finish(self, centers: Array, ordering: Ordering | None = None) -> Assignment:
        """The state keeps the result, and the rule's ``etas`` follow the new order."""
        rows, whole = self.rows, None
        if ordering is not None:
            sizes = rows.fold(_size_step, self._terms(), self.units.enter(centers), combine=np.add)
            centers = centers[order := ordering(sizes, centers)]
            if len(self.rule.etas):
                self.rule = replace(self.rule, etas=self.rule.etas[order])
        if isinstance(rows, ArrayRows):  # With many clusters, even one block's part is large.
            whole = np.empty((rows.n_rows, len(centers)), rows.dtype)
        sizes, objective = rows.fold(
            _assign_step, self._terms(), self.units.enter(centers), whole, combine=add_each
        )
        memberships = rows.collect("memberships")
        if not self.rule.decay:
            objective = objective / self.units.scale / self.units.scale
        return Assignment(centers, memberships, rows.collect("labels"), sizes, objective)

    def _terms(self) -> tuple:
        return self.units, self.rule, self.offsets


def _sweep_block(
    block: Block, state: State, terms: tuple, centers: Array, at: slice = slice(None), **asked: Any
) -> WeightedSums:
    units, rule, offsets = terms
    extra = None if offsets is None else offsets[block.span][at]
    masses = frozen(state["masses"]) if "masses" in state else block.weights
    return sweep(block.values[at], masses[at], units, centers, rule, extra=extra, **asked)


def _sums_step(block: Block, state: State, terms: tuple, centers: Array) -> WeightedSums:
    return _sweep_block(block, state, terms, centers, summed=True)


def _settled_step(block: Block, state: State, terms: tuple, before: Array, after: Array) -> bool:
    moves = np.empty(len(block.values), np.float32)
    length = min(max(_SCRATCH_VALUES // len(after), 256), len(moves))
    scratch = np.empty((length, len(after)), block.values.dtype)
    for first in range(0, len(moves), length):
        at = slice(first, first + length)
        _sweep_block(block, state, terms, before, at, memberships=scratch)
        _sweep_block(block, state, terms, after, at, memberships=scratch, moves=moves[at])
        if moves[at].max() > SETTLED:
            return False
    return True


def _size_step(block: Block, state: State, terms: tuple, centers: Array) -> Array:
    labels = np.empty(len(block.values), np.int32)
    _sweep_block(block, state, terms, centers, labels=labels)
    return np.bincount(labels, block.weights, len(centers))


def _assign_step(
    block: Block, state: State, terms: tuple, centers: Array, whole: Array | None
) -> tuple[Array, float]:
    shape = len(block.values), len(centers)
    shares = np.empty(shape, block.values.dtype) if whole is None else whole[block.span]
    labels = np.empty(len(shares), np.int32)
    sums = _sweep_block(block, state, terms, centers, memberships=shares, labels=labels)
    state["memberships"], state["labels"] = shares, labels
    return np.bincount(labels, block.weights, len(centers)), sums.objective
