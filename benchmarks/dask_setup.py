"""Two local Dask workers, and synthetic rows on them."""

from contextlib import contextmanager

import numpy as np

K, COLUMNS, CHUNK = 20, 16, 500_000


@contextmanager
def two_workers():
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster, Client(cluster):
        yield


def chunk(seed):
    centers = np.random.default_rng(0).uniform(-10, 10, (K, COLUMNS))
    rng = np.random.default_rng(seed + 1)
    return centers[rng.integers(K, size=CHUNK)] + 3 * rng.standard_normal((CHUNK, COLUMNS))


def rows_on_workers(n_rows):
    import dask
    import dask.array as da
    from distributed import wait

    parts = [dask.delayed(chunk)(seed) for seed in range(n_rows // CHUNK)]
    X = da.concatenate([da.from_delayed(part, (CHUNK, COLUMNS), float) for part in parts]).persist()
    wait(X)
    return X
