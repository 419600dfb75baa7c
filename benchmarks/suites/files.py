"""`densemeans fit` on a file four times its memory cap, against the same fit in memory."""

import filecmp
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, new_process, print_header, print_row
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
        _measured(fit_command(Path(folder, "small.csv")), None)  # Compiles the kernels.
        runs = [
            _measured(fit_command(table, "-o", output), cap)
            for output, cap in zip(outputs, (None, CAP), strict=True)
        ]
        same = "identical" if filecmp.cmp(*outputs, shallow=False) else "DIFFERENT"
        rows = zip(("none", _size(CAP)), runs, ("", same), strict=True)
        for cap, (seconds, peak, place), verdict in rows:
            size, ratio = _size(table.stat().st_size), f"{seconds / runs[0][0]:.2f}×"
            print_row([cap, size, place, duration(seconds), ratio, _size(peak), verdict])


def _measured(command: list[str], cap: int | None) -> tuple[float, int, str]:
    import resource

    def limit() -> None:
        if cap:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=limit) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024, json.loads(printed)["fitted_in"]


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 2**20:,.0f} MB"
