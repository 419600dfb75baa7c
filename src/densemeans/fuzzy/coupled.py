"""The update for rows whose costs hold their neighbours' last memberships (FLICM and DLFCM)."""

from typing import Any, Protocol

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, State, add_each, frozen
from densemeans.fuzzy.loop import SETTLED, Assignment, Ordering, span
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sheets import Frame
from densemeans.fuzzy.sweep import NO_FACTORS, Tally, sweep, write_penalties

GATHERED = 16  # Penalties are added up in vectors of this length.
_CACHED_VALUES = 2**17  # Neighbours' terms held at once, so that they stay in cache.
# Restless rows are updated alone if they are at most this share of all, for at most these rounds.
# Measured: more of either saves iterations, but no time.
_RESTLESS_SHARE, _MOST_ROUNDS = 1 / 8, 32


class Ties(Protocol):
    """Who is whose neighbour. Each row has one of ``n_slots`` slots in a table of penalties."""

    @property
    def slots(self) -> Array: ...

    @property
    def n_slots(self) -> int: ...

    def gather(self, rows: slice | Array, penalties: Array) -> Array:
        """The weighted sum of the neighbours' penalties, for these rows."""


def spare_table(n_rows: int, k: int, dtype: Any, make: Any = np.zeros) -> Array:
    """A table with room behind it, so that whole vectors can cross its end."""
    return make(n_rows * k + GATHERED, dtype)[: n_rows * k].reshape(n_rows, k)


class Coupled:
    """An ``Update`` of rows in memory.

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
        self.dtype, self._masses, self._factors = rows.dtype, frozen(masses), frozen(factors)
        self._memberships: Array = np.empty((0, 0))
        self._moves = np.empty(rows.n_rows, np.float32)

    def pulls(self, centers: Array, hurry: bool) -> Tally:
        tally = self._update(centers, "moves", self._moves)
        if hurry:
            self._settle_restless(centers)
        return tally

    def settled(self, before: Array, after: Array) -> bool:
        return bool(self._moves.max() <= SETTLED)

    def finish(self, centers: Array, ordering: Ordering | None = None) -> Assignment:
        """Update once more, and give up the working tables."""
        del self._moves
        rows, labels = self.rows, np.empty(self.rows.n_rows, np.int32)
        objective = self._update(self.frame.enter(centers), "labels", labels).objective
        del self._penalties
        sizes = rows.fold(_size_step, labels, len(centers), combine=np.add)
        order = np.arange(len(centers)) if ordering is None else ordering(sizes, centers)
        if (np.diff(order) < 0).any():
            rows.fold(_renumber_step, self._memberships, labels, order)
        objective = objective / self.frame.scale / self.frame.scale
        return Assignment(centers[order], self._memberships, labels, sizes[order], objective)

    def _update(self, centers: Array, name: str, output: Array) -> Tally:
        rows, k = self.rows, len(centers)
        if not self._memberships.size:
            self._memberships = np.empty((rows.n_rows, k), rows.dtype)
            self._penalties = spare_table(self.ties.n_slots, k, rows.dtype)
            rows.fold(self._first_step, centers)
        rows.fold(self._penalty_step, centers)
        return Tally(*rows.fold(self._sweep_step, centers, name, output, combine=add_each))

    def _settle_restless(self, centers: Array) -> None:
        """Update alone the few rows that still move.

        A clique of neighbours on a border can take hundreds of updates to choose its side.
        """
        at = np.flatnonzero(self._moves > SETTLED / 2)
        if not 0 < len(at) <= _RESTLESS_SHARE * len(self._moves):
            return
        shares, moves = self._memberships[at], np.empty(len(at), np.float32)
        for _ in range(_MOST_ROUNDS):
            self._write_penalties(at, centers, shares)
            self._sweep(at, centers, memberships=shares, moves=moves)
            if moves.max() <= SETTLED / 2:
                break
        self._memberships[at] = shares

    def _first_step(self, block: Block, state: State, centers: Array) -> None:
        shares = self._memberships[span(block)]
        sweep(block.values, block.weights, self.frame, centers, self.rule, memberships=shares)

    def _penalty_step(self, block: Block, state: State, centers: Array) -> None:
        self._write_penalties(span(block), centers, self._memberships[span(block)])

    def _sweep_step(
        self, block: Block, state: State, centers: Array, name: str, output: Array
    ) -> tuple:
        whole, length = span(block), max(_CACHED_VALUES // len(centers), 256)
        tally: tuple = 0.0, 0.0, 0.0
        for first in range(whole.start, whole.stop, length):
            at = slice(first, min(first + length, whole.stop))
            asked = {"memberships": self._memberships[at], name: output[at]}
            tally = add_each(tally, self._sweep(at, centers, pull=name == "moves", **asked))
        return tally

    def _write_penalties(self, at: slice | Array, centers: Array, shares: Array) -> None:
        parts = frozen(self.rows.values[at]), frozen(shares), self._factors_of(at)
        place, slots = self.frame.place(centers), self.ties.slots[at]
        write_penalties(*parts, place, self.rule.m, slots, self._penalties)

    def _sweep(self, at: slice | Array, centers: Array, **asked: Any) -> Tally:
        rows = frozen(self.rows.values[at]), frozen(self._masses[at])
        asked |= {"factors": self._factors_of(at), "extra": self.ties.gather(at, self._penalties)}
        return sweep(*rows, self.frame, centers, self.rule, **asked)

    def _factors_of(self, at: slice | Array) -> Array:
        return frozen(self._factors[at]) if len(self._factors) else NO_FACTORS


def _size_step(block: Block, state: State, labels: Array, k: int) -> Array:
    return np.bincount(labels[span(block)], block.weights, k)


def _renumber_step(
    block: Block, state: State, memberships: Array, labels: Array, order: Array
) -> None:
    at, length = span(block), _CACHED_VALUES // len(order) + 1
    labels[at] = order.argsort()[labels[at]]
    for part in np.split(memberships[at], range(length, len(block.values), length)):
        part[:] = part.take(order, axis=1)
