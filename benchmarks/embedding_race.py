"""Default fits on unit vectors, by each library that is used for embeddings."""

from functools import partial

import numpy as np

from benchmarks import kmeans_peers as peers
from benchmarks.harness import Arena, duration, print_header, print_row


def run(workload):
    """Race on ``workload(n_rows, n_columns, k)``."""
    contenders = {
        "densemeans": peers.densemeans_fit,
        "densemeans, quick": partial(peers.densemeans_fit, search="quick"),
        "scikit-learn": peers.sklearn_fit,
        "faiss": peers.faiss_fit,
        "SuperKMeans": peers.superkmeans_fit,
    }
    print_header("Rows × columns, k", *contenders)
    with Arena() as arena:
        for shape in (
            (100_000, 384, 100),
            (50_000, 768, 100),
            (100_000, 384, 1000),
            (50_000, 768, 1000),
        ):
            times = arena.race(contenders, partial(workload, *shape))
            ours = times["densemeans"].answers[0]
            cells = (
                f"{duration(times[name])}, J {np.mean(times[name].answers) / ours - 1:+.2%}"
                if name in times
                else "skipped"
                for name in contenders
            )
            print_row(["{:,} × {}, {:,}".format(*shape), *cells])
