"""DBSCAN, the one-pass methods and the seedings, on inputs that nothing was tuned on."""

import time
from functools import partial

import numpy as np

from benchmarks.harness import Arena, duration, print_header, print_row
from benchmarks.shapes import Shape
from benchmarks.suites import dbscan
from densemeans.seeding.methods import NAMES

DBSCAN_SHAPES = [
    Shape(50, 4, 3),
    Shape(10_000, 6, 12),
    Shape(100_000, 6, 12),
    Shape(100_000, 1, 16),
    Shape(1500, 2000, 10),
    Shape(20_000, 8, 4096),
    Shape(25_000, 6, 20, "repeated"),
    Shape(3000, 200, 4, "Cauchy"),
    Shape(30_000, 5, 30, "sorted"),
]
STREAM_SHAPES = [
    Shape(50, 4, 3),
    Shape(3000, 10, 12),
    Shape(30_000, 10, 12),
    Shape(30_000, 1, 2),
    Shape(600, 1000, 10),
    Shape(10_000, 8, 4096),
    Shape(25_000, 6, 20, "repeated"),
    Shape(10_000, 20, 4, "Cauchy"),
    Shape(20_000, 5, 30, "sorted"),
]
SEEDING_SHAPES = [
    Shape(50, 4, 3),
    Shape(10_000, 10, 12),
    Shape(1_000_000, 10, 12),
    Shape(200_000, 1, 16),
    Shape(1000, 2000, 10),
    Shape(200_000, 20, 2, n_blobs=5),
    Shape(250_000, 6, 20, "repeated"),
    Shape(50_000, 20, 20, "Cauchy"),
    Shape(200_000, 5, 30, "sorted"),
]
_SINGLE_ROWS = 20  # Given one by one to a model that has had all the others.


def with_radius(shape):
    """The rows, and a radius at which about nine in ten are core."""
    X = shape.rows()
    reach = [np.partition(np.linalg.norm(X - row, axis=1), 4)[4] for row in X[:: len(X) // 20]]
    return X, max(float(np.quantile(reach, 0.9)), 1e-9)


def dbscan_auto(X, eps):
    return dbscan.ours(X, "auto")


def one_pass(X, k, method):
    """Times the four uses of one method itself, so that they share their set-up."""
    from sklearn.cluster import Birch

    import densemeans

    make = {
        "DBIKMeans": densemeans.DBIKMeans,
        "IKMeans": partial(densemeans.IKMeans, k),
        # The radius of a blob. At its default, Birch keeps nearly every row as a cluster.
        "Birch": partial(Birch, threshold=X.shape[1] ** 0.75, n_clusters=None),
    }[method]

    def uses():
        fitted, streamed = make(), make()
        batches, rows = np.split(X, range(1000, len(X), 1000)), X[:_SINGLE_ROWS, None]
        return [
            _seconds(fitted.fit, [X]),
            _seconds(streamed.partial_fit, batches),
            _seconds(streamed.partial_fit, rows) / len(rows),
            _seconds(fitted.predict, [X]),
        ]

    return uses


def _seconds(call, tables):
    start = time.perf_counter()
    for table in tables:
        call(table)
    return time.perf_counter() - start


def seedings(X, k):
    from densemeans import initial_centers

    calls = [partial(initial_centers, n_clusters=k, method=n) for n in NAMES if n != "global"]
    return lambda: [_seconds(call, [X]) for call in calls]


def whole_fit(X, k):
    from sklearn.cluster import KMeans

    return lambda: KMeans(k, random_state=0).fit(X).inertia_


def _against(own, peer):
    return f"{duration(own)} ({peer / own:.1f}×)"


def run(data):
    with Arena() as arena:
        print("DBSCAN, and its speed-up over scikit-learn's with a given eps:\n")
        print_header("Input", "scikit-learn", "Given eps", '`eps="auto"`')
        racing = {"ours": dbscan.ours, "ours, auto": dbscan_auto, "peer": dbscan.scikit_learn}
        for shape in DBSCAN_SHAPES:
            *ours, peer = arena.race(racing, partial(with_radius, shape), turns=2).values()
            print_row([shape, duration(peer), *(_against(t.seconds, peer.seconds) for t in ours)])
    with Arena() as arena:
        print("\nThe one-pass methods, and their speed-up over Birch:\n")
        print_header("Input", "Method", "`fit`", "Batches of 1,000", "A batch of 1", "`predict`")
        racing = {n: partial(one_pass, method=n) for n in ("DBIKMeans", "IKMeans", "Birch")}
        for shape in STREAM_SHAPES:
            timings = arena.race(racing, shape.workload, turns=1)
            peer = timings.pop("Birch").answers[0]
            for name, timing in timings.items():
                print_row([shape, name, *map(_against, timing.answers[0], peer)])
    with Arena() as arena:
        print("\nThe seedings, as a share of the time of scikit-learn's whole fit:\n")
        print_header("Input", "scikit-learn", *(name for name in NAMES if name != "global"))
        for shape in SEEDING_SHAPES:
            racing = {"ours": seedings, "peer": whole_fit}
            ours, peer = arena.race(racing, shape.workload, turns=2).values()
            shares = (f"{best / peer.seconds:.2f}×" for best in np.min(ours.answers, axis=0))
            print_row([shape, duration(peer), *shares])
