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
from densemeans.engine.sparse import cell, cell_span

# The relative chance of drawing each row of a block, from the block and its state.
Importance = Callable[[Block, State], Array]
_BUCKETS = 2**15
# A row's draw is the leading 53 bits of its hash, as a number in (0, 1].
_SPARE_BITS, _UNIT = np.uint64(11), 2.0**-53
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
        """The weights in units of one whole row, for statistics that leave out a row itself."""
        unit = min(self.weights.max(), 1.0) if self.exact else np.median(self.weights)
        return self.weights / unit

    def rows(self, n_jobs: int | None = None) -> ArrayRows:
        """The sample as rows that steps can run on."""
        return ArrayRows(self.values, self.weights, n_jobs)


def draw_sample(
    rows: Rows, size: int, importance: Importance | None = None, masses: Array | None = None
) -> Sample:
    """Draw ``size`` distinct rows, or all if there are no more. Weighted sums stay unbiased.

    ``importance`` may read the state of ``rows``. Pass ``masses`` if ``repeat_masses`` is at hand.
    """
    threshold = np.inf
    if rows.n_rows > size:
        masses = repeat_masses(rows) if masses is None else masses
        keep = partial(_join_lowest, count=size + 1)
        lowest = rows.fold(_priority_step, masses, importance, size + 1, combine=keep)
        threshold = float(lowest[size]) if len(lowest) > size else np.inf
    # Rows that are at hand travel as their numbers, so that each is copied only once.
    at_hand = rows.values if isinstance(rows, ArrayRows) else None
    parts = rows.fold(_gather_step, threshold, at_hand is not None, combine=_join_gathered)
    _, weights, values = _merged(parts)
    if at_hand is not None:
        values = at_hand.take(values, axis=0)
    # Rounding hides the order in which fractional weights were added.
    weights = round_bits(weights, 40)
    return Sample(frozen(values), frozen(weights), bool(threshold == np.inf))


def round_bits(values: Array | float, n_bits: int) -> Array:
    """Keep the leading bits: a sum's last ones depend on the order of its terms."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 2.0**n_bits), exponent - n_bits)


def repeat_masses(rows: Rows) -> Array:
    """For each bucket of hashes, the weight that stands above the buckets' common level.

    It marks much-repeated rows, which must not be left to chance.
    """
    masses = rows.fold(_mass_step, combine=np.add)
    masses = (masses / masses.max()).astype(np.float32)  # Hides the order of the additions.
    return masses.astype(np.float64) - 0.99 * float(masses.min())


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


def _mass_step(block: Block, state: State) -> Array:
    buckets = hash_rows(block.values).view(np.int64) & (_BUCKETS - 1)
    return np.bincount(buckets, block.weights, _BUCKETS)


def _priority_step(
    block: Block, state: State, masses: Array, importance: Importance | None, count: int
) -> Array:
    favour = block.weights[:0] if importance is None else frozen(importance(block, state))
    state["priorities"] = _priorities(hash_rows(block.values), block.weights, masses, favour)
    return _lowest(state["priorities"], count)


@kernel
def _priorities(hashes: Array, weights: Array, masses: Array, favour: Array) -> Array:
    priorities = np.empty(len(hashes), np.float32)
    for i in range(len(hashes)):
        chance = masses[hashes[i] & np.uint64(_BUCKETS - 1)] * (favour[i] if len(favour) else 1.0)
        draw = (np.int64(hashes[i] >> _SPARE_BITS) + 1) * _UNIT
        priorities[i] = min(draw / chance, 1e38) if weights[i] > 0 else np.inf
    return priorities


def _lowest(priorities: Array, count: int) -> Array:
    """The ``count`` lowest distinct values, in order."""
    ordered = np.sort(priorities)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]][: count - 1]])


def _join_lowest(first: Array, second: Array, count: int) -> Array:
    return _lowest(np.concatenate([first, second]), count)


Gathered = tuple[Array, Array, Array]  # Hashes, weights, and the rows or their numbers.


def _gather_step(block: Block, state: State, threshold: float, numbers: bool) -> list[Gathered]:
    priorities = state.pop("priorities", None)
    if priorities is None or threshold == np.inf:
        chosen = block.weights.nonzero()[0]
        hashes, weights = hash_rows(block.values)[chosen], block.weights[chosen]
    else:
        chosen = (priorities < threshold).nonzero()[0]
        hashes = hash_rows(frozen(block.values.take(chosen, axis=0)))
        odds = priorities[chosen] / (threshold * _UNIT * ((hashes >> _SPARE_BITS) + 1.0))
        weights = block.weights[chosen] * np.maximum(odds, 1)
    hashes, weights, first = _merge_copies(hashes, weights)
    chosen = chosen[first]
    return [(hashes, weights, chosen + block.start if numbers else block.values.take(chosen, 0))]


def _join_gathered(first: list[Gathered], second: list[Gathered]) -> list[Gathered]:
    parts = first + second
    # Merging only when the parts have doubled bounds both the memory and the work.
    if sum(len(part[0]) for part in parts[1:]) > max(len(parts[0][0]), _BUCKETS):
        return [_merged(parts)]
    return parts


def _merged(parts: list[Gathered]) -> Gathered:
    if len(parts) == 1:
        return parts[0]
    hashes, weights, values = map(np.concatenate, zip(*parts, strict=True))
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
