"""Indices of how good a fuzzy partition is."""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State
from densemeans.geometry.distance_table import distances_to

_CELLS_AT_ONCE = 2**15  # Keeps the temporary arrays in cache.
# The Xie-Beni index at which two centres are a hundredth of a cluster's radius apart.
_MERGED = 1e4


@dataclass(frozen=True)
class Validity:
    """Bezdek's partition coefficient and entropy, and the index of Xie and Beni (1991)."""

    coefficient: float
    entropy: float
    xie_beni: float

    @property
    def merged(self) -> bool:
        """Whether two centres have met."""
        return self.xie_beni > _MERGED


def judge(rows: Rows, centers: Array, scale: float) -> Validity:
    """Judge the ``memberships`` in the state, each row's scaled to sum to 1."""
    weight, squares, entropy, scatter = rows.fold(_judge_step, centers, scale, combine=np.add)
    gap = least_gap(centers, scale)
    xie_beni = float(scatter / weight) / gap / gap if gap else np.inf
    return Validity(float(squares / weight), float(entropy / weight), xie_beni)


def least_gap(centers: Array, scale: float) -> float:
    """The scaled distance between the two closest centres; infinite if there is only one."""
    gaps = distances_to(ArrayRows(centers.astype(np.float64)), centers, scale) * scale
    np.fill_diagonal(gaps, np.inf)
    return float(gaps.min())


def _judge_step(block: Block, state: State, centers: Array, scale: float) -> Array:
    totals, length = np.zeros(4), _CELLS_AT_ONCE // len(centers) + 1
    for first in range(0, len(block.values), length):
        at = slice(first, first + length)
        weights = block.weights[at]
        shares = np.add(state["memberships"][at], 1e-100, dtype=np.float64)
        shares /= np.einsum("ik->i", shares)[:, None]
        points = ArrayRows(block.values[at]).whole()
        reach = shares * distances_to(points, centers, scale) * scale
        pairs = (shares, shares), (shares, -np.log(shares)), (reach, reach)
        totals += [weights.sum(), *((np.einsum("ik,ik->i", *ab) * weights).sum() for ab in pairs)]
    return totals
