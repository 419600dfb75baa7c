"""`densemeans fit` on a file four times its memory cap, against the same fit in memory."""

import filecmp
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import duration, new_process, print_header, print_row
from benchmarks.processes import run_process
from benchmarks.suites.command import fit_command, write_csv

# The kernel refuses the process more private memory than this, as `ulimit -d` does. Python and
# the libraries take about half of it.
CAP = 640 * 2**20
N_COLUMNS, _DECIMALS, _BYTES_PER_ROW = 16, 14, 280


def run(data: Path | None) -> None:
    if sys.platform != "linux":
        print("skipped: the cap on memory needs Linux")
        return
    print_header("Cap", "CSV", "Fitted in", "Time", "Against memory", "Peak memory", "Output")
    with tempfile.TemporaryDirectory() as folder:
        table, outputs = Path(folder, "table.csv"), [Path(folder, f"{n}.csv") for n in "ab"]
        with new_process() as worker:  # A child's peak would start from this process's own.
            worker.submit(write_csv, Path(folder, "small.csv"), 200_000, N_COLUMNS).result()
            n_rows = 4 * CAP // _BYTES_PER_ROW
            worker.submit(write_csv, table, n_rows, N_COLUMNS, _DECIMALS).result()
        run_process(fit_command(Path(folder, "small.csv")))  # Compiles the kernels.
        runs = [
            run_process(fit_command(table, "-o", output), cap)
            for output, cap in zip(outputs, (None, CAP), strict=True)
        ]
        same = "identical" if filecmp.cmp(*outputs, shallow=False) else "DIFFERENT"
        rows = zip(("none", _size(CAP)), runs, ("", same), strict=True)
        for cap, ended, verdict in rows:
            size, place = _size(table.stat().st_size), json.loads(ended.printed)["fitted_in"]
            times = duration(ended.seconds), f"{ended.seconds / runs[0].seconds:.2f}×"
            print_row([cap, size, place, *times, f"{ended.megabytes:,.0f} MB", verdict])


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 2**20:,.0f} MB"
