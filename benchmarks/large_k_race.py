"""Thousands of clusters on token embeddings: time, J, and the recall of an index on the centres.

Each contender labels every row within its time, and answers with its centres.
"""

from functools import partial

import numpy as np

from benchmarks.harness import Arena, duration, print_header, print_row
from benchmarks.token_tables import shuffled_tokens

QUERIES, NEIGHBORS = 1000, 10
# A query probes this share of the index's lists, or scans this share of its rows. The first alone
# would favour uneven lists, which cost more to search.
SHARE = 1 / 50
ITERATIONS = 10  # What faiss takes to train an index.


def workload(table, k):
    """The rows that are not held out as queries."""
    return shuffled_tokens(table)[QUERIES:], k


def densemeans_centers(X, k, **options):
    from densemeans import KMeans

    return lambda: KMeans(k, **options).fit(X).cluster_centers_


def superkmeans_centers(X, k):
    from superkmeans import SuperKMeans

    def run():
        model = SuperKMeans(k, X.shape[1], hierarchical=True)
        model.assign(X, centers := model.train(X))
        return centers

    return run


def rabitqlib_centers(X, k, name):
    import rabitqlib

    def run():
        model = getattr(rabitqlib, name)(X.shape[1], k, niter=ITERATIONS, min_points_per_centroid=1)
        model.train(X)
        return model.centroids

    return run


def faiss_centers(X, k):
    import faiss

    def run():
        model = faiss.Kmeans(X.shape[1], k, niter=ITERATIONS, min_points_per_centroid=1)
        model.train(X)
        model.assign(X)
        return model.centroids

    return run


CONTENDERS = {
    "densemeans": densemeans_centers,
    "densemeans, quick": partial(densemeans_centers, search="quick"),
    "SuperKMeans": superkmeans_centers,
    "QGKMeans": partial(rabitqlib_centers, name="QGKMeans"),
    "RaBitQKMeans": partial(rabitqlib_centers, name="RaBitQKMeans"),
    "faiss": faiss_centers,
}


def judge(X, queries, truth, centers):
    """J per row; and an IVF index's recall@10 within a share of its lists, and of its rows."""
    import faiss
    from faiss.contrib.ivf_tools import add_preassigned

    from densemeans import KMeans

    model = KMeans(len(centers))
    model.cluster_centers_, model.n_features_in_ = centers, X.shape[1]
    labels = model.predict(X)
    error = np.square(X - centers[labels]).sum(dtype=np.float64) / len(X)
    coarse = faiss.IndexFlatL2(X.shape[1])
    coarse.add(centers)
    index = faiss.IndexIVFFlat(coarse, X.shape[1], len(centers))
    add_preassigned(index, X, labels.astype(np.int64))
    recalls = []
    for limits in (
        {"nprobe": round(SHARE * len(centers))},
        {"nprobe": len(centers) // 4, "max_codes": round(SHARE * len(X))},
    ):
        found = index.search(queries, NEIGHBORS, params=faiss.SearchParametersIVF(**limits))[1]
        recalls.append((found[:, :, None] == truth[:, None]).any(axis=1).mean())
    return error, recalls


def run(cases, without=()):
    """Race on each (table, k)."""
    import faiss

    contenders = {name: job for name, job in CONTENDERS.items() if name not in without}
    limits = f"Recall@10, {SHARE:.0%} of lists", f"{SHARE:.0%} of rows"
    print_header("Table, k", "Method", "Time", "J per row", "Over ours", *limits)
    with Arena() as arena:
        for table, k in cases:
            times = arena.race(contenders, partial(workload, table, k), turns=2)
            queries, X = np.split(shuffled_tokens(table), [QUERIES])
            truth, ours = faiss.knn(queries, X, NEIGHBORS)[1], None
            for name, timing in times.items():
                error, recalls = judge(X, queries, truth, timing.answers[0])
                ours = ours or error
                figures = f"{error:.4f}", f"{error / ours - 1:+.2%}", *map("{:.3f}".format, recalls)
                print_row([f"{table}, {k:,}", name, duration(timing), *figures])
