"""From an ``init`` of any kind to starting centres, and to the best clustering from them."""

from collections.abc import Iterator
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from densemeans.engine.rows import Array, ArrayRows
from densemeans.errors import Argument, InputError
from densemeans.kmeans.fit import KMeansResult, KMeansSettings, fit_from, fit_quickly, quick_problem
from densemeans.kmeans.large.fit import fit_large
from densemeans.kmeans.problem import Problem
from densemeans.seeding.methods import find_seeding

_INIT = Argument("init")
_SPARSE_SEEDINGS = "density", "k-means++", "random"


def run_kmeans(
    problem: Problem,
    init: Any = "density",
    search: str = "auto",
    n_init: int | str = 1,
    random_state: Any = None,
    max_iter: int = 300,
    tol: float = 1e-4,
) -> KMeansResult:
    """Seed, search and refine, as ``KMeans`` describes."""
    named = isinstance(init, str)
    if search == "auto":
        search = "on" if named and init == "density" else "off"
    settings = KMeansSettings(search, max_iter, tol, keep_order=not named and not callable(init))
    searched = named and init == "density" and search != "off"
    if searched and (large := fit_large(problem, settings)):
        return large
    seeded = quick_problem(problem) if search == "quick" else problem
    finish = (
        partial(fit_quickly, problem, seeded) if search == "quick" else partial(fit_from, problem)
    )
    runs = (finish(start, settings) for start in starts(seeded, init, n_init, random_state))
    return min(runs, key=lambda run: run.error)


def starts(
    problem: Problem, init: Any, n_init: int | str = 1, random_state: Any = None, **options: Any
) -> Iterator[Array]:
    """The starting centres of each run: one run, unless ``init`` draws at random."""
    if isinstance(init, str):
        seeding = find_seeding(init)
        if problem.rows.sparse and init not in _SPARSE_SEEDINGS:
            raise InputError(
                Argument("init", init),
                f" needs dense rows; for sparse ones use {' or '.join(_SPARSE_SEEDINGS)}",
            )
        if not seeding.restarts:
            yield seeding.choose(problem, **options)
            return
        seed = _legacy_generator(random_state).randint(2**31, size=4, dtype="u4")
        rng = np.random.default_rng(seed)
        for _ in range(seeding.restarts if isinstance(n_init, str) else n_init):
            yield seeding.choose(problem, rng=rng, **options)
    elif callable(init):
        problem.box  # noqa: B018  # The user's function should never meet NaN.
        rows = problem.rows if isinstance(problem.rows, ArrayRows) else problem.sample().rows()
        values: Any = rows.values
        given: dict[str, Any] = {"random_state": _legacy_generator(random_state)}
        if "sample_weight" in signature(init).parameters:
            given["sample_weight"] = rows.weights
        for _ in range(1 if isinstance(n_init, str) else n_init):
            centers = init(values.matrix if rows.sparse else values, problem.n_clusters, **given)
            yield _checked(centers, problem)
    else:
        yield _checked(init, problem)


def _legacy_generator(random_state: Any) -> np.random.RandomState:
    from sklearn.utils import check_random_state

    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    return check_random_state(random_state)


def _checked(init: Any, problem: Problem) -> Array:
    shape = problem.n_clusters, problem.rows.n_columns
    try:
        centers = np.array(init, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(_INIT, " must be a name, a function, or an array of numbers") from None
    if centers.shape != shape:
        raise InputError(
            _INIT,
            f" has shape {centers.shape}, but {shape[0]} clusters of {shape[1]} columns "
            f"need shape {shape}; change it or ",
            Argument("n_clusters"),
        )
    if not np.isfinite(centers).all():
        raise InputError(_INIT, " holds NaN or infinity; give finite centres")
    return centers
