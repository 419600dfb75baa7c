"""The default fit on a synthetic TF-IDF matrix, against scikit-learn's ten restarts."""

from functools import partial

import numpy as np

from benchmarks import kmeans_peers as peers
from benchmarks.harness import Arena, duration, print_header, print_row


def workload(k, n_rows=100_000, n_words=50_000, n_topics=200):
    """Half of each document's words follow Zipf's law, and half come from its two topics."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)

    def zipf(count, size, offset):
        odds = 1 / (offset + np.arange(count))
        return rng.choice(count, size, p=odds / odds.sum())

    documents = np.arange(n_rows).repeat(rng.lognormal(4, 0.5, n_rows).astype(int) + 5)
    total = len(documents)
    topics = zipf(n_topics, (n_rows, 2), 10)[documents, (rng.random(total) < 0.25).astype(int)]
    topical = rng.integers(100, n_words, size=(n_topics, 1000))[topics, zipf(1000, total, 3)]
    words = np.where(rng.random(total) < 0.5, zipf(n_words, total, 3), topical)
    counts = csr_matrix((np.ones(total), (documents, words)), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts), k


def run(data):
    contenders = {
        "densemeans": peers.densemeans_fit,
        "10 restarts": partial(peers.sklearn_fit, n_init=10),
    }
    print_header("Matrix", "densemeans", "scikit-learn, 10 restarts", "Its J", "Speed-up")
    with Arena() as arena:
        for k in 20, 50:
            ours, theirs = arena.race(contenders, partial(workload, k), turns=1).values()
            gap, ratio = theirs.answers[0] / ours.answers[0] - 1, theirs.seconds / ours.seconds
            print_row(
                [
                    f"100,000 × 50,000, k = {k}",
                    duration(ours),
                    duration(theirs),
                    f"{gap:+.2%}",
                    f"{ratio:.1f}×",
                ]
            )
