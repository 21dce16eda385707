"""Linear CKA beside the fastest float32 NumPy, and what its error bars cost.

    python bench/cka.py
    python bench/cka.py --layers BERT DISTILBERT --tokens SMOLLM

The folders are what `svcca extract` wrote for one text: each model's layers, and the rows of
`--pool positions`. A time is the best of some alternating rounds. An error is the largest
difference, over all the pairs, from the same formula in float64 NumPy.
"""

import argparse
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import svcca
from cka_baselines import Array, contenders
from meters import settle
from workloads import CKA_WORKLOADS, WORKLOADS

BURST_SECONDS = 0.15  # a short call is repeated for this long


def best_times(calls: Sequence[Callable[[], Any]], rounds: int) -> list[float]:
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for place, call in enumerate(calls):
            settle()
            spent = 0.0
            while spent < BURST_SECONDS:
                start = time.perf_counter()
                call()
                seconds = time.perf_counter() - start
                best[place] = min(best[place], seconds)
                spent += seconds
    return best


def extracted(folders: Sequence[Path]) -> list[Array]:
    paths = [path for folder in folders for path in sorted(folder.glob("*coder.*/*.npy"))]
    return [np.load(path).astype(np.float32) for path in paths]


def workloads(args: argparse.Namespace) -> Iterator[tuple[str, list[Array]]]:
    for name, workload in CKA_WORKLOADS.items():
        if args.only is None or name in args.only:
            yield name, list(workload.sets())
    if args.layers:
        yield "real layers", extracted(args.layers)
    if args.tokens:
        yield "real tokens", extracted([args.tokens])


def compare(name: str, sets: list[Array], measure: str, args: argparse.Namespace) -> None:
    debiased = measure == "cka_debiased"
    baselines = contenders(sets)
    ours = functools.partial(svcca.similarity_matrix, sets, measure=measure, progress=False)
    theirs = [functools.partial(baseline, sets, debiased) for baseline in baselines]
    seconds, *others = best_times([ours, *theirs], args.rounds)
    best = int(np.argmin(others))

    errors = ""
    if args.check:
        truth = baselines[best]([x.astype(np.float64) for x in sets], debiased)
        errors = " | ".join(
            f"{np.abs(scores - truth).max():.0e}" for scores in (ours().values, theirs[best]())
        )
    samples, features = sets[0].shape
    print(
        f"| {name} | {len(sets)} × {samples:,} × {features:,} | {measure} | {1e3 * seconds:.4g} "
        f"| {1e3 * others[best]:.4g}, {baselines[best].__name__} | {others[best] / seconds:.2f} "
        f"| {errors} |",
        flush=True,
    )


def error_bars(name: str, sets: list[Array], rounds: int, **options: Any) -> None:
    matrix = functools.partial(svcca.similarity_matrix, sets, progress=False, **options)
    bars = functools.partial(svcca.uncertainty, sets, progress=False, **options)
    one, many = best_times([matrix, bars], rounds)
    print(f"Error bars on {name}, {options}: {many:.3g} s, {many / one:.1f} matrices", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="*", choices=[*CKA_WORKLOADS, "error bars"])
    parser.add_argument("--measures", nargs="+", default=["cka", "cka_debiased"])
    parser.add_argument("--layers", nargs="+", type=Path, help="folders of real layers")
    parser.add_argument("--tokens", type=Path, help="a folder of real token rows")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--check", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()

    print("| Workload | Shape | Measure | ms | NumPy's ms | Ratio | Error | NumPy's error |")
    print("|---|---|---|---|---|---|---|---|")
    for name, sets in workloads(args):
        for measure in args.measures:
            compare(name, sets, measure, args)
    if args.only is None or "error bars" in args.only:
        layers = list(WORKLOADS["layers"].sets())
        tokens = list(CKA_WORKLOADS["tokens"].sets())
        for measure in args.measures:
            error_bars("layers", layers, args.rounds, measure=measure)
            error_bars("tokens", tokens, 1, measure=measure)


if __name__ == "__main__":
    main()
