"""A fit on two Dask workers against dask-ml's, and what such a fit costs in passes and bytes."""

import time
import warnings

import numpy as np

from benchmarks.harness import duration, print_header, print_row

K, COLUMNS, CHUNK = 20, 16, 500_000


def chunk(seed):
    centers = np.random.default_rng(0).uniform(-10, 10, (K, COLUMNS))
    rng = np.random.default_rng(seed + 1)
    return centers[rng.integers(K, size=CHUNK)] + 3 * rng.standard_normal((CHUNK, COLUMNS))


def lazy_rows(n_rows):
    import dask
    import dask.array as da

    parts = [dask.delayed(chunk)(seed) for seed in range(n_rows // CHUNK)]
    return da.concatenate(
        [da.from_delayed(part, (CHUNK, COLUMNS), float) for part in parts]
    ).persist()


def run(data):
    try:
        from distributed import Client, LocalCluster, wait
    except ImportError:
        print("Skipped: Dask is not installed")
        return
    addresses = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        Client(cluster) as client,
    ):
        costs(client, wait)
        print()
        race(wait)


def costs(client, wait):
    import tracemalloc

    from distributed import get_task_stream

    from densemeans import KMeans

    def moved():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    def measure(X, **options):
        before, start = moved(), time.perf_counter()
        with get_task_stream() as stream:
            KMeans(K, **options).fit(X)
        return np.array([time.perf_counter() - start, len(stream.data), moved() - before])

    print_header(
        "Rows",
        "Partitions",
        "Default fit: time, tasks, bytes moved",
        "An iteration",
        "Driver's peak",
    )
    for n_rows in 1_000_000, 10_000_000:
        wait(X := lazy_rows(n_rows))
        measure(X)
        start = {"init": chunk(0)[:K], "tol": 0}
        each = (measure(X, max_iter=12, **start) - measure(X, max_iter=2, **start)) / 10
        cells = [
            f"{duration(t)}, {tasks:.0f}, {size / 1e3:,.0f} kB"
            for t, tasks, size in (measure(X), each)
        ]
        tracemalloc.start()
        KMeans(K).fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row([f"{n_rows:,}", X.npartitions, *cells, f"{peak / 1e6:.0f} MB"])


def race(wait):
    from densemeans import KMeans

    makers = {"densemeans": lambda seed: KMeans(K)}
    try:
        from dask_ml.cluster import KMeans as Peer

        makers["dask-ml"] = lambda seed: Peer(K, random_state=seed)
    except ImportError:
        print("dask-ml is not installed: skipped\n")
    wait(X := lazy_rows(10_000_000))
    results = {name: [] for name in makers}
    for seed in range(3):
        for name, make in makers.items():
            start = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                value = float(make(seed).fit(X).inertia_)
            results[name].append((time.perf_counter() - start, value))
    print_header(f"10,000,000 × {COLUMNS}, k = {K}", "Best time", "Lowest J")
    for name, runs in results.items():
        seconds, value = np.min(runs, axis=0)
        print_row([name, duration(seconds), f"{value:.6g}"])
