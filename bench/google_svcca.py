"""Time `cca_core.get_cca_similarity` beside google/svcca's own, and compare their memory.

    python bench/google_svcca.py ORIGINAL
    python bench/google_svcca.py ORIGINAL --pair first.npy second.npy

ORIGINAL is a checkout of https://github.com/google/svcca. The files of --pair are real activations,
(samples, features). Times are the best of several alternating rounds, at default thread counts.

Both sides make the default call. Ours computes the coefficients of wide sets when they are first
read, so it is timed twice: reading only the correlations, and reading every entry.
"""

import argparse
import functools
import importlib.util
import multiprocessing
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svcca import cca_core
from workloads import synthetic_sets

Pair = tuple[NDArray[Any], NDArray[Any]]
Similarity = Callable[..., dict[str, Any]]

SHAPES = [(10, 200), (100, 2000), (768, 2000), (500, 10_000), (64, 256_000)]
SETTLE_SECONDS = 0.3  # idle OpenBLAS workers spin for a while
BURST_SECONDS = 0.1


def load_original(folder: Path) -> Similarity:
    spec = importlib.util.spec_from_file_location("original", folder / "cca_core.py")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    original: Similarity = module.get_cca_similarity
    return original


def synthetic(neurons: int, datapoints: int) -> Pair:
    first, second = synthetic_sets(2, datapoints, neurons)
    return np.ascontiguousarray(first.T, np.float64), np.ascontiguousarray(second.T, np.float64)


def best_of_burst(call: Callable[[], object]) -> float:
    time.sleep(SETTLE_SECONDS)
    times: list[float] = []
    while sum(times) < BURST_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(original: Similarity, pair: Pair, rounds: int, **options: Any) -> None:
    """Print a row for each way of using the result, against the original's one default call."""
    theirs = functools.partial(original, *pair, verbose=False, **options)
    ours = functools.partial(cca_core.get_cca_similarity, *pair, verbose=False, **options)
    uses = {
        "correlations only": lambda: [*map(ours().get, ("cca_coef1", "mean", "sum"))],
        "everything read": lambda: dict(ours()),
    }
    difference = np.abs(theirs()["cca_coef1"] - ours()["cca_coef1"]).max()
    calls = [theirs, *uses.values()]
    times = [[best_of_burst(call) for call in calls] for _ in range(rounds)]
    their_time, *our_times = np.min(times, axis=0)
    for use, our_time in zip(uses, our_times, strict=True):
        print(
            f"| {pair[0].shape[0]} × {pair[0].shape[1]:,} | {use} | {1e3 * their_time:.4g} ms "
            f"| {1e3 * our_time:.4g} ms | {their_time / our_time:.1f} | {difference:.0e} |",
            flush=True,
        )


def peak_growth(folder: Path | None, shape: tuple[int, int]) -> float:
    """Return the megabytes by which one call raises the peak memory of a fresh process."""
    import resource

    function = load_original(folder) if folder else cca_core.get_cca_similarity
    pair = np.random.default_rng(0).random((2, *shape))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    dict(function(*pair, verbose=False))
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return growth * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("original", type=Path)
    parser.add_argument("--pair", type=Path, nargs=2, help="time these instead of synthetic sets")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    original = load_original(args.original)

    if not args.pair and sys.platform != "win32":  # first, since a child inherits this one's peak
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            theirs, ours = (pool.apply(peak_growth, (f, SHAPES[-1])) for f in (args.original, None))
        size = 16e-6 * np.prod(SHAPES[-1])
        print(f"Peak memory beyond {size:.0f} MB of input: {theirs:.0f} MB, now {ours:.0f} MB\n")

    print("| Neurons × datapoints | Use | google/svcca | svcca | Ratio | Largest difference |")
    print("|---|---|---|---|---|---|")
    if args.pair:
        pair = np.load(args.pair[0]).T, np.load(args.pair[1]).T
        compare(original, pair, args.rounds, epsilon=1e-10)
        return
    for shape in SHAPES:
        compare(original, synthetic(*shape), args.rounds)


if __name__ == "__main__":
    main()
