"""How much memory this process may still take."""

import math
import re
import sys
from pathlib import Path

import psutil

from densemeans.errors import InputError

_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
# Measured: blocks on their way through, the compiler and the report take up to this together.
_RESERVE = 300 * 2**20
# Under a tight limit this share still counts as free, so that small tables stay in memory.
_LEAST_SHARE = 1 / 16


def parse_size(text: str) -> int:
    """The bytes in a size as people type it.

    >>> parse_size("1.5 GB") == parse_size("1536m") == 3 * 2**29
    True
    """
    found = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+) *([kmgt])(?:i?b)?", text.strip().lower())
    if not found or not float(found[1]):
        raise InputError(f"{text!r} is not a size; give a number and a unit, as in 800MB or 4GB")
    return math.ceil(float(found[1]) * _UNITS[found[2]])


def spare_memory(limit: int | None = None) -> float:
    """The bytes left for data under ``limit``, the container's limit and the machine's."""
    process = psutil.Process()
    used, free = process.memory_info(), psutil.virtual_memory().available
    bounds = [(limit or math.inf, used.rss), (container_limit(), used.rss), (free, 0)]
    if sys.platform == "linux":  # Where `ulimit` is enforced.
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (most := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                # Each thread reserves addresses for a stack and a heap that it hardly uses.
                bounds.append((most, taken + _RESERVE))
    return min(max(most - taken - _RESERVE, most * _LEAST_SHARE) for most, taken in bounds)


def container_limit(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> float:
    """The lowest memory limit of the process's control group and of those above it."""
    limits = [math.inf]
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        names = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
        inner = Path(group.lstrip("/"))
        for folder in (inner, *inner.parents):
            texts = (_text(root / controllers / folder / name).strip() for name in names)
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
