"""Memory budgets, resuming and Dask: peak memory, times, and the cost model beside them.

    python bench/scale.py DATA [model paper sets samples tall kills dask broad]

Inputs are written under DATA once (8 GB for all), and every run is a fresh process that reads
them from there. `model` fits the cost model to small runs; once it has, the other studies print
its prediction. Peak memory is read from /proc, so this needs Linux.
"""

import argparse
import contextlib
import importlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import nnls

import svcca
from workloads import WORKLOADS, Workload

THREADS = 2
CALIBRATION = [
    Workload(200, 2000, 96),
    Workload(60, 8000, 192),
    Workload(40, 2000, 384),
    Workload(16, 10000, 512),
    Workload(14, 2400, 896),
]
FEW_SETS, MANY_SETS = Workload(103, 3000, 64), Workload(1030, 3000, 64)
FEW_SAMPLES, MANY_SAMPLES = Workload(103, 3000, 128), Workload(103, 30000, 128)
TALL = Workload(2, 4_000_000, 64, rank=8)
KILLED = Workload(60, 2000, 256)
BROAD = Workload(2, 10000, 4096)

Result = dict[str, Any]


def files(data: Path, load: Workload) -> Path:
    folder = data / f"{load.count}x{load.samples}x{load.features}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for i, x in enumerate(load.sets()):
            np.save(partial / f"{i:04}.npy", x)
        partial.rename(folder)
    return folder


@contextlib.contextmanager
def cluster(wanted: bool) -> Iterator[Any]:
    if not wanted:
        yield None
        return
    distributed = importlib.import_module("distributed")
    with (
        distributed.LocalCluster(
            n_workers=THREADS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as workers,
        distributed.Client(workers) as client,
    ):
        client.run(lambda: bool(__import__("svcca")))
        yield client


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def child(folder: Path, options: dict[str, Any]) -> None:
    """Run one comparison. Print its progress, and last a line of results."""
    paths, prepared = sorted(folder.glob("*.npy")), []

    def progress(done: int, _: int) -> None:
        print(done, flush=True)
        if done >= len(paths):
            prepared.append(clocks())

    with cluster(options.pop("dask", False)) as client:
        start = clocks()
        m = svcca.similarity_matrix(
            paths, n_threads=THREADS, progress=progress, executor=client, **options
        )
        end = clocks()
        moved = client and client.run(
            lambda dask_worker: sum(log["total"] for log in dask_worker.transfer_incoming_log)
        )
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    seconds, processor = np.diff([start, prepared[0], end], axis=0).T.tolist()
    result = {
        "seconds": seconds,
        "processor": processor,
        "peak": int(peak) * 1024,
        "moved": sum((moved or {}).values()),
        "rank": m.ranks.mean(),
        "values": m.values.tolist() if len(m) < 200 else [],
    }
    print(json.dumps(result))


def command(data: Path, load: Workload, **options: Any) -> list[str]:
    given = json.dumps(options | {"rank": load.rank})
    return [sys.executable, __file__, str(files(data, load)), "--child", given]


def run(data: Path, load: Workload, **options: Any) -> Result:
    output = subprocess.check_output(command(data, load, **options))
    result: Result = json.loads(output.splitlines()[-1])
    return result


def terms(load: Workload, rank: float) -> np.ndarray[Any, Any]:
    """Return what the model multiplies by its constants: a row for the sets, one for the pairs."""
    n, d, k, pairs = load.samples, load.features, rank, load.count * (load.count - 1) / 2
    rows = [[n * d, n * d * d, d**3], [n * k, n * k * k, k**3]]
    return np.asarray(np.array(rows) * [[load.count], [pairs]] / THREADS)


def show(data: Path, load: Workload, **options: Any) -> Result:
    result = run(data, load, **options)
    sets, pairs = result["seconds"]
    line = (
        f"{load.count} × {load.samples} × {load.features}, rank {result['rank']:.0f}, {options}: "
        f"{sets + pairs:.2f} s (sets {sets:.2f}, pairs {pairs:.2f}), "
        f"peak {result['peak'] / 1e6:.0f} MB, "
        f"2nk of bases {2e-6 * load.count * load.samples * result['rank']:.0f} MB"
    )
    if (data / "model.json").exists():
        constants = json.loads((data / "model.json").read_text())
        sets, pairs = (terms(load, result["rank"]) * constants).sum(axis=1)
        line += f"; model {sets + pairs:.2f} s (sets {sets:.2f}, pairs {pairs:.2f})"
    print(line, flush=True)
    return result


def contrast(result: Result, baseline: Result) -> None:
    gap = np.abs(np.subtract(result["values"], baseline["values"])).max()
    ratio = sum(result["seconds"]) / sum(baseline["seconds"])
    print(f"  {ratio:.2f} times as long; scores differ by {gap:g}")


def model(data: Path) -> None:
    (data / "model.json").unlink(missing_ok=True)
    results = [show(data, load) for load in CALIBRATION]
    rows = np.array([terms(load, r["rank"]) for load, r in zip(CALIBRATION, results, strict=True)])
    rows /= np.array([result["seconds"] for result in results])[:, :, None]
    constants = [nnls(rows[:, i] * 1e-12, np.ones(len(rows)))[0] * 1e-12 for i in (0, 1)]
    (data / "model.json").write_text(json.dumps(np.array(constants).tolist()))
    print("  picoseconds a set:  {:.0f} nd + {:.1f} nd² + {:.1f} d³".format(*constants[0] * 1e12))
    print("  picoseconds a pair: {:.0f} nk + {:.1f} nk² + {:.1f} k³".format(*constants[1] * 1e12))


def paper(data: Path) -> None:
    unlimited = show(data, WORKLOADS["paper"])
    contrast(show(data, WORKLOADS["paper"], memory="500MB"), unlimited)


def tenfold(data: Path, small: Workload, large: Workload) -> None:
    before, after = (show(data, load, memory="150MB") for load in (small, large))
    more = large.count / small.count
    growth = np.array([more, more * (large.count - 1) / (small.count - 1)])
    expected = growth @ before["seconds"] * large.samples / small.samples
    print(f"  {sum(after['seconds']) / expected:.2f} times the small run scaled by the work")


def kills(data: Path) -> None:
    undisturbed, chance = run(data, KILLED)["values"], random.Random(0)
    killed = same = 0
    while killed < 20:
        step = chance.randrange(KILLED.count if killed % 3 == 0 else KILLED.count**2 // 2)
        with tempfile.TemporaryDirectory(dir=data) as folder:
            options = {"memory": "40MB", "checkpoint": folder}
            with subprocess.Popen(command(data, KILLED, **options), stdout=subprocess.PIPE) as job:
                next(line for line in job.stdout or () if int(line) >= step)
                time.sleep(chance.uniform(0, 0.05))
                job.kill()
            if job.returncode:
                kept = [len(list(Path(folder).glob(f"*/{x}/[!.]*"))) for x in ("bases", "tiles")]
                print(f"killed with {kept[0]} bases and {kept[1]} tiles kept", flush=True)
                killed += 1
                same += run(data, KILLED, **options)["values"] == undisturbed
    print(f"  {same} of {killed} resumed results have the bits of the undisturbed one")


def dask(data: Path) -> None:
    threads = show(data, WORKLOADS["base"])
    workers = show(data, WORKLOADS["base"], dask=True)
    contrast(workers, threads)
    print(f"  {workers['moved'] / 1e6:.0f} MB moved between workers")
    with tempfile.TemporaryDirectory(dir=data) as folder:
        contrast(show(data, WORKLOADS["base"], checkpoint=folder), threads)
        size = sum(path.stat().st_size for path in Path(folder).glob("*/*/*"))
    print(f"  {size / 1e6:.0f} MB of checkpoint")


def broad(data: Path) -> None:
    sets, pair = show(data, BROAD)["processor"]
    print(f"  processor time: {sets / 2:.1f} s a set, {pair:.1f} s a pair")


STUDIES: dict[str, Callable[[Path], object]] = {
    "model": model,
    "paper": paper,
    "sets": lambda data: tenfold(data, FEW_SETS, MANY_SETS),
    "samples": lambda data: tenfold(data, FEW_SAMPLES, MANY_SAMPLES),
    "tall": lambda data: show(data, TALL, memory="350MB"),
    "kills": kills,
    "dask": dask,
    "broad": broad,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help="default: all")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.studies) - set(STUDIES):
        parser.error(f"no such study: {', '.join(unknown)}")
    if args.child:
        child(args.data, args.child)
        return
    for name in args.studies or STUDIES:
        print(f"{name}:", flush=True)
        STUDIES[name](args.data)


if __name__ == "__main__":
    main()
