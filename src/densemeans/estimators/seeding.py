"""Starting centres on their own, for any k-means."""

from inspect import signature
from typing import Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.errors import InputError
from densemeans.estimators import inputs
from densemeans.estimators.centers import warn_if_fewer
from densemeans.estimators.completeness import split_known
from densemeans.kmeans.problem import Problem
from densemeans.parameters import check_count, check_enough_rows, check_jobs, check_number
from densemeans.seeding.methods import find_seeding
from densemeans.seeding.starts import starts


def initial_centers(
    X: Any,
    n_clusters: int,
    method: str = "density",
    *,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Array:
    """Choose where k-means starts.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    n_clusters : int
    method : str, default="density"
        "density", "oicm", "cao", "max-min", "max-product", "closest-pair", "global",
        "fast-global", "modified-global", "k-means++" or "random".
    sample_weight : array-like of shape (n_samples,), optional
        A whole-number weight acts as that many copies of its row.
    random_state : int, RandomState, Generator or None, default=None
        Matters only to "k-means++" and "random".
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core.
    **options
        ``exact=True`` keeps a method from "oicm" to "modified-global" from summarising many rows.
        For "max-min" and "max-product", a row is dense if it has ``min_samples`` rows within
        ``eps``, itself included; both are chosen from the data unless given.

    Returns
    -------
    ndarray of shape (n_clusters, n_features)
        Distinct centres, in the order chosen. With too few distinct rows, those, and a warning.

    Examples
    --------
    >>> from densemeans import initial_centers
    >>> X = [[0, 0], [0, 1], [0, 2], [9, 9], [9, 10]]
    >>> initial_centers(X, 2, "max-min", eps=1, min_samples=2).tolist()
    [[0.0, 1.0], [9.0, 10.0]]

    With its method and options bound, this function is an ``init`` for scikit-learn's KMeans and
    for ours:

    >>> from functools import partial
    >>> from sklearn.cluster import KMeans
    >>> init = partial(initial_centers, method="oicm", exact=True)
    >>> round(KMeans(2, init=init, n_init=1).fit(X).inertia_, 6)
    2.5
    """
    check_count("n_clusters", n_clusters)
    check_jobs(n_jobs)
    _check_options(method, options)
    X, completeness = split_known(X, sample_weight)
    rows = inputs.rows_of(X, completeness.weights, n_jobs, sparse=True)
    check_enough_rows(n_clusters, rows.n_rows)
    with inputs.naming_columns(X):
        centers = next(starts(Problem(rows, int(n_clusters)), method, 1, random_state, **options))
    warn_if_fewer(len(centers), n_clusters)
    return centers.astype(rows.dtype)


def _check_options(method: str, options: dict[str, Any]) -> None:
    known = [*signature(find_seeding(method).choose).parameters.keys() - {"problem", "rng"}]
    if unknown := options.keys() - known:
        choices = ", ".join(sorted(known)) or "none"
        raise InputError(f"{method!r} has no option {min(unknown)!r}; its options are: {choices}")
    check_number("eps", options.get("eps"), also=[None])
    check_count("min_samples", options.get("min_samples"), also=[None])
    if not isinstance(exact := options.get("exact", False), bool | np.bool_):
        raise InputError(f"exact must be True or False, not {exact!r}")
