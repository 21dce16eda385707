"""How many cores and how much memory this process may use."""

import math
import numbers
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# OpenBLAS has a fixed number of buffers, and aborts when more threads than that call it at once.
_MOST_WORKERS = 24 if sys.platform == "win32" else 64

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MEMINFO = Path("/proc/meminfo")


def worker_count(n_threads: int | None = None) -> int:
    """Return the number of workers for a caller's `n_threads`; None and -1 mean all."""
    if n_threads is None or n_threads == -1:
        n_threads = _default_threads()
    elif isinstance(n_threads, bool) or not isinstance(n_threads, numbers.Integral):
        raise TypeError(f"n_threads must be an integer or None, not {n_threads!r}")
    elif n_threads < 1:
        raise ValueError(f"n_threads must be at least 1, not {n_threads}")
    return min(int(n_threads), _MOST_WORKERS)


def available_memory() -> float:
    """Return the bytes that can be allocated without swapping or being killed; inf if unknown."""
    free = [_fields(_MEMINFO).get("MemAvailable:", _physical_memory() / 1024) * 1024]
    for group in _cgroups("memory"):
        stat = _fields(group / "memory.stat")
        # Cached files count as used, but are given up on demand.
        cached = sum(
            stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
        )
        for limit, usage in (("max", "current"), ("limit_in_bytes", "usage_in_bytes")):
            for most in _numbers(group / f"memory.{limit}"):
                free.append(most - sum(_numbers(group / f"memory.{usage}")) + cached)
    return max(min(free), 0)


def require_memory(needed: float, purpose: str) -> None:
    """Raise MemoryError now, rather than be killed later."""
    if needed > 2**26 and needed > (free := available_memory()):
        raise MemoryError(
            f"{purpose} needs about {format_size(needed)} of memory, "
            f"but {format_size(free)} is available"
        )


def format_size(size: float) -> str:
    """Write a number of bytes in decimal units."""
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size / 1e3:.1f} kB"


def _default_threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    affinity = getattr(os, "sched_getaffinity", None)
    cores = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for group in _cgroups("cpu"):
        share = _numbers(group / "cpu.max") or (
            _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        )
        if len(share) == 2:  # an unlimited quota is "max" or -1
            cores.append(math.ceil(share[0] / share[1]))
    return max(min(cores), 1)


def _physical_memory() -> float:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return math.inf


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's control group and its ancestors, any of which may set a limit."""
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(path.lstrip("/"))
            for level in (relative, *relative.parents):
                yield _CGROUP_ROOT / controllers / level


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _read(path).split() if word.isdecimal()]


def _fields(path: Path) -> dict[str, float]:
    rows = (line.split() for line in _read(path).splitlines())
    return {row[0]: float(row[1]) for row in rows if len(row) > 1}
