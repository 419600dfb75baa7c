"""The update for rows whose costs hold their neighbours' last memberships (FLICM and DLFCM)."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, State, add_each, block_bounds, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.fuzzy.loop import SETTLED, Assignment, Ordering
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sweep import NO_FACTORS, WeightedSums, sweep, write_penalties
from densemeans.fuzzy.tiles import Units

GATHERED = 16  # Penalties are added up in vectors of this length.
_BAND_VALUES = 2**23  # The penalties of a band: enough to keep many threads busy.
# Unsettled rows are updated alone if they are at most this share of all, for at most these rounds.
# Measured: more of either saves iterations, but no time.
_UNSETTLED_SHARE, _MOST_ROUNDS = 1 / 8, 32
Picks = slice | Array


class NeighborGraph(Protocol):
    """Who is whose neighbour: a row's nearest rows, or the window around a pixel.

    The rows have rising ``slots`` among ``n_slots``, and neighbours' are at most ``reach`` apart.
    """

    @property
    def slots(self) -> Array: ...

    @property
    def n_slots(self) -> int: ...

    @property
    def reach(self) -> int: ...

    def gather(self, rows: Picks, penalties: Array, low: int) -> Array:
        """The weighted sum of these rows' neighbours' penalties, which start at slot ``low``."""


def spare_table(n_rows: int, k: int, dtype: Any, make: Any = np.zeros) -> Array:
    """A table with room behind it, so that whole vectors can cross its end."""
    return make(n_rows * k + GATHERED, dtype)[: n_rows * k].reshape(n_rows, k)


class Coupled:
    """An ``Update`` of rows in memory.

    ``masses`` weigh the rows in the centres. ``factors`` multiply each row's squared distances,
    both in its own costs and in its neighbours'. Rows are updated a band of slots at a time, so
    that a large image needs the penalties of only one band and its margins.
    """

    def __init__(
        self,
        rows: ArrayRows,
        units: Units,
        rule: Rule,
        graph: NeighborGraph,
        masses: Array,
        factors: Array = NO_FACTORS,
    ) -> None:
        self.rows, self.units, self.rule, self.graph = rows, units, rule, graph
        self.dtype, self._masses, self._factors = rows.dtype, frozen(masses), frozen(factors)
        self._memberships: Array = np.empty((0, 0))
        self._moves = np.empty(rows.n_rows, np.float32)

    def center_sums(self, centers: Array, accelerate: bool) -> WeightedSums:
        def task(at: slice, low: int) -> WeightedSums:
            outputs = {"memberships": self._memberships[at], "moves": self._moves[at]}
            return self._sweep(at, low, centers, summed=True, **outputs)

        sums = WeightedSums(*self._update(centers, task))
        if accelerate and self._band >= self.graph.n_slots:
            self._update_unsettled(centers)
        return sums

    def settled(self, before: Array, after: Array) -> bool:
        return bool(self._moves.max() <= SETTLED)

    def finish(self, centers: Array, ordering: Ordering | None = None) -> Assignment:
        """Update once more, and give up the working tables."""
        del self._moves
        inside, labels = self.units.enter(centers), np.empty(self.rows.n_rows, np.int32)
        shares = self._memberships

        def task(at: slice, low: int) -> tuple[float]:
            sums = self._sweep(at, low, inside, memberships=shares[at], labels=labels[at])
            return (sums.objective,)

        def count(block: Block, state: State) -> Array:
            return np.bincount(labels[block.span], block.weights, len(centers))

        def renumber(at: slice) -> None:
            shares[at], labels[at] = shares[at].take(order, axis=1), order.argsort()[labels[at]]

        (objective,) = self._update(inside, task)
        del self._penalties
        sizes = self.rows.fold(count, combine=np.add)
        order = np.arange(len(centers)) if ordering is None else ordering(sizes, centers)
        if (np.diff(order) < 0).any():
            self._share_out(renumber, 0, self.graph.n_slots)
        objective = objective / self.units.scale / self.units.scale
        return Assignment(centers[order], shares, labels, sizes[order], objective)

    def _begin(self, centers: Array) -> None:
        """Make the tables, and start from the memberships that take no heed of neighbours."""
        rows, graph, k = self.rows, self.graph, len(centers)
        self._band = max(_BAND_VALUES // k, 2 * graph.reach)
        self._memberships = np.empty((rows.n_rows, k), rows.dtype)
        n_held = min(self._band + 2 * graph.reach, graph.n_slots)
        self._penalties = spare_table(n_held, k, rows.dtype)

        def task(at: slice) -> None:
            parts = rows.values[at], self._masses[at], self.units, centers, self.rule
            sweep(*parts, memberships=self._memberships[at])

        self._share_out(task, 0, graph.n_slots)

    def _update(self, centers: Array, task: Callable[..., tuple]) -> tuple:
        """Add up ``task(rows, low)`` while the rows' neighbours' penalties are in the table."""
        if not self._memberships.size:
            self._begin(centers)
        table, band, reach = self._penalties, self._band, self.graph.reach
        low, high, total = 0, 0, None  # The table holds the slots from `low` to `high`.
        for first in range(0, self.graph.n_slots, band):
            if band < self.graph.n_slots:
                # Keep the last margin: its rows' earlier memberships are gone.
                kept = table[max(first - reach, 0) - low : high - low]
                table[: len(kept)] = kept
                table[len(kept) :], low = 0, max(first - reach, 0)
            known, high = high, first + band + reach
            self._share_out(partial(self._write_penalties, low=low, centers=centers), known, high)
            total = self._share_out(partial(task, low=low), first, first + band, total)
        assert total is not None
        return total

    def _share_out(
        self, task: Callable[[slice], Any], low: int, high: int, start: Any = None
    ) -> Any:
        """Run the task on threads, for the rows in these slots, and add up any results."""
        limits = np.array([low, min(high, self.graph.n_slots)], self.graph.slots.dtype)
        first, stop = self.graph.slots.searchsorted(limits).tolist()
        width = self.rows.n_columns + 4 * self._memberships.shape[1]
        parts = [slice(first + a, first + b) for a, b in block_bounds(stop - first, width) if a < b]
        return fold_tasks(lambda at: task(parts[at]), len(parts), self.rows.n_jobs, add_each, start)

    def _update_unsettled(self, centers: Array) -> None:
        """Update alone the few rows that still move.

        A clique of neighbours on a border can take hundreds of updates to choose its side.
        """
        at = np.flatnonzero(self._moves > SETTLED / 2)
        if not 0 < len(at) <= _UNSETTLED_SHARE * len(self._moves):
            return
        shares, moves = self._memberships[at], np.empty(len(at), np.float32)
        for _ in range(_MOST_ROUNDS):
            self._write_penalties(at, 0, centers)
            self._sweep(at, 0, centers, memberships=shares, moves=moves)
            self._memberships[at] = shares
            if moves.max() <= SETTLED / 2:
                break

    def _write_penalties(self, at: Picks, low: int, centers: Array) -> None:
        parts = frozen(self.rows.values[at]), frozen(self._memberships[at]), self._factors_of(at)
        place, slots = self.units.place(centers), self.graph.slots[at] - low
        write_penalties(*parts, place, self.rule.m, slots, self._penalties)

    def _sweep(self, at: Picks, low: int, centers: Array, **asked: Any) -> WeightedSums:
        values, masses = frozen(self.rows.values[at]), frozen(self._masses[at])
        asked["extra"] = self.graph.gather(at, self._penalties, low)
        asked["factors"] = self._factors_of(at)
        return sweep(values, masses, self.units, centers, self.rule, **asked)

    def _factors_of(self, at: Picks) -> Array:
        return frozen(self._factors[at]) if len(self._factors) else NO_FACTORS
