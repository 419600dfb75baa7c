"""What an assignment did to the clusters' sums, in whichever form is cheaper to pass on."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from densemeans.engine.rows import Array, Block, frozen
from densemeans.engine.threads import fold_tasks
from densemeans.geometry.sums import ClusterSums, absorb, transfer, zero_sums

# Sums up to this size cost less than copying out even a few rows.
_SMALL_BYTES = 2**16
# Above this size, sums for each block would take more memory than all else does.
_LARGE_BYTES = 2**22
# Sums up to this size stay in a core's cache. Larger ones are worked on in up to so many parts.
_CACHED_BYTES, _MOST_PARTS = 2**19, 64


class Moves(NamedTuple):
    """Among some rows, those ``moved`` go from the clusters ``old`` to their ``labels``."""

    values: Any
    weights: Array
    labels: Array
    moved: Array
    old: Array

    @classmethod
    def of_all(cls, values: Any, weights: Array, new: Array, old: Array) -> Self:
        """Rows that all move."""
        return cls(frozen(values), frozen(weights), new, np.arange(len(new), dtype=np.int32), old)


def carry(moves: list[Moves], sums: ClusterSums, n_jobs: int | None = 1) -> None:
    """Make the moves in ``sums``. Each cluster meets them in order, whatever the threads."""
    k = len(sums.counts)
    n_parts = min(-(-sums.pairs.nbytes // _CACHED_BYTES), _MOST_PARTS, k)

    def make(part: int) -> None:
        for some in moves:
            transfer(some.values, some[1:], sums, k * part // n_parts, k * (part + 1) // n_parts)

    if n_parts == 1:
        make(0)
    elif moves:
        fold_tasks(make, n_parts, n_jobs)


@dataclass
class Changes:
    """The rows that moved in some blocks: summed, or else listed.

    Rows that stay ``in_memory`` are listed in place, where sums for each block would be large.
    Others are copied out while they are few.
    """

    shape: tuple[int, int]  # Of the centres.
    in_memory: bool
    moved: int
    examined: int
    sums: ClusterSums | None = None
    moves: list[Moves] = field(default_factory=list)

    def record(self, block: Block, labels: Array, moved: Array, old: Array) -> None:
        """Note that the rows ``moved`` of a block went from ``old`` to their ``labels``."""
        if not len(moved):
            return
        moves = Moves(block.values, block.weights, labels, moved, old)
        if self._sums_pay(block.values.nbytes * len(moved) / len(labels)):
            self.sums = zero_sums(*self.shape)
            carry([moves], self.sums)
        elif self.in_memory:  # Copies, since the two lists are views of far longer ones.
            self.moves.append(moves._replace(moved=moved.copy(), old=old.copy()))
        else:
            values = block.values.take(moved, axis=0)
            self.moves.append(Moves.of_all(values, block.weights[moved], labels[moved], old.copy()))

    def join(self, other: Self) -> Self:
        """Take in the changes of later blocks."""
        self.moved, self.examined = self.moved + other.moved, self.examined + other.examined
        self.moves += other.moves
        if self.sums is None:
            self.sums = other.sums
        elif other.sums is not None:
            absorb(self.sums, other.sums)
        if self.moves and self._sums_pay(sum(moves.values.nbytes for moves in self.moves)):
            self.sums = self.sums or zero_sums(*self.shape)
            carry(self.moves, self.sums)
            self.moves = []
        return self

    def apply(self, sums: ClusterSums, n_jobs: int | None) -> None:
        """Bring ``sums`` up to date."""
        carry(self.moves, sums, n_jobs)
        if self.sums is not None:
            absorb(sums, self.sums)

    def _sums_pay(self, n_bytes: float) -> bool:
        size = 16 * self.shape[0] * self.shape[1]
        if self.in_memory and size > _LARGE_BYTES:
            return False
        return size <= max(n_bytes, _SMALL_BYTES)
