"""Stream two large sets through `SVCCA.partial_fit`, and watch its time, memory and error.

    python bench/streaming.py
    python bench/streaming.py --samples 200000 --batch 32

The batches cycle through a pool of samples, so the whole stream has the pool's own score, which
NumPy's SVD gives. Both sets are float64, offset by 1e6, and the last batch is one row. The baseline
is a NumPy update of means and co-moments, timed on every tenth batch. Runs on Linux and macOS.
"""

import argparse
import itertools
import resource
import sys
import time

import numpy as np
from numpy.typing import NDArray

import svcca
from workloads import synthetic_sets

Floats = NDArray[np.float64]

OFFSET = 1e6
POOL = 10_000
BASELINE_EVERY = 10


def true_score(x: Floats, y: Floats) -> float:
    bases = []
    for z in (x - OFFSET, y - OFFSET):
        u, s, _ = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)
        bases.append(u[:, : np.searchsorted(np.cumsum(s**2) / np.sum(s**2), 0.99) + 1])
    return float(np.linalg.svd(bases[0].T @ bases[1], compute_uv=False).mean())


class NumpyMoments:
    """What a careful user would write by hand. It checks nothing."""

    def __init__(self, width: int) -> None:
        self.count, self.mean, self.products = 0, np.zeros(width), np.zeros((width, width))

    def update(self, x: Floats, y: Floats) -> None:
        z = np.hstack([x, y])
        mean = z.mean(axis=0)
        z -= mean
        delta, share = mean - self.mean, len(z) / (self.count + len(z))
        self.products += z.T @ z
        self.products += np.outer(delta, delta * (self.count * share))
        self.mean += delta * share
        self.count += len(z)


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=10_000_000, help=f"a multiple of {POOL}")
    parser.add_argument("--features", type=int, default=256, help="of each set")
    parser.add_argument("--batch", type=int, default=5000, help=f"at most {POOL}")
    options = parser.parse_args()
    if options.samples < POOL or options.samples % POOL or not 0 < options.batch <= POOL:
        parser.error(f"--samples must be a multiple of {POOL}, and --batch from 1 to {POOL}")

    x, y = (z.astype(np.float64) + OFFSET for z in synthetic_sets(2, POOL, options.features))
    cuts = itertools.chain(range(0, options.samples - 1, options.batch), [options.samples - 1])
    model, baseline = svcca.SVCCA(), NumpyMoments(2 * options.features)
    before = peak_megabytes()
    ours = theirs = 0.0
    for number, (first, last) in enumerate(
        itertools.pairwise(itertools.chain(cuts, [options.samples]))
    ):
        rows = np.arange(first, last) % POOL
        batch = x[rows], y[rows]
        start = time.process_time()
        model.partial_fit(*batch)
        ours += (middle := time.process_time()) - start
        if number % BASELINE_EVERY == 0:
            baseline.update(*batch)
            theirs += time.process_time() - middle
    start = time.process_time()
    result = model.alignment_
    solving, peak = time.process_time() - start, peak_megabytes()

    theirs *= options.samples / baseline.count
    print(f"{result}, in batches of {options.batch}")
    print(f"peak resident memory  {peak:.0f} MB ({before:.0f} MB before the first batch)")
    print(f"processor time        {ours:.1f} s for the batches, {solving:.2f} s to solve")
    print(f"NumPy's over ours     {theirs / ours:.2f}")
    print(f"error of the score    {abs(result.score - true_score(x, y)):.1e}")


if __name__ == "__main__":
    main()
