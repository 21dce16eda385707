"""The four measures of distances beside NumPy and outside packages.

Each NumPy version prepares a set once and scores all pairs in one product. It runs in float64, as
the other cached baselines do, and in float32, on as many BLAS threads as the library has threads.
dcor and rsatoolbox are timed too, if they can be imported. With --cpu, everything runs on one
thread and is timed by the processor's clock, which a busy machine disturbs less.
"""

import argparse
import importlib.util
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import svcca
from svcca._base.cores import worker_count
from workloads import WORKLOADS

Array = NDArray[Any]
SAMPLE = 6  # sets that a baseline prepares; its time is scaled up from those


def _gram(x: Array) -> Array:
    """Return the lower triangle of x xᵀ. NumPy's own product would also mirror it."""
    gram: Array = scipy.linalg.get_blas_funcs("syrk", [x])(1, x.T, trans=1).T
    return gram


def _squared_distances(x: Array) -> Array:
    x = x - x.mean(axis=0)
    d: Array = x @ x.T
    halves = d.diagonal() / 2
    d -= halves
    d -= halves[:, None]
    return np.abs(d, out=d)  # half of them, which neither measure can tell


def _unit_triangle(k: Array, lower: Array) -> Array:
    shares = k.mean(axis=0)
    shares -= shares.mean() / 2
    k -= shares
    k -= shares[:, None]
    vector: Array = np.concatenate([k[lower], k.diagonal() / math.sqrt(2)])
    vector /= np.linalg.norm(vector)
    return vector


def _rbf(x: Array, lower: Array) -> Array:
    d = _squared_distances(x)
    pairs = d[lower]
    pairs.partition(middle := len(pairs) // 2)
    d *= -1 / (pairs[middle] + pairs[: middle + len(pairs) % 2].max())
    return _unit_triangle(np.exp(d, out=d), lower)


def _distances(x: Array, lower: Array) -> Array:
    d = _squared_distances(x)
    return _unit_triangle(np.sqrt(d, out=d), lower)


def _ranks(x: Array, lower: Array) -> Array:
    """Without the mean ranks of ties, which scipy.stats.rankdata would spend longer on."""
    x = x - x.mean(axis=0)
    x -= x.mean(axis=1, keepdims=True)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    values = _gram(x)[lower]
    count = len(values)
    end = (count - 1) / 2 / math.sqrt(count * (count**2 - 1) / 12)
    values[values.argsort()] = np.linspace(-end, end, count, dtype=x.dtype)
    return values


def _neighbours(x: Array, _: Array) -> Array:
    x = x - x.mean(axis=0)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    cosines = x @ x.T
    np.fill_diagonal(cosines, -2)
    cells: Array = np.argpartition(cosines, -10)[:, -10:] + len(x) * np.arange(len(x))[:, None]
    return cells.ravel()


def _overlaps(cells: Array) -> Array:
    _, columns = np.unique(cells, return_inverse=True)
    starts = np.arange(0, cells.size + 1, cells.shape[1])
    marks = scipy.sparse.csr_array((np.ones(cells.size), columns.ravel(), starts))
    return np.asarray((marks @ marks.T).toarray() / cells.shape[1])


NUMPY: dict[str, tuple[Callable[[Array, Array], Array], Callable[[Array], Array]]] = {
    "cka_rbf": (_rbf, _gram),
    "distance_correlation": (_distances, lambda rows: np.sqrt(_gram(rows))),
    "rsa": (_ranks, _gram),
    "knn": (_neighbours, _overlaps),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(NUMPY))
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--sets", type=int, default=WORKLOADS["base"].count)
    args = parser.parse_args()
    clock, threads = (time.process_time, 1) if args.cpu else (time.perf_counter, worker_count())

    def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
        time.sleep(0.3)  # idle OpenBLAS workers spin for a while
        start = clock()
        result = call(*arguments, **options)
        return clock() - start, result

    def numpy(measure: str, sets: Sequence[Array], dtype: type) -> tuple[float, float]:
        (prepare, score), lower = NUMPY[measure], np.tri(len(sets[0]), k=-1, dtype=bool)
        each, kept = timed(lambda: [prepare(np.asarray(x, dtype), lower) for x in sets[:SAMPLE]])
        pairs, scores = timed(score, np.resize(kept, (len(sets), len(kept[0]))))
        return each * len(sets) / SAMPLE + pairs, float(scores[1, 0])

    sets = [x for x, _ in zip(WORKLOADS["base"].sets(), range(args.sets), strict=False)]
    print(f"{len(sets)} sets of {sets[0].shape}, {threads} thread(s)")
    print("| Measure | Contender | Seconds | Times svcca's | Its first score, less svcca's exact |")
    print("|---|---|---|---|---|")
    with threadpool_limits(threads):
        for measure in args.measures:
            rows = {}
            for precision in ("fast", "exact"):
                options = {"measure": measure, "precision": precision, "n_threads": threads}
                seconds, m = timed(svcca.similarity_matrix, sets, progress=False, **options)
                rows[f"svcca, {precision}"] = seconds, m[0, 1]
            rows["NumPy, float64"] = numpy(measure, sets, np.float64)
            rows["NumPy, float32"] = numpy(measure, sets, np.float32)
            rows |= outside(measure, sets, timed)
            for name, (seconds, score) in rows.items():
                ratio, gap = seconds / rows["svcca, fast"][0], score - rows["svcca, exact"][1]
                print(
                    f"| {measure} | {name} | {seconds:.2f} | {ratio:.1f} | {gap:.0e} |", flush=True
                )


def outside(
    measure: str, sets: Sequence[Array], timed: Callable[..., tuple[float, Any]]
) -> dict[str, tuple[float, float]]:
    """Time one pair by a package's own steps, and scale up as if each set were prepared once."""
    two = [x - x.mean(axis=0, dtype=np.float64) for x in sets[:2]]
    if measure == "distance_correlation" and importlib.util.find_spec("dcor"):
        import dcor

        def centred(x: Array) -> Any:
            matrix = dcor.double_centered(dcor.distances.pairwise_distances(x))
            return matrix / math.sqrt(dcor.mean_product(matrix, matrix))

        # It holds samples × samples × features numbers at once, so it gets a tenth of the samples.
        few = [x[: len(x) // 10] for x in two]
        both, kept = timed(lambda: [centred(x) for x in few])
        pair, score = timed(lambda: math.sqrt(dcor.mean_product(*kept)))
        score += svcca.similarity(*two, measure=measure) - svcca.similarity(*few, measure=measure)
        return {"dcor": (100 * (both * len(sets) / 2 + pair * math.comb(len(sets), 2)), score)}
    if measure == "rsa" and importlib.util.find_spec("rsatoolbox"):
        from rsatoolbox import data, rdm

        both, kept = timed(lambda: [rdm.calc_rdm(data.Dataset(x), "correlation") for x in two])
        # One call would rank each set twice, as a row and as a column, for all of its pairs.
        ranking, score = timed(rdm.compare, *kept, "spearman")
        return {"rsatoolbox": ((both / 2 + ranking) * len(sets), float(score[0, 0]))}
    return {}


if __name__ == "__main__":
    main()
