"""DBSCAN against scikit-learn's and the `dbscan` package.

That package needs NumPy 1: set DBSCAN_PYTHON to an interpreter that has it.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness

MIN_SAMPLES = 5
# Rows, columns, blobs, eps, and the decimals kept: few of them make many copies of each row.
WORKLOADS = [
    (1_000, 2, 10, 0.4, None),
    (100_000, 2, 10, 0.03, None),
    (50_000, 2, 10, 0.5, None),
    (500_000, 2, 1, 0.005, None),
    (50_000, 2, 10, 0.5, 0),
    (1_000, 3, 10, 0.9, None),
    (200_000, 3, 10, 0.15, None),
    (50_000, 3, 10, 1.0, None),
    (1_000, 8, 10, 2.5, None),
    (30_000, 8, 10, 1.5, None),
    (30_000, 8, 10, 3.0, None),
    (15_000, 8, 1, 1.3, None),
    (1_000, 32, 10, 6.5, None),
    (1_000, 32, 1, 5.5, None),
    (30_000, 32, 10, 5.3, None),
    (20_000, 32, 10, 8.0, None),
    (20_000, 32, 1, 5.0, None),
]
_PACKAGE_COLUMNS = 20  # The package refuses more.
_PACKAGE_SCRIPT = """
import sys, timeit, numpy, dbscan
X = numpy.load(sys.argv[1])
fit = lambda: dbscan.DBSCAN(X, eps=float(sys.argv[2]), min_samples=int(sys.argv[3]))
labels, core = fit()
seconds = min(timeit.repeat(fit, number=1, repeat=3 if len(X) > 5000 else 50))
print(seconds, core.sum(), len(set(labels[core])), (labels < 0).sum())
"""


def workload(n_rows, n_columns, n_blobs, eps, decimals):
    X = harness.synthetic_rows(n_rows, n_columns, n_blobs)
    return X if decimals is None else X.round(decimals), eps


def _job(model, X):
    def fit():
        labels = model.fit(X).labels_
        return lambda: (len(model.components_), int(labels.max()) + 1, int((labels < 0).sum()))

    return fit


def ours(X, eps):
    from densemeans import DBSCAN

    return _job(DBSCAN(eps, min_samples=MIN_SAMPLES), X)


def scikit_learn(X, eps):
    from sklearn.cluster import DBSCAN

    # Its threads cost more than they save on small inputs.
    return _job(DBSCAN(eps, min_samples=MIN_SAMPLES, n_jobs=-1 if len(X) > 5000 else None), X)


def package(X, eps):
    """The package's timing in its own interpreter, or None where it cannot run."""
    python = os.environ.get("DBSCAN_PYTHON")
    if not python or X.shape[1] > _PACKAGE_COLUMNS:
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), X)
        command = [python, "-c", _PACKAGE_SCRIPT, str(path), str(eps), str(MIN_SAMPLES)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, *answer = done.stdout.splitlines()[-1].split()
    return harness.Timing(float(seconds), [tuple(map(int, answer))])


def run(data):
    peers = "scikit-learn", "dbscan"
    ratios = {peer: [] for peer in peers}
    harness.print_header("Synthetic rows", "eps", "Core rows", "densemeans", *peers, "Same counts")
    with harness.Arena() as arena:
        for shape in WORKLOADS:
            make = partial(workload, *shape)
            timings = arena.race({"ours": ours, "scikit-learn": scikit_learn}, make)
            timings["dbscan"], own = package(*make()), timings["ours"]
            cells = []
            for peer in peers:
                cells.append(harness.duration(timings[peer]))
                if timings[peer]:
                    ratios[peer].append(timings[peer].seconds / own.seconds)
                    cells[-1] += f" ({ratios[peer][-1]:.1f}×)"
            same = ", ".join(
                "yes" if timings[peer].answers[0] == own.answers[0] else "no"
                for peer in peers
                if timings[peer]
            )
            n_rows, n_columns, n_blobs, eps, decimals = shape
            name = f"{n_rows:,}×{n_columns}, {'one Gaussian' if n_blobs == 1 else 'blobs'}"
            name += "" if decimals is None else ", rounded"
            share = f"{own.answers[0][0] / n_rows:.0%}"
            harness.print_row([name, eps, share, harness.duration(own), *cells, same])
    print("\nThe counts are of core rows, clusters and noise rows: ours against each peer's.")
    for peer, found in ratios.items():
        if found:
            mean = harness.geometric_mean(found)
            print(f"Against {peer}: mean {mean:.1f}×, least {min(found):.1f}×.")
    crowded = partial(workload, 30_000, 2, 1, 0.5, None)
    for name, contender in ("densemeans", ours), ("scikit-learn", scikit_learn):
        megabytes = harness.peak_megabytes(contender, crowded)
        print(f"Extra memory of {name}, 30,000×2 with thousands of neighbours: {megabytes:.0f} MB.")
