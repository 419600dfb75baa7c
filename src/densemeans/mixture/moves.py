"""The two halves of a move: which components to merge, and how to split one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from densemeans.engine.rows import Array, frozen
from densemeans.mixture.model import DIAGONAL, Mixture, invert_roots

_POWER_STEPS = 8  # EM corrects a rough axis.


class Merge(NamedTuple):
    """Two components, and about what joining them takes from the mean log-likelihood."""

    loss: float
    first: int
    second: int

    def applied(self, labels: Array) -> Array:
        """The labels, with the second component's left unused."""
        return np.where(labels == self.second, self.first, labels)


class Split(NamedTuple):
    """The rows that would leave a component, and about what the mean log-likelihood gains."""

    gain: float
    component: int
    leaving: Array


def cheapest_merges(mixture: Mixture, count: int) -> list[Merge]:
    """Rank pairs by the entropy that one Gaussian in their place would add.

    Without the entropy of the choice between the two, this is the bound of Runnalls (2007).
    """
    weights, k = mixture.weights, len(mixture.weights)
    covariances = np.broadcast_to(mixture.covariances, (k, *mixture.covariances.shape[1:]))
    entropies = weights * (_log_volumes(covariances) - np.log(weights))
    merges = []
    for first in range(k - 1):
        rest = slice(first + 1, k)
        joint, gaps = weights[first] + weights[rest], mixture.means[rest] - mixture.means[first]
        outer = gaps * gaps if mixture.kind == DIAGONAL else gaps[:, :, None] * gaps[:, None]
        share = (weights[first] / joint).reshape(-1, *[1] * (outer.ndim - 1))
        joined = share * covariances[first] + (1 - share) * (covariances[rest] + share * outer)
        if mixture.covariance_type == "spherical":
            joined[:] = joined.mean(axis=1, keepdims=True)
        losses = joint * (_log_volumes(joined) - np.log(joint)) - entropies[first] - entropies[rest]
        losses = losses.astype(np.float32)  # So that rounding error decides no tie.
        best = losses.argsort(kind="stable")[:count].tolist()
        merges += [Merge(float(losses[at]), first, first + 1 + at) for at in best]
    return sorted(merges)[:count]


def _log_volumes(covariances: Array) -> Array:
    if covariances.ndim == 2:
        return np.log(covariances).sum(axis=1) / 2
    factors = np.zeros(covariances.shape)
    invert_roots(frozen(covariances), factors)
    return -np.log(factors.diagonal(0, 1, 2)).sum(axis=1)


def cuts(points: Array, weights: Array, spreads: Array) -> Iterator[Array]:
    """Ways to part a group: across its longest axis, in units of ``spreads``; core from fringe."""
    offsets = (points - np.average(points, axis=0, weights=weights)) / spreads
    lengths = np.einsum("ij,ij->i", offsets, offsets)
    axis = offsets[lengths.argmax()]
    for _ in range(_POWER_STEPS):
        along = np.einsum("ij,j->i", offsets, axis / (abs(axis).max() or 1.0))
        axis = np.einsum("ij,i->j", offsets, along * (weights / weights.max()))
    yield along > 0
    yield lengths > np.median(lengths)
