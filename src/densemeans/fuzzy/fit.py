"""Fitting any fuzzy method to rows, with an m that keeps the centres apart."""

import math
from dataclasses import replace

import numpy as np

from densemeans.engine.rows import Array
from densemeans.fuzzy.fuzzifier import fit_apart, surely_apart
from densemeans.fuzzy.methods import FuzzyProblem, FuzzySettings, Variant, make_rule
from densemeans.fuzzy.solvers import Partition, make_solver
from densemeans.fuzzy.tiles import units_of
from densemeans.fuzzy.validity import least_separation
from densemeans.kmeans.problem import Problem

_FEW_ROWS = 4096  # On so few, a second fit for the sake of a warning takes no time.


def fit_rows(
    problem: Problem,
    method: Variant,
    settings: FuzzySettings,
    start: Array,
    given_start: bool = False,
) -> Partition:
    """Cluster from the centres ``start``, which keep their order if they were given.

    Methods with neighbours need the rows in memory.
    """
    units = units_of(problem.rows, problem.box)
    fuzzy = FuzzyProblem(problem, units, method, settings, start)
    solve = make_solver(fuzzy, given_start)

    def attempt(m: float) -> tuple[Partition, bool]:
        found = solve(*make_rule(fuzzy, m))
        met = found.validity.merged and not method.possibilistic
        return found, met and least_separation(units, start) > 0

    return fit_apart(fuzzy, attempt, lambda: _advise(fuzzy))


def _advise(fuzzy: FuzzyProblem) -> float:
    """An m that keeps the centres apart, or infinity.

    The automatic one is tried on the sample, unless that would be slow and theory can name one.
    A smaller sample would not do: its noise splits clusters that all the rows do not.
    """
    problem, _, method, settings, start = fuzzy
    assert settings.m is not None
    plain, box = not (method.kernel or method.has_neighbors), problem.box
    m = surely_apart(int(np.count_nonzero(box.high > box.low)))
    if not (plain and problem.rows.n_rows > _FEW_ROWS and m < settings.m):
        small = Problem(problem.sample().rows(problem.rows.n_jobs), problem.n_clusters)
        trial = fit_rows(small, method, replace(settings, m=None), start)
        m = math.inf if trial.validity.merged else trial.model.rule.m
    return m
