"""`partial_fit` against MiniBatchKMeans, on one pass over shuffled and over sorted rows."""

from functools import partial

import numpy as np

from benchmarks.harness import Arena, print_header, print_row, synthetic_rows
from benchmarks.kmeans_peers import inertia
from benchmarks.token_tables import shuffled_tokens

BATCH = 4096
# The rows and k. No constant was tuned on those marked *.
INPUTS = {
    "100 blobs, 1M × 32": (partial(synthetic_rows, 10**6, 32, 100, "float32"), 100),
    "One cloud, 1M × 3": (partial(synthetic_rows, 10**6, 3, 1, "float32"), 64),
    "MiniLM, 250,000 × 384": (partial(shuffled_tokens, "MiniLM"), 256),
    "* 500 blobs, 1M × 8": (partial(synthetic_rows, 10**6, 8, 500), 500),
    "* GPT-2, 50,000 × 768": (partial(shuffled_tokens, "GPT-2"), 50),
}


def workload(name, order):
    make, k = INPUTS[name]
    X = make()
    return X[X[:, 0].argsort()] if order == "sorted" else X, k


def _stream(X, make):
    def run():
        model = make()
        for first in range(0, len(X), BATCH):
            model.partial_fit(X[first : first + BATCH])
        return lambda: inertia(X, model.cluster_centers_)

    return run


def densemeans_stream(X, k):
    from densemeans import KMeans

    return _stream(X, partial(KMeans, k))


def minibatch_stream(X, k):
    from sklearn.cluster import MiniBatchKMeans

    return _stream(X, partial(MiniBatchKMeans, k, random_state=0))


def run(data):
    from densemeans import KMeans

    contenders = {"densemeans": densemeans_stream, "MiniBatchKMeans": minibatch_stream}
    print_header(
        "Input, k", "Order", *(f"{n}: rows/s, J over a fit's" for n in contenders), "Speed"
    )
    with Arena() as arena:
        for name in INPUTS:
            X, k = workload(name, "shuffled")
            full = KMeans(k).fit(X).inertia_
            for order in "shuffled", "sorted":
                ours, theirs = arena.race(contenders, partial(workload, name, order)).values()
                cells = (
                    f"{len(X) / timing.seconds:,.0f}, {np.mean(timing.answers) / full - 1:+.1%}"
                    for timing in (ours, theirs)
                )
                print_row([f"{name}, {k}", order, *cells, f"{theirs.seconds / ours.seconds:.1f}×"])
