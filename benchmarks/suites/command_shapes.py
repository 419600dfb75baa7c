"""The commands and the table functions, beside pandas and scikit-learn, on untuned inputs."""

import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks import table_peers as peers
from benchmarks.harness import Arena, duration, new_process, print_header, print_row
from benchmarks.processes import run_process
from benchmarks.shapes import Shape

_FILES = 200


@dataclass(frozen=True)
class Case:
    """A synthetic table, how it is saved, and the commands that are timed on it."""

    shape: Shape
    form: Literal["CSV", "CSV with text", "Parquet", "workbook", "200 CSV files"] = "CSV"
    jobs: tuple[str, ...] = ("fit -o",)

    def __str__(self) -> str:
        return f"{self.shape}, {self.form}"

    def save(self, folder: Path) -> list[str]:
        table = pd.DataFrame(self.shape.rows().round(4)).add_prefix("m")
        if self.form == "CSV with text":
            table = _with_text(table)
        if self.form == "Parquet":
            table.to_parquet(path := folder / "table.parquet")
        elif self.form == "workbook":
            table.to_excel(path := folder / "table.xlsx", index=False)
        else:
            n_files = _FILES if self.form == "200 CSV files" else 1
            paths = [str(folder / f"part{at}.csv") for at in range(n_files)]
            for at, name in enumerate(paths):
                pyarrow.csv.write_csv(pa.table(table[at::n_files].to_dict("series")), name)
            return paths
        return [str(path)]


ALL = ("fit -o", "fit --report", "predict", "compare")
CASES = [
    Case(Shape(50, 4, 3), jobs=ALL),
    Case(Shape(50_000, 10, 6), jobs=ALL),
    Case(Shape(500_000, 10, 6), jobs=ALL[:3]),
    Case(Shape(300_000, 1, 8)),
    Case(Shape(500, 3000, 5), jobs=ALL[:3]),
    Case(Shape(10_000, 6, 4096, n_blobs=300), jobs=ALL[1:2]),
    Case(Shape(100_000, 6, 10, "repeated")),
    Case(Shape(100_000, 10, 10, "Cauchy")),
    Case(Shape(100_000, 5, 2, "sorted", n_blobs=5)),
    Case(Shape(100_000, 4, 6), "CSV with text", ALL[:3]),
    Case(Shape(100_000, 10, 6), "Parquet"),
    Case(Shape(5000, 10, 6), "workbook"),
    Case(Shape(100_000, 10, 6), "200 CSV files"),
]
FUNCTIONS = {
    "read_table": (peers.our_read, peers.their_read),
    "TablePreparer": (peers.our_preparation, peers.their_preparation),
    "report": (peers.our_report, peers.their_report),
}


def _with_text(table: pd.DataFrame) -> pd.DataFrame:
    random, n_rows = np.random.default_rng(0), len(table)
    numbers = pd.Series(random.permutation(n_rows)).astype(str)
    return table.assign(
        customer="C" + numbers,
        plan=random.choice(["basic", "plus", "gold"], n_rows),
        town=random.choice([f"Town {at}" for at in range(30)], n_rows),
        joined=(np.datetime64("2020-01-01") + random.integers(2000, size=n_rows)).astype(str),
        remark="called about order " + numbers + ", and was promised an answer",
    )


def commands(job: str, paths: list[str], k: int, folder: Path) -> list[list[str]]:
    """Our command for a job, and the script's."""
    out, page, model = (str(folder / name) for name in ("out.csv", "page.html", "model"))
    ours = {
        "fit -o": ["fit", *paths, "-k", str(k), "-o", out, "--save", f"{model}.dm"],
        "fit --report": ["fit", *paths, "-k", str(k), "--report", page],
        "predict": ["predict", f"{model}.dm", *paths, "-o", out],
        "compare": ["compare", *paths, "-k", str(k), "--methods", "k-means++,random"],
    }
    theirs = [peers.__file__, job, str(k), page if job == "fit --report" else out, model, *paths]
    return [[sys.executable, "-m", "densemeans", *ours[job]], [sys.executable, *theirs]]


def run(data: Path | None) -> None:
    rows = []
    print_header("Input", "Command", "densemeans", "Script", "Speed-up", "Peak memory", "Script's")
    with tempfile.TemporaryDirectory() as name, Arena() as arena, new_process() as launcher:
        launcher.submit(int).result()  # Started while this process is still small.
        folder = Path(name)
        for case in CASES[0], CASES[2]:  # Fills the cache of compiled kernels.
            run_process(commands("fit --report", case.save(folder), case.shape.k, folder)[0])
        for case in CASES:
            paths, k = case.save(folder), case.shape.k
            for job in case.jobs:
                pair = commands(job, paths, k, folder)
                ours, theirs = launcher.map(run_process, pair)
                times = duration(ours.seconds), duration(theirs.seconds)
                peaks = (f"{each.megabytes:,.0f} MB" for each in (ours, theirs))
                print_row([case, job, *times, f"{theirs.seconds / ours.seconds:.1f}×", *peaks])
            rows.append([case, *(_race(arena, name, paths, k) for name in FUNCTIONS)])
    print()
    print_header("Input", *(f"{name}, and speed-up" for name in FUNCTIONS))
    for row in rows:
        print_row(row)


def _race(arena: Arena, function: str, paths: list[str], k: int) -> str:
    contenders = dict(zip(("ours", "theirs"), FUNCTIONS[function], strict=True))
    ours, theirs = arena.race(contenders, partial(tuple, (paths, k)), turns=1).values()
    return f"{duration(ours)}, {theirs.seconds / ours.seconds:.1f}×"
