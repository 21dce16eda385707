"""Make 10,000 mixed calls, failing ones among them, and fail if anything leaks.

    python bench/leaks.py

It needs Linux with glibc 2.33 or later, whose allocator counts the bytes in use.
"""

import ctypes
import gc
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

import svcca
from svcca._base import runtime
from workloads import synthetic_sets

CALLS = 10_000
# Caches and free lists move a little; 400 bytes, or one object, lost by one kind of call is more.
ALLOWED = {"heap bytes": 100e3, "resident bytes": 4e6, "objects": 200, "threads": 0, "files": 0}

Call = tuple[Callable[[], object], type[BaseException] | None]  # and what it must raise


class _HeapCounts(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)  # struct mallinfo2


def usage() -> dict[str, int]:
    time.sleep(0.2)  # a finished OpenMP team takes a moment to exit
    gc.collect()
    sys._clear_type_cache()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallinfo2.restype = _HeapCounts
    counts = libc.mallinfo2().counts
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "heap bytes": counts[4] + counts[7],  # mapped, and in use
        "resident bytes": pages * os.sysconf("SC_PAGESIZE"),
        "objects": sys.getallocatedblocks(),
        "threads": len(list(Path("/proc/self/task").iterdir())),
        "files": len(list(Path("/proc/self/fd").iterdir())),
    }


def interrupt(done: int, total: int) -> None:
    raise KeyboardInterrupt


def mixed_calls(folder: Path) -> list[Call]:
    sets = list(synthetic_sets(4, 300, 24))
    x, y = sets[:2]
    wide = list(synthetic_sets(2, 30, 60))
    spoilt = x.copy()
    spoilt[200, 3] = np.nan
    np.save(folder / "x.npy", x)
    matrix = svcca.similarity_matrix

    # Each call gets new copies, so that a reference kept to an input shows as memory.
    def many(**options: object) -> Callable[[], object]:
        return lambda: matrix([a.copy() for a in sets], **options)

    good = [
        lambda: svcca.svcca(x.copy(), y.copy()).score,
        lambda: svcca.cca(x.copy(), y.astype(np.float16)).transform(x, y),
        lambda: pickle.loads(pickle.dumps(svcca.truncated_svd(x.copy()))).basis,
        lambda: svcca.svcca(wide[0].copy(), wide[1].copy(), rank=5).x_weights,
        lambda: svcca.mean_pool(x.reshape(30, 10, 24).copy(), lengths=[7] * 30),
        lambda: svcca.permutation_test(x.copy(), y.copy(), n_permutations=9),
        lambda: svcca.SVCCA().partial_fit(x.copy(), y.copy()).transform(x),
        lambda: svcca.cca_core.get_cca_similarity(
            x.T.copy(), y.T.copy(), compute_dirns=True, verbose=False
        ),
        lambda: svcca.pwcca.compute_pwcca(x.T.copy(), y.T.copy()),
        lambda: matrix([folder / "x.npy", y.copy()], memory="1GB"),
        lambda: svcca.embed(matrix(sets)),
        many(precision="fast"),
        many(precision="exact", n_threads=3),
        many(measure="cka"),
        many(measure="pwcca"),
        many(checkpoint=folder / "checkpoint"),
    ]
    return [(call, None) for call in good] + [
        (lambda: svcca.svcca(spoilt.copy(), y.copy()), ValueError),
        (lambda: matrix([*sets, spoilt.copy()]), ValueError),
        (lambda: matrix([*sets, np.ones_like(x)]), ValueError),
        (lambda: svcca.cca(x.copy(), y[1:].copy()), ValueError),
        (lambda: svcca.SVCCA().partial_fit(spoilt.copy(), y.copy()), ValueError),
        (lambda: matrix([x.copy(), folder / "missing.npy"]), FileNotFoundError),
        (many(measure="none"), ValueError),
        (many(memory=1000), MemoryError),
        (many(progress=interrupt), KeyboardInterrupt),
    ]


def make(calls: list[Call], count: int) -> None:
    for index in range(count):
        turn, place = divmod(index, len(calls))
        call, error = calls[place]
        expected = (error,) if error else ()
        # Sets this small would stay on the calling thread, so every other turn is sent to workers.
        with mock.patch.object(runtime, "SMALL_WORK", runtime.SMALL_WORK * (turn % 2)):
            try:
                call()
            except expected:
                continue
        if error:
            sys.exit(f"call {place} did not raise {error.__name__}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        calls = mixed_calls(Path(folder))
        make(calls, 20 * len(calls))  # imports, caches and the allocator's arenas
        before = usage()
        make(calls, CALLS)
        after = usage()
    failing = sum(error is not None for _, error in calls)
    print(f"{CALLS:,} calls of {len(calls)} kinds, {failing} of which fail")
    for name in ALLOWED:
        print(f"{name:<15} {before[name]:>12,} {after[name] - before[name]:>+10,}")
    if leaked := [name for name in ALLOWED if after[name] - before[name] > ALLOWED[name]]:
        sys.exit(f"leaked: {', '.join(leaked)}")


if __name__ == "__main__":
    main()
