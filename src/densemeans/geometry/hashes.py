"""Sampling by hash: a row's values decide its draw, and the lowest distinct draws are kept.

So a sample depends neither on the rows' order nor on their blocks, and copies are drawn together.
"""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.engine.sparse import cell, cell_span

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
LAST_DRAW = 2.0**53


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


@kernel
def draw_of(hashes: Any) -> Any:
    """The leading 53 bits of a hash, or of each, as a number from 1 to ``LAST_DRAW``."""
    return (hashes >> np.uint64(11)) + 1.0


def lowest_distinct(priorities: Array, count: int) -> Array:
    """The ``count`` lowest distinct values, in order."""
    ordered = np.sort(priorities)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]][:count]])[:count]


def locate_rows(rows: Rows, sample: Array) -> Array:
    """For each sampled row, in the order of their hashes, the last copy that has weight."""
    return rows.fold(_locate_step, hash_rows(sample), combine=np.maximum)


def _locate_step(block: Block, state: State, wanted: Array) -> Array:
    hashes, places = hash_rows(block.values), np.full(len(wanted), -1)
    marked = np.zeros(2**16, bool)  # Spares nearly all rows the search.
    marked[wanted.astype(np.uint16)] = True
    rows = np.flatnonzero(marked[hashes.astype(np.uint16)] & (block.weights > 0))
    at = np.minimum(wanted.searchsorted(hashes[rows]), len(wanted) - 1)
    hit = wanted[at] == hashes[rows]
    places[at[hit]] = block.start + rows[hit]
    return places
