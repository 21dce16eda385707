"""Time two installs of svcca on the base workload, such as a source build and the repaired wheel.

    python bench/builds.py SOURCE_ENV/bin/python WHEEL_ENV/bin/python

Each run is a new process. The two take turns to go first, so a drift in speed falls on both.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

SCRIPT = """
import json, time
import svcca
from workloads import WORKLOADS
sets = list(WORKLOADS["base"].sets())
time.sleep(0.3)  # idle OpenBLAS workers spin
start = time.perf_counter()
values = svcca.similarity_matrix(sets, progress=False).values
print(json.dumps([time.perf_counter() - start, values.ravel().tolist()]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pythons", nargs=2, type=Path, metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=6)
    args = parser.parse_args()

    times: list[list[float]] = [[], []]
    scores: list[list[float]] = [[], []]
    for turn in range(args.rounds):
        for side in (turn % 2, 1 - turn % 2):
            command = [args.pythons[side].absolute(), "-c", SCRIPT]
            output = subprocess.check_output(command, cwd=Path(__file__).parent)
            seconds, scores[side] = json.loads(output)
            times[side].append(seconds)

    for python, runs in zip(args.pythons, times, strict=True):
        print(f"{python}: {' '.join(f'{seconds:.2f}' for seconds in runs)} s")
    for summary in (statistics.median, min):
        print(
            f"second over first, by {summary.__name__}: {summary(times[1]) / summary(times[0]):.3f}"
        )
    print(f"scores differ by {max(abs(a - b) for a, b in zip(*scores, strict=True)):g}")


if __name__ == "__main__":
    main()
