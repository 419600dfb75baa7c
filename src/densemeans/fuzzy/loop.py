"""The one fuzzy loop, and its two kinds of update: rows alone, and rows tied to neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, add_each, frozen
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sheets import LANES, Frame
from densemeans.fuzzy.sweep import NO_FACTORS, Tally, join_tallies, sweep, write_penalties

_SETTLED = 1e-4  # No membership may move by more than this in the last iteration.
# From the clusters' sizes and centres to the order in which they are to be numbered.
Ordering = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Assignment:
    """Memberships and labels, lazy where the rows are not in memory. Units are the rows' own."""

    centers: Array
    memberships: Any
    labels: Any
    sizes: Array
    objective: float


class Independent:
    """Rows whose memberships follow from the centres alone, so that none need be kept.

    A block's state may hold ``masses`` to use in place of its weights. ``offsets``, for rows in
    memory, is a column that is added to each row's costs.
    """

    def __init__(self, rows: Rows, frame: Frame, rule: Rule, offsets: Array | None = None) -> None:
        self.rows, self.frame, self.rule, self.offsets = rows, frame, rule, offsets

    def pulls(self, centers: Array) -> Array:
        """Each centre's sums of pulled offsets and of pulls."""
        return self.rows.fold(_pull_step, self._terms(), centers, combine=np.add)

    def movement(self, before: Array, after: Array) -> float:
        """The most that a membership moved with the centres."""
        return self.rows.fold(_movement_step, self._terms(), before, after, combine=max)

    def finish(self, centers: Array, ordering: Ordering | None = None) -> Assignment:
        """Assign the rows to centres in their own units. The state keeps the result."""
        rows, whole = self.rows, None
        if ordering is not None:
            sizes = rows.fold(_size_step, self._terms(), self.frame.enter(centers), combine=np.add)
            centers = centers[order := ordering(sizes, centers)]
            if len(self.rule.etas):
                self.rule = replace(self.rule, etas=self.rule.etas[order])
        if isinstance(rows, ArrayRows):  # Joining the blocks' parts would double the memory.
            whole = np.zeros((rows.n_rows, len(centers)), rows.dtype)
        sizes, objective = rows.fold(
            _assign_step, self._terms(), self.frame.enter(centers), whole, combine=add_each
        )
        memberships = rows.collect("memberships") if whole is None else whole
        if not self.rule.decay:
            objective = objective / self.frame.scale / self.frame.scale
        return Assignment(centers, memberships, rows.collect("labels"), sizes, objective)

    def _terms(self) -> tuple:
        return self.frame, self.rule, self.offsets


def span(block: Block) -> slice:
    """Where the block lies among all rows."""
    return slice(block.start, block.start + len(block.values))


def attach(block: Block, state: State, name: str, whole: Array) -> None:
    """The step that puts the block's part of an array in its state."""
    state[name] = whole[span(block)]


def _sweep_alone(block: Block, state: State, terms: tuple, centers: Array, **outputs: Any) -> Tally:
    frame, rule, offsets = terms
    extra = None if offsets is None else offsets[span(block)]
    masses = frozen(state["masses"]) if "masses" in state else block.weights
    return sweep(block.values, masses, frame, centers, rule, extra=extra, **outputs)


def _pull_step(block: Block, state: State, terms: tuple, centers: Array) -> Array:
    return _sweep_alone(block, state, terms, centers).sums


def _movement_step(block: Block, state: State, terms: tuple, before: Array, after: Array) -> float:
    scratch = np.zeros((len(block.values), len(after)), block.values.dtype)
    _sweep_alone(block, state, terms, before, memberships=scratch)
    return _sweep_alone(block, state, terms, after, memberships=scratch).movement


def _size_step(block: Block, state: State, terms: tuple, centers: Array) -> Array:
    labels = np.empty(len(block.values), np.int32)
    _sweep_alone(block, state, terms, centers, labels=labels)
    return np.bincount(labels, block.weights, len(centers))


def _assign_step(
    block: Block, state: State, terms: tuple, centers: Array, whole: Array | None
) -> tuple[Array, float]:
    shape = len(block.values), len(centers)
    shares = np.zeros(shape, block.values.dtype) if whole is None else whole[span(block)]
    labels = np.empty(len(shares), np.int32)
    tally = _sweep_alone(block, state, terms, centers, memberships=shares, labels=labels)
    state["memberships"], state["labels"] = shares, labels
    return np.bincount(labels, block.weights, len(centers)), tally.objective


class Ties(Protocol):
    """Who is whose neighbour. Each row has one of ``n_slots`` slots in a table of penalties."""

    @property
    def slots(self) -> Array: ...

    @property
    def n_slots(self) -> int: ...

    def gather(self, rows: slice, penalties: Array) -> Array:
        """The weighted sum of the neighbours' penalties, for these rows."""


def spare_table(n_rows: int, k: int, dtype: Any) -> Array:
    """A table of zeros with room behind it, so that whole vectors can cross its end."""
    return np.zeros(n_rows * k + LANES, dtype)[: n_rows * k].reshape(n_rows, k)


class Coupled:
    """Rows in memory whose costs hold their neighbours' last memberships (FLICM and DLFCM).

    ``masses`` weigh the rows in the centres. ``factors`` multiply each row's squared distances,
    both in its own costs and in its neighbours'.
    """

    def __init__(
        self,
        rows: ArrayRows,
        frame: Frame,
        rule: Rule,
        ties: Ties,
        masses: Array,
        factors: Array = NO_FACTORS,
    ) -> None:
        self.rows, self.frame, self.rule, self.ties = rows.fresh(), frame, rule, ties
        self._masses, self._factors, self._movement = frozen(masses), frozen(factors), np.inf
        self._memberships: Array = np.empty((0, 0))

    def pulls(self, centers: Array) -> Array:
        """Update the memberships, and give each centre's sums of pulled offsets and of pulls."""
        return self._update(centers).sums

    def movement(self, before: Array, after: Array) -> float:
        """The most that a membership moved in the last update."""
        return self._movement

    def finish(self, centers: Array, ordering: Ordering | None = None) -> Assignment:
        """Update once more, for centres given in the rows' own units."""
        labels = np.empty(self.rows.n_rows, np.int32)
        objective = self._update(self.frame.enter(centers), labels).objective
        del self._penalties
        sizes = np.bincount(labels, self.rows.weights, len(centers))
        order = np.arange(len(centers)) if ordering is None else ordering(sizes, centers)
        self.rows.fold(_renumber_step, self._memberships, labels, order)
        objective = objective / self.frame.scale / self.frame.scale
        return Assignment(centers[order], self._memberships, labels, sizes[order], objective)

    def _update(self, centers: Array, labels: Array | None = None) -> Tally:
        rows, k = self.rows, len(centers)
        if not self._memberships.size:
            self._memberships = np.zeros((rows.n_rows, k), rows.dtype)
            self._penalties = spare_table(self.ties.n_slots, k, rows.dtype)
            rows.fold(self._sweep_step, centers, None, False)
        rows.fold(self._penalty_step, frozen(centers))
        tally = rows.fold(self._sweep_step, centers, labels, True, combine=join_tallies)
        self._movement = tally.movement
        return tally

    def _penalty_step(self, block: Block, state: State, centers: Array) -> None:
        at, place = span(block), (self.frame.origin, self.frame.scale, centers)
        shares, slots = frozen(self._memberships[at]), self.ties.slots[at]
        write_penalties(
            block.values, shares, self._factors[at], place, self.rule.m, slots, self._penalties
        )

    def _sweep_step(
        self, block: Block, state: State, centers: Array, labels: Array | None, tied: bool
    ) -> Tally:
        at = span(block)
        return sweep(
            block.values,
            self._masses[at],
            self.frame,
            centers,
            self.rule,
            factors=self._factors[at],
            extra=self.ties.gather(at, self._penalties) if tied else None,
            memberships=self._memberships[at],
            labels=None if labels is None else labels[at],
        )


def _renumber_step(
    block: Block, state: State, memberships: Array, labels: Array, order: Array
) -> None:
    at = span(block)
    memberships[at], labels[at] = memberships[at][:, order], order.argsort()[labels[at]]


Update = Independent | Coupled


def iterate(update: Update, start: Array, max_iter: int, tol: float) -> tuple[Array, int]:
    """Move the centres until they and the memberships rest. Returns them and the iterations.

    The objective is no guide: FLICM's does not fall steadily.
    """
    frame, n_iter = update.frame, 0
    centers = frame.enter(start)
    for n_iter in range(1, max_iter + 1):
        announce("Updating memberships", n_iter, max_iter)
        sums = update.pulls(centers)
        pull = sums[:, -1:]
        shifts = sums[:, :-1] / np.where(pull > 0, pull, 1.0)
        before, centers = centers, centers + shifts
        resting = np.sqrt((shifts * shifts).sum(axis=1).max()) < tol * frame.spread
        if resting and update.movement(before, centers) <= _SETTLED:
            break
    return frame.leave(centers).astype(update.rows.dtype), n_iter
