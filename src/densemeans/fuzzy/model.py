"""What a fuzzy fit keeps, and the memberships of new rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from densemeans.engine.once import once
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, frozen, require_finite
from densemeans.errors import InputError
from densemeans.fuzzy.coupled import spare_table
from densemeans.fuzzy.independent import Independent
from densemeans.fuzzy.neighbors import KnnGraph, blend, fade, find_neighbors
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sweep import NO_FACTORS, sweep, write_penalties
from densemeans.fuzzy.tiles import Units
from densemeans.geometry.hashes import hash_rows
from densemeans.neighbors.approximate import ApproximateIndex

_FEW_NEIGHBORS = 2  # Sorting a neighbour costs about as much as this many rows' penalties.


@dataclass(frozen=True, eq=False)
class Training:
    """The distinct training rows, in the order of their hashes, that new rows find neighbours in.

    ``reach`` is the mean distance to a neighbour. FCMS has none, and its ``strength`` is α.
    """

    values: Array
    weights: Array
    memberships: Array
    labels: Array
    n_neighbors: int
    strength: float
    reach: float | None

    @once
    def hashes(self) -> Array:
        """The rows' hashes, which rise."""
        return hash_rows(frozen(self.values))


@dataclass(frozen=True, eq=False)
class Model:
    """All that memberships depend on, besides the centres."""

    frame: Units
    rule: Rule
    training: Training | None = None

    @once
    def index(self) -> ApproximateIndex:
        """The search among the training rows, which is built again after loading."""
        assert self.training is not None
        return ApproximateIndex(self.frame.enter(self.training.values))

    def reordered(self, order: Array) -> "Model":
        """The model for ``centers[order]``."""
        rule, known = self.rule, self.training
        if known is not None:
            labels = order.argsort().astype(known.labels.dtype)[known.labels]
            known = replace(known, memberships=known.memberships.take(order, 1), labels=labels)
        return Model(self.frame, replace(rule, etas=rule.etas[order[: len(rule.etas)]]), known)

    def fits(self, k: int, n_columns: int) -> bool:
        """Whether the arrays have the shapes that compiled code will trust them to have."""
        whole = self.frame.origin.shape == (n_columns,) and self.rule.etas.shape in ((0,), (k,))
        if (known := self.training) is None:
            return whole
        n = len(known.values)
        shapes = [a.shape for a in (known.values, known.weights, known.memberships, known.labels)]
        return (
            whole
            and min(n, known.n_neighbors) > 0
            and shapes == [(n, n_columns), (n,), (n, k), (n,)]
        )


def assign(model: Model, centers: Array, rows: Rows) -> tuple[Any, Any]:
    """The memberships and labels of rows. A training row gets the ones that it was fitted with."""
    if centers.shape[1] != rows.n_columns or not model.fits(*centers.shape):
        raise InputError("the model's parts do not match its centres; fit it again")
    rows = rows.fresh()
    rows.fold(_finite_step)
    if model.training is None:
        found = Independent(rows, model.frame, model.rule).finish(centers)
        return found.memberships, found.labels
    if isinstance(rows, ArrayRows):
        return _beside_training(model, centers, rows.values, rows.n_jobs)
    rows.fold(_training_step, model, centers)
    return rows.collect("memberships"), rows.collect("labels")


def _finite_step(block: Block, state: State) -> None:
    require_finite(block)


def _training_step(block: Block, state: State, model: Model, centers: Array) -> None:
    state["memberships"], state["labels"] = _beside_training(model, centers, block.values, 1)


def _beside_training(
    model: Model, centers: Array, values: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    known, hashes = model.training, hash_rows(values)
    assert known is not None
    order, matches = hashes.argsort(), np.empty(len(hashes), np.intp)  # Sorted keys stay in cache.
    matches[order] = np.minimum(known.hashes.searchsorted(hashes[order]), len(known.hashes) - 1)
    memberships = known.memberships.take(matches, axis=0).astype(values.dtype, copy=False)
    labels, new = known.labels[matches], np.flatnonzero(known.hashes[matches] != hashes)
    if not len(new):
        return memberships, labels
    rows = ArrayRows(frozen(values.take(new, axis=0), np.float64), None, n_jobs)
    terms = _neighbor_terms(model, known, inside := model.frame.enter(centers), rows)

    def step(block: Block, state: State) -> None:
        (swept, extra), at = terms(block), new[block.span]
        shares, best = np.empty((len(at), len(centers))), np.empty(len(at), np.int32)
        parts = frozen(swept), block.weights, model.frame, inside, model.rule
        sweep(*parts, extra=extra, memberships=shares, labels=best)
        memberships[at], labels[at] = shares, best

    rows.fold(step)
    return memberships, labels


def _neighbor_terms(
    model: Model, known: Training, centers: Array, rows: ArrayRows
) -> Callable[[Block], tuple[Array, Array]]:
    """From a block of new rows to the values and the extra costs that they are swept with."""
    units, queries = model.frame, model.frame.enter(rows.values)
    neighbors, distances = find_neighbors(
        model.index, known.weights, queries, known.n_neighbors, rows.n_jobs
    )
    used: Any = slice(None)
    if _FEW_NEIGHBORS * distances.size < len(known.values):  # Leave out the other training rows.
        used, indices = np.unique(neighbors.indices, return_inverse=True)
        indices = indices.reshape(distances.shape).astype(np.int32)
        neighbors = KnnGraph(indices, neighbors.strengths, len(used))
    others = frozen(known.values[used], np.float64)
    if known.reach is None:
        return lambda block: blend(
            block.values, others, neighbors.of(block.span), known.strength, units.scale
        )
    penalties = spare_table(len(others), len(centers), float)
    shares, place = frozen(known.memberships[used], np.float64), units.place(centers)
    write_penalties(others, shares, NO_FACTORS, place, model.rule.m, neighbors.slots, penalties)
    faded = fade(neighbors, distances, known.reach, known.strength)
    return lambda block: (block.values, faded.gather(block.span, penalties))
