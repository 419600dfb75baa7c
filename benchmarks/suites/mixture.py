"""Gaussian mixtures against scikit-learn's: the time of an iteration, and the likelihood."""

import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Arena, duration, print_header, print_row, public_rows

PEER = "scikit-learn"
TYPES = ("full", "tied", "diag", "spherical")
TABLES = [(200_000, 2, 5), (50_000, 16, 10), (10_000, 128, 8)]
# The difference between fits of these lengths leaves out each library's start and finish.
SHORT, LONG = 1, 7
# Each set with its number of classes. The search was tuned on the first group alone.
TUNED = {"sipu/a1": 20, "sipu/compound": 6, "sipu/s4": 15, "uci/ecoli": 8, "uci/ionosphere": 2}
TUNED |= {"uci/seeds": 3, "uci/spambase": 2, "uci/yeast": 10}
UNTUNED = {"sipu/a2": 35, "sipu/aggregation": 7, "sipu/d31": 31, "sipu/s3": 15, "uci/glass": 6}
UNTUNED |= {"uci/page_blocks": 5, "uci/pima": 2, "uci/segmentation": 7, "uci/wine": 3}


def table(n_rows, n_columns, k, covariance_type, n_iter):
    """Blobs that overlap, so that every row counts in every component: our slowest case."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(k, n_columns)) * 2 / np.sqrt(n_columns)
    X = means[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns))
    precisions = {
        "full": np.tile(np.eye(n_columns), (k, 1, 1)),
        "tied": np.eye(n_columns),
        "diag": np.ones((k, n_columns)),
        "spherical": np.ones(k),
    }
    return X, {
        "n_components": k,
        "covariance_type": covariance_type,
        "weights_init": np.full(k, 1 / k),
        "means_init": means,
        "precisions_init": precisions[covariance_type],
        "reg_covar": 1e-6,
        "max_iter": n_iter,
        "tol": 0,
    }


def our_iterations(X, options):
    from densemeans import GaussianMixture

    return lambda: GaussianMixture(**options).fit(X).means_


def their_iterations(X, options):
    from sklearn.mixture import GaussianMixture

    return lambda: GaussianMixture(init_params="random_from_data", **options).fit(X).means_


def iterations():
    print("One iteration of EM from the same start, on overlapping blobs.\n")
    print_header("Rows × columns, k", "Covariance", "Ours", PEER, "Ratio", "Gap between means")
    contenders = {"ours": our_iterations, PEER: their_iterations}
    with Arena() as arena:
        for n, p, k in TABLES:
            for kind in TYPES:
                short, long = (
                    arena.race(contenders, partial(table, n, p, k, kind, n_iter), turns=2)
                    for n_iter in (SHORT, LONG)
                )
                ours, theirs = ((long[c].seconds - short[c].seconds) / (LONG - SHORT) for c in long)
                gap = np.abs(long["ours"].answers[0] - long[PEER].answers[0]).max()
                times = duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
                print_row([f"{n:,} × {p}, {k}", kind, *times, f"{gap:.0e}"])


def _timed_score(model, X):
    start = time.perf_counter()
    model.fit(X)
    return time.perf_counter() - start, model.score(X)


def likelihoods(data, title, sets):
    from sklearn import mixture

    from densemeans import GaussianMixture

    tables = {name: public_rows(data, name) for name in sets}
    print(f"\n{title}: our mean log-likelihood less that of ten restarts, with full covariances.")
    print("The default floor forbids components that are flat on a value of a discrete column.\n")
    print_header("Data, k", "Same floor", "Without the search", "Default floor", "Ours", PEER)
    for name, X in tables.items():
        k = sets[name]
        theirs, goal = _timed_score(mixture.GaussianMixture(k, n_init=10, random_state=0), X)
        variants = {"reg_covar": 1e-6}, {"reg_covar": 1e-6, "search": "off"}, {}
        runs = [_timed_score(GaussianMixture(k, **options), X) for options in variants]
        gains = [f"{score - goal:+.3f}" for _, score in runs]
        print_row([f"{name}, {k}", *gains, duration(runs[-1][0]), duration(theirs)])


def run(data: Path | None) -> None:
    iterations()
    with warnings.catch_warnings(action="ignore"):
        likelihoods(data, "Sets used in tuning", TUNED)
        likelihoods(data, "Other sets", UNTUNED)
