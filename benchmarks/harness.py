"""Timing contenders fairly: each in its own process, warmed up, and taking turns."""

import math
import platform
import time
import timeit
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import metadata
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

# A contender is a module-level function. It takes the workload's values, does its untimed set-up,
# and returns the function to time, whose small result is kept so that answers can be checked. If
# that result is itself a function, it is called, untimed, for the answer.
Contender = Callable[..., Callable[[], Any]]

_TURN = 0.1  # A quick contender repeats for this many seconds in each turn.
_COOL_DOWN = 0.15  # Idle OpenMP and BLAS threads spin for a while, on the next contender's cores.
_LONG = 5.0  # Seconds.
_job: Callable[[], Any]


class MissingDataError(Exception):
    """The suite needs the public data sets."""


@dataclass
class Timing:
    """A contender's best time, and the answer of each turn."""

    seconds: float = math.inf
    answers: list[Any] = field(default_factory=list)


class Arena:
    """One process per contender, kept from workload to workload."""

    def __init__(self) -> None:
        self._workers: dict[str, ProcessPoolExecutor] = {}

    def __enter__(self) -> "Arena":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers.values():
            worker.shutdown(cancel_futures=True)

    def race(
        self, contenders: dict[str, Contender], workload: Callable[[], tuple], turns: int = 3
    ) -> dict[str, Timing]:
        """Time the contenders on ``workload()``. One that is not installed is left out.

        The best of several turns leaves out the cold first one; a single turn gets a warm-up.
        A long run that is far behind another peer's is not repeated.
        """
        timings = {}
        for name, contender in contenders.items():
            if cold := name not in self._workers:
                self._workers[name] = new_process()
            try:
                self._workers[name].submit(
                    _prepare, contender, workload, cold and turns == 1
                ).result()
                timings[name] = Timing()
            except ImportError:
                continue
        first = next(iter(contenders))
        peers = [timing for name, timing in timings.items() if not name.startswith(first)]
        for _ in range(turns):
            for name, timing in timings.items():
                fastest_peer = min(peer.seconds for peer in peers or [timing])
                if (
                    timing.answers
                    and timing.seconds > max(_LONG, 1.5 * fastest_peer)
                    and name != first
                ):
                    continue
                time.sleep(_COOL_DOWN)
                seconds, answer = self._workers[name].submit(_take_turn).result()
                timing.seconds = min(timing.seconds, seconds)
                timing.answers.append(answer)
        return timings


def best_time(job: Callable[[], Any], turns: int = 3) -> float:
    """The least time of a job in this process, for work that must share its Dask client."""
    return min(timeit.repeat(job, number=1, repeat=turns))


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _prepare(contender: Contender, workload: Callable[[], tuple], warm_up: bool) -> None:
    global _job
    warnings.simplefilter("ignore")
    _job = contender(*workload())
    if warm_up:
        _job()


def _take_turn() -> tuple[float, Any]:
    best, stop = math.inf, time.perf_counter() + _TURN
    while (start := time.perf_counter()) < stop or best == math.inf:
        answer = _job()
        best = min(best, time.perf_counter() - start)
    return best, answer() if callable(answer) else answer


def peak_megabytes(contender: Contender, workload: Callable[[], tuple]) -> float:
    """Peak resident memory of one run in a new process, above that with the input loaded.

    It is NaN where the contender or Linux's counters are missing.
    """
    with new_process() as worker:
        try:
            return worker.submit(_peak, contender, workload).result()
        except (ImportError, FileNotFoundError):
            return math.nan


def _peak(contender: Contender, workload: Callable[[], tuple]) -> float:
    def resident(counter: str) -> float:
        return int(Path("/proc/self/status").read_text().split(counter)[1].split()[0]) * 1024 / 1e6

    _prepare(contender, workload, warm_up=False)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS:")
    _job()
    return resident("VmHWM:") - before


def data_file(data: Path | None, name: str) -> Path:
    """The file of a public set, such as "uci/iris"."""
    found = sorted(data.glob(f"{name}.*")) if data else []
    if not found:
        raise MissingDataError(f"{name} was not found; give --data DIR")
    return found[0]


def public_rows(data: Path | None, name: str) -> np.ndarray:
    """The unscaled columns of a public set, without its classes."""
    import pandas as pd

    table = pd.read_csv(data_file(data, name)).drop(columns="class", errors="ignore")
    return np.ascontiguousarray(table.to_numpy(float))


def synthetic_rows(n_rows: int, n_columns: int, n_blobs: int, dtype: str = "float64") -> np.ndarray:
    """Unit Gaussian blobs with centres uniform on [-10, 10]; one blob is data without clusters."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.dtype(dtype))
    if n_blobs > 1:
        X += rng.uniform(-10, 10, (n_blobs, n_columns)).astype(dtype)[
            rng.integers(n_blobs, size=n_rows)
        ]
    return X


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs)) if logs else math.nan


def duration(timing: Timing | float | None) -> str:
    if timing is None:
        return "skipped"
    seconds = timing.seconds if isinstance(timing, Timing) else timing
    for unit, size in ("s", 1), ("ms", 1e-3):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def print_header(*titles: str) -> None:
    print_row(titles)
    print_row(["---"] * len(titles))


def print_row(cells: Sequence[Any]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def machine() -> str:
    """The processor, the BLAS kernel and the versions in use."""
    from joblib import cpu_count
    from threadpoolctl import threadpool_info

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.split(":")[1].strip() for line in lines if "model name" in line), None)
    blas = {pool.get("architecture") or pool["internal_api"] for pool in threadpool_info()}
    wanted = {"densemeans", "numba", "numpy", "scikit-learn", "scikit-learn-intelex", "faiss-cpu"}
    wanted |= {"bkmeans", "superkmeans", "scikit-fuzzy", "dask", "dask-ml", "river", "kmodes"}
    wanted |= {"rabitqlib"}
    versions = {
        f"{d.name} {d.version}" for d in metadata.distributions() if d.name.lower() in wanted
    }
    return (
        f"{cpu or platform.processor()}, {cpu_count()} cores; "
        f"BLAS kernel {', '.join(sorted(blas))}; "
        f"Python {platform.python_version()}; {', '.join(sorted(versions))}"
    )
