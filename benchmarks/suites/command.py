"""`densemeans fit` on a CSV file, against a pandas and scikit-learn script for the same job."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import duration, print_header, print_row, synthetic_rows
from benchmarks.processes import run_process

N_COLUMNS, K = 8, 10
SCRIPT = """
import json, sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1])
rows = StandardScaler().fit_transform(table.drop(columns="id"))
model = KMeans(int(sys.argv[2]), random_state=0).fit(rows)
table["cluster"] = model.labels_
if sys.argv[3:]:
    table.to_csv(sys.argv[3], index=False)
print(json.dumps({"inertia": model.inertia_, "sizes": table["cluster"].value_counts().tolist()}))
"""


def write_csv(path: Path, n_rows: int, n_columns: int = N_COLUMNS, decimals: int = 4) -> None:
    """An id column and synthetic blobs."""
    X = synthetic_rows(n_rows, n_columns, K).round(decimals)
    columns = {"id": np.arange(n_rows)} | {f"m{chr(97 + at)}": X[:, at] for at in range(n_columns)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def fit_command(table: Path, *options: object) -> list[str]:
    words = ["-m", "densemeans", "fit", table, "-k", K, "--scale", "standard", "--json", *options]
    return [sys.executable, *map(str, words)]


def run(data: Path | None) -> None:
    print_header("Rows", "Job", "densemeans", "Script", "Speed-up", "J against the script's")
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        for n_rows in 1000, 1_000_000:
            write_csv(table, n_rows)
            script = [sys.executable, "-c", SCRIPT, str(table), str(K)]
            jobs = {
                "labelled CSV": (fit_command(table, "-o", out), [*script, str(out)]),
                "summary only": (fit_command(table), script),
            }
            _timed(fit_command(table))  # Fills the cache of compiled kernels.
            for job, commands in jobs.items():
                runs = [[_timed(command) for command in commands] for _ in range(3)]
                (ours, our_j), (theirs, their_j) = map(min, zip(*runs, strict=True))
                ratios = f"{theirs / ours:.2f}×", f"{our_j / their_j:.3f}"
                print_row([f"{n_rows:,}", job, duration(ours), duration(theirs), *ratios])


def _timed(command: list[str]) -> tuple[float, float]:
    ended = run_process(command)
    return ended.seconds, json.loads(ended.printed)["inertia"]
