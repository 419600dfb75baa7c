"""Fitting any fuzzy method to the pixels of an image or a volume."""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.rows import Array, ArrayRows
from densemeans.fuzzy.defaults import choose_m
from densemeans.fuzzy.loop import Assignment, Coupled, Independent, Update, attach, iterate
from densemeans.fuzzy.methods import POSSIBILISTIC_M, Method, Settings, make_rule, starting_centers
from densemeans.fuzzy.sheets import frame_of
from densemeans.fuzzy.sweep import NO_FACTORS
from densemeans.fuzzy.validity import least_gap
from densemeans.fuzzy.windows import Windows
from densemeans.kmeans.problem import Problem

# DLFCM's λ is this times the cube of the noise's share of the spread. It was tuned on synthetic
# grey images and a brain volume, where FLICM's full neighbour term erodes thin structures.
_SMOOTHING_PER_NOISE = 10.0
_MET = 0.01  # Centres have met when the least gap has shrunk to this share of the first.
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
    method: Method,
    settings: Settings,
    smoothing: float | None = None,
) -> PixelFit:
    """Cluster ``rows``, which are the pixels where ``inside`` holds, in C order."""
    problem = Problem(rows, n_clusters)
    frame, start = frame_of(rows, problem.box), starting_centers(problem)
    m = (None if method.possibilistic else settings.m) or choose_m(problem.sample(), frame)
    rule, start = make_rule(problem, frame, method, settings, start, m)
    masses, offsets, factors = rows.weights, None, NO_FACTORS
    if method.dense or method.blended or method.coupled:
        windows = Windows(inside)
    if method.dense:
        width = settings.density_width * frame.spread
        masses, speckle = windows.densities(rows, frame.scale, width)
    if method.dense and method.coupled:
        if smoothing is None:
            # The median behind `noise` overlooks specks that touch under half the windows.
            noise = max(windows.noise(rows.values) * frame.scale, speckle) / frame.spread
            smoothing = _SMOOTHING_PER_NOISE * noise**3
        windows.strengths *= smoothing / windows.strengths.sum()
        factors = masses
    elif method.coupled:
        smoothing = 1.0 if smoothing is None else smoothing
        windows.strengths *= smoothing
    elif method.blended:
        smoothing = _ALPHA if smoothing is None else smoothing
        values, offsets = windows.blended(rows, smoothing, frame.scale)
        rows = ArrayRows(values, None, rows.n_jobs)
    update: Update
    if method.coupled:
        update = Coupled(rows, frame, rule, windows, masses, factors)
    else:
        update = Independent(rows.fresh(), frame, rule, offsets)
        update.rows.fold(attach, "masses", masses)
    centers, n_iter = iterate(update, start, settings.max_iter, settings.tol)
    better_m = None
    if settings.m and least_gap(centers, frame.scale) < _MET * least_gap(start, frame.scale):
        safe = POSSIBILISTIC_M if method.possibilistic else choose_m(problem.sample(), frame)
        better_m = safe if safe < settings.m else None
    return PixelFit(update.finish(centers, intensity_order), n_iter, rule.m, smoothing, better_m)
