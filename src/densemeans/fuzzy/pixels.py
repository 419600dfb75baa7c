"""Fitting any fuzzy method to the pixels of an image or a volume."""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.rows import Array, ArrayRows
from densemeans.fuzzy.coupled import Coupled
from densemeans.fuzzy.fuzzifier import choose_m, fit_apart
from densemeans.fuzzy.independent import Independent
from densemeans.fuzzy.loop import Assignment, Update, attach, iterate
from densemeans.fuzzy.methods import (
    POSSIBILISTIC_M,
    FuzzyProblem,
    FuzzySettings,
    Variant,
    make_rule,
    starting_centers,
    without_copies,
)
from densemeans.fuzzy.noise import estimate_noise
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.tiles import units_of
from densemeans.fuzzy.validity import MET, least_separation
from densemeans.fuzzy.windows import Windows
from densemeans.kmeans.problem import Problem

# DLFCM's λ is this times the cube of the noise's share of the spread. It was tuned on synthetic
# grey images and a brain volume, where FLICM's full neighbour term erodes thin structures.
_SMOOTHING_PER_NOISE = 10.0
_ALPHA = 4.0  # FCMS's weight of the neighbours, tuned on the same images.


@dataclass(frozen=True)
class PixelFit:
    """A finished fit. ``smoothing`` is ``None`` for a method with no neighbour term."""

    assignment: Assignment
    n_iter: int
    m: float
    smoothing: float | None
    better_m: float | None = None  # If centres met under a given m.


def intensity_order(sizes: Array, centers: Array) -> Array:
    """The segments by the rising sum of their channels, ties by the channels in turn."""
    return np.lexsort([*centers.T[::-1], centers.sum(axis=1)])


def fit_pixels(
    rows: ArrayRows,
    inside: Array,
    n_clusters: int,
    method: Variant,
    settings: FuzzySettings,
    smoothing: float | None = None,
) -> PixelFit:
    """Cluster ``rows``, which are the pixels where ``inside`` holds, in C order."""
    problem = Problem(rows, n_clusters)
    units, start = units_of(rows, problem.box), starting_centers(problem)
    fuzzy = FuzzyProblem(problem, units, method, settings, start)

    def attempt(m: float) -> tuple[PixelFit, bool]:
        """A fit, and whether its two closest centres have all but met."""
        rule, first = make_rule(fuzzy, m)
        if method.dense or method.has_neighbors:
            update, used = _with_windows(fuzzy, rows, Windows(inside), rule, smoothing)
            few = update
        else:
            update, used = Independent(rows.fresh(), units, rule), None
            few = Independent(without_copies(problem).fresh(), units, rule)
        centers, n_iter = iterate(few, first, settings.max_iter, settings.tol)
        met = least_separation(units, centers) < MET * least_separation(units, first)
        return PixelFit(update.finish(centers, intensity_order), n_iter, rule.m, used), met

    def advise() -> float:
        return POSSIBILISTIC_M if method.possibilistic else choose_m(problem.sample(), units)

    return fit_apart(fuzzy, attempt, advise)


def _with_windows(
    fuzzy: FuzzyProblem, rows: ArrayRows, windows: Windows, rule: Rule, smoothing: float | None
) -> tuple[Update, float | None]:
    """The method's update, and the smoothing that it uses."""
    units, method = fuzzy.units, fuzzy.method
    if method.blended:
        smoothing = _ALPHA if smoothing is None else smoothing
        values, offsets = windows.blended(rows, smoothing, units.scale)
        return Independent(ArrayRows(values, None, rows.n_jobs), units, rule, offsets), smoothing
    if not method.dense:
        smoothing = 1.0 if smoothing is None else smoothing
        windows.strengths *= smoothing
        return Coupled(rows, units, rule, windows, rows.weights), smoothing
    width = FuzzySettings.density_width * units.spread
    masses, speckle = windows.densities(rows, units.scale, width)
    if not method.coupled:
        rows = rows.fresh()
        rows.fold(attach, "masses", masses)
        return Independent(rows, units, rule), None
    if smoothing is None:
        # The median behind the estimate overlooks specks that touch under half the windows.
        noise = max(estimate_noise(rows.values, windows.inside) * units.scale, speckle)
        smoothing = _SMOOTHING_PER_NOISE * (noise / units.spread) ** 3
    windows.strengths *= smoothing / windows.strengths.sum()
    return Coupled(rows, units, rule, windows, masses, factors=masses), smoothing
