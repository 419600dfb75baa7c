"""Weighted samples whose sums are unbiased (priority sampling: Duffield, Lund and Thorup 2007).

A row's priority is its draw over its chance. Copies of a row are merged, so whole-number weights
and repeated rows give the same sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, frozen
from densemeans.geometry.hashes import LAST_DRAW, draw_of, hash_rows, lowest_distinct

# The relative chance of drawing each row of a block, from the block and its state.
Importance = Callable[[Block, State], Array]
_BUCKETS = 2**15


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
    if not isinstance(rows, ArrayRows):
        return _draw(rows, size, importance, masses, numbers=False)
    # Rows that are at hand travel as their numbers, so that each is copied only once.
    drawn = draw_numbers(rows, size, importance, masses)
    return replace(drawn, values=frozen(rows.values.take(drawn.values, axis=0)))


def draw_numbers(
    rows: Rows, size: int, importance: Importance | None = None, masses: Array | None = None
) -> Sample:
    """As `draw_sample`, with the number of each drawn row in place of its values."""
    return _draw(rows, size, importance, masses, numbers=True)


def _draw(
    rows: Rows, size: int, importance: Importance | None, masses: Array | None, numbers: bool
) -> Sample:
    threshold = np.inf
    if rows.n_rows > size:
        masses = repeat_masses(rows) if masses is None else masses
        keep = partial(_join_lowest, count=size + 1)
        lowest = rows.fold(_priority_step, masses, importance, size + 1, combine=keep)
        threshold = float(lowest[size]) if len(lowest) > size else np.inf
    _, weights, values = _merged(
        rows.fold(_gather_step, threshold, numbers, combine=_join_gathered)
    )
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


def _mass_step(block: Block, state: State) -> Array:
    buckets = hash_rows(block.values).view(np.int64) & (_BUCKETS - 1)
    return np.bincount(buckets, block.weights, _BUCKETS)


def _priority_step(
    block: Block, state: State, masses: Array, importance: Importance | None, count: int
) -> Array:
    favour = block.weights[:0] if importance is None else frozen(importance(block, state))
    state["priorities"] = _priorities(hash_rows(block.values), block.weights, masses, favour)
    return lowest_distinct(state["priorities"], count)


@kernel
def _priorities(hashes: Array, weights: Array, masses: Array, favour: Array) -> Array:
    priorities = np.empty(len(hashes), np.float32)
    for i in range(len(hashes)):
        chance = masses[hashes[i] & np.uint64(_BUCKETS - 1)] * (favour[i] if len(favour) else 1.0)
        draw = draw_of(hashes[i]) / LAST_DRAW
        priorities[i] = min(draw / chance, 1e38) if weights[i] > 0 else np.inf
    return priorities


def _join_lowest(first: Array, second: Array, count: int) -> Array:
    return lowest_distinct(np.concatenate([first, second]), count)


Gathered = tuple[Array, Array, Array]  # Hashes, weights, and the rows or their numbers.


def _gather_step(block: Block, state: State, threshold: float, numbers: bool) -> list[Gathered]:
    priorities = state.pop("priorities", None)
    if priorities is None or threshold == np.inf:
        chosen = block.weights.nonzero()[0]
        hashes, weights = hash_rows(block.values)[chosen], block.weights[chosen]
    else:
        chosen = (priorities < threshold).nonzero()[0]
        hashes = hash_rows(frozen(block.values.take(chosen, axis=0)))
        odds = priorities[chosen] / (threshold / LAST_DRAW * draw_of(hashes))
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
