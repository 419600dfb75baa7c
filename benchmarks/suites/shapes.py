"""Inputs that nothing was tuned on: tiny, huge, narrow, wide, repeated, skewed, sorted."""

from functools import partial

import numpy as np

from benchmarks import kmeans_peers as peers
from benchmarks.harness import Arena, duration, print_header, print_row
from benchmarks.shapes import Shape

SHAPES = [
    Shape(50, 4, 3),
    Shape(100_000, 10, 12),
    Shape(1_000_000, 10, 12),
    Shape(10_000_000, 10, 12),
    Shape(500_000, 1, 16),
    Shape(4000, 5000, 10),
    Shape(500_000, 20, 2, n_blobs=5),
    Shape(100_000, 8, 4096, n_blobs=300),
    Shape(500_000, 6, 20, "repeated"),
    Shape(200_000, 40, 40, "Cauchy"),
    Shape(500_000, 5, 30, "sorted"),
]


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
        for shape in SHAPES:
            ours, theirs, loop, their_loop = arena.race(contenders, shape.workload).values()
            gap = np.mean(theirs.answers) / ours.answers[0] - 1
            fit_cells = duration(ours), f"{theirs.seconds / ours.seconds:.1f}×", f"{gap:+.2%}"
            print_row(
                [shape, *fit_cells, duration(loop), f"{their_loop.seconds / loop.seconds:.1f}×"]
            )
