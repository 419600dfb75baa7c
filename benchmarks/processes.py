"""Timing a command as a whole process."""

import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True, order=True)
class Ended:
    """A process's time, its peak resident memory (NaN off Linux) and its standard output."""

    seconds: float
    megabytes: float
    printed: bytes


def run_process(command: list[str], cap: int | None = None) -> Ended:
    """Run a command, with at most ``cap`` bytes of private memory, as under ``ulimit -d``.

    A child's peak starts from its parent's, so call this from a small process.
    """
    limit, megabytes = cap and partial(_limit_memory, cap), math.nan
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=limit) as process:
        printed = process.stdout.read()
        if sys.platform == "linux":
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            megabytes = usage.ru_maxrss / 1024
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Ended(time.perf_counter() - start, megabytes, printed)


def _limit_memory(cap: int) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
