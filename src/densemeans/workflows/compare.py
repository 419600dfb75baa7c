"""Running several methods on the same rows, and tabulating how each did."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from densemeans.engine.filled import filled_rows
from densemeans.engine.numba_internals import compile_times
from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, ArrayRows
from densemeans.errors import InputError
from densemeans.estimators import inputs
from densemeans.estimators.completeness import split_known
from densemeans.estimators.methods import METHODS, Method
from densemeans.geometry.survey import bounding_box
from densemeans.kmeans.fit import KMeansSettings, fit_from
from densemeans.kmeans.problem import Problem
from densemeans.parameters import check_count, check_enough_rows, check_jobs, check_number
from densemeans.profiles.agreement import agreement, class_codes
from densemeans.seeding.methods import NAMES, find_seeding
from densemeans.seeding.starts import starts

#: "kmeans" is left out: it is the row "density" under another name.
ALL_METHODS = (*NAMES, *(name for name in METHODS if name != "kmeans"))
_RANDOM_RUNS = 10  # As in the OICM paper.
# A run this short is repeated if it had to compile or import; in a longer one, imports are noise.
_REPEAT_BELOW = 2.0
_MEASURES = ["inertia", "gap", "n_iter", "seeding_time", "total_time"]
_SCORES = ["accuracy", "nmi", "rand", "adjusted_rand"]


@dataclass(frozen=True)
class _TimedRun:
    labels: Array
    n_iter: float = np.nan
    seeding_time: float = np.nan
    total_time: float = np.nan


@dataclass(frozen=True)
class _Task:
    """The rows as the engine takes them, as an estimator does, and as a mixed table if given."""

    rows: ArrayRows
    X: Array
    table: Any
    k: int
    tol: float | None


def compare(
    X: Any,
    n_clusters: int,
    methods: Iterable[str] | str | None = None,
    y: Any = None,
    *,
    table: Any = None,
    tol: float | None = None,
    reference: float | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cluster the same rows with several methods, and tabulate how each did.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Numbers, used as they are. `TablePreparer` makes them from a mixed table.
    n_clusters : int
    methods : list of str, optional
        Names of seedings, each run as ``KMeans(init=name)``, and of other methods, such as
        "fcm" or "dbscan", each with its defaults. By default, all of them.
    y : array-like of shape (n_samples,), optional
        The true classes. Rows whose class is missing are clustered, but not scored.
    table : DataFrame, optional
        The same rows before they were prepared, for "dbik" and "ikmeans", which take mixed columns.
    tol : float, optional
        As in `KMeans`, for the seedings. By default "density" stops as `KMeans` does, and the
        others run until no label changes, as in their papers.
    reference : float, optional
        The J from which gaps are measured. By default, the lowest of any run.
    random_state : int or None, default=0
        Fixes the ten runs of "k-means++" and of "random".
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core.

    Returns
    -------
    DataFrame
        A row per method, indexed by its name. ``inertia`` is J of its labels, with noise as one
        more group; ``gap`` is J / reference - 1, missing for a method that made more groups than
        asked for. Then come ``n_iter``, ``seeding_time`` and ``total_time`` in seconds, and with
        ``y``, ``accuracy``, ``nmi``, ``rand`` and ``adjusted_rand``. For a random method these are
        means, and columns such as ``inertia_min`` and ``inertia_max`` hold the range.
        ``n_clusters`` counts the clusters found, and ``note`` says why a method has no result.

    Examples
    --------
    >>> from densemeans import compare
    >>> X = [[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]]
    >>> table = compare(X, 2, ["density", "oicm"], y=list("aaabb"))
    >>> table.loc["oicm", ["inertia", "gap", "accuracy"]].astype(float).round(6).tolist()
    [10.0, 0.0, 1.0]
    """
    names = check_methods(methods)
    check_count("n_clusters", n_clusters)
    check_count("random_state", random_state, least=0, also=[None])
    check_number("reference", reference, also=[None])
    check_jobs(n_jobs)
    check_number("tol", tol, also=[None])
    values, completeness = split_known(X)
    rows = ArrayRows(inputs.as_matrix(None, values, reset=True), completeness.weights, n_jobs)
    check_enough_rows(n_clusters, rows.n_rows)
    classes = None if y is None else class_codes(y, rows.n_rows)
    with inputs.naming_columns(X):
        box = bounding_box(rows)
    if table is not None and len(table) != rows.n_rows:
        raise InputError(f"table has {len(table)} rows and X has {rows.n_rows}; give the same rows")
    task = _Task(rows, filled_rows(rows.values, completeness.known), table, int(n_clusters), tol)
    # A column for each line, in units in which J neither under- nor overflows.
    present = slice(None) if completeness.known is None else completeness.known > 0
    columns = np.multiply(rows.values[present].T - box.low[:, None], box.scale, order="C")
    classes, weights = None if classes is None else classes[present], rows.weights[present]

    def measure(run: _TimedRun) -> dict[str, Any]:
        counted = replace(run, labels=run.labels[present])
        return _measures(counted, columns, weights, classes)

    records = []
    for done, name in enumerate(names):
        announce(f"Running {name}", done, len(names))
        with listening(None):
            runs = _records(name, task, random_state, measure)
        records += [{"method": name, **record} for record in runs]
    return _tabulate(records, n_clusters, box.scale, reference, classes is not None)


def check_methods(methods: Iterable[str] | str | None) -> list[str]:
    """The names, each once. Raises if there is none, or one is unknown."""
    given = ALL_METHODS if methods is None else [methods] if isinstance(methods, str) else methods
    names, choices = list(dict.fromkeys(given)), ", ".join(ALL_METHODS)
    if not names:
        raise InputError(f"no method was given; use some of {choices}")
    for name in names:
        if name not in NAMES and name not in METHODS:
            raise InputError(f"there is no method called {name!r}; use some of {choices}")
    return names


def _records(
    name: str, task: _Task, seed: int | None, measure: Callable[[_TimedRun], dict[str, Any]]
) -> list[dict[str, Any]]:
    """The measures of each run of a method or, if it cannot run, only the reason."""
    name = "density" if name == "kmeans" else name
    if name in NAMES:
        count = _RANDOM_RUNS if find_seeding(name).restarts else 1
        seeds = np.random.SeedSequence(seed).generate_state(count).tolist()
        jobs = [partial(_run_seeding, name, task, seed) for seed in seeds]
    else:
        jobs = [partial(_run_estimator, METHODS[name], task)]
    try:
        with warnings.catch_warnings(action="ignore"):  # The table itself shows fewer clusters.
            return [measure(_timed(job)) for job in jobs]
    except (ValueError, MemoryError) as error:
        return [{"note": str(error) or "out of memory"}]


def _run_seeding(name: str, task: _Task, seed: int) -> _TimedRun:
    began, problem = time.perf_counter(), Problem(task.rows.fresh(), task.k)
    start = next(starts(problem, name, 1, seed))
    seeding_time = time.perf_counter() - began
    settings = KMeansSettings("on") if name == "density" else KMeansSettings("off", tol=0)
    found = fit_from(
        problem, start, settings if task.tol is None else replace(settings, tol=task.tol)
    )
    return _TimedRun(found.labels, found.n_iter, seeding_time)


def _run_estimator(method: Method, task: _Task) -> _TimedRun:
    k = {"n_clusters": task.k} if method.heeds("n_clusters") else {}
    model = method.build(n_jobs=task.rows.n_jobs, **k)
    mixed = method.is_mixed and task.table is not None
    labels = np.asarray(model.fit_predict(task.table if mixed else task.X))
    return _TimedRun(labels, model.n_iter_ if "n_iter" in method.figures else np.nan)


def _timed(job: Callable[[], _TimedRun]) -> _TimedRun:
    """The run with its total time, less what went on compiling or on loading compiled code."""
    for _ in range(2):
        n_modules, began = len(sys.modules), time.perf_counter()
        with compile_times() as compiling:
            run = job()
        seconds = time.perf_counter() - began - sum(compiling)
        if seconds > _REPEAT_BELOW or (not compiling and len(sys.modules) == n_modules):
            break
    seeding_time = np.clip(run.seeding_time - sum(compiling), 0, seconds)
    return replace(run, seeding_time=float(seeding_time), total_time=seconds)


def _measures(
    run: _TimedRun, columns: Array, weights: Array, classes: Array | None
) -> dict[str, Any]:
    # Numbered as they first appear, so that equal partitions have equal J to the last bit.
    groups, labels = pd.factorize(run.labels)
    sizes, noise = np.bincount(groups, weights), int((run.labels < 0).sum())
    error = sum(
        (
            np.square(column - (np.bincount(groups, column * weights) / sizes)[groups]) * weights
        ).sum()
        for column in columns
    )
    return {
        "error": error,
        "n_groups": len(labels),
        "n_clusters": int((labels >= 0).sum()),
        "n_iter": run.n_iter,
        "seeding_time": run.seeding_time,
        "total_time": run.total_time,
        "note": f"{noise:,} of the rows left as noise" if noise else "",
        **({} if classes is None else agreement(classes, run.labels)),
    }


def _tabulate(
    records: list[dict[str, Any]], k: int, scale: float, reference: float | None, scored: bool
) -> pd.DataFrame:
    measures = _MEASURES + _SCORES * scored
    needed = ["method", "error", "n_groups", "n_clusters", "note", *measures]
    runs = pd.DataFrame(records).reindex(columns=needed)
    runs["inertia"] = runs["error"] / scale / scale
    errors = runs["error"].where(runs["n_groups"] <= k)  # More groups lower J with no merit.
    best = errors.min() if reference is None else reference * scale * scale
    runs["gap"] = (errors / best - 1).mask(errors == best, 0.0)
    by_method = runs.groupby("method", sort=False)
    lows, highs = by_method[measures].min(), by_method[measures].max()
    table = by_method[measures].mean().clip(lows, highs)  # Equal runs keep their value exactly.
    table["n_clusters"] = by_method["n_clusters"].min()
    if len(runs) > len(table):
        for name in measures:
            table[f"{name}_min"], table[f"{name}_max"] = lows[name], highs[name]
    table["note"] = by_method["note"].first()
    return table
