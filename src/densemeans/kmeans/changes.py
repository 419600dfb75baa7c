"""What an assignment did to the clusters' sums, in whichever form is smaller to pass on."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from densemeans.engine.rows import Array, Block, frozen
from densemeans.geometry.sums import Sums, absorb, transfer, zero_sums

# Sums up to this size cost less than copying out even a few rows.
_SMALL_BYTES = 2**16
# Sums above this size do not stay in a core's cache.
_CACHED_BYTES = 2**20


class Moves(NamedTuple):
    """Rows, and the clusters that they go to and come from."""

    values: Any
    weights: Array
    new: Array
    old: Array

    def apply(self, sums: Sums) -> None:
        """Carry the rows across in ``sums``."""
        everyone = np.arange(len(self.new), dtype=np.int32)
        transfer(frozen(self.values), frozen(self.weights), self.new, everyone, self.old, sums)


@dataclass
class Changes:
    """The rows that moved in some blocks: as they are while few, and otherwise summed."""

    shape: tuple[int, int]  # Of the centres.
    moved: int
    examined: int
    sums: Sums | None = None
    moves: list[Moves] = field(default_factory=list)

    def record(self, block: Block, labels: Array, moved: Array, old: Array) -> None:
        """Note that the rows ``moved`` of a block went from ``old`` to their ``labels``."""
        if not len(moved):
            return
        if self._outweighs_sums(block.values.nbytes * len(moved) / len(labels)):
            self.sums = zero_sums(*self.shape)
            if self.sums.pairs.nbytes > _CACHED_BYTES:  # So take the clusters one at a time.
                order = labels[moved].argsort(kind="stable")
                moved, old = moved[order], old[order]
            transfer(block.values, block.weights, labels, moved, old, self.sums)
        else:
            values = block.values.take(moved, axis=0)
            self.moves.append(Moves(values, block.weights[moved], labels[moved], old.copy()))

    def join(self, other: Self) -> Self:
        """Take in the changes of later blocks."""
        self.moved, self.examined = self.moved + other.moved, self.examined + other.examined
        self.moves += other.moves
        if self.sums is None:
            self.sums = other.sums
        elif other.sums is not None:
            absorb(self.sums, other.sums)
        if self.moves and self._outweighs_sums(sum(moves.values.nbytes for moves in self.moves)):
            self.sums = self.sums or zero_sums(*self.shape)
            self._apply_moves(self.sums)
        return self

    def apply(self, sums: Sums) -> None:
        """Bring ``sums`` up to date."""
        self._apply_moves(sums)
        if self.sums is not None:
            absorb(sums, self.sums)

    def _apply_moves(self, sums: Sums) -> None:
        while self.moves:
            self.moves.pop().apply(sums)

    def _outweighs_sums(self, n_bytes: float) -> bool:
        return 16 * self.shape[0] * self.shape[1] <= max(n_bytes, _SMALL_BYTES)
