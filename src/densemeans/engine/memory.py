"""How much memory this process may still take."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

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
    used = _counters(Path("/proc/self/status"))
    resident = used.get("VmRSS", 0)
    bounds = [(limit or math.inf, resident), (container_limit(), resident), (_available(), 0)]
    with suppress(ImportError):  # Windows has no such limits.
        import resource

        for kind, counter in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
            if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                # Each thread reserves addresses for a stack and a heap that it hardly uses.
                bounds.append((most, used.get(counter, 0) + _RESERVE))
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


def _available() -> float:
    if free := _counters(Path("/proc/meminfo")).get("MemAvailable"):
        return free
    with suppress(AttributeError, ValueError, OSError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    return math.inf


def _counters(path: Path) -> dict[str, int]:
    return {name: int(size) * 1024 for name, size in re.findall(r"(\w+):\s+(\d+) kB", _text(path))}


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
