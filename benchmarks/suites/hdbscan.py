"""HDBSCAN against the `fast_hdbscan` and `hdbscan` packages."""

from functools import partial

import numpy as np

from benchmarks import harness

# Rows, columns, blobs, min_cluster_size, and the decimals kept: few of them make many copies.
WORKLOADS = [
    (1_000, 2, 10, 5, None),
    (50_000, 2, 10, 5, None),
    (30_000, 2, 10, 100, None),
    (25_000, 2, 10, 15, 1),
    (30_000, 3, 1, 10, None),
    (30_000, 4, 10, 25, None),
    (20_000, 8, 10, 10, None),
    (10_000, 8, 1, 5, None),
    (10_000, 16, 10, 15, None),
    (1_000, 32, 10, 5, None),
    (7_000, 32, 10, 5, None),
    (5_000, 64, 10, 10, None),
    (3_000, 64, 1, 5, None),
]
# With more, fast_hdbscan turns to approximate neighbours, unless it is given weights.
_EXACT_COLUMNS = 30
_IDLE_SECONDS = 10


def workload(n_rows, n_columns, n_blobs, size, decimals):
    X = harness.synthetic_rows(n_rows, n_columns, n_blobs)
    return X if decimals is None else X.round(decimals), size


def _job(model, X, **options):
    return lambda: model.fit(X, **options).labels_


def ours(X, size):
    from densemeans import HDBSCAN

    return _job(HDBSCAN(size), X)


# Both packages leave a row itself out of `min_samples`.
def fast_package(X, size):
    from fast_hdbscan import HDBSCAN

    if X.shape[1] <= _EXACT_COLUMNS:
        return _job(HDBSCAN(min_cluster_size=size, min_samples=size - 1), X)
    model = HDBSCAN(min_cluster_size=size, min_samples=size)  # With weights, the row counts.
    return _job(model, X, sample_weight=np.ones(len(X), np.float32))


def package(X, size):
    from hdbscan import HDBSCAN
    from joblib import parallel_config

    # Its workers would otherwise hold up the end of the run for five minutes.
    parallel_config("loky", idle_worker_timeout=_IDLE_SECONDS)
    model = HDBSCAN(min_cluster_size=size, min_samples=size - 1, core_dist_n_jobs=-1)
    model.fit(harness.synthetic_rows(17_000, 2, 1))  # Enough rows to start those workers.
    return _job(model, X)


def run(data):
    from sklearn.metrics import adjusted_rand_score

    peers, ratios = {"fast_hdbscan": fast_package, "hdbscan": package}, []
    titles = "Synthetic rows", "min_cluster_size", "densemeans", *peers, "Lead", "Agreement"
    harness.print_header(*titles)
    with harness.Arena() as arena:
        for shape in WORKLOADS:
            timings = arena.race({"ours": ours, **peers}, partial(workload, *shape))
            own, lead, agreement = timings.pop("ours"), "", ""
            if timings:
                best = min(timings.values(), key=lambda timing: timing.seconds)
                ratios.append(best.seconds / own.seconds)
                lead = f"{ratios[-1]:.1f}×"
                agreement = f"{adjusted_rand_score(own.answers[0], best.answers[0]):.3f}"
            n_rows, n_columns, n_blobs, size, decimals = shape
            name = f"{n_rows:,}×{n_columns}, {'one Gaussian' if n_blobs == 1 else 'blobs'}"
            name += "" if decimals is None else ", rounded"
            times = (harness.duration(timing) for timing in (own, *map(timings.get, peers)))
            harness.print_row([name, size, *times, lead, agreement])
    print("\nLead and agreement (the adjusted Rand index) are against the faster peer.")
    if ratios:
        print(f"Lead: mean {harness.geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×.")
    for n_rows in 100_000, 1_000_000:
        megabytes = harness.peak_megabytes(ours, partial(workload, n_rows, 2, 10, 15, None))
        print(f"Extra memory of densemeans, {n_rows:,}×2: {megabytes:.0f} MB.")
