"""Filling a row's missing values from the values that it has.

A mixture with independent columns, Gaussian or categorical, is fitted to a sample, by EM on the
cells that are there (Ghahramani and Jordan 1994). An empty cell gets its expected value, given the
rest of its row. Unlike a regression, this follows groups and curves; where the columns say nothing
of each other, the mixture has one component and the cell gets the mean.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densemeans.geometry.draws import Drawn, draw_more
from densemeans.tables.cells.threads import each
from densemeans.tables.preparing.scaling import Floats

# The sample's rows: enough for the most components, and fewer where the table is wide.
_MOST_ROWS, _FEWEST_ROWS, _CELLS = 2048, 256, 2**18
_DOUBLINGS, _ITERATIONS = 5, 8
# A component stands for at least this many rows, so that a saved model quotes none.
_LEAST_ROWS = 3
# In a column's variances. Finer detail helps no clustering, and would use up the components.
_LEAST_VARIANCE = 0.05
# In standard deviations: farther values say no more.
_FARTHEST = 30.0
# Matrix products vary in their last bits with the threads and the blocks. Results keep these steps.
_GRAIN = 2.0**-16
# Pieces stay in the cache, and are too small for BLAS to start threads of its own.
_PIECE_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Filler:
    """The mixture, in units of ``(x - origin) / unit``. Arrays have a row for each component.

    Where a variance is 0, the coordinate is 1 for one category, and the mean is its chance.
    """

    origin: Floats
    unit: Floats
    shares: Floats
    means: Floats
    variances: Floats

    def fill(self, matrix: Floats, rows: NDArray[np.intp]) -> None:
        """Replace the NaN in these ``rows`` of a matrix."""
        step = max(_PIECE_CELLS // (matrix.shape[1] + len(self.shares)), 1)
        mixture = _Mixture(self.shares, self.means, self.variances)

        def fill_some(start: int) -> None:
            values = matrix.take(some := rows[start : start + step], axis=0)
            posteriors = _expect(_Observed.of(values, self.origin, self.unit), mixture)[0]
            guesses = _quantised(posteriors.T @ self.means) * self.unit + self.origin
            matrix[some] = np.where(np.isnan(values), guesses, values)

        each(fill_some, range(0, len(rows), step), len(rows))


class _Observed(NamedTuple):
    """Standardised values, their squares, and 1 where there is a value. All are 0 elsewhere."""

    values: Floats
    squares: Floats
    seen: Floats

    @classmethod
    def of(cls, matrix: Floats, origin: Floats, unit: Floats) -> "_Observed":
        missing = np.isnan(matrix)
        with np.errstate(over="ignore"):
            values = np.clip((matrix - origin) / unit, -_FARTHEST, _FARTHEST)
        values[missing] = 0
        return cls(values, values * values, 1.0 - missing)


class _Mixture(NamedTuple):
    shares: Floats
    means: Floats
    variances: Floats


def draw_into(drawn: Drawn | None, matrix: Floats, present: NDArray[np.bool_]) -> Drawn:
    """Add to the sample from a block of coordinates, of which the ``present`` rows have values."""
    drawn = Drawn.empty(matrix.shape[1]) if drawn is None else drawn
    size = sample_size(matrix.shape[1])
    for start in range(0, len(matrix), step := 16 * size):  # The first draw spares the others.
        rows = slice(start, start + step)
        drawn = draw_more(drawn, matrix[rows], present[rows].astype(np.float64), size)
    return drawn


def sample_size(n_columns: int) -> int:
    """The distinct rows that a filler learns from."""
    return min(max(_CELLS // n_columns, _FEWEST_ROWS), _MOST_ROWS)


def learn_filler(sample: Drawn, level_weights: Floats) -> Filler:
    """Double the components while the BIC falls. Only categories' coordinates have a weight."""
    is_level = level_weights > 0
    origin, unit, steps = _units(sample.values)
    origin[is_level], unit[is_level] = 0, level_weights[is_level]
    observed, weights = _Observed.of(sample.values, origin, unit), sample.weights
    # With these variances, nothing is gained by giving each value of a column its own component.
    floors = np.where(is_level, 0, np.maximum(steps**2 / (2 * np.pi), _LEAST_VARIANCE))
    best, lowest = _maximise(observed, weights[None], floors), np.inf
    posteriors = np.ones((1, len(weights)))
    for doubling in range(_DOUBLINGS + 1 if len(floors) > 1 else 1):
        if doubling:
            posteriors = _split(observed, weights, best, posteriors)
        for _ in range(_ITERATIONS if doubling else 1):
            mixture = _maximise(observed, posteriors * weights, floors)
            posteriors, likelihoods = _expect(observed, mixture)
        n_parameters = len(mixture.shares) * (len(floors) + np.count_nonzero(floors) + 1)
        criterion = n_parameters * np.log(max(weights.sum(), 2)) - 2 * weights @ likelihoods
        if not criterion < lowest - 1:
            break
        best, lowest = mixture, criterion
    return Filler(origin, unit, *map(_quantised, best._replace(shares=best.shares + _GRAIN)))


def _units(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's middle and spread and, in that unit, the least step between its values."""
    ordered, seen = np.sort(values, axis=0), np.count_nonzero(values == values, axis=0)
    origin = np.nan_to_num(ordered[np.maximum(seen - 1, 0) // 2, np.arange(len(seen))])
    offsets = np.nan_to_num(ordered / 2 - origin / 2)
    reach = abs(offsets).max(axis=0, initial=0)
    reach[reach == 0] = 1
    unit = np.sqrt(np.square(offsets / reach).sum(axis=0) / np.maximum(seen, 1)) * reach * 2
    unit[~((unit > 0) & np.isfinite(unit))] = 1
    steps = np.diff(ordered / unit, axis=0)
    steps = np.where(steps > 0, steps, np.inf).min(axis=0, initial=np.inf)
    return origin, unit, np.where(np.isinf(steps), 1.0, steps)


def _maximise(observed: _Observed, masses: Floats, floors: Floats) -> _Mixture:
    """The M step. A component that lacks a column takes the column's overall mean and variance."""
    totals = masses.sum(axis=1)
    kept = (totals >= _LEAST_ROWS) | (totals == totals.max())
    sums, squares, counts = (masses @ part for part in observed)
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    prior = np.where(floors > 0, 0.01, 1)  # In rows. No category is ever ruled out.
    means = (sums + prior * overall) / (counts + prior)
    scatter = squares - 2 * means * sums + means * means * counts
    variances = np.maximum((scatter + 1) / (counts + 1), floors) * (floors > 0)
    return _Mixture(totals[kept] / totals[kept].sum(), means[kept], variances[kept])


def _expect(observed: _Observed, mixture: _Mixture) -> tuple[Floats, Floats]:
    """The E step: each component's chance for each row, and the rows' log-likelihoods."""
    shares, means, variances = mixture
    is_level = variances == 0
    precisions = np.where(is_level, 0, 1 / (variances + is_level))
    slopes = np.where(is_level, np.log(np.maximum(means, _GRAIN)), means * precisions)
    logs = (
        slopes @ observed.values.T - (precisions / 2) @ observed.squares.T + np.log(shares)[:, None]
    )
    logs -= ((means * means * precisions + np.log(variances + is_level)) / 2) @ observed.seen.T
    logs -= (most := logs.max(axis=0))
    chances = np.exp(np.maximum(logs, -100, out=logs), out=logs)  # Tiny numbers are slow.
    chances /= (totals := chances.sum(axis=0))
    return chances, most + np.log(totals)


def _split(observed: _Observed, weights: Floats, mixture: _Mixture, posteriors: Floats) -> Floats:
    """Posteriors that cut each component across its longest axis, found by power iteration."""
    labels = _quantised(posteriors).argmax(axis=0)
    members = np.eye(len(mixture.shares))[labels]
    offsets = (observed.values - mixture.means[labels]) * observed.seen
    along = np.random.default_rng(0).normal(size=len(labels))
    for _ in range(4):
        axes = (members * (along * weights)[:, None]).T @ offsets
        axes /= np.maximum(abs(axes).max(axis=1, keepdims=True), _GRAIN)
        along = np.einsum("ij,ij->i", offsets, axes[labels])
    upper = along > _GRAIN
    return np.vstack([posteriors * upper, posteriors * ~upper])


def _quantised(values: Floats) -> Floats:
    return np.rint(values / _GRAIN) * _GRAIN
