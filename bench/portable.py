"""Time the portable kernels, which Arm gets, beside tuned NumPy on the paper's workload.

    python bench/portable.py
    python bench/portable.py --blas Nehalem

On x86-64, each row holds OpenBLAS to the kernels of one processor. Nehalem has the same 16-byte
vectors as the portable kernels. Haswell has AVX2, so it stands for a BLAS that knows its processor
far better than they do, as Accelerate does on a Mac. Elsewhere, BLAS is left as it is.

Both sides run on a few of the sets, and their times are scaled up to all of them.
"""

import argparse
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_info

import meters
from svcca import _core
from workloads import WORKLOADS, synthetic_sets

PAPER = WORKLOADS["paper"]
ON_X86 = platform.machine().lower() in ("x86_64", "amd64")


def blas_in_use() -> str:
    libraries = [each for each in threadpool_info() if each["user_api"] == "blas"]
    names = {each.get("architecture", each["internal_api"]) for each in libraries}
    return ", ".join(sorted(names)) or "the system's"


def measure(sample: int, rounds: int) -> str:
    """Return one row of the table, from the best of some alternating rounds."""
    _core.use_kernels("portable")
    sets = list(synthetic_sets(sample, PAPER.samples, PAPER.features))
    # Only the first `sample` sets are read. The rest say how far to scale up.
    all_sets = sets + sets[:1] * (PAPER.count - sample)
    tuned_runs = []
    our_runs = []
    for _ in range(rounds):
        tuned_runs.append(meters.run_tuned(all_sets, None, sample))
        our_runs.append(meters.scaled_up(meters.run_library(sets), sample, PAPER.count))
    tuned = min(tuned_runs, key=lambda run: run.seconds)
    ours = min(our_runs, key=lambda run: run.seconds)
    difference = max(abs(ours.scores[pair] - score) for pair, score in tuned.scores.items())
    return (
        f"| {blas_in_use()} | {tuned.seconds:.0f} s | {ours.seconds:.0f} s "
        f"| {tuned.seconds / ours.seconds:.2f} | {difference:.0e} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--blas", nargs="+", help="values of OPENBLAS_CORETYPE")
    parser.add_argument("--sets", type=int, default=12, help="how many of the sets to run")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    processors = args.blas or (["Nehalem", "Haswell"] if ON_X86 else [None])

    print("| BLAS | Tuned NumPy | Portable kernels | Ratio | Largest difference |")
    print("|---|---|---|---|---|")
    for processor in processors:
        # OpenBLAS reads this as it loads, so each row needs a new process.
        if processor:
            os.environ["OPENBLAS_CORETYPE"] = processor
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(measure, args.sets, args.rounds).result(), flush=True)


if __name__ == "__main__":
    main()
