"""Timing the baselines and the library, and measuring their memory."""

import contextlib
import ctypes
import itertools
import math
import mmap
import multiprocessing
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import svcca
from baselines import TUNED, Array, Baseline
from svcca import _core
from svcca._base.cores import worker_count
from workloads import synthetic_sets

CORES = worker_count()


@dataclass
class Run:
    """One contender on one workload."""

    seconds: float
    memory: float  # bytes beyond the inputs, at the peak
    scores: dict[tuple[int, int], float]  # of the pairs that it ran
    sampled: bool = False
    stored: float = math.nan  # bytes of prepared sets
    stages: dict[str, float] = field(default_factory=dict)  # in seconds of the whole run


def settle() -> None:
    time.sleep(0.3)  # idle OpenBLAS workers spin for a while


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


@contextlib.contextmanager
def peak_memory() -> Iterator[Callable[[], float]]:
    """Yield a function that gives how far resident memory has risen; NaN except on Linux."""
    if sys.platform != "linux":
        yield lambda: math.nan
        return

    def peak() -> float:
        return 1024.0 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would hide this run's
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    yield lambda: peak() - before


def _pairs(count: int) -> list[tuple[int, int]]:
    return list(itertools.combinations(range(count), 2))


def run_serial(baseline: Baseline, sets: Sequence[Array], rank: int | None, sample: int) -> Run:
    """Run on the first `sample` sets and scale up, taking each phase at its better thread count."""
    pairs = _pairs(sample)
    a_set, a_pair, memory = [], [], 0.0
    for threads in sorted({1, CORES}):
        settle()
        with threadpool_limits(threads), peak_memory() as risen:
            seconds, kept = timed(lambda: [baseline.prepare(x, rank) for x in sets[:sample]])
            a_set.append(seconds / sample)
            seconds, scores = timed(lambda p: [baseline.score(p[i], p[j]) for i, j in pairs], kept)
            a_pair.append(seconds / len(pairs))
            parts = kept[0] if isinstance(kept[0], tuple) else [kept[0]]
            size = 0 if kept[0] is sets[0] else sum(part.nbytes for part in parts)
            memory = risen() + size * (len(sets) - sample)
            del kept, parts
    seconds = min(a_set) * len(sets) + min(a_pair) * math.comb(len(sets), 2)
    return Run(seconds, memory, dict(zip(pairs, scores, strict=True)), sample < len(sets))


# Inherited by forked workers, so that neither the sets nor their bases are ever pickled.
_shared: dict[str, Any] = {}


def _basis(i: int, k: int) -> Array:
    samples = len(_shared["sets"][0])
    return np.frombuffer(_shared["bases"][i], np.float32, samples * k).reshape(samples, k)


def _prepare_shared(i: int) -> tuple[int, float]:
    with peak_memory() as risen:
        basis = TUNED.prepare(_shared["sets"][i], _shared["rank"])
    _basis(i, basis.shape[1])[:] = basis
    return basis.shape[1], risen()


def _score_shared(i: int, ki: int, j: int, kj: int) -> float:
    return TUNED.score(_basis(i, ki), _basis(j, kj))


def run_tuned(sets: Sequence[Array], rank: int | None, sample: int) -> Run:
    """Run the tuned baseline in one process a core, on the first `sample` sets, and scale up."""
    pairs = _pairs(sample)
    bases = [mmap.mmap(-1, 4 * len(x) * min(x.shape)) for x in sets[:sample]]
    _shared.update(sets=sets, rank=rank, bases=bases)
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(CORES) as pool:
        settle()
        set_seconds, prepared = timed(pool.map, _prepare_shared, range(sample), 1)
        ranks, peaks = zip(*prepared, strict=True)
        jobs = [(i, ranks[i], j, ranks[j]) for i, j in pairs]
        chunk = max(1, len(jobs) // (32 * CORES))
        pair_seconds, scores = timed(pool.starmap, _score_shared, jobs, chunk)
    _shared.clear()
    seconds = set_seconds * len(sets) / sample + pair_seconds * math.comb(len(sets), 2) / len(pairs)
    memory = 4 * len(sets[0]) * float(np.mean(ranks)) * len(sets) + CORES * max(peaks)
    return Run(seconds, memory, dict(zip(pairs, scores, strict=True)), sample < len(sets))


def _prepare_and_drop(i: int) -> None:
    _shared["baseline"].prepare(_shared["sets"][i], None)


def _score_prepared(i: int, j: int) -> float:
    score: float = _shared["baseline"].score(_shared["prepared"][i], _shared["prepared"][j])
    return score


def run_forked(baseline: Baseline, sets: Sequence[Array], sample: int) -> Run:
    """Run any baseline in one process a core, on the first `sample` sets, and scale up.

    The workers inherit the prepared sets, so sharing those costs the baseline nothing.
    """
    pairs = _pairs(sample)
    prepared = [baseline.prepare(x, None) for x in sets[:sample]]
    _shared.update(baseline=baseline, sets=sets, prepared=prepared)
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(CORES) as pool:
        settle()
        set_seconds, _ = timed(pool.map, _prepare_and_drop, range(sample), 1)
        pair_seconds, scores = timed(pool.starmap, _score_prepared, pairs, 1)
    _shared.clear()
    seconds = set_seconds * len(sets) / sample + pair_seconds * math.comb(len(sets), 2) / len(pairs)
    return Run(seconds, math.nan, dict(zip(pairs, scores, strict=True)), sample < len(sets))


def run_library(sets: Sequence[Array], **options: Any) -> Run:
    """Run `similarity_matrix` in full, listening to the core for its stages and its storage."""
    prepare, score = _core.prepare_sets, _core.score_pairs
    stages: Counter[str] = Counter()
    stored = []

    def prepare_sets(*arguments: Any) -> Any:
        seconds, operands = timed(prepare, *arguments)
        stages.update({"bases": seconds})
        stored.extend(operand.nbytes for operand in operands)
        return operands

    def score_pairs(*arguments: Any) -> Any:
        scores, seconds, effective_ranks = score(*arguments)
        stages.update({name: s / options.get("n_threads", CORES) for name, s in seconds.items()})
        return scores, seconds, effective_ranks

    settle()
    spies = mock.patch.multiple(_core, prepare_sets=prepare_sets, score_pairs=score_pairs)
    with spies, peak_memory() as risen:
        seconds, m = timed(lambda: svcca.similarity_matrix(sets, progress=False, **options))
    ranks = m.ranks.astype(float)
    products = m.n_samples * (ranks.sum() ** 2 - (ranks**2).sum()) / 2
    stages.update({"multiplications": products})
    scores = {pair: float(m.values[pair]) for pair in _pairs(len(sets))}
    return Run(seconds, risen(), scores, stored=sum(stored), stages=dict(stages))


def scaled_up(run: Run, sample: int, count: int) -> Run:
    """Estimate the library's run on `count` sets from its run on the first `sample`."""
    bases, stored = run.stages["bases"], run.stored * count / sample
    pairs = (run.seconds - bases) * math.comb(count, 2) / math.comb(sample, 2)
    memory = run.memory - run.stored + stored
    return Run(bases * count / sample + pairs, memory, run.scores, True, stored)


def peak_product_rate() -> float:
    """Return the multiplications a second of one core's product kernel, on operands in cache."""
    samples, rank, repeats = 1280, 96, 50
    recipe, job = _core.Recipe("svcca", 1, rank, True, False), _core.Job(1)
    (x,) = synthetic_sets(1, samples, rank)
    with threadpool_limits(1):
        operands = _core.prepare_sets([_core.Input(x, 0, False)], [""], recipe, job)
        pairs = np.zeros((repeats, 2), np.int64)
        best = min(_core.score_pairs(operands, pairs, recipe, job)[1]["product"] for _ in range(60))
    return repeats * samples * rank**2 / best
