"""How many threads a call uses."""

import contextlib
import functools
import math
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator

import svcca._core as _core
from svcca._base.machine import cgroup_numbers, cgroups, most_threads
from svcca._base.options import check_count

# OpenBLAS has a fixed number of buffers, and aborts when more threads than that call it at once.
_MOST_WORKERS = 24 if sys.platform == "win32" else 64


def worker_count(n_threads: int | None = None) -> int:
    """Return the number of workers for a caller's `n_threads`; None and -1 mean all."""
    if n_threads is not None and n_threads != -1:
        return min(check_count(n_threads, "n_threads"), _MOST_WORKERS, most_threads())
    asked = (_ASKED_AT_IMPORT if _set_by_dask() else _asked()) or _usable_cores()
    return min(asked, _MOST_WORKERS, most_threads())


def _asked() -> int:
    text = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(text) if text.isdecimal() else 0


def _set_by_dask() -> bool:
    """Tell whether a local cluster has left its workers' settings in this, the client's process."""
    if "distributed" not in sys.modules or multiprocessing.parent_process():
        return False
    settings = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    return "OMP_NUM_THREADS" in settings and all(
        os.environ.get(name) == str(value) for name, value in settings.items()
    )


def _usable_cores() -> int:
    with _unbound() as most:
        allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0
        return min(most, _cores_within_quotas(allowed, int(time.monotonic())))


@functools.lru_cache(maxsize=1)
def _cores_within_quotas(allowed: int, second: int) -> int:
    """Count the cores, anew if either argument changes: it takes as long as a small comparison."""
    from joblib import cpu_count

    # joblib reads a container's own quota, but not that of a group inside it, such as systemd's.
    quotas = (cgroup_numbers(group / "cpu.max") for group in cgroups("cpu"))
    shares = [math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2]
    return min([int(cpu_count()), *shares])


@contextlib.contextmanager
def _unbound() -> Iterator[int]:
    """Lift, for a moment, the one place to which OpenMP may have bound this thread.

    Yields the cores that OpenMP found before it did so, over which it spreads the core's workers.
    """
    if sys.platform != "linux" or _core.processors() <= len(bound := os.sched_getaffinity(0)):
        yield _MOST_WORKERS
        return
    os.sched_setaffinity(0, range(os.sysconf("SC_NPROCESSORS_CONF")))
    try:
        yield _core.processors()
    finally:
        os.sched_setaffinity(0, bound)


_ASKED_AT_IMPORT = 0 if _set_by_dask() else _asked()
