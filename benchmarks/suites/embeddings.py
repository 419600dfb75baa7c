"""Default fits on synthetic unit vectors that are shaped like text embeddings."""

from functools import partial

import numpy as np

from benchmarks import kmeans_peers as peers
from benchmarks.harness import Arena, duration, print_header, print_row


def workload(n_rows, n_columns, k):
    """Topics of Zipf-like sizes within themes, a falling spectrum, and a shared direction."""
    rng = np.random.default_rng(0)

    def draw(count):
        return rng.standard_normal((count, n_columns), np.float32)

    topics = draw(40)[rng.integers(40, size=2000)] + draw(2000)
    odds = 1 / (20 + np.arange(2000))
    X = 0.6 * topics[rng.choice(2000, n_rows, p=odds / odds.sum())] + draw(n_rows) + 0.5 * draw(1)
    X *= (5 + np.arange(n_columns, dtype=np.float32)) ** -0.5
    X = X @ np.linalg.qr(draw(n_columns))[0]
    return X / np.linalg.norm(X, axis=1, keepdims=True), k


def run(data):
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
