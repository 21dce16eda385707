"""Time `import svcca` in new processes that have already imported NumPy and scipy.linalg.

python bench/import_cost.py
"""

import os
import statistics
import subprocess
import sys

SCRIPT = """
import time
start = time.perf_counter()
import numpy, scipy.linalg
middle = time.perf_counter()
import svcca
print(middle - start, time.perf_counter() - middle)
"""


def main() -> None:
    # The first run, which is dropped, writes the bytecode, as pip would have.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    runs = [subprocess.check_output([sys.executable, "-c", SCRIPT]).split() for _ in range(12)][1:]
    for column, name in enumerate(["numpy, scipy.linalg", "then svcca"]):
        print(f"{name:<20} {1000 * statistics.median(float(run[column]) for run in runs):4.0f} ms")


if __name__ == "__main__":
    main()
