"""What a fuzzy fit keeps, and the memberships of new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, frozen, require_finite
from densemeans.errors import InputError
from densemeans.fuzzy.loop import Independent, spare_table
from densemeans.fuzzy.neighbors import blend, fade, find_neighbors
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sheets import Frame
from densemeans.fuzzy.sweep import NO_FACTORS, sweep, write_penalties
from densemeans.geometry.cells import CellIndex
from densemeans.geometry.samples import hash_rows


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

    @cached_property
    def hashes(self) -> Array:
        """The rows' hashes, which rise."""
        return hash_rows(frozen(self.values))


@dataclass(frozen=True, eq=False)
class Model:
    """All that memberships depend on, besides the centres."""

    frame: Frame
    rule: Rule
    training: Training | None = None

    @cached_property
    def index(self) -> CellIndex:
        """The search among the training rows, which is built again after loading."""
        assert self.training is not None
        return CellIndex(self.frame.enter(self.training.values))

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
    matches = np.minimum(known.hashes.searchsorted(hashes), len(known.hashes) - 1)
    memberships = known.memberships[matches].astype(values.dtype, copy=False)
    labels, new = known.labels[matches], known.hashes[matches] != hashes
    if new.any():
        memberships[new], labels[new] = _among_neighbors(model, known, centers, values[new], n_jobs)
    return memberships, labels


def _among_neighbors(
    model: Model, known: Training, centers: Array, values: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    frame, k = model.frame, len(centers)
    values, centers = frozen(values, np.float64), frame.enter(centers)
    neighbors, distances = find_neighbors(
        model.index, known.weights, frame.enter(values), known.n_neighbors, n_jobs
    )
    # Only the training rows that are someone's neighbours matter, which keeps a few rows quick.
    used, indices = np.unique(neighbors.indices, return_inverse=True)
    indices = indices.reshape(distances.shape).astype(np.int32)
    neighbors = type(neighbors)(indices, neighbors.strengths, len(used))
    others = frozen(known.values[used], np.float64)
    if known.reach is None:
        values, extra = blend(values, others, neighbors, known.strength, frame.scale)
    else:
        penalties, place = spare_table(len(used), k, float), (frame.origin, frame.scale, centers)
        shares, m = frozen(known.memberships[used], np.float64), model.rule.m
        write_penalties(others, shares, NO_FACTORS, place, m, neighbors.slots, penalties)
        neighbors = fade(neighbors, distances, known.reach, known.strength)
        extra = neighbors.gather(slice(None), penalties)
    memberships, labels = np.zeros((len(values), k)), np.empty(len(values), np.int32)
    rows = ArrayRows(values)
    outputs = {"extra": extra, "memberships": memberships, "labels": labels}
    sweep(rows.values, rows.weights, frame, centers, model.rule, **outputs)
    return memberships, labels
