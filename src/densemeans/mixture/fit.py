"""A whole fit: a sample, a start and a search on it, and then EM on all rows."""

from dataclasses import dataclass, replace

import numpy as np

from densemeans.engine.rows import Rows
from densemeans.geometry.nearest import label_rows
from densemeans.geometry.samples import Sample
from densemeans.geometry.survey import Box, bounding_box
from densemeans.kmeans.problem import Problem
from densemeans.mixture.em import LEAST_WEIGHT, Run, iterate
from densemeans.mixture.guards import Guards, rounding_variances, rows_needed
from densemeans.mixture.model import DIAGONAL, ColumnUnits, column_units
from densemeans.mixture.n_components import BicSelection, choose_components
from densemeans.mixture.results import Assignment, assign, by_size
from densemeans.mixture.search import Search
from densemeans.mixture.starts import Start

# The sample has this many times the rows that its covariances need, within these limits.
_AMPLE, _SCANT, _FEWEST_ROWS, _MOST_CELLS = 20, 4, 4096, 2**22
_USUAL_K = 20  # Sizes the sample on which k is chosen.
# A floor given as a number is at least this share of the rounding variance, so that it is not 0.
_LEAST_FLOOR = 1e-9


@dataclass(frozen=True)
class MixtureSettings:
    """How to fit. Where ``n_components`` or ``floor`` is None, the data decide."""

    n_components: int | None
    covariance_type: str
    floor: float | None
    max_iter: int
    tol: float
    search: bool


@dataclass(frozen=True, eq=False)
class MixtureResult:
    """The last run of EM, what its mixture says of the rows, and how k was chosen if it was."""

    run: Run
    assignment: Assignment
    selection: BicSelection | None


def fit_rows(rows: Rows, settings: MixtureSettings, start: Start) -> MixtureResult:
    """Fit a mixture. Components are numbered by size, unless a ``start`` gave them an order."""
    k, covariance_type = settings.n_components, settings.covariance_type
    problem = Problem(rows, k or _USUAL_K)
    sample = problem.sample(_sample_size(problem, covariance_type))
    box = bounding_box(sample.rows()) if sample.exact else problem.box  # Without weightless rows.
    units = column_units(box, covariance_type, settings.floor or 0.0)
    guards = _guards(sample, box, units, settings.floor)
    search, selection = Search(sample, covariance_type, units, guards, rows.n_jobs), None
    if k is None:
        run, selection = choose_components(search, _evidence(sample))
        run = search.improve(run) if settings.search else run
    elif settings.search and not start.given:
        run = search.improve(search.best_start(k))
    else:
        run = _given_start(search, k, start)
        if not sample.exact:  # Only the sample shows which components rest on copies of few rows.
            run = replace(run, borrowed=search.advance(run, settings.max_iter).borrowed)
    fitted: Rows = search.rows  # In their one order, the distinct rows give the same bits.
    if not sample.exact:
        fitted, guards = rows, replace(guards, row_weight=min(sample.weights.min(), 1.0))
    run = iterate(fitted, Run(run.mixture, run.borrowed), guards, settings.max_iter, settings.tol)
    if not start.given:
        run = replace(run, mixture=by_size(fitted, run.mixture))
    return MixtureResult(run, assign(rows, run.mixture), selection)


def _sample_size(problem: Problem, covariance_type: str) -> int:
    width = problem.rows.n_columns
    needed = problem.n_clusters * rows_needed(covariance_type, width)
    return max(min(_AMPLE * needed, _MOST_CELLS // width), _SCANT * needed, _FEWEST_ROWS)


def _evidence(sample: Sample) -> float:
    """The number of rows for BIC. Copies count, but not a factor that all weights share."""
    n_distinct, weight = len(sample.weights), float(sample.weights.sum())
    if not sample.exact:
        return n_distinct
    return max(weight / max(sample.weights.min(), 1.0), n_distinct)


def _guards(sample: Sample, box: Box, units: ColumnUnits, floor: float | None) -> Guards:
    rounding = rounding_variances(sample.values.astype(np.float64), box, units.scales)
    if floor is None:
        return Guards(np.zeros(len(rounding)), rounding, borrows=True)
    return Guards(
        np.maximum(floor * units.scales * units.scales, _LEAST_FLOOR * rounding), None, True
    )


def _given_start(search: Search, k: int, start: Start) -> Run:
    """What was not given comes from the rows nearest to the given means, or else from k-means."""
    if start.means is None:
        run = search.from_kmeans(k)
    else:
        run = search.start(label_rows(search.rows.fresh(), start.means).collect("labels"), k)
    mixture, units = run.mixture, search.units
    if len(mixture.weights) < k:  # There are too few distinct rows.
        return run
    if start.means is not None:
        weights = np.maximum(mixture.weights, 1 / k / search.rows.n_rows)  # Each gets its chance.
        mixture = replace(mixture, weights=weights / weights.sum(), means=units.enter(start.means))
    if start.weights is not None:
        mixture = replace(mixture, weights=np.maximum(start.weights, LEAST_WEIGHT))
    if start.covariances is None:
        return replace(run, mixture=mixture)
    down = units.scales if mixture.kind == DIAGONAL else units.scales[:, None]
    covariances = start.covariances * units.scales * down
    return Run(replace(mixture, covariances=covariances), np.zeros(len(covariances)))
