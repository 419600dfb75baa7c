"""A mixture's parameters, the units that they are in, and the form in which kernels read them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.once import once
from densemeans.engine.rows import Array, frozen
from densemeans.geometry.survey import Box
from densemeans.mixture.products import PATCH, WIDTH

FULL, TIED, DIAGONAL = range(3)
KINDS = {"full": FULL, "tied": TIED, "diag": DIAGONAL, "spherical": DIAGONAL}
# Below this share of a column's variance, what the other columns leave of it is rounding error.
_LEAST_PIVOT = 2.0**-44
LEAST_VARIANCE = 1e-200  # In `ColumnUnits`. Its inverse, times any square in the box, is finite.


@dataclass(frozen=True, eq=False)
class ColumnUnits:
    """Coordinates ``(x - origin) * scales``, in which no column's squares overflow or vanish."""

    origin: Array
    scales: Array

    def enter(self, points: Array) -> Array:
        """Points in these units."""
        return (points - self.origin) * self.scales

    def leave(self, points: Array) -> Array:
        """Points in the rows' own units."""
        return points / self.scales + self.origin


def column_units(box: Box, covariance_type: str, floor: Array | float = 0.0) -> ColumnUnits:
    """Units in which each column's range, and the root of its ``floor``, are at most 1."""
    extents = np.maximum(box.high - box.low, np.sqrt(floor))
    own = (extents > 0) & (covariance_type != "spherical")
    exponents = np.frexp(np.where(own, extents, extents.max()))[1]
    return ColumnUnits(np.clip(0.0, box.low, box.high), np.ldexp(1.0, np.minimum(-exponents, 1000)))


class Terms(NamedTuple):
    """A mixture as kernels read it. ``heights`` are binary logarithms of the weighted peaks."""

    kind: int
    origin: Array
    scales: Array
    means: Array  # Padded to the widest scatter matrix, and with a last line of zeros.
    factors: Array
    centers: Array  # The means as `diagonal_distances` sees them.
    column_factors: Array
    heights: Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights, and means and covariances in ``units``.

    ``covariances`` has a matrix for each component, one for all if they are tied, or else a line
    of variances for each.
    """

    covariance_type: str
    units: ColumnUnits
    weights: Array
    means: Array
    covariances: Array

    @property
    def kind(self) -> int:
        return KINDS[self.covariance_type]

    @property
    def matrices(self) -> Array | None:
        """The covariances, if they are matrices."""
        return None if self.kind == DIAGONAL else self.covariances

    @property
    def variances(self) -> Array | None:
        """The covariances, if they are lines of variances."""
        return self.covariances if self.kind == DIAGONAL else None

    @once
    def factors(self) -> Array:
        """The inverses of the covariances' Cholesky factors, which whiten ``row - mean``."""
        if self.kind == DIAGONAL:
            return 1 / np.sqrt(self.covariances)
        factors = np.zeros(self.covariances.shape)
        invert_roots(frozen(self.covariances), factors)
        return factors

    @once
    def terms(self) -> Terms:
        (k, n_columns), units = self.means.shape, self.units
        means = np.zeros((k + 1, padded(max(n_columns, k * (self.kind == TIED)), WIDTH)))
        means[:k, :n_columns] = centers = self.means
        if self.kind == DIAGONAL:
            factors, diagonals = np.zeros((0, 0, 0)), self.factors
            column_factors = diagonals
        else:
            factors = np.zeros((len(self.factors), padded(n_columns, PATCH), n_columns))
            factors[:, :n_columns] = self.factors
            diagonals, column_factors = self.factors.diagonal(0, 1, 2), np.ones((k, n_columns))
            if self.kind == TIED:
                centers = np.einsum("ij,cj->ci", self.factors[0], self.means)
        constant = np.log2(units.scales).sum() - n_columns / 2 * math.log2(math.tau)
        heights = np.log2(self.weights) + np.log2(diagonals).sum(axis=1) + constant
        arrays = units.origin, units.scales, means, factors, centers, column_factors, heights
        return Terms(self.kind, *map(frozen, arrays))

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        k, d = self.means.shape
        triangle = d * (d + 1) // 2
        shapes = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return shapes[self.covariance_type] + k * d + k - 1

    def is_sound(self) -> bool:
        """Whether the covariances fit the means, and give every row a finite density."""
        k, d = self.means.shape
        shape = {FULL: (k, d, d), TIED: (1, d, d), DIAGONAL: (k, d)}[self.kind]
        if self.covariances.shape != shape or abs(self.weights.sum() - 1) > 1e-5:
            return False
        variances = (
            self.covariances if self.kind == DIAGONAL else self.covariances.diagonal(0, 1, 2)
        )
        with np.errstate(all="ignore"):
            return bool(variances.min() > 0) and all(np.isfinite(t).all() for t in self.terms)

    def take(self, order: Array) -> Self:
        """The components listed, with their weights as they are."""
        covariances = self.covariances if self.kind == TIED else self.covariances[order]
        return replace(
            self, weights=self.weights[order], means=self.means[order], covariances=covariances
        )

    def plain_covariances(self) -> Array:
        """The covariances in the rows' units and scikit-learn's shapes, as are the next two."""
        scales = self.units.scales
        with np.errstate(over="ignore"):
            return self._shaped(self.covariances / scales / self._down(scales))

    def plain_factors(self) -> Array:
        """Upper triangular matrices U, such that U @ U.T is a precision."""
        with np.errstate(over="ignore"):
            factors = self.factors * self.units.scales
        return self._shaped(factors if self.kind == DIAGONAL else factors.swapaxes(1, 2))

    def plain_precisions(self) -> Array:
        """The inverses of the covariances."""
        factors, scales = self.factors, self.units.scales
        inverses = factors * factors if self.kind == DIAGONAL else factors.swapaxes(1, 2) @ factors
        with np.errstate(over="ignore"):
            return self._shaped(inverses * scales * self._down(scales))

    def _down(self, line: Array) -> Array:
        return line if self.kind == DIAGONAL else line[:, None]

    def _shaped(self, stack: Array) -> Array:
        if self.covariance_type == "spherical":
            return stack[:, 0]
        return stack[0] if self.kind == TIED else stack


def padded(size: int, multiple: int) -> int:
    """The least multiple that is at least ``size``."""
    return -(-size // multiple) * multiple


@kernel
def invert_roots(matrices: Array, out: Array) -> Array:
    """Write to zeros the inverse of each Cholesky factor. Returns which matrices were definite.

    Where one is not, a column that the earlier ones explain keeps a small variance of its own.
    Unlike LAPACK's, this cannot fail, and its bits do not depend on a pool of threads.
    """
    size = matrices.shape[1]
    root, definite = np.empty((size, size)), np.empty(len(matrices), np.bool_)
    for c in range(len(matrices)):
        definite[c] = True
        for i in range(size):  # The root is upper triangular, so that loops run along its lines.
            line, inverse = root[i, i:], out[c, i]
            for j in range(len(line)):
                line[j] = matrices[c, i, i + j]
            inverse[i] = 1.0
            for earlier in range(i):
                part, above, before = root[earlier, i], root[earlier, i:], out[c, earlier]
                for j in range(len(line)):
                    line[j] -= part * above[j]
                for j in range(earlier + 1):
                    inverse[j] -= part * before[j]
            least = max(_LEAST_PIVOT * matrices[c, i, i], LEAST_VARIANCE)
            sound = line[0] >= least
            definite[c] &= sound
            factor = 1 / math.sqrt(line[0] if sound else least)
            for j in range(len(line)):
                line[j] = line[j] * factor if sound else 0.0
            for j in range(i + 1):
                inverse[j] *= factor
    return definite
