"""What a fit on Dask costs in time, tasks, traffic and the driver's memory."""

import time
import tracemalloc

import numpy as np

from benchmarks.dask_setup import chunk, rows_on_workers, two_workers
from benchmarks.harness import duration, print_header, print_row


def measure(X, k, **options):
    """Seconds, tasks, and all the bytes that crossed the loopback interface."""
    import psutil
    from distributed import get_task_stream

    from densemeans import KMeans

    def sent():
        counters = psutil.net_io_counters(pernic=True)
        return sum(counters[name].bytes_sent for name in counters if name.startswith("lo"))

    with get_task_stream() as stream:
        before, start = sent(), time.perf_counter()
        KMeans(k, **options).fit(X)
        seconds, traffic = time.perf_counter() - start, sent() - before
    return np.array([seconds, len(stream.data), traffic])


def run(data):
    print_header(
        "Rows, k",
        "Partitions",
        "Default fit: time, tasks, traffic",
        "An iteration",
        "Driver's peak",
    )
    with two_workers():
        measure(rows_on_workers(1_000_000), 20)  # The workers load their kernels.
        for n_rows, k in (1_000_000, 20), (10_000_000, 20), (10_000_000, 1000):
            X, start = rows_on_workers(n_rows), {"init": chunk(0)[:k], "tol": 0}
            measure(X, k, max_iter=1, **start)
            each = (measure(X, k, max_iter=7, **start) - measure(X, k, max_iter=2, **start)) / 5
            costs = [measure(X, k), each] if k < 100 else [each]
            cells = [f"{duration(t)}, {tasks:.0f}, {size / 1e6:.2f} MB" for t, tasks, size in costs]
            if k < 100:
                tracemalloc.start()
                measure(X, k)
                cells.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
                tracemalloc.stop()
            print_row(
                [f"{n_rows:,}, {k:,}", X.npartitions, *(cells if k < 100 else ["", *cells, ""])]
            )
