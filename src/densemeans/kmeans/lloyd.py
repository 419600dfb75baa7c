"""Lloyd's loop (Lloyd 1982): assign rows to their nearest centres, move centres to their means."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, make_block
from densemeans.geometry.codes import TILE, Quantizer
from densemeans.geometry.distances import row_costs, unit_length
from densemeans.geometry.nearest import find_nearest, label_block
from densemeans.geometry.quantized_filter import center_codes
from densemeans.geometry.space import Space
from densemeans.geometry.sums import ClusterSums, cluster_weights, transfer, zero_sums
from densemeans.kmeans.bounds import (
    Bounded,
    due_rows,
    move_centers,
    note_drift,
    reassign,
    record_nearest,
    relax_bounds,
)
from densemeans.kmeans.center_index import CenterIndex, index_centers, suits_index
from densemeans.kmeans.changes import Changes, Moves, carry
from densemeans.kmeans.empties import costliest_rows

# Measured: up to this cost of a pass, one thread in compiled code beats several driven by Python.
SMALL_PASS = 3e7
# The most iterations between returns to Python, where Ctrl-C is noticed.
_ROUNDS = 100
# Moving one value of one centre costs about this much, in the units of `pass_cost`.
_CENTER_CELL = 50


class Stop(NamedTuple):
    """When to stop, unless labels stop changing first. Both limits must be met (scaled units)."""

    max_iter: int = 300
    shift: float = 0.0  # On the sum of the centres' squared shifts.
    gain: float = math.inf  # On the fall in J that the shifts bring.
    # Bound relaxation: below 1, only this share of the drift is charged at first, so some rows are
    # reassigned late. The path is then not the naive loop's, but J never rises and it stops alike.
    relaxation: float = 1.0


@dataclass(frozen=True)
class Solution:
    """Centres, and each cluster's weight and scaled error. ``rows`` holds the ``labels``."""

    centers: Array
    means: Array  # The centres before rounding: what any further step must start from.
    weights: Array
    errors: Array
    error: float
    rows: Rows
    origins: Array  # For each centre, the starting centre that it came from.
    n_iter: int
    examined: int  # How many times a row was compared with all the centres.


def pass_cost(n_rows: int, n_columns: int, n_centers: int) -> float:
    """The time to compare rows with all centres, in units of one column of one distance."""
    return n_rows * ((n_centers + 16.0) * (n_columns + 4) + 256)


def usual_relaxation(n_columns: int) -> float:
    """A shift changes a distance by its cosine to the row, which is small among many columns."""
    return min(max(2 / math.sqrt(n_columns), 0.1), 1.0) if n_columns >= 8 else 1.0


def lloyd(
    space: Space, start: Array, stop: Stop, precision: type = np.float64, renumber: bool = False
) -> Solution:
    """Run the loop from ``start``, and round the final centres to ``precision``.

    The labels are those of the returned centres. No cluster is empty: where there are too few
    distinct rows for that, fewer centres come back. ``renumber`` orders clusters by falling weight.
    """
    loop = _Loop(space, start, stop)
    n_iter = taken = loop.converge(stop)
    while stop.relaxation < 1:
        # Charge the deferred drift. Go on, with tighter bounds, unless the loop had settled
        # at once from exact labels.
        loop.drift, loop.deferred = loop.deferred, np.zeros_like(loop.deferred)
        left = max(stop.max_iter - n_iter, 0) if taken > 1 else 0
        relaxation = min(2 * stop.relaxation, 1.0) if left else 1.0
        stop = stop._replace(max_iter=n_iter + left, relaxation=relaxation)
        n_iter += (taken := loop.converge(stop._replace(max_iter=left)))
    loop.fill_empties()
    means, origins = loop.centers, loop.origins
    if precision is not np.float64:
        loop.place(loop.centers.astype(precision).astype(np.float64))
        loop.fill_empties()
    # A row tied between two centres follows the numbering, which can change the order again.
    while renumber and loop.reorder(size_order(loop.weights, loop.centers)):
        loop.fill_empties()
    errors = loop.rows.fold(_last_step, loop.centers, space.quantizer.scale, combine=np.add)
    return Solution(
        loop.centers,
        loop.centers if precision is np.float64 else means[origins.searchsorted(loop.origins)],
        loop.weights,
        errors,
        errors.sum(),
        loop.rows,
        loop.origins,
        n_iter,
        loop.examined,
    )


def rough_centers(space: Space, start: Array, stop: Stop) -> tuple[Array, int, int]:
    """Only the centres that the loop reaches, which costs less; the rows examined; iterations."""
    loop = _Loop(space, start, stop)
    n_iter = loop.converge(stop)
    return loop.centers, loop.examined, n_iter


def size_order(sizes: Array, centers: Array) -> Array:
    """The clusters by falling size, ties by their centres' coordinates."""
    order = np.lexsort([centers[:, 0], -sizes])
    later, earlier = order[1:], order[:-1]
    ties = (sizes[later] == sizes[earlier]) & (centers[later, 0] == centers[earlier, 0])
    if ties.any():  # Sorting by all columns is dear, so only those that tie are.
        places = np.append(ties, False) | np.append(False, ties)
        tied = np.sort(order[places])
        order[places] = tied[np.lexsort([*centers[tied].T[::-1], -sizes[tied]])]
    return order


class _Loop:
    """Centres, the sums of their rows, and the drift to charge at the next assignment."""

    def __init__(self, space: Space, start: Array, stop: Stop) -> None:
        rows, self.quantizer, self.spherical = space.rows, space.quantizer, space.spherical
        self.centers = np.array(start, np.float64, order="C")
        cost = pass_cost(rows.n_rows, rows.width, len(start)) + _CENTER_CELL * start.size
        if self.spherical:
            self.centers = unit_length(self.centers)
        self.small = isinstance(rows, ArrayRows) and cost <= SMALL_PASS
        self.rows = rows.whole() if isinstance(rows, ArrayRows) and self.small else rows.fresh()
        # Under relaxed bounds the margins decide the path, and an index's vary with the processor.
        self.indexed = stop.relaxation == 1 and suits_index(rows, len(start))
        self.sums = zero_sums(*start.shape)
        self.drift = np.zeros(len(start) + 1, np.float32)
        self.deferred = np.zeros_like(self.drift)
        self.origins, self.examined = np.arange(len(start)), 0

    @property
    def weights(self) -> Array:
        """The weight in each cluster."""
        return cluster_weights(self.sums, self.rows.n_columns)

    def converge(self, stop: Stop) -> int:
        """Iterate, and count iterations as scikit-learn does: one that changes nothing counts."""
        n_iter, settled = 0, False
        moved = -1 if self.small and stop.max_iter else self.assign()  # Else: `_run_alone` does.
        while n_iter < stop.max_iter and not settled:
            announce("Refining", n_iter, stop.max_iter)
            if moved >= 0:
                spare = self.spare_rows()
                if moved == 0 and spare is None:
                    return n_iter + 1
                sums = self.sums
                if spare is not None:  # The rows count for their new clusters in this move only.
                    sums = ClusterSums(sums.pairs.copy(), sums.counts.copy())
                    carry([spare], sums)
                change = move_centers(
                    sums, self.centers, self.spherical, self.quantizer, self.drift
                )
                relax_bounds(self.drift, self.deferred, stop.relaxation)
                settled = spare is None and change[0] <= stop.shift and change[1] <= stop.gain
                n_iter += 1
            rounds = 0 if settled else min(stop.max_iter - n_iter, _ROUNDS)
            if self.small and rounds:
                moved, rounds, settled = self._run_alone(rounds, stop)
                n_iter += rounds
            else:
                moved = self.assign()
        return n_iter

    def assign(self) -> int:
        """Label the rows for the present centres, and return how many moved."""
        if self.small:
            return self._run_alone(0, Stop())[0]
        # The rows' storage alone decides the codes' form, and sparse rows are always in memory.
        held = self.rows.values if isinstance(self.rows, ArrayRows) else None
        codes = center_codes(self.centers if held is None else held, self.centers, self.quantizer)
        terms = self.centers, codes, self.drift, self.quantizer
        index = index_centers(self.centers) if self.indexed else None
        changes = self.rows.fold(_assign_step, terms, index, held is not None, combine=Changes.join)
        changes.apply(self.sums, self.rows.n_jobs)
        self.examined += changes.examined
        return changes.moved

    def place(self, centers: Array) -> None:
        """Put the centres elsewhere, and label the rows for them."""
        with np.errstate(over="ignore"):
            shifts = np.square((centers - self.centers) * self.quantizer.scale).sum(axis=1)
        note_drift(shifts, self.quantizer, self.drift)
        self.centers = centers
        self.assign()

    def reorder(self, order: Array) -> int:
        """Keep the clusters listed, in that order, and return how many tied rows then moved."""
        numbers = np.zeros(len(self.centers), np.int32)
        numbers[order] = np.arange(len(order))
        self.rows.fold(_renumber_step, numbers)
        self.centers, self.origins = self.centers[order], self.origins[order]
        self.sums = ClusterSums(self.sums.pairs[order], self.sums.counts[order])
        self.drift = np.zeros(len(order) + 1, np.float32)
        return self.assign()

    def fill_empties(self) -> None:
        """Put each empty cluster's centre on a row or, if no row is left for it, drop it."""
        while not self.sums.counts.all():
            if (spare := self.spare_rows()) is None:
                self.reorder(self.sums.counts.nonzero()[0])
            else:
                centers = self.centers.copy()
                centers[spare.labels] = spare.values
                self.place(centers)

    def spare_rows(self) -> Moves | None:
        """The rows that would fill empty clusters, if there are such clusters and such rows."""
        if self.sums.counts.all():
            return None
        empty = (self.sums.counts == 0).nonzero()[0].astype(np.int32)
        found = costliest_rows(self.rows, self.centers, self.quantizer.scale, len(empty))
        if not (count := len(found.costs)):
            return None
        return Moves.of_all(found.values, found.weights, empty[:count], found.labels)

    def _run_alone(self, rounds: int, stop: Stop) -> tuple[int, int, bool]:
        moved, rounds, settled, examined = self.rows.fold(_alone_step, self, rounds, stop)
        self.examined += examined
        return moved, rounds, settled


def _bounds(block: Block, state: State) -> Bounded:
    if not state:
        # Rows of no weight may lie outside the codes' range. They wait for the last step.
        absent = block.weights == 0
        slack = np.where(absent, np.float32(np.inf), np.float32(0))
        state.update(labels=absent.astype(np.int32) - 1, slack=slack)
    return block.weights, state["labels"], state["slack"]


def _renumber_step(block: Block, state: State, numbers: Array) -> None:
    labels = state["labels"]
    numbers.take(labels, out=labels, mode="clip")


def _assign_step(
    block: Block, state: State, terms: tuple, index: CenterIndex | None, in_memory: bool
) -> Changes:
    rows, bounded = block.values, _bounds(block, state)
    moved, old, examined = (
        reassign(rows, bounded, *terms) if index is None else _look_up(rows, bounded, index, *terms)
    )
    changes = Changes(terms[0].shape, in_memory, len(moved), examined)
    changes.record(block, state["labels"], moved, old)
    return changes


def _look_up(
    rows: Array,
    bounded: Bounded,
    index: CenterIndex,
    centers: Array,
    codes: Array,
    drift: Array,
    quantizer: Quantizer,
) -> tuple[Array, Array, int]:
    """As `reassign`, which is left only the rows that the index cannot settle."""
    due = due_rows(bounded, drift)
    found, gaps = index(rows, due)
    margins = (gaps * quantizer.zoom).astype(np.float32)
    if count := len(unsure := np.flatnonzero(found < 0)):
        settled = np.empty(count + TILE, np.int32), np.empty(count + TILE, np.float32)
        find_nearest(rows, due[unsure], centers, codes, quantizer, *settled)
        found[unsure], margins[unsure] = (part[:count] for part in settled)
    return record_nearest(bounded, due, found, margins)


def _last_step(block: Block, state: State, centers: Array, scale: float) -> Array:
    del state["slack"]  # It takes as much memory as the labels do.
    if len(absent := np.flatnonzero(block.weights == 0)):
        values = block.values.take(absent, axis=0)
        state["labels"][absent] = label_block(make_block(values, None, 0), centers)
    return row_costs(block, state["labels"], centers, scale)[0]


def _alone_step(
    block: Block, state: State, loop: _Loop, rounds: int, stop: Stop
) -> tuple[int, int, bool, int]:
    shared = loop.centers, loop.sums, loop.drift, loop.deferred, loop.quantizer, loop.spherical
    return _iterate(
        block.values,
        _bounds(block, state),
        shared,
        rounds,
        (stop.shift, stop.gain, stop.relaxation),
    )


@kernel
def _iterate(
    rows: Array, bounded: Bounded, shared: tuple, rounds: int, stop: tuple
) -> tuple[int, int, bool, int]:
    """Assign, then run up to ``rounds`` uneventful iterations without returning to Python."""
    centers, sums, drift, deferred, quantizer, spherical = shared
    (weights, labels, _), (least_shift, least_gain, relaxation) = bounded, stop
    done, examined, settled = 0, 0, False
    while True:
        codes = center_codes(rows, centers, quantizer)
        moved, old, n_due = reassign(rows, bounded, centers, codes, drift, quantizer)
        transfer(rows, (weights, labels, moved, old), sums, np.int64(0), len(centers))
        examined += n_due
        eventful = settled or len(moved) == 0
        for count in sums.counts:
            eventful |= count == 0
        if eventful or done == rounds:
            return len(moved), done, settled, examined
        shifted, gain = move_centers(sums, centers, spherical, quantizer, drift)
        relax_bounds(drift, deferred, relaxation)
        settled = shifted <= least_shift and gain <= least_gain
        done += 1
