"""Default fits on synthetic unit vectors that are shaped like text embeddings."""

import numpy as np

from benchmarks import embedding_race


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
    embedding_race.run(workload)
