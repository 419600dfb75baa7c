"""The one fuzzy loop, and what it asks of an update."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Block, State
from densemeans.fuzzy.sweep import WeightedSums
from densemeans.fuzzy.tiles import Units

SETTLED = 1e-4  # No membership may move by more than this in the last iteration.
_PLAIN_ITERATIONS = 10  # Well separated clusters are at rest by then, and need no short cuts.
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


class Update(Protocol):
    """How memberships follow the centres. The loop's centres are in ``units``."""

    units: Units
    dtype: np.dtype[Any]

    def center_sums(self, centers: Array, accelerate: bool) -> WeightedSums:
        """The sums that move these centres. ``accelerate`` allows any short cut to the same end."""

    def settled(self, before: Array, after: Array) -> bool:
        """Whether no membership moved by over ``SETTLED`` in the iteration with these centres."""

    def finish(self, centers: Array, ordering: Ordering | None = None) -> Assignment:
        """Assign the rows to centres in their own units."""


def attach(block: Block, state: State, name: str, whole: Array) -> None:
    """The step that puts the block's part of an array in its state."""
    state[name] = whole[block.span]


def iterate(update: Update, start: Array, max_iter: int, tol: float) -> tuple[Array, int]:
    """Move the centres until they and the memberships rest. Returns them and the iterations.

    The objective is no guide: FLICM's does not fall steadily. A slow fit gains Nesterov's momentum,
    which it drops whenever the plain step opposes it. Unlike a solver of the fixed-point equations,
    that is not drawn to saddles, such as merged centres. With ``tol=0`` every iteration is plain.
    """
    units, n_iter, run = update.units, 0, 0
    centers = trial = units.enter(start)
    for n_iter in range(1, max_iter + 1):
        announce("Updating memberships", n_iter, max_iter)
        accelerate = tol > 0 and n_iter >= _PLAIN_ITERATIONS
        offsets, masses, _ = update.center_sums(trial, accelerate)
        shifts = offsets / np.where(masses > 0, masses, 1.0)
        before, centers = centers, trial + shifts
        resting = np.sqrt((shifts * shifts).sum(axis=1).max()) < tol * units.spread
        if resting and update.settled(trial, centers):
            break
        velocity = centers - before
        run = run + 1 if accelerate and not resting and (offsets * velocity).sum() > 0 else 0
        trial = centers + run / (run + 3) * velocity
    return units.leave(centers).astype(update.dtype), n_iter
