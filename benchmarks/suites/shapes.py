"""Inputs that nothing was tuned on: tiny, huge, narrow, wide, repeated, skewed, sorted."""

from functools import partial

import numpy as np

from benchmarks import kmeans_peers as peers
from benchmarks.harness import Arena, duration, print_header, print_row, synthetic_rows


def _blurred(n_rows, n_columns, n_blobs):
    """Blobs that overlap, whatever the number of columns."""
    noise = np.random.default_rng(1).standard_normal((n_rows, n_columns))
    return synthetic_rows(n_rows, n_columns, n_blobs) + noise * n_columns**0.25


def _sorted(X):
    return X[X[:, 0].argsort()]


SHAPES = {
    "50 × 4, k = 3": lambda: (_blurred(50, 4, 3), 3),
    "100,000 × 10, k = 12": lambda: (_blurred(100_000, 10, 12), 12),
    "1,000,000 × 10, k = 12": lambda: (_blurred(1_000_000, 10, 12), 12),
    "10,000,000 × 10, k = 12": lambda: (_blurred(10_000_000, 10, 12), 12),
    "500,000 × 1, k = 16": lambda: (_blurred(500_000, 1, 16), 16),
    "4,000 × 5,000, k = 10": lambda: (_blurred(4000, 5000, 10), 10),
    "500,000 × 20, k = 2": lambda: (_blurred(500_000, 20, 5), 2),
    "100,000 × 8, k = 4,096": lambda: (_blurred(100_000, 8, 300), 4096),
    "500,000 × 6 with 2,000 distinct, k = 20": lambda: (
        np.tile(_blurred(2000, 6, 20), (250, 1)),
        20,
    ),
    "200,000 × 40 Cauchy, k = 40": lambda: (
        np.random.default_rng(0).standard_cauchy((200_000, 40)),
        40,
    ),
    "500,000 × 5 sorted, k = 30": lambda: (_sorted(_blurred(500_000, 5, 30)), 30),
}


def workload(name):
    return SHAPES[name]()


def from_same_start(X, k, fit):
    return fit(
        X,
        k,
        init=X[:: len(X) // k + 1 if len(X) > 100 * k else 1][:k],
        n_init=1,
        tol=0,
        max_iter=20,
    )


def run(data):
    contenders = {
        "ours": peers.densemeans_fit,
        "theirs": peers.sklearn_fit,
        "our loop": partial(from_same_start, fit=peers.densemeans_fit),
        "their loop": partial(from_same_start, fit=peers.sklearn_fit),
    }
    print_header(
        "Input",
        "Default fit",
        "Speed-up over one run of scikit-learn",
        "Its J",
        "Lloyd",
        "Speed-up",
    )
    with Arena() as arena:
        for name in SHAPES:
            ours, theirs, loop, their_loop = arena.race(
                contenders, partial(workload, name)
            ).values()
            gap = np.mean(theirs.answers) / ours.answers[0] - 1
            fit_cells = duration(ours), f"{theirs.seconds / ours.seconds:.1f}×", f"{gap:+.2%}"
            print_row(
                [name, *fit_cells, duration(loop), f"{their_loop.seconds / loop.seconds:.1f}×"]
            )
