"""The benchmark. It asserts that scores are right; how fast they came is only reported."""

import functools
import itertools

import numpy as np
import pytest

import baselines
import svcca
from meters import (
    CORES,
    Run,
    run_forked,
    run_library,
    run_serial,
    run_tuned,
    scaled_up,
    settle,
    timed,
)
from svcca import _core
from workloads import AWKWARD, WORKLOADS, synthetic_sets

BOUND = {"exact": 1e-10, "fast": 1e-5}
# How many sets the cached and the tuned baseline are run on, before their times are scaled up.
SAMPLES = {
    "paper": (4, 12),
    "small": (60, 160),
    "tall": (4, 12),
    "wide": (3, 12),
    "real": (8, 24),
    "llm": (2, 6),
    "large llm": (2, 4),
}
# The same for the library's slowest runs, unless --whole is given.
SLOW_RUNS = {
    ("paper", "exact"): 24,
    ("base", "exact"): 24,
    ("small", "exact"): 200,
    ("base, cca", "fast"): 16,
    ("base, pwcca", "fast"): 10,
    ("base, procrustes", "fast"): 16,
}
REAL = {"real": ("real", "*.npy"), "real layers": ("layers", "encoder.*/*.npy")}
QUICK_SETS = {"small": 100, "tall": 4}
# The cached baseline's scores by workload; it runs before the library does.
TRUTH = {}


def repeated(run, budget=8):
    """Return the fastest of up to five runs, as long as they take under `budget` seconds in all."""
    spent, runs = 0.0, []
    while len(runs) < 5 and spent * (len(runs) + 1) <= budget * len(runs):
        seconds, result = timed(run)
        spent += seconds
        runs.append(result)
    best = min(runs, key=lambda result: result.seconds)
    best.memory = runs[0].memory  # later runs reuse what the first one freed
    return best


@pytest.fixture(scope="session")
def quick(pytestconfig):
    return pytestconfig.getoption("quick")


@pytest.fixture(scope="session")
def load(pytestconfig, quick):
    @functools.lru_cache(maxsize=1)
    def sets(name):
        if name == "large llm" and not pytestconfig.getoption("large"):
            pytest.skip("pass --large")
        if name in WORKLOADS:
            source = WORKLOADS[name].sets()
        else:
            option, pattern = REAL[name]
            if not (folder := pytestconfig.getoption(option)):
                pytest.skip(f"pass --{option} FOLDER")
            source = (np.load(path).astype(np.float32) for path in sorted(folder.glob(pattern)))
        return list(itertools.islice(source, QUICK_SETS.get(name, 6) if quick else None))

    return sets


@pytest.fixture
def baseline(record, quick):
    """Time a baseline. It gets more tries than the library, since scaling up magnifies noise."""

    def run(workload, name, meter, *arguments):
        once = functools.partial(meter, *arguments)
        return record(workload, name, once if quick else lambda: repeated(once, budget=12))

    return run


@pytest.fixture
def library(record, quick, pytestconfig):
    """Time the library, and hold its scores to the contract wherever a truth has been run."""

    def run(workload, name, sets, **options):
        sample = None if pytestconfig.getoption("whole") else SLOW_RUNS.get((workload, name))

        def once():
            if sample is None or sample >= len(sets):
                return run_library(sets, **options)
            return scaled_up(run_library(sets[:sample], **options), sample, len(sets))

        result = record(workload, name, once if quick else lambda: repeated(once))
        for pair, score in TRUTH.get(workload, {}).items():
            assert abs(result.scores[pair] - score) <= BOUND[options.get("precision", "fast")]

    return run


@pytest.mark.parametrize("name", ["recipe", "cached NumPy", "tuned NumPy", "fast", "exact"])
@pytest.mark.parametrize("workload", [*WORKLOADS, *REAL])
def test_all_pairs(workload, name, load, baseline, library, quick, get_cca_similarity):
    sets = load(workload)
    rank = WORKLOADS[workload].rank if workload in WORKLOADS else None
    cached, tuned = (min(count, len(sets)) for count in SAMPLES.get(workload, (5, 16)))
    if name == "recipe":
        recipe = baselines.recipe(get_cca_similarity, rank)
        baseline(workload, name, run_serial, recipe, sets, rank, 8 if cached > 8 else 2)
    elif name == "cached NumPy":
        sample = 2 if quick and cached < 8 else cached
        run = baseline(workload, name, run_serial, baselines.CACHED, sets, rank, sample)
        TRUTH[workload] = run.scores
    elif name == "tuned NumPy":
        baseline(workload, name, run_tuned, sets, rank, tuned)
    else:
        library(workload, name, sets, rank=rank, precision=name)


@pytest.mark.parametrize("name", ["cached NumPy", "tuned NumPy", "fast"])
@pytest.mark.parametrize("measure", baselines.TUNED_MEASURES)
def test_measures(measure, name, load, baseline, library):
    sets, workload = load("base"), f"base, {measure}"
    if name == "cached NumPy":
        cached = baselines.CACHED_MEASURES[measure]
        TRUTH[workload] = baseline(workload, name, run_serial, cached, sets, None, 3).scores
    elif name == "tuned NumPy":
        baseline(
            workload, name, run_forked, baselines.TUNED_MEASURES[measure], sets, min(8, len(sets))
        )
    else:
        library(workload, name, sets, measure=measure, precision=name)


@pytest.mark.parametrize("name", ["recipe", "exact"])
def test_one_pair(name, load, record, get_cca_similarity):
    pair = load("base")[:2]

    def ours():
        settle()
        seconds, score = timed(lambda: svcca.svcca(*pair).score)
        return Run(seconds, np.nan, {(0, 1): score})

    recipe = baselines.recipe(get_cca_similarity, None)
    contender = ours if name == "exact" else lambda: run_serial(recipe, pair, None, 2)
    record("one pair of base", name, lambda: repeated(contender))


@pytest.mark.parametrize("name", ["tuned NumPy", *_core.supported_kernels(), "1 thread"])
def test_kernels_and_threads(name, load, baseline, library):
    sets = load("base")[:16]
    workload, default = f"{len(sets)} of base, {CORES} threads", _core.active_kernels()
    if name == "tuned NumPy":
        baseline(workload, name, run_tuned, sets, None, len(sets))
    elif name == "1 thread":
        library(workload, f"{default}, 1 thread", sets, n_threads=1)
    else:
        _core.use_kernels(name)
        try:
            library(workload, name, sets)
        finally:
            _core.use_kernels(default)


@pytest.mark.parametrize("threads", sorted({1, CORES}))
@pytest.mark.parametrize("count", [2, 3])
def test_fewer_sets_than_work_for_cores(count, threads, load, library):
    library(f"{count} of llm", f"threads: {threads}", load("llm")[:count], n_threads=threads)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_inputs(name, precision, library):
    measure, make = AWKWARD[name]
    sets = make(4, 2000, 768)
    library(f"{measure}, {name}", precision, sets, measure=measure, precision=precision)


@pytest.mark.parametrize(("count", "samples"), [(12, 2000), (120, 2000), (12, 20_000)])
def test_growth(count, samples, library):
    sets = list(synthetic_sets(count, samples, 192))
    library("growth, 192 features", f"{count} sets × {samples:,} samples", sets)
