"""The time of `AutoCluster`, against fast_hdbscan and, on embeddings, EVoC."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Arena, data_file, duration, print_header, print_row, synthetic_rows

SHAPES = [(1000, 10), (5000, 24), (20_000, 2), (20_000, 10), (200_000, 2), (200_000, 10)]
ALONE = [(1_000_000, 10), (10_000_000, 10)]


def ours(X, metric):
    from densemeans import AutoCluster

    return lambda: AutoCluster(metric=metric).fit(X).n_clusters_


def peer(X, metric):
    if metric == "cosine":
        from evoc import EVoC

        return lambda: EVoC().fit_predict(X).max() + 1
    from fast_hdbscan import HDBSCAN

    return lambda: (
        HDBSCAN(min_cluster_size=max(15, len(X) // 1000), min_samples=15).fit_predict(X).max() + 1
    )


def blobs(n_rows, n_columns):
    return synthetic_rows(n_rows, n_columns, 8), "euclidean"


def vectors(path):
    return np.stack(pd.read_parquet(path).embedding).astype(np.float32), "cosine"


def run(data):
    workloads = {
        f"{n:,} × {d}": (partial(blobs, n, d), (n, d) in SHAPES) for n, d in SHAPES + ALONE
    }
    for name in ["banking77", "clinc150"] if data else []:
        workloads[name] = partial(vectors, data_file(data, f"text/{name}")), True
    print_header("Input", "densemeans", "Peer", "Speed-up")
    with Arena() as arena:
        for name, (workload, raced) in workloads.items():
            times = arena.race({"densemeans": ours} | ({"peer": peer} if raced else {}), workload)
            own, theirs = times["densemeans"], times.get("peer")
            ratio = f"{theirs.seconds / own.seconds:.1f}×" if theirs else ""
            print_row([name, duration(own), duration(theirs) if theirs else "", ratio])
