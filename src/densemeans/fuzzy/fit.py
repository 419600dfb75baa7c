"""Fitting any fuzzy method to rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from densemeans.engine.rows import Array, ArrayRows
from densemeans.fuzzy.defaults import choose_m
from densemeans.fuzzy.density import weigh_by_density
from densemeans.fuzzy.loop import Assignment, Coupled, Independent, Update, attach, iterate
from densemeans.fuzzy.methods import Method, Settings, make_rule
from densemeans.fuzzy.model import Model, Training, assign
from densemeans.fuzzy.neighbors import blend, fade, find_neighbors, mean_distance
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sheets import Frame, frame_of
from densemeans.fuzzy.validity import Validity, judge
from densemeans.geometry.cells import CellIndex
from densemeans.kmeans.lloyd import size_order
from densemeans.kmeans.problem import Problem

_RETRIES = 4  # Each halves m - 1; after four, memberships are all but crisp.


@dataclass(frozen=True)
class Partition:
    """A finished fit. If centres met under a given m, ``better_m`` is one that keeps them apart."""

    assignment: Assignment
    model: Model
    validity: Validity
    n_iter: int
    better_m: float | None = None


def fit_rows(
    problem: Problem, method: Method, settings: Settings, start: Array, keep_order: bool = False
) -> Partition:
    """Cluster from the centres ``start``. Methods with neighbours need the rows in memory."""
    frame = frame_of(problem.rows, problem.box)
    prepare = _with_neighbors if method.blended or method.coupled else _without_neighbors
    solve = prepare(problem, frame, method, settings, keep_order)

    def attempt(m: float) -> Partition:
        return solve(*make_rule(problem, frame, method, settings, start, m))

    given = None if method.possibilistic else settings.m
    found = attempt(m := given or choose_m(problem.sample(), frame))
    distinct = len(np.unique(start, axis=0)) == len(start)
    if method.possibilistic or not (found.validity.merged and distinct):
        return found
    if given:  # Advice should cost little: find it on a sample.
        few = Problem(problem.sample().rows(problem.rows.n_jobs), problem.n_clusters)
        advice = fit_rows(few, method, replace(settings, m=None), start)
        return found if advice.validity.merged else replace(found, better_m=advice.model.rule.m)
    for _ in range(_RETRIES):
        m = round(1 + (m - 1) / 2, 5)
        if not (crisper := attempt(m)).validity.merged:
            return crisper
    return found


Solver = Callable[[Rule, Array], Partition]


def _run(update: Update, start: Array, settings: Settings, keep: bool) -> tuple[Assignment, int]:
    centers, n_iter = iterate(update, start, settings.max_iter, settings.tol)
    return update.finish(centers, None if keep else size_order), n_iter


def _without_neighbors(
    problem: Problem, frame: Frame, method: Method, settings: Settings, keep_order: bool
) -> Solver:
    rows = problem.rows.fresh()
    if method.dense:
        rows = weigh_by_density(rows, problem, frame, settings.density_width)

    def solve(rule: Rule, start: Array) -> Partition:
        update = Independent(rows, frame, rule)
        found, n_iter = _run(update, start, settings, keep_order)
        validity = judge(rows, found.centers, frame.scale)
        return Partition(found, Model(frame, update.rule), validity, n_iter)

    return solve


def _with_neighbors(
    problem: Problem, frame: Frame, method: Method, settings: Settings, keep_order: bool
) -> Solver:
    n_jobs, count = problem.rows.n_jobs, settings.n_neighbors
    rows = problem.sample(problem.rows.n_rows).rows(n_jobs)
    index = CellIndex(frame.enter(rows.values), n_jobs)
    neighbors, distances = find_neighbors(index, rows.weights, None, count, n_jobs)
    strength, reach, masses = settings.alpha, None, rows.weights
    if method.blended:
        blended, offsets = blend(rows.values, rows.values, neighbors, strength, frame.scale)
    else:
        strength, reach = settings.smoothing, mean_distance(neighbors, distances, rows.weights)
        neighbors = fade(neighbors, distances, reach, strength)
    if method.dense:
        masses = weigh_by_density(rows, problem, frame, settings.density_width).collect("masses")

    def solve(rule: Rule, start: Array) -> Partition:
        update: Update = (
            Independent(ArrayRows(blended, masses, n_jobs), frame, rule, offsets)
            if method.blended
            else Coupled(rows, frame, rule, neighbors, masses)
        )
        found, n_iter = _run(update, start, settings, keep_order)
        rows.fold(attach, "memberships", found.memberships)
        known = found.memberships, found.labels
        model = Model(
            frame, rule, Training(rows.values, rows.weights, *known, count, strength, reach)
        )
        memberships, labels = assign(model, found.centers, problem.rows)
        objective = found.objective * (1 + strength if method.blended else 1)
        found = replace(found, memberships=memberships, labels=labels, objective=objective)
        return Partition(found, model, judge(rows, found.centers, frame.scale), n_iter)

    return solve
