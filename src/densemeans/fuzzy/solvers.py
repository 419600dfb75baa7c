"""From a rule and a start to a finished partition of rows, with neighbours or without."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.fuzzy.coupled import Coupled
from densemeans.fuzzy.defaults import choose_smoothing
from densemeans.fuzzy.density import weigh_by_density
from densemeans.fuzzy.independent import Independent
from densemeans.fuzzy.loop import Assignment, Ordering, Update, attach, iterate
from densemeans.fuzzy.methods import FuzzyProblem, without_copies
from densemeans.fuzzy.model import Model, Training, assign
from densemeans.fuzzy.neighbors import KnnGraph, blend, fade, find_neighbors, mean_distance
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.validity import Validity, judge
from densemeans.kmeans.lloyd import size_order
from densemeans.neighbors.approximate import ApproximateIndex

_PROBED_ROWS = 2048  # Enough to tell the share of neighbours across a border to about 0.01.


@dataclass(frozen=True)
class Partition:
    """A finished fit. If centres met under a given m, ``better_m`` is one that keeps them apart."""

    assignment: Assignment
    model: Model
    validity: Validity
    n_iter: int
    better_m: float | None = None


Solver = Callable[[Rule, Array], Partition]


def make_solver(fuzzy: FuzzyProblem, given_start: bool) -> Solver:
    """Prepare all that does not depend on m. Clusters go by size, unless the start was given."""
    problem, _, method, settings, _ = fuzzy
    ordering = None if given_start else size_order
    if method.has_neighbors and (graph := _find_graph(fuzzy)):
        return _with_neighbors(fuzzy, ordering, graph)
    # With both a start and an m, no sample has been drawn that could show copies.
    bare = given_start and settings.m and not method.possibilistic
    few = problem.rows if bare else without_copies(problem)
    return _without_neighbors(fuzzy, few, ordering)


def _without_neighbors(fuzzy: FuzzyProblem, few: Rows, ordering: Ordering | None) -> Solver:
    """Iterate on ``few``, which stand for the rows exactly, and then assign the rows."""
    problem, units, method, settings, _ = fuzzy

    def weighed(rows: Rows) -> Rows:
        width = settings.density_width
        return weigh_by_density(rows, problem, units, width) if method.dense else rows.fresh()

    rows = weighed(problem.rows)
    few = rows if few is problem.rows else weighed(few)

    def solve(rule: Rule, start: Array) -> Partition:
        loop, update = Independent(few, units, rule), Independent(rows, units, rule)
        centers, n_iter = iterate(loop, start, settings.max_iter, settings.tol)
        found = update.finish(centers, ordering)
        validity = judge(rows, units, found.centers)
        return Partition(found, Model(units, update.rule), validity, n_iter)

    return solve


class _Graph(NamedTuple):
    """The distinct rows, their neighbours, and the weight of the neighbours' term."""

    rows: ArrayRows
    neighbors: KnnGraph
    distances: Array
    strength: float


def _find_graph(fuzzy: FuzzyProblem) -> _Graph | None:
    """The graph of neighbours, unless they count for nothing."""
    problem, units, method, settings, start = fuzzy
    strength = settings.alpha if method.blended else settings.smoothing
    if strength == 0:
        return None
    distinct, n_jobs = problem.sample(problem.rows.n_rows), problem.rows.n_jobs
    # Memberships are kept in the rows' type, whose rounding would steer the iterations.
    rows = ArrayRows(distinct.values.astype(float, copy=False), distinct.weights, n_jobs)
    index = ApproximateIndex(units.enter(rows.values), n_jobs)
    find = partial(find_neighbors, index, rows.weights, count=settings.n_neighbors, n_jobs=n_jobs)
    whole = strength is not None or rows.n_rows <= 2 * _PROBED_ROWS
    # Rows are in the order of their hashes, so the leading ones are a fair sample.
    found = find(None if whole else units.enter(rows.values[:_PROBED_ROWS]))
    if strength is None and not (strength := choose_smoothing(rows, found[0], start)):
        return None
    return _Graph(rows, *(found if whole else find(None)), strength)


def _with_neighbors(fuzzy: FuzzyProblem, ordering: Ordering | None, graph: _Graph) -> Solver:
    problem, units, method, settings, _ = fuzzy
    rows, neighbors, distances, strength = graph
    n_jobs, count, reach, masses = rows.n_jobs, settings.n_neighbors, None, rows.weights
    if method.blended:
        blended, offsets = blend(rows.values, rows.values, neighbors, strength, units.scale)
    else:
        reach = mean_distance(neighbors, distances, rows.weights)
        neighbors = fade(neighbors, distances, reach, strength)
    if method.dense:
        masses = weigh_by_density(rows, problem, units, settings.density_width).collect("masses")

    def solve(rule: Rule, start: Array) -> Partition:
        update: Update = (
            Independent(ArrayRows(blended, masses, n_jobs), units, rule, offsets)
            if method.blended
            else Coupled(rows, units, rule, neighbors, masses)
        )
        centers, n_iter = iterate(update, start, settings.max_iter, settings.tol)
        found = update.finish(centers.astype(problem.rows.dtype), ordering)
        rows.fold(attach, "memberships", found.memberships)
        known = rows.values, rows.weights, found.memberships, found.labels
        model = Model(units, rule, Training(*known, count, strength, reach))
        memberships, labels = assign(model, found.centers, problem.rows)
        objective = found.objective * (1 + strength if method.blended else 1)
        found = replace(found, memberships=memberships, labels=labels, objective=objective)
        return Partition(found, model, judge(rows, units, found.centers), n_iter)

    return solve
