"""The memory and scratch space that this process may use."""

import ctypes
import functools
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from svcca._base.sizes import format_size

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_MEMINFO = Path("/proc/meminfo")
_MOUNTS = Path("/proc/self/mounts")


def available_memory() -> float:
    """Return the bytes that can be allocated without swapping or being killed; inf if unknown."""
    free = [_fields(_MEMINFO).get("MemAvailable:", _physical_memory() / 1024) * 1024]
    for group in cgroups("memory"):
        stat = _fields(group / "memory.stat")
        # Cached files count as used, but are given up on demand.
        cached = sum(
            stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
        )
        for limit, usage in (("max", "current"), ("limit_in_bytes", "usage_in_bytes")):
            for most in cgroup_numbers(group / f"memory.{limit}"):
                free.append(most - sum(cgroup_numbers(group / f"memory.{usage}")) + cached)
    return max(min(free), 0)


def require_memory(needed: float, purpose: str) -> None:
    """Raise MemoryError now, rather than be killed later."""
    if needed > 2**26 and needed > (free := available_memory()):
        raise MemoryError(
            f"{purpose} needs about {format_size(needed)} of memory, "
            f"but {format_size(free)} is available"
        )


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


def _physical_memory() -> float:
    """Return the bytes that are free on Windows, and elsewhere all that there are."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX: its own size and the load, then the total and the free physical memory.
        status = (ctypes.c_uint64 * 8)(64)
        return status[2] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else math.inf
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return math.inf


def cgroups(controller: str) -> Iterator[Path]:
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


def cgroup_numbers(path: Path) -> list[int]:
    """Return the numbers in a control group's file: none if it is missing or says "max"."""
    return [int(word) for word in _read(path).split() if word.isdecimal()]


def _fields(path: Path) -> dict[str, float]:
    rows = (line.split() for line in _read(path).splitlines())
    return {row[0]: float(row[1]) for row in rows if len(row) > 1}
