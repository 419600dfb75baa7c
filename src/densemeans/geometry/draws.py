"""Samples that grow in one pass and can be joined: the distinct rows of lowest draw (bottom-k)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from densemeans.engine.columns import Columns
from densemeans.engine.rows import Array, frozen
from densemeans.geometry.hashes import LAST_DRAW, draw_of, hash_rows, lowest_distinct


@dataclass(frozen=True)
class Drawn(Columns):
    """Distinct rows by rising priority, each with the exact weight of its copies."""

    priorities: Array
    weights: Array
    values: Array

    @classmethod
    def empty(cls, n_columns: int) -> Self:
        return cls(np.empty(0), np.empty(0), np.empty((0, n_columns)))


def draw_more(drawn: Drawn, values: Array, weights: Array, size: int) -> Drawn:
    """The draw of up to ``size`` rows, had these followed those that ``drawn`` came from."""
    priorities = priorities_of(values, weights)
    limit = drawn.priorities[-1] if len(drawn) >= size else LAST_DRAW
    if not len(wanted := np.flatnonzero(priorities <= limit)):
        return drawn
    priorities, weights, first = lowest(priorities[wanted], weights[wanted], size)
    return join_drawn(drawn, Drawn(priorities, weights, values[wanted[first]]), size)


def priorities_of(values: Array, weights: Array) -> Array:
    """Each row's place in the queue. A row of no weight is never drawn."""
    return np.where(weights > 0, draw_of(hash_rows(frozen(values))), np.inf)


def join_drawn(first: Drawn, second: Drawn, size: int) -> Drawn:
    """The draw from the rows of two draws together."""
    both = first + second
    priorities, weights, places = lowest(both.priorities, both.weights, size)
    return Drawn(priorities, weights, both.values[places])


def lowest(priorities: Array, weights: Array, size: int) -> tuple[Array, Array, Array]:
    """The lowest distinct priorities, the total weight of each, and a place where each occurs."""
    levels = lowest_distinct(priorities, size)
    wanted = np.flatnonzero(priorities <= levels.max(initial=0))
    owners, places = np.searchsorted(levels, priorities[wanted]), np.zeros(len(levels), np.intp)
    places[owners] = wanted
    return levels, np.bincount(owners, weights[wanted], len(levels)), places
