"""Fitting any fuzzy method to rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State
from densemeans.fuzzy.coupled import Coupled
from densemeans.fuzzy.defaults import choose_m, choose_smoothing
from densemeans.fuzzy.density import weigh_by_density
from densemeans.fuzzy.independent import Independent
from densemeans.fuzzy.loop import Assignment, Ordering, Update, attach, iterate
from densemeans.fuzzy.methods import Method, Settings, make_rule, without_copies
from densemeans.fuzzy.model import Model, Training, assign
from densemeans.fuzzy.neighbors import Neighbors, blend, fade, find_neighbors, mean_distance
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sheets import Frame, frame_of
from densemeans.fuzzy.validity import Validity, judge, least_gap
from densemeans.geometry.cells import CellIndex
from densemeans.kmeans.lloyd import size_order
from densemeans.kmeans.problem import Problem

_RETRIES = 4  # Each halves m - 1; after four, memberships are all but crisp.
# A warning's advice should cost little beside the fit: it is tried on about this much.
_ADVICE_VALUES, _ADVICE_PER_CLUSTER = 2**16, 16
_PROBED_ROWS = 2048  # Enough to tell the share of neighbours across a border to about 0.01.


@dataclass(frozen=True)
class Partition:
    """A finished fit. If centres met under a given m, ``better_m`` is one that keeps them apart."""

    assignment: Assignment
    model: Model
    validity: Validity
    n_iter: int
    better_m: float | None = None


def fit_rows(
    problem: Problem, method: Method, settings: Settings, start: Array, given_start: bool = False
) -> Partition:
    """Cluster from the centres ``start``, which keep their order if they were given.

    Methods with neighbours need the rows in memory.
    """
    frame = frame_of(problem.rows, problem.box)
    ordering = None if given_start else size_order
    given = None if method.possibilistic else settings.m
    if method.has_neighbors and (graph := _find_graph(problem, frame, method, settings, start)):
        solve = _with_neighbors(problem, frame, method, settings, ordering, graph)
    else:  # With both a start and an m, no sample has been drawn that could show copies.
        few = problem.rows if given_start and given else without_copies(problem)
        solve = _without_neighbors(problem, few, frame, method, settings, ordering)

    def attempt(m: float) -> Partition:
        return solve(*make_rule(problem, frame, method, settings, start, m))

    found = attempt(m := given or choose_m(problem.sample(), frame))
    if method.possibilistic or not found.validity.merged or not least_gap(frame, start):
        return found
    if given:
        return replace(found, better_m=_advise(problem, method, settings, start))
    for _ in range(_RETRIES):
        m = round(1 + (m - 1) / 2, 5)
        if not (crisper := attempt(m)).validity.merged:
            return crisper
    return found


def _advise(problem: Problem, method: Method, settings: Settings, start: Array) -> float | None:
    """The automatic m, if it keeps the centres apart on a small sample."""
    rows = problem.rows
    size = max(_ADVICE_PER_CLUSTER * len(start), _ADVICE_VALUES // (rows.n_columns + len(start)))
    parts = rows.fold(_thin_step, max(rows.n_rows // size, 1), combine=operator.add)
    values, weights = map(np.concatenate, zip(*parts, strict=True))
    small = Problem(ArrayRows(values, weights, rows.n_jobs), problem.n_clusters)
    trial = fit_rows(small, method, replace(settings, m=None), start)
    return None if trial.validity.merged else trial.model.rule.m


def _thin_step(block: Block, state: State, stride: int) -> list[tuple[Array, Array]]:
    kept = np.flatnonzero(block.weights)[::stride]
    return [(block.values[kept], block.weights[kept] * stride)]


Solver = Callable[[Rule, Array], Partition]


def _without_neighbors(
    problem: Problem,
    few: Rows,
    frame: Frame,
    method: Method,
    settings: Settings,
    ordering: Ordering | None,
) -> Solver:
    """Iterate on ``few``, which stand for the rows exactly, and then assign the rows."""

    def weighed(rows: Rows) -> Rows:
        width = settings.density_width
        return weigh_by_density(rows, problem, frame, width) if method.dense else rows.fresh()

    rows = weighed(problem.rows)
    few = rows if few is problem.rows else weighed(few)

    def solve(rule: Rule, start: Array) -> Partition:
        loop, update = Independent(few, frame, rule), Independent(rows, frame, rule)
        centers, n_iter = iterate(loop, start, settings.max_iter, settings.tol)
        found = update.finish(centers, ordering)
        validity = judge(rows, frame, found.centers)
        return Partition(found, Model(frame, update.rule), validity, n_iter)

    return solve


class _Graph(NamedTuple):
    """The distinct rows, their neighbours, and the weight of the neighbours' term."""

    rows: ArrayRows
    neighbors: Neighbors
    distances: Array
    strength: float


def _find_graph(
    problem: Problem, frame: Frame, method: Method, settings: Settings, start: Array
) -> _Graph | None:
    """The graph of neighbours, unless they count for nothing."""
    strength = settings.alpha if method.blended else settings.smoothing
    if strength == 0:
        return None
    rows = problem.sample(problem.rows.n_rows).rows(problem.rows.n_jobs)
    index = CellIndex(frame.enter(rows.values), rows.n_jobs)
    find = partial(
        find_neighbors, index, rows.weights, count=settings.n_neighbors, n_jobs=rows.n_jobs
    )
    whole = strength is not None or rows.n_rows <= 2 * _PROBED_ROWS
    # Rows are in the order of their hashes, so the leading ones are a fair sample.
    found = find(None if whole else frame.enter(rows.values[:_PROBED_ROWS]))
    if strength is None and not (strength := choose_smoothing(rows, found[0], start)):
        return None
    return _Graph(rows, *(found if whole else find(None)), strength)


def _with_neighbors(
    problem: Problem,
    frame: Frame,
    method: Method,
    settings: Settings,
    ordering: Ordering | None,
    graph: _Graph,
) -> Solver:
    rows, neighbors, distances, strength = graph
    n_jobs, count, reach, masses = rows.n_jobs, settings.n_neighbors, None, rows.weights
    if method.blended:
        blended, offsets = blend(rows.values, rows.values, neighbors, strength, frame.scale)
    else:
        reach = mean_distance(neighbors, distances, rows.weights)
        neighbors = fade(neighbors, distances, reach, strength)
    if method.dense:
        masses = weigh_by_density(rows, problem, frame, settings.density_width).collect("masses")

    def solve(rule: Rule, start: Array) -> Partition:
        update: Update = (
            Independent(ArrayRows(blended, masses, n_jobs), frame, rule, offsets)
            if method.blended
            else Coupled(rows, frame, rule, neighbors, masses)
        )
        centers, n_iter = iterate(update, start, settings.max_iter, settings.tol)
        found = update.finish(centers, ordering)
        rows.fold(attach, "memberships", found.memberships)
        known = found.memberships, found.labels
        model = Model(
            frame, rule, Training(rows.values, rows.weights, *known, count, strength, reach)
        )
        memberships, labels = assign(model, found.centers, problem.rows)
        objective = found.objective * (1 + strength if method.blended else 1)
        found = replace(found, memberships=memberships, labels=labels, objective=objective)
        return Partition(found, model, judge(rows, frame, found.centers), n_iter)

    return solve
