"""A default fit on two Dask workers, against dask-ml's."""

import warnings
from functools import partial

from benchmarks.dask_setup import COLUMNS, K, rows_on_workers, two_workers
from benchmarks.harness import best_time, duration, print_header, print_row
from benchmarks.kmeans_peers import inertia


def run(data):
    from dask_ml.cluster import KMeans as Peer

    from densemeans import KMeans

    models = {"densemeans": (KMeans(K), 3), "dask-ml": (Peer(K, random_state=0), 1)}
    print_header(f"10,000,000 × {COLUMNS}, k = {K}", "Time", "J")
    with two_workers(), warnings.catch_warnings(action="ignore"):
        X = rows_on_workers(10_000_000)
        for name, (model, turns) in models.items():
            seconds = best_time(partial(model.fit, X), turns)
            # dask-ml's own `inertia_` adds distances that are not squared.
            print_row([name, duration(seconds), f"{inertia(X, model.cluster_centers_):.7g}"])
