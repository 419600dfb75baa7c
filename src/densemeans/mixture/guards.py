"""What keeps a covariance from collapsing: a floor, a lower bound, and borrowed spread."""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.rows import Array, frozen
from densemeans.geometry.survey import Box
from densemeans.mixture.model import LEAST_VARIANCE, invert_roots

# Values closer than this share of their size differ by rounding alone, as 0.1 + 0.2 and 0.3 do.
_SAME = 2.0**-48
_SLIGHT = 0.01  # Memberships leak a little, so that just enough rows count as slightly fewer.
_LONE_VARIANCE = 1e-6  # For rows that are all alike. It is scikit-learn's `reg_covar`.


@dataclass(frozen=True, eq=False)
class Guards:
    """Limits on covariances, in the mixture's units.

    Attributes
    ----------
    floor : array
        Is added to each diagonal.
    bound : array, optional
        No direction has less variance than the diagonal matrix of these has in it.
    borrows : bool
        Whether a component of too few rows borrows spread.
    row_weight : float, optional
        Where rows may be copies of each other, they are counted as their weight over this one.
    """

    floor: Array
    bound: Array | None = None
    borrows: bool = False
    row_weight: float | None = None


def rounding_variances(values: Array, box: Box, scales: Array) -> Array:
    """For each column, the variance of rounding to its own step: step² / 12.

    Nothing narrower can be seen in the data. The step is the lower quartile of the gaps between a
    sample's distinct ``values`` or, if it has none, the range of all rows. A constant column takes
    the variance of the widest.
    """
    variances = ((box.high - box.low) * scales) ** 2 / 12
    for j, column in enumerate(np.sort(values.T)):
        gaps = np.diff(column)
        gaps = gaps[gaps > _SAME * abs(column[1:])]
        if len(gaps):
            quartile = (len(gaps) - 1) // 4
            variances[j] = (np.partition(gaps, quartile)[quartile] * scales[j]) ** 2 / 12
    varied = variances > 0
    spare = variances[np.where(varied, scales, np.inf).argmin()] or _LONE_VARIANCE
    return np.maximum(np.where(varied, variances, spare), LEAST_VARIANCE)


def rows_needed(covariance_type: str, n_columns: int) -> int:
    """The distinct rows that a component needs: one more than would keep it from being singular."""
    return n_columns + 2 if covariance_type == "full" else 3


def shortfalls(counts: Array, covariance_type: str, n_columns: int) -> Array:
    """The share that each covariance lacks of the distinct rows that it needs."""
    if covariance_type == "tied":  # Each further mean uses up a row.
        counts, covariance_type = counts.sum(keepdims=True) - len(counts) + 1, "full"
    lacking = 1 - counts / rows_needed(covariance_type, n_columns)
    return np.where(lacking > _SLIGHT, np.minimum(lacking, 1.0), 0.0)


def guarded(
    covariances: Array, covariance_type: str, guards: Guards, borrowed: Array, pooled: Array
) -> Array:
    """The covariances within limits, each with a ``borrowed`` share of ``pooled`` variances."""
    added = borrowed[:, None] * pooled + guards.floor
    if covariances.ndim == 2:
        variances = (1 - borrowed[:, None]) * np.maximum(covariances, 0.0) + added
        bound = np.full(1, LEAST_VARIANCE) if guards.bound is None else guards.bound
        if covariance_type == "spherical":
            variances[:], bound = variances.mean(axis=1, keepdims=True), bound.mean(keepdims=True)
        return np.maximum(variances, bound)
    covariances = covariances * (1 - borrowed[:, None, None])
    diagonals = np.einsum("cii->ci", covariances)
    diagonals[:] = np.maximum(np.maximum(diagonals, 0.0) + added, LEAST_VARIANCE)
    return covariances if guards.bound is None else _bounded(covariances, guards.bound)


def _bounded(covariances: Array, bound: Array) -> Array:
    """Raise the eigenvalues that fall short, which gives the likeliest matrix within the bound."""
    short = ~invert_roots(frozen(covariances - np.diag(bound)), np.zeros(covariances.shape))
    if short.any():
        # Any column may span far more steps than another. In the inverse, the eigenvalues that
        # matter are the large ones, which keep their digits.
        factors, roots = np.zeros((short.sum(), *covariances.shape[1:])), np.sqrt(bound)
        invert_roots(frozen(covariances[short] + np.diag(bound)), factors)
        factors *= roots
        values, vectors = np.linalg.eigh(factors.swapaxes(1, 2) @ factors)
        lacking = np.clip(2 - 1 / np.maximum(values, 0.5), 0.0, 1.0)
        vectors *= np.sqrt(lacking)[:, None] * roots[:, None]
        covariances[short] += vectors @ vectors.swapaxes(1, 2)
    return covariances
