"""Lloyd's loop from the same start, for the same number of iterations."""

from functools import partial
from itertools import product

import numpy as np

from benchmarks import kmeans_peers as peers
from benchmarks.harness import (
    Arena,
    duration,
    geometric_mean,
    print_header,
    print_row,
    synthetic_rows,
)

ITERATIONS = 50


def workload(n_rows, n_columns, k, clustered, dtype):
    X = synthetic_rows(n_rows, n_columns, k if clustered else 1, dtype)
    return X, k


def race(shapes):
    from densemeans import KMeans

    exact = ["scikit-learn", "Elkan", "intelex", "faiss"]
    print_header(
        "Rows × columns, k",
        "Data",
        "Iterations",
        "densemeans",
        *exact,
        "Speed-up",
        "J of peers",
        "SuperKMeans (its J)",
    )
    ratios = []
    with Arena() as arena:
        for (n_rows, n_columns, k), clustered, dtype in product(
            shapes, [True, False], ["float32", "float64"]
        ):
            rows = partial(workload, n_rows, n_columns, k, clustered, dtype)
            X = rows()[0]
            same = {"init": X[:k].copy(), "n_init": 1, "tol": 0, "max_iter": ITERATIONS}
            n_iter = KMeans(k, **same).fit(X).n_iter_
            contenders = {
                "densemeans": partial(peers.densemeans_fit, **same),
                "scikit-learn": partial(peers.sklearn_fit, **same),
                "Elkan": partial(peers.sklearn_fit, algorithm="elkan", **same),
                "intelex": partial(peers.intelex_fit, **same),
                "faiss": partial(peers.faiss_fit, init=same["init"], niter=n_iter),
            }
            if n_columns >= 128 and dtype == "float32":  # It takes no start, and approximates.
                every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": n_rows}
                contenders["Super"] = partial(peers.superkmeans_fit, iters=n_iter, **every_row)
            times = arena.race(contenders, rows)
            ours, others = times["densemeans"], [times[name] for name in exact if name in times]
            ratios.append(min(other.seconds for other in others) / ours.seconds)
            gaps = [other.answers[0] / ours.answers[0] - 1 for other in others]
            rough = times.get("Super")
            print_row(
                [
                    f"{n_rows:,} × {n_columns}, {k:,}",
                    f"{'blobs' if clustered else 'noise'}, {dtype}",
                    n_iter,
                    *(duration(times.get(name)) for name in ["densemeans", *exact]),
                    f"{ratios[-1]:.1f}×",
                    f"{gaps[np.abs(gaps).argmax()]:+.2%}",
                    f"{duration(rough)} ({rough.answers[0] / ours.answers[0] - 1:+.1%})"
                    if rough
                    else "",
                ]
            )
    print(
        f"\nAgainst the fastest exact peer: mean {geometric_mean(ratios):.1f}×, "
        f"least {min(ratios):.1f}×."
    )
