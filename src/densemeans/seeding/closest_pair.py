"""Closest-pair seeding (Yuan, Meng, Zhang and Dong 2004): the means of groups grown from pairs."""

import math

import numpy as np

from densemeans.engine.progress import announce
from densemeans.engine.rows import Array
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.pairs import ROUNDING, squares_from
from densemeans.seeding.methods import Seeding
from densemeans.seeding.pool import Limits, Pool, seed_from_pool

_LIMITS = Limits(exact=20_000, coreset=4096, forced=500_000)
_GROUP_SHARE = 0.75  # Of an average cluster, as in the paper.


def closest_pair(problem: Problem, exact: bool = False) -> Array:
    """Grow a group from the closest remaining pair by single linkage, remove it, and repeat."""
    return seed_from_pool(problem, _LIMITS.for_columns(problem.rows.n_columns), exact, _group_means)


def _group_means(pool: Pool) -> Array:
    k, remaining, means = pool.problem.n_clusters, _Remaining(pool), list[Array]()
    size = math.ceil(_GROUP_SHARE * pool.copies.sum() / k)
    while len(means) < k and remaining.copies.any():
        announce("Seeding", len(means), k)
        members, taken = remaining.take_group(remaining.closest(), size)
        values = pool.sample.values[members].astype(np.float64)
        means.append(values[0] + np.average(values - values[0], 0, taken / taken.sum()))
    return np.array(means)


class _Remaining:
    """The rows in no group yet, and what is known of each one's nearest neighbour among them."""

    def __init__(self, pool: Pool) -> None:
        self.tiled, self.copies = pool.tiled, pool.copies.copy()
        self.repeats = pool.sample.exact  # A coreset's weights stand for near rows, not for copies.
        self.gone = np.zeros(len(self.copies))  # Added to distances: infinite for a row used up.
        # Removing rows only lengthens these squared distances, so an old one is a lower bound.
        self.distances, self.partners = np.zeros(len(self.copies)), np.full(len(self.copies), -1)

    def closest(self) -> int:
        """The first row of the closest pair. Two copies of a row are such a pair."""
        if self.repeats and (repeated := self.copies >= 2).any():
            return int(repeated.argmax())
        while self.distances[row := int(self.distances.argmin())] < np.inf:
            if self.partners[row] >= 0 and self.copies[self.partners[row]]:
                return row
            squares = self._squares(row)
            squares[row] = np.inf
            self.partners[row] = squares.argmin()
            self.distances[row] = squares[self.partners[row]]
        return int(self.copies.argmax())  # Only one is left.

    def take_group(self, row: int, size: float) -> tuple[list[int], Array]:
        """Remove a weight of ``size``, from ``row`` outwards. Returns the rows and their shares."""
        members, taken, room = [], [], float(size)
        nearest = np.full(len(self.copies), np.inf)
        while room > size * ROUNDING and self.copies[row]:
            members.append(row)
            taken.append(min(self.copies[row], room))
            room -= taken[-1]
            self.copies[row] -= taken[-1]
            if not self.copies[row]:
                self.gone[row] = self.distances[row] = nearest[row] = np.inf
            row = int(np.minimum(nearest, self._squares(row), out=nearest).argmin())
        return members, np.array(taken)

    def _squares(self, row: int) -> Array:
        return squares_from(self.tiled, self.tiled.points[row]) + self.gone


SEEDING = Seeding(closest_pair, "Yuan, Meng, Zhang and Dong 2004")
