"""Expectation-maximisation (Dempster, Laird and Rubin 1977), with one pass for each iteration."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, add_each, frozen
from densemeans.geometry.survey import bounding_box
from densemeans.mixture.guards import Guards, guarded, shortfalls
from densemeans.mixture.model import (
    DIAGONAL,
    FULL,
    KINDS,
    TIED,
    ColumnUnits,
    Mixture,
    Terms,
    column_units,
)
from densemeans.mixture.results import likelihood
from densemeans.mixture.sweep import Sums, sweep

LEAST_WEIGHT = 1e-300  # That of a component without rows, whose logarithm must be finite.


@dataclass(frozen=True, eq=False)
class Run:
    """Where EM stands.

    ``log_likelihood`` is the rows' mean, and ``counts`` each component's number of rows, before
    the last update. ``borrowed`` is the share of each covariance that is the pooled variances. It
    never falls: a component would otherwise spread until it had enough rows, and collapse again.
    """

    mixture: Mixture
    borrowed: Array
    log_likelihood: float = -math.inf
    n_iter: int = 0
    converged: bool = False
    counts: Array = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, eq=False)
class MixtureFit:
    """A mixture in the rows' units and scikit-learn's shapes.

    ``log_likelihood`` is the weighted mean over the rows, under these very parameters.
    """

    weights: Array
    means: Array
    covariances: Array
    log_likelihood: float
    n_iter: int
    converged: bool


def fit_mixture(
    rows: ArrayRows,
    labels: Array,
    covariance_type: str,
    floor: Array | float,
    max_iter: int,
    tol: float,
) -> MixtureFit:
    """Plain EM from hard labels, until the mean log-likelihood moves by less than ``tol``.

    Component c starts from the rows labelled c, and rows labelled -1 join after the start.
    ``floor``, for all columns or for each, is added to the covariances' diagonal.
    """
    units = column_units(bounding_box(rows), covariance_type, floor)
    guards = Guards(floor * units.scales * units.scales)
    start = from_labels(rows, labels, int(labels.max()) + 1, covariance_type, units, guards)
    run = iterate(rows, start, guards, max_iter, tol)
    found = run.mixture
    parameters = found.weights, units.leave(found.means), found.plain_covariances()
    return MixtureFit(*parameters, likelihood(rows, found)[0], run.n_iter, run.converged)


def from_labels(
    rows: ArrayRows, labels: Array, k: int, covariance_type: str, units: ColumnUnits, guards: Guards
) -> Run:
    """The mixture of the labelled groups."""
    given, shape, kind = frozen(labels, np.float64), (k, rows.n_columns), KINDS[covariance_type]
    blank = Mixture("diag", units, np.ones(k), np.zeros(shape), np.ones(shape))
    # The means come first, since moments about a far point would lose digits.
    sums = Sums(*rows.fold(_labelled_step, blank.terms, given, combine=add_each))
    blank = replace(blank, covariance_type=covariance_type, means=_per_mass(sums)[0])
    if kind != DIAGONAL:
        identities = np.tile(np.eye(rows.n_columns), (k if kind == FULL else 1, 1, 1))
        blank = replace(blank, covariances=identities)
    sums = Sums(*rows.fold(_labelled_step, blank.terms, given, combine=add_each))
    return Run(*maximize(blank, sums, guards, np.zeros(len(blank.covariances))))


def iterate(rows: Rows, run: Run, guards: Guards, max_iter: int, tol: float) -> Run:
    """Go on for up to ``max_iter`` iterations, until one gains less than ``tol`` for each row."""
    for done in range(max_iter):
        announce("Fitting the mixture", done, max_iter)
        sums = Sums(*rows.fold(_sums_step, run.mixture.terms, combine=add_each))
        reached = float(sums.log_likelihood / sums.masses.sum())
        converged = abs(reached - run.log_likelihood) < tol
        mixture, borrowed = maximize(run.mixture, sums, guards, run.borrowed)
        run = Run(mixture, borrowed, reached, run.n_iter + 1, converged, sums.counts)
        if converged:
            break
    return run


def maximize(old: Mixture, sums: Sums, guards: Guards, borrowed: Array) -> tuple[Mixture, Array]:
    """The M step, from sums about the ``old`` means. Returns the new ``borrowed`` shares too."""
    n_columns, whole = old.means.shape[1], sums.masses.sum()
    weights = np.maximum(sums.masses / whole, LEAST_WEIGHT)
    shifts, squares = _per_mass(sums)
    covariances = variances = squares - shifts * shifts
    if old.kind == FULL:
        covariances = _mirrored(sums.scatters, n_columns) / _divisors(sums)[:, None, None]
        covariances -= shifts[:, :, None] * shifts[:, None]
    elif old.kind == TIED:
        covariances = _tied_covariance(old.means, sums, shifts)
    if guards.borrows:
        counts = sums.masses / guards.row_weight if guards.row_weight else sums.counts
        borrowed = np.maximum(borrowed, shortfalls(counts, old.covariance_type, n_columns))
    pooled = np.maximum(np.einsum("c,cj->j", weights, variances), 0.0)
    covariances = guarded(covariances, old.covariance_type, guards, borrowed, pooled)
    mixture = Mixture(old.covariance_type, old.units, weights, old.means + shifts, covariances)
    return mixture, borrowed


def _tied_covariance(means: Array, sums: Sums, shifts: Array) -> Array:
    """The spread about each row's expected mean, plus that of the means which share rows."""
    k, n_columns = means.shape
    first, second = np.nonzero(np.tril(sums.overlaps[:k, :k], -1))
    gaps = (means[first] - means[second]) * np.sqrt(sums.overlaps[first, second])[:, None]
    moves = shifts * np.sqrt(sums.masses)[:, None]
    between = np.einsum("pi,pj->ij", gaps, gaps) - np.einsum("ci,cj->ij", moves, moves)
    return (_mirrored(sums.scatters, n_columns) + between) / sums.masses.sum()


def _mirrored(triangles: Array, size: int) -> Array:
    lower = triangles[:, :size, :size]
    return np.where(np.tri(size, dtype=bool), lower, lower.swapaxes(1, 2))


def _divisors(sums: Sums) -> Array:
    return np.where(sums.masses > 0, sums.masses, 1.0)


def _per_mass(sums: Sums) -> Array:
    return sums.moments / _divisors(sums)[:, None]


def _sums_step(block: Block, state: State, terms: Terms) -> Sums:
    return sweep(block.values, block.weights, terms, summed=True)


def _labelled_step(block: Block, state: State, terms: Terms, labels: Array) -> Sums:
    given = labels[block.span]
    return sweep(
        block.values, frozen(block.weights * (given >= 0)), terms, summed=True, given=given
    )
