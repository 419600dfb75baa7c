"""What surrounds a k-means fit: predicting, choosing k, memory, compiling and starting up."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks import kmeans_peers as peers
from benchmarks.harness import (
    Arena,
    duration,
    peak_megabytes,
    print_header,
    print_row,
    synthetic_rows,
)

SMALL_FIT = "import numpy; from {} import KMeans; KMeans(5).fit(numpy.random.rand(1000, 4))"


def workload(n_rows, n_columns, k, dtype="float64"):
    return synthetic_rows(n_rows, n_columns, k, dtype), k


def _kmeans(library):
    return __import__(library, fromlist=["KMeans"]).KMeans


def apply(X, k, library, method):
    rows = synthetic_rows(20 * k, X.shape[1], k, X.dtype.name)
    function = getattr(_kmeans(library)(k, init=rows[:k], max_iter=1).fit(rows), method)
    return lambda: len(function(X))


def our_choice(X, k):
    return lambda: _kmeans("densemeans")("auto").fit(X).n_clusters_


def silhouette_loop(X, k):
    """The usual loop, over as many values of k as it needs to hold the right one."""
    from sklearn.metrics import silhouette_score

    def score(count):
        labels = _kmeans("sklearn.cluster")(count, random_state=0).fit_predict(X)
        return silhouette_score(X, labels, sample_size=min(len(X), 2000), random_state=0)

    return lambda: max(range(2, max(10, k + 5) + 1), key=score)


def python(code, **environment):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)
    return time.perf_counter() - start


def run(data):
    print_header("Work", "densemeans", "scikit-learn", "Speed-up")

    def show(title, ours, theirs):
        print_row([title, duration(ours), duration(theirs), f"{theirs / ours:.2f}×"])

    libraries = "densemeans", "sklearn.cluster"
    with Arena() as arena:
        for method, shape in [
            ("predict", (1, 16, 64)),
            ("predict", (1_000_000, 16, 64)),
            ("predict", (1_000_000, 3, 8, "float32")),
            ("predict", (100_000, 384, 1000, "float32")),
            ("transform", (200_000, 16, 64)),
            ("transform", (20_000, 384, 256, "float32")),
        ]:
            contenders = {name: partial(apply, library=name, method=method) for name in libraries}
            ours, theirs = arena.race(contenders, partial(workload, *shape)).values()
            show("`{}`, {:,} × {}, k = {:,}".format(method, *shape), ours.seconds, theirs.seconds)
        for shape in (1000, 4, 4), (5000, 8, 15), (200_000, 16, 8):
            contenders = dict(zip(libraries, [our_choice, silhouette_loop], strict=True))
            ours, theirs = arena.race(contenders, partial(workload, *shape)).values()
            title = "Choosing k, {:,} × {}, {} blobs (chose {} and {})"
            show(
                title.format(*shape, ours.answers[0], theirs.answers[0]),
                ours.seconds,
                theirs.seconds,
            )
    with tempfile.TemporaryDirectory() as cache:
        first = python(SMALL_FIT.format("densemeans"), NUMBA_CACHE_DIR=cache)
        turns = [
            [python(SMALL_FIT.format(name), NUMBA_CACHE_DIR=cache) for name in libraries]
            for _ in range(7)
        ]
    show("Start Python, import, fit 1,000 × 4", *map(min, zip(*turns, strict=True)))
    print_row(["The same, the first time after installing", duration(first), "", ""])

    print()
    print_header("Default fit", "Input", "densemeans' extra memory", "scikit-learn's")
    for shape in (
        (10_000_000, 3, 16, "float32"),
        (2_000_000, 16, 64, "float64"),
        (50_000, 768, 1000, "float32"),
        (4000, 20_000, 10, "float32"),
        (40_000_000, 2, 8, "float32"),
    ):
        size = shape[0] * shape[1] * int(shape[3][-2:]) / 8e6
        peaks = (
            peak_megabytes(fit, partial(workload, *shape))
            for fit in (
                peers.densemeans_fit,
                partial(
                    peers.sklearn_fit, init="random" if shape[2] > 100 else "k-means++", n_init=1
                ),
            )
        )
        print_row(
            ["{:,} × {:,}, k = {:,}, {}".format(*shape), *(f"{mb:.0f} MB" for mb in (size, *peaks))]
        )
