"""SVCCA at a fixed rank: a few directions against SciPy's PROPACK, and sets with huge directions.

python bench/few_directions.py [--table few|huge]
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import svcca
from workloads import Workload

Array = NDArray[Any]

FEW = [
    Workload(count, samples, features, rank)
    for count, samples, features in [(6, 2000, 4096), (13, 2000, 768), (3, 6000, 2048)]
    for rank in (20, 64)
]
HUGE = Workload(13, 2000, 768, rank=500)

# Forked workers find the sets here, so that the baseline pays for no copy of them.
_inherited: list[Array] = []


def mean_correlations(bases: Sequence[Array]) -> Array:
    scores = np.eye(len(bases))
    for i, j in itertools.combinations(range(len(bases)), 2):
        scores[i, j] = scores[j, i] = scipy.linalg.svdvals(bases[i].T @ bases[j]).mean()
    return scores


def float64_basis(x: Array, rank: int) -> Array:
    centred = x - x.mean(axis=0, dtype=np.float64)
    if 10 * rank > min(x.shape):
        basis: Array = np.linalg.svd(centred, full_matrices=False)[0][:, :rank]
    else:
        # Run to full precision, this gives the same basis in a tenth of the time.
        basis = scipy.sparse.linalg.svds(centred, rank, tol=0, random_state=0)[0]
    return basis


def largest_error(sets: Sequence[Array], rank: int) -> float:
    truth = mean_correlations([float64_basis(x, rank) for x in sets])
    return float(np.abs(np.asarray(svcca.similarity_matrix(sets, rank=rank)) - truth).max())


def propack_basis(index: int, rank: int) -> Array:
    x = _inherited[index]
    # SciPy's own limit of 10 × rank steps is too few for some sets.
    steps = max(10 * rank, 400)
    basis: Array = scipy.sparse.linalg.svds(
        x - x.mean(axis=0),
        rank,
        solver="propack",
        maxiter=steps,
        return_singular_vectors="u",
        random_state=0,
    )[0]
    return basis


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def propack_seconds(sets: Sequence[Array], rank: int, cores: int, repeats: int) -> float:
    """Time the best of one thread, a thread for each core, and a process for each core."""
    _inherited[:] = sets
    basis = functools.partial(propack_basis, rank=rank)
    indices = range(len(sets))

    def best(bases: Callable[[], list[Array]]) -> float:
        return min(seconds(lambda: mean_correlations(bases())) for _ in range(repeats))

    times = []
    for threads in {1, cores}:
        with threadpool_limits(threads):
            times.append(best(lambda: [basis(i) for i in indices]))
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(cores) as pool:
        times.append(best(lambda: pool.map(basis, indices, chunksize=1)))
    return min(times)


def our_seconds(sets: Sequence[Array], rank: int, cores: int) -> float:
    return seconds(lambda: svcca.similarity_matrix(sets, rank=rank, n_threads=cores))


def shape_of(workload: Workload) -> str:
    return f"{workload.count} × {workload.samples} × {workload.features}"


def few_directions(options: argparse.Namespace) -> None:
    print("| Sets × samples × features | Rank | PROPACK | svcca | Ratio | Largest error |")
    print("|---|---|---|---|---|---|")
    for row, workload in enumerate(FEW):
        if options.rows and row not in options.rows:
            continue
        assert workload.rank is not None
        sets, rank = list(workload.sets()), workload.rank
        ours = min(our_seconds(sets, rank, options.cores) for _ in range(options.repeats))
        theirs = propack_seconds(sets, rank, options.cores, options.repeats)
        print(
            f"| {shape_of(workload)} | {rank} | {theirs:.2f} s | {ours:.2f} s "
            f"| {theirs / ours:.1f}× | {largest_error(sets, rank):.0e} |",
            flush=True,
        )


def with_huge_features(x: Array, factors: Sequence[float]) -> Array:
    x = x.copy()
    x[:, : len(factors)] *= np.array(factors, np.float32)
    return x


def with_huge_direction(x: Array, factor: float) -> Array:
    direction = np.random.default_rng(0).standard_normal(x.shape[1], np.float32)
    direction /= np.linalg.norm(direction)
    stretched: Array = x + (factor - 1) * np.outer(x @ direction, direction)
    return stretched


def with_huge_rows(x: Array, factor: float) -> Array:
    x = x.copy()
    x[::500] *= factor
    return x


STRETCHES: dict[str, Callable[[Array], Array]] = {
    "One feature × 100": lambda x: with_huge_features(x, [100]),
    "One feature × 1,000": lambda x: with_huge_features(x, [1000]),
    "One feature × 10,000": lambda x: with_huge_features(x, [10_000]),
    "Five features × 100 to 10,000": lambda x: with_huge_features(x, [1e2, 3e2, 1e3, 3e3, 1e4]),
    "An oblique direction × 1,000": lambda x: with_huge_direction(x, 1000),
    "Four rows × 1,000": lambda x: with_huge_rows(x, 1000),
}


def huge_directions(options: argparse.Namespace) -> None:
    assert HUGE.rank is not None
    plain, rank = list(HUGE.sets()), HUGE.rank
    print(f"| {shape_of(HUGE)} at rank {rank}, with | Without | With | Ratio | Largest error |")
    print("|---|---|---|---|---|")
    for row, (name, stretch) in enumerate(STRETCHES.items()):
        if options.rows and row not in options.rows:
            continue
        sets = [stretch(x) for x in plain]
        # In turns, so that a change in the machine's speed falls on both.
        turns = [
            [our_seconds(each, rank, options.cores) for each in (plain, sets)]
            for _ in range(options.repeats)
        ]
        without, with_it = np.min(turns, axis=0)
        print(
            f"| {name} | {without:.2f} s | {with_it:.2f} s "
            f"| {with_it / without:.2f} | {largest_error(sets, rank):.0e} |",
            flush=True,
        )


TABLES = {"few": few_directions, "huge": huge_directions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, help="only this table")
    parser.add_argument("--rows", type=int, nargs="+", help="only these rows, counted from 0")
    parser.add_argument("--cores", type=int, default=os.cpu_count() or 1)
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts")
    options = parser.parse_args()
    for name, table in TABLES.items():
        if options.table in (None, name):
            table(options)
            print()


if __name__ == "__main__":
    main()
