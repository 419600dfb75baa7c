"""From starting centres to a finished clustering: the search, then Lloyd's loop on all rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.geometry.samples import Sample
from densemeans.kmeans.coreset import sample_around
from densemeans.kmeans.evolution import evolve
from densemeans.kmeans.lloyd import Solution, Stop, lloyd, rough_centers, usual_relaxation
from densemeans.kmeans.problem import Problem
from densemeans.kmeans.search import FINAL_GAIN, Search

# The sample hid something if clusters hold over twice the error per row that it promised, and the
# excess is more than this share of J.
_HIDDEN_SHARE = 0.005
# With this many columns and under this many rows per cluster, a search fits the sample's noise and
# can raise J. A short search on all rows does better in the same time.
_WIDE, _THIN = 32, 64
# A quick fit samples this many rows per cluster, or else up to this many cells and rows.
_QUICK_PER_CLUSTER, _QUICK_CELLS, _QUICK_ROWS = 4, 5_500_000, 2**15
# It stops when an iteration gains under this share of the rows' variance, times √k: with more
# centres an iteration costs more, and more of what it gains is the sample's noise.
_QUICK_GAIN = 1.2e-5
_THOROUGH_SAMPLE = 3  # Times the default's.
_WIDTH_ROWS = 1024


@dataclass(frozen=True)
class KMeansSettings:
    """How to finish from a start. ``search`` is "off", "on" or "thorough"."""

    search: str = "on"
    max_iter: int = 300
    tol: float = 1e-4
    keep_order: bool = False


@dataclass(frozen=True)
class KMeansResult:
    """A finished fit. ``labels`` is lazy where the rows are not in memory."""

    centers: Array
    means: Array  # The centres in float64, whatever the rows' type.
    labels: Any
    sizes: Array
    inertia: float
    n_iter: int
    start: Array
    error: float  # J in scaled units, which still compares where `inertia` under- or overflows.


def fit_from(problem: Problem, start: Array, settings: KMeansSettings) -> KMeansResult:
    """Cluster the problem's rows from the centres ``start``."""
    if settings.search == "off" or len(start) == 1:
        solution = finish(problem, start, settings, math.inf)
    else:
        solution = _search_and_finish(problem, start, problem.sample(), settings, thorough=False)
        if settings.search == "thorough":
            sample = problem.sample(_THOROUGH_SAMPLE * problem.sample_size)
            rival = _search_and_finish(problem, solution.means, sample, settings, thorough=True)
            solution = min(solution, rival, key=lambda found: found.error)
    return as_result(problem, solution, start)


def relabel(problem: Problem, found: KMeansResult) -> KMeansResult:
    """The labels and J, under the same centres, of rows that differ from the fitted by rounding."""
    solution = lloyd(problem.space(found.means), found.means, Stop(max_iter=0))
    return as_result(problem, replace(solution, n_iter=found.n_iter), found.start)


def as_result(problem: Problem, solution: Solution, start: Array) -> KMeansResult:
    """The solution in the rows' own units and type."""
    dtype, scale = problem.rows.dtype, problem.box.scale
    return KMeansResult(
        solution.centers.astype(dtype),
        solution.means,
        solution.rows.collect("labels"),
        solution.weights,
        float(solution.error) / scale / scale,
        solution.n_iter,
        np.array(start, dtype),
        float(solution.error),
    )


def quick_problem(problem: Problem) -> Problem:
    """The same problem on a uniform sample, on which a quick fit does most of its work."""
    rows = problem.rows
    if rows.sparse:  # Their width is a mean, in which copies must not count otherwise than weights.
        rows = problem.sample(_WIDTH_ROWS, uniform=True).rows()
    size = min(_QUICK_CELLS // rows.width, _QUICK_ROWS)
    sample = problem.sample(max(size, _QUICK_PER_CLUSTER * problem.n_clusters), uniform=True)
    return Problem(
        sample.rows(problem.rows.n_jobs), problem.n_clusters, problem.spherical, quick=True
    )


def fit_quickly(
    problem: Problem, small: Problem, start: Array, settings: KMeansSettings
) -> KMeansResult:
    """Refine ``start`` roughly on the ``small`` problem, then once on all rows."""
    space = small.space(start)
    whole = space.spread().variance * small.sample().weights.sum()
    least_gain = _QUICK_GAIN * math.sqrt(len(start)) * whole
    stop = Stop(settings.max_iter - 1, math.inf, least_gain, usual_relaxation(start.shape[1]))
    centers, _, n_iter = rough_centers(space, start, stop)
    once = replace(settings, search="off", max_iter=1, tol=0)
    solution = finish(problem, centers, once, math.inf)
    return as_result(problem, replace(solution, n_iter=n_iter + 1), start)


def _search_and_finish(
    problem: Problem, start: Array, sample: Sample, settings: KMeansSettings, thorough: bool
) -> Solution:
    thin = problem.rows.width >= _WIDE and len(sample.weights) < _THIN * len(start)
    if thin and not sample.exact and not thorough:
        found = Search(sample, problem.space(start)).shake(start)
        return finish(problem, found.centers, settings, FINAL_GAIN * found.error)
    search = Search(sample, problem.space(start, sample))
    found = evolve(sample, search.space, start) if thorough else search.improve(start)
    least_gain = FINAL_GAIN * found.error
    solution = finish(problem, found.centers, settings, least_gain)
    if sample.exact or not _hid_error(found, solution):
        return solution
    sample = sample_around(solution, len(sample.weights), problem.box.scale)
    found = Search(sample, problem.space(solution.means, sample)).improve(solution.means)
    second = finish(problem, found.centers, settings, least_gain)
    return min(solution, second, key=lambda found: found.error)


def _hid_error(promised: Solution, actual: Solution) -> bool:
    if len(promised.errors) != len(actual.errors):
        return True
    usual = np.maximum(promised.errors / promised.weights, promised.error / promised.weights.sum())
    excess = np.maximum(actual.errors - 2 * actual.weights * usual[actual.origins], 0)
    return bool(excess.sum() > _HIDDEN_SHARE * actual.error)


def finish(problem: Problem, start: Array, settings: KMeansSettings, least_gain: float) -> Solution:
    """Lloyd's loop on all rows, until it meets the settings and gains under ``least_gain``."""
    space = problem.space(start)
    # scikit-learn's rule: the shifts are compared with the mean of the columns' variances.
    shift = settings.tol and settings.tol * space.spread().variance / problem.rows.n_columns
    relaxation = 1.0 if settings.search == "off" else usual_relaxation(problem.rows.n_columns)
    stop = Stop(settings.max_iter, float(shift), least_gain, relaxation)
    return lloyd(space, start, stop, problem.rows.dtype.type, renumber=not settings.keep_order)
