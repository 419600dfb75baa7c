"""Choosing the fuzzifier m, and lowering it where the centres meet."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.fuzzy.methods import FuzzyProblem
from densemeans.fuzzy.tiles import Units
from densemeans.geometry.samples import Sample

# How far m goes from 1 towards the value at which all centres meet; tuned on public tables.
_MARGIN = 0.6
_LEAST_M = 1.001
_RETRIES = 4  # Each halves m - 1; after four, memberships are all but crisp.
# An eigenvalue errs by about the square of its residual, and m has three decimals.
_LANCZOS_STEPS, _RESIDUAL = 10, 0.01


def fit_apart(
    fuzzy: FuzzyProblem, attempt: Callable[[float], tuple[Any, bool]], advise: Callable[[], float]
) -> Any:
    """The fit that ``attempt(m)`` gives, which also says whether the centres met.

    If they did, an automatic m is lowered until they stay apart. A given m stands, and a lesser
    one from ``advise`` is noted as ``better_m``. A possibilistic method tries m only on its start.
    """
    problem, units, method, settings, _ = fuzzy
    given = None if method.possibilistic else settings.m
    found, met = attempt(m := given or choose_m(problem.sample(), units))
    if met and settings.m:
        return replace(found, better_m=safe if (safe := advise()) < settings.m else None)
    if not met or method.possibilistic:
        return found
    retries = (attempt(round(1 + (m - 1) / 2**count, 5)) for count in range(1, _RETRIES + 1))
    return next((crisper for crisper, met in retries if not met), found)


def choose_m(sample: Sample, units: Units) -> float:
    """The usual m = 2, or less where the columns are so many that the centres would meet.

    The bounds are those of Schwämmle and Jensen (2010) and of Yu, Cheng and Huang (2004).
    """
    low, high = sample.values.min(axis=0), sample.values.max(axis=0)
    weight = sample.weights.sum()
    n, p = max(weight, len(sample.values)), int(np.count_nonzero(high > low))
    if p <= 2:  # Both bounds are then above 2.
        return 2.0
    decline = p ** (-0.0406 * math.log(n) - 0.1134)
    by_shape = 1 + (1418 / n + 22.05) / p**2 + (12.33 / n + 0.243) * decline
    shares = frozen(sample.weights / weight)
    mean = np.einsum("i,ij->j", shares, sample.values).clip(low, high)
    top = _top_eigenvalue(partial(_scatter, sample.values, shares, mean, units.scale), len(mean))
    return _rounded(min(2.0, by_shape, _below_meeting(top)))


def surely_apart(n_columns: int) -> float:
    """An m under which FCM's centres part in any cluster: no top eigenvalue is below the mean."""
    return _rounded(_below_meeting(1 / max(n_columns, 1)))


def _below_meeting(top: float) -> float:
    return 1 + _MARGIN * (1 / (1 - 2 * top) - 1) if top < 0.5 else math.inf


def _rounded(m: float) -> float:
    """Hides the last bits of an eigenvalue, which vary with the processor."""
    return max(round(float(m), 3), _LEAST_M)


def _top_eigenvalue(product: Callable[[Array], Array], size: int) -> float:
    from scipy.sparse.linalg import LinearOperator, eigsh

    matrix = LinearOperator((size, size), lambda x: product(frozen(x.ravel())), dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    options = {"ncv": min(size, _LANCZOS_STEPS), "tol": _RESIDUAL, "return_eigenvectors": False}
    return float(eigsh(matrix, 1, v0=start, **options)[0])


@kernel(reorder=True)
def _scatter(rows: Array, shares: Array, mean: Array, scale: float, vector: Array) -> Array:
    """The mean outer product of the rows' directions from ``mean``, times a vector."""
    out, steps = np.zeros(len(mean)), np.empty(len(mean))
    for i in range(len(rows)):
        along = length = 0.0
        for j in range(len(mean)):
            steps[j] = (rows[i, j] - mean[j]) * scale
        for j in range(len(mean)):
            along += steps[j] * vector[j]
            length += steps[j] * steps[j]
        factor = shares[i] * along / length if length > 0 else 0.0
        for j in range(len(mean)):
            out[j] += factor * steps[j]
    return out
