"""RBF CKA and distance correlation of many samples: time, peak memory, and what a refusal asks for.

    python bench/large_kernels.py
    python bench/large_kernels.py --samples 8000 --memory 100MB 20GB

Peak memory is what the call adds to the process. It is read from /proc, so this needs Linux.
"""

import argparse
import re

import svcca
from meters import peak_memory, timed
from workloads import synthetic_sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--measures", nargs="+", default=["cka_rbf", "distance_correlation"])
    parser.add_argument("--samples", type=int, default=50_000)
    parser.add_argument("--features", type=int, default=256)
    parser.add_argument("--memory", nargs="+", default=["1GB"])
    args = parser.parse_args()
    sets = list(synthetic_sets(2, args.samples, args.features))

    def score(measure: str, memory: str) -> float:
        return svcca.similarity_matrix(sets, measure=measure, memory=memory, progress=False)[0, 1]

    print("| Measure | Least budget | Budget | Peak MB | Seconds | Score |")
    print("|---|---|---|---|---|---|")
    for measure in args.measures:
        least = "none"
        try:
            score(measure, "1kB")
        except MemoryError as refusal:
            least = re.findall("needs (.*) of memory", str(refusal))[0]
        for memory in args.memory:
            with peak_memory() as risen:
                seconds, found = timed(score, measure, memory)
            print(
                f"| {measure} | {least} | {memory} | {risen() / 1e6:.0f} | {seconds:.1f} "
                f"| {found:.9f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
