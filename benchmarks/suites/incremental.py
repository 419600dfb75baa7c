"""DBIK-means: rows a second on KDD Cup 99 against one-pass peers, and memory on a long stream."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import homogeneity_score

from benchmarks.harness import (
    Arena,
    data_file,
    duration,
    peak_megabytes,
    print_header,
    print_row,
    synthetic_rows,
)

# The slowest peer gets fewer rows, and DBIK-means is timed on the same ones.
ROWS = {"Birch": 100_000, "MiniBatchKMeans": 100_000, "DBSTREAM": 100_000, "KPrototypes": 25_000}
BATCH = 50_000


def connections(path, n_rows):
    table = pd.read_csv(path, engine="pyarrow").sample(n_rows, random_state=0)
    return table, table.pop("class")


def one_hot(table):
    """What the numeric peers get, untimed: logarithms scaled to [0, 1], and indicator columns."""
    logs = np.log1p(pd.get_dummies(table, dtype=float).to_numpy(float))
    return logs / np.maximum(logs.max(axis=0), 1e-9)


def _job(fit, classes):
    def job():
        labels = fit()
        return lambda: (len(set(labels)), homogeneity_score(classes, labels))

    return job


def dbik_fit(table, classes):
    from densemeans import DBIKMeans

    return _job(lambda: DBIKMeans().fit(table).labels_, classes)


def dbik_stream(table, classes):
    from densemeans import DBIKMeans

    return _job(lambda: DBIKMeans().partial_fit(table).labels_, classes)


def birch(table, classes):
    from sklearn.cluster import Birch

    X = one_hot(table)
    return _job(lambda: Birch(n_clusters=None).fit(X).labels_, classes)


def mini_batch(table, classes):
    from sklearn.cluster import MiniBatchKMeans

    X = one_hot(table)
    return _job(lambda: MiniBatchKMeans(23, random_state=0).fit(X).labels_, classes)


def dbstream(table, classes):
    from river.cluster import DBSTREAM

    rows = [dict(enumerate(row.tolist())) for row in one_hot(table)]

    def job():  # Its labelling is left out of the time.
        model = DBSTREAM()
        for row in rows:
            model.learn_one(row)
        return lambda: _job(lambda: list(map(model.predict_one, rows)), classes)()()

    return job


def prototypes(table, classes):
    from kmodes.kprototypes import KPrototypes

    numbers = table.select_dtypes("number")
    X = np.c_[one_hot(numbers).astype(object), table.drop(columns=list(numbers)).to_numpy(object)]
    model = KPrototypes(8, n_init=1, random_state=0)
    text = list(range(numbers.shape[1], table.shape[1]))
    return _job(lambda: model.fit(X, categorical=text).labels_, classes)


def stream_length(n_rows):
    return (n_rows,)


def long_stream(n_rows):
    """Synthetic rows of five blobs, with a category, made batch by batch."""
    from densemeans import DBIKMeans

    rng = np.random.default_rng(0)
    centres = rng.uniform(-20, 20, (5, 3))

    def follow(count):
        model = DBIKMeans()
        for _ in range(count // BATCH):
            blob = rng.integers(5, size=BATCH)
            table = pd.DataFrame(centres[blob] + rng.normal(size=(BATCH, 3)))
            model.observe(table.assign(kind=pd.Categorical.from_codes(blob % 2, ["a", "b"])))

    follow(BATCH)
    return partial(follow, n_rows)


def stream_command(n_rows):
    """The command's seconds, and its whole process's peak megabytes, on a pipe of five blobs."""
    lines = (",".join(f"{x:.4f}" for x in row) + "\n" for row in synthetic_rows(BATCH, 3, 5))
    text, quiet = "".join(lines).encode(), subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "densemeans", "stream", "-", "--state", f"{folder}/m.dm"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as child:
            child.stdin.writelines([b"a,b,c\n", *[text] * (n_rows // BATCH)])
            # Read while it lives: the figure that `wait` gives includes this process's own peak.
            status = Path(f"/proc/{child.pid}/status")
            peak = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else "nan"
    if child.returncode:
        raise RuntimeError("densemeans stream failed")
    return time.perf_counter() - start, float(peak) * 1024 / 1e6


def run(data: Path | None) -> None:
    print_header(
        "Synthetic rows streamed", "Peak memory", "`densemeans stream`", "Its whole process"
    )
    for n_rows in 10**6, 10**7:
        peak = peak_megabytes(long_stream, partial(stream_length, n_rows))
        seconds, whole = stream_command(n_rows)
        print_row([f"{n_rows:,}", f"{peak:.0f} MB", duration(seconds), f"{whole:.0f} MB"])
    path = data_file(data, "mixed/kddcup99_10pct")
    ours = {"DBIK-means `fit`": dbik_fit, "DBIK-means `partial_fit`": dbik_stream}
    peers = dict(zip(ROWS, (birch, mini_batch, dbstream, prototypes), strict=True))
    print()
    titles = "Rows a second", "Time / `fit`", "Time / `partial_fit`", "Clusters", "Homogeneity"
    print_header("KDD Cup 99 rows", "Method", *titles)
    with Arena() as arena:
        for n_rows in dict.fromkeys(ROWS.values()):
            racing = ours | {name: peer for name, peer in peers.items() if ROWS[name] == n_rows}
            timings = arena.race(racing, partial(connections, path, n_rows))
            for name in racing:
                cells = ["skipped", "", "", "", ""]
                if timing := timings.get(name):
                    ratios = [f"{timing.seconds / timings[own].seconds:.1f}×" for own in ours]
                    found, score = timing.answers[-1]
                    cells = [f"{n_rows / timing.seconds:,.0f}", *ratios, found, f"{score:.2f}"]
                print_row([f"{n_rows:,}", name, *cells])
