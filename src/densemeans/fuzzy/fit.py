"""Fitting any fuzzy method to rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.fuzzy.coupled import Coupled
from densemeans.fuzzy.defaults import choose_m
from densemeans.fuzzy.density import weigh_by_density
from densemeans.fuzzy.independent import Independent
from densemeans.fuzzy.loop import Assignment, Ordering, Update, attach, iterate
from densemeans.fuzzy.methods import Method, Settings, make_rule, without_copies
from densemeans.fuzzy.model import Model, Training, assign
from densemeans.fuzzy.neighbors import blend, fade, find_neighbors, mean_distance
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.sheets import Frame, frame_of
from densemeans.fuzzy.validity import Validity, judge, least_gap
from densemeans.geometry.cells import CellIndex
from densemeans.kmeans.lloyd import size_order
from densemeans.kmeans.problem import Problem

_RETRIES = 4  # Each halves m - 1; after four, memberships are all but crisp.
# A warning's advice should cost little beside the fit: it is tried on about this much.
_ADVICE_VALUES, _ADVICE_PER_CLUSTER = 2**17, 16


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
    if method.blended or method.coupled:
        solve = _with_neighbors(problem, frame, method, settings, ordering)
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
    size = max(_ADVICE_PER_CLUSTER * len(start), _ADVICE_VALUES // problem.rows.n_columns)
    sample = problem.sample(min(size, problem.sample_size))
    small = Problem(sample.rows(problem.rows.n_jobs), problem.n_clusters)
    trial = fit_rows(small, method, replace(settings, m=None), start)
    return None if trial.validity.merged else trial.model.rule.m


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
        centers, n_iter = iterate(
            Independent(few, frame, rule), start, settings.max_iter, settings.tol
        )
        update = Independent(rows, frame, rule)
        found = update.finish(centers, ordering)
        validity = judge(rows, frame, found.centers)
        return Partition(found, Model(frame, update.rule), validity, n_iter)

    return solve


def _with_neighbors(
    problem: Problem, frame: Frame, method: Method, settings: Settings, ordering: Ordering | None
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
