"""Sharing BLAS's one, process-wide thread count among concurrent callers."""

import contextlib
import ctypes
import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import threadpoolctl

import svcca._core as _core

_PROCESS_WIDE_SETTERS = (
    "MKL_Set_Num_Threads",
    *map(
        "".join, itertools.product(("", "scipy_"), ["openblas_set_num_threads"], ("", "64_", "_64"))
    ),
)


class BlasGate:
    """Lets callers that want the same setting run together, and makes the others wait.

    A change of thread count in mid-call would change the bits of a result.
    """

    def __init__(self) -> None:
        self._shared = contextlib.ExitStack()
        self.reset()

    def reset(self) -> None:
        """Forget every holder: in a forked child, their threads no longer exist."""
        self._changed = threading.Condition()
        self._holders = 0
        self._threaded = False
        self._shared.close()

    @contextlib.contextmanager
    def hold(self, *, threaded: bool) -> Iterator[None]:
        """Keep BLAS at the user's own thread count if `threaded`, else at one thread."""
        with contextlib.ExitStack() as own:
            with self._changed:
                self._changed.wait_for(lambda: not self._holders or threaded == self._threaded)
                self._threaded = threaded
                self._holders += 1
                own.callback(self._leave)
                for library, setter, each_thread in () if threaded else _libraries():
                    if (before := library.num_threads) not in (None, 1):
                        (own if each_thread else self._shared).callback(setter, before)
                        setter(1)
            yield

    def wait_until_idle(self) -> None:
        """Let abandoned work leave LAPACK before the process unloads it."""
        with self._changed:
            self._changed.wait_for(lambda: not self._holders)

    def _leave(self) -> None:
        with self._changed:
            self._holders -= 1
            if not self._holders:
                self._shared.close()
                self._changed.notify_all()


@functools.cache
def _libraries() -> list[tuple[Any, Callable[[int], object], bool]]:
    """Return each BLAS, its setter, and whether each thread has a count of its own.

    threadpoolctl finds them, but its setters will not do: they may affect the calling thread
    alone, and not the core's workers, or do nothing while another thread holds a limit.
    """
    found, for_workers = [], []
    for library in threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers:
        kind = library.internal_api, getattr(library, "threading_layer", "")
        each_thread = kind == ("openblas", "openmp")
        # Such a build asks its own OpenMP run time, which need not be the core's, in each thread.
        names = ["omp_set_num_threads"] if each_thread else _PROCESS_WIDE_SETTERS
        direct = next(filter(None, (getattr(library.dynlib, name, None) for name in names)), None)
        found.append((library, direct or library.set_num_threads, each_thread))
        if each_thread and direct:
            for_workers.append(ctypes.cast(direct, ctypes.c_void_p).value or 0)
    _core.limit_blas_by(for_workers)
    return found
