"""The cores, memory and scratch space that this process may use."""

import ctypes
import functools
import math
import numbers
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

# OpenBLAS has a fixed number of buffers, and aborts when more threads than that call it at once.
_MOST_WORKERS = 24 if sys.platform == "win32" else 64

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MEMINFO = Path("/proc/meminfo")
_MOUNTS = Path("/proc/self/mounts")
_SIZE = re.compile(r"\s*([0-9]*\.?[0-9]+(?:e[0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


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
    return f"{size / 1e3:.1f} kB" if size >= 1e3 else f"{size:.0f} bytes"


def parse_size(size: float | str) -> float:
    """Return the bytes in a number of them, or in a text such as "4GB" or "500 MiB"."""
    if isinstance(size, bool) or not isinstance(size, str | numbers.Real):
        raise TypeError(f"memory must be a size such as '4GB' or a number of bytes, not {size!r}")
    if not isinstance(size, str):
        count = float(size)
    elif found := _SIZE.fullmatch(size):
        number, prefix, binary = found.groups(" ")
        count = float(number) * float(1024 if binary.strip() else 1000) ** " kmgt".index(
            prefix.lower()
        )
    else:
        count = math.nan
    if not count > 0:
        raise ValueError(f"memory must be a positive size such as '4GB' or '500MiB', not {size!r}")
    return float(count)


def return_freed_memory() -> None:
    """Have glibc give back the freed memory that it would otherwise keep resident."""
    if trim := _malloc_trim():
        trim(0)


def scratch_folder() -> str:
    """Return the folder for large temporary files: by default, one that is not itself memory."""
    usual = tempfile.gettempdir()
    in_memory = f" {usual} tmpfs " in _read(_MOUNTS)
    if in_memory and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return usual


@functools.cache
def _malloc_trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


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
