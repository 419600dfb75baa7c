"""Weighted samples that depend on the rows' values alone, never on their order or their blocks.

Every draw comes from a hash of the row, and the sample is the distinct rows of lowest priority
(priority sampling: Duffield, Lund and Thorup 2007). Copies of a row are merged, so whole-number
weights and repeated rows give the same sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, frozen
from densemeans.engine.sparse import cell, cell_span, stack

# The relative chance of drawing each row of a block, from the block and its state.
Importance = Callable[[Block, State], Array]
_BUCKETS = 2**15
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Sample:
    """Distinct rows in a canonical order, weighted to stand for all rows.

    If ``exact``, every row of positive weight is here, with the total weight of its copies.
    """

    values: Array
    weights: Array
    exact: bool

    @property
    def copies(self) -> Array:
        """The weights in units of one row, for statistics that leave out a row itself."""
        return self.weights / min(self.weights.min(), 1.0 if self.exact else np.inf)

    def rows(self, n_jobs: int | None = None) -> ArrayRows:
        """The sample as rows that steps can run on."""
        return ArrayRows(self.values, self.weights, n_jobs)


def draw_sample(rows: Rows, size: int, importance: Importance | None = None) -> Sample:
    """Draw ``size`` distinct rows, or all if there are no more. Weighted sums stay unbiased.

    ``importance`` may read the state of ``rows``, to which this adds its own entries.
    """
    threshold = np.inf
    if rows.n_rows > size:
        masses = rows.fold(_mass_step, combine=np.add)
        # What stands above the buckets' common level marks much-repeated rows, which must not be
        # left to chance. Rounding hides the order in which the weights were added.
        masses = (masses / masses.max()).astype(np.float32).astype(np.float64)
        masses -= 0.99 * masses.min()
        keep = partial(_join_lowest, count=size + 1)
        lowest = rows.fold(_priority_step, masses, importance, size + 1, combine=keep)
        threshold = lowest[size] if len(lowest) > size else np.inf
    parts = rows.fold(_gather_step, threshold, combine=_join_gathered)
    _, weights, values = _merged(parts)
    # Rounding hides the order in which fractional weights were added.
    fraction, exponent = np.frexp(weights)
    weights = np.ldexp(np.rint(fraction * 2.0**40), exponent - 40)
    return Sample(frozen(values), frozen(weights), bool(threshold == np.inf))


def _hashes(block: Block, state: State) -> Array:
    if "hashes" not in state:
        state["hashes"] = hash_rows(block.values)
    return state["hashes"]


@kernel
def hash_rows(rows: Array) -> Array:
    """A 64-bit hash of each row's values, the same for float32 and float64, dense and sparse."""
    hashes = np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        mixed = np.uint64(0)
        for at in range(*cell_span(rows, i)):
            column, value = cell(rows, i, at)
            word = _scramble(np.float64(value).view(np.uint64) + column * _GOLDEN)
            mixed += word if value != 0 else np.uint64(0)
        hashes[i] = _scramble(mixed + _GOLDEN)
    return hashes


@inner
def _scramble(word: Any) -> Any:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def _buckets(hashes: Array) -> Array:
    return hashes.view(np.int64) & (_BUCKETS - 1)


def _mass_step(block: Block, state: State) -> Array:
    return np.bincount(_buckets(_hashes(block, state)), block.weights, _BUCKETS)


def _uniform(hashes: Array) -> Array:
    """Positive numbers from the hashes' leading bits, uniform up to a common factor."""
    return (hashes >> np.uint64(11)).view(np.int64) + 1.0


def _priority_step(
    block: Block, state: State, masses: Array, importance: Importance | None, count: int
) -> Array:
    chances = masses[_buckets(state["hashes"])]
    if importance is not None:
        chances *= importance(block, state)
    priorities = _uniform(state["hashes"]) / np.maximum(chances, 1e-200, out=chances)
    priorities[block.weights == 0] = np.inf
    state["priorities"] = priorities
    return _lowest(priorities, count)


def _lowest(priorities: Array, count: int) -> Array:
    """The ``count`` lowest distinct values, in order."""
    ordered = np.sort(priorities)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]][: count - 1]])


def _join_lowest(first: Array, second: Array, count: int) -> Array:
    return _lowest(np.concatenate([first, second]), count)


Gathered = tuple[Array, Array, Array]  # Hashes, weights and values.


def _gather_step(block: Block, state: State, threshold: float) -> list[Gathered]:
    hashes, priorities = _hashes(block, state), state.pop("priorities", None)
    if priorities is None or threshold == np.inf:
        chosen = block.weights.nonzero()[0]
        weights = block.weights[chosen]
    else:
        chosen = (priorities < threshold).nonzero()[0]
        odds = priorities[chosen] / threshold * (2.0**53 / _uniform(hashes[chosen]))
        weights = block.weights[chosen] * np.maximum(odds, 1)
    hashes, weights, first = _merge_copies(hashes[chosen], weights)
    return [(hashes, weights, block.values.take(chosen[first], axis=0))]


def _join_gathered(first: list[Gathered], second: list[Gathered]) -> list[Gathered]:
    parts = first + second
    # Merging only when the parts have doubled bounds both the memory and the work.
    if sum(len(part[0]) for part in parts[1:]) > max(len(parts[0][0]), _BUCKETS):
        return [_merged(parts)]
    return parts


def _merged(parts: list[Gathered]) -> Gathered:
    if len(parts) == 1:
        return parts[0]
    hashes, weights, values = map(stack, zip(*parts, strict=True))
    parts.clear()
    hashes, weights, first = _merge_copies(hashes, weights)
    return hashes, weights, values.take(first, axis=0)


def _merge_copies(hashes: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct hashes in order, the total weight of each, and where each one occurs."""
    order = hashes.argsort()
    hashes, new = hashes[order], np.ones(len(order), bool)
    np.not_equal(hashes[1:], hashes[:-1], out=new[1:])
    starts = new.nonzero()[0]
    if len(starts) == len(order):
        return hashes, weights[order], order
    return hashes[starts], np.add.reduceat(weights[order], starts), order[starts]
