"""Running the steps as Dask tasks. Dask places them, moves operands, and redoes what is lost."""

import math
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

import svcca._core as _core
from svcca._base.paging import release
from svcca._base.runtime import run
from svcca._base.sizes import format_size
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import Budget, Demand, Pairing
from svcca._scoring.pair_loop.checkpoint import Checkpoint, TileProgress
from svcca._scoring.pair_loop.inputs import StoredSet
from svcca._scoring.pair_loop.recipe import Indices, Operand, Recipe, Summary, TileScores, aligned
from svcca._scoring.pair_loop.steps import inspect_set, obtain_operand, score_tile
from svcca._scoring.pair_loop.tiling import Limits, Tile

T = TypeVar("T")

_WORK_A_TASK = 1e11  # multiplications: a second or two, against a few milliseconds of overhead
_TASKS_A_THREAD = 8
_LEAST_PAIRS_A_TASK = 16  # if there are enough; a tile of fewer moves many operands for its work
_SHARE_FOR_A_TILE = 0.25  # its operands may be copied, and a worker holds others besides
_BYTES_IN_FLIGHT = 2**26


def check_client(executor: object) -> None:
    """Raise unless `executor` is a blocking Dask client."""
    distributed = sys.modules.get("distributed")
    if distributed is None or not isinstance(executor, distributed.Client):
        raise TypeError(
            f"executor must be a dask.distributed.Client, not {type(executor).__name__}; "
            "for the cores of this machine, use n_threads"
        )
    if executor.asynchronous:
        raise ValueError("executor must be a blocking Client, not an asynchronous one")


def survey(client: Any, memory: float | None) -> tuple[Budget, int]:
    """Return the budget of one task, and how many tasks the cluster runs at once."""
    threads = client.nthreads()
    budgets = [Budget(math.inf)]
    for worker in client.scheduler_info(n_workers=-1)["workers"].values():
        limit = min(worker["memory_limit"] or math.inf, memory or math.inf)
        origin = f"a worker has {format_size(limit)} for its {worker['nthreads']} thread(s)"
        budgets.append(Budget(limit / worker["nthreads"], origin))
    if not threads and memory:  # an adaptive cluster starts its workers once it has tasks
        budgets.append(Budget(memory, f"the budget is {format_size(memory)}"))
    return min(budgets, key=lambda budget: budget.bytes), max(sum(threads.values()), 1)


class Cluster:
    """A `Runner`: the workers of a Dask client. Every task takes one thread, BLAS included."""

    def __init__(
        self,
        sets: Sequence[Set],
        recipe: Recipe,
        demand: Demand,
        room: float,
        client: Any,
        threads: int,
        advance: Callable[[int], None],
    ) -> None:
        self._sets, self._recipe, self._room = sets, recipe, room
        self._client, self._threads, self._advance = client, threads, advance
        self._window = demand.preparing(room, 1)[1]
        self._inputs: dict[int, Any] = {}
        self._operands: dict[int, Any] = {}
        self._sent: list[Any] = []
        self._futures: list[Any] = []

    def kernels(self) -> str:
        """See `Runner`."""
        (name,) = self._collect([self._submit("kernels", _kernels, _core.OPERAND_VERSION)])
        return str(name)

    def inspect(self, *, hashed: bool) -> list[bytes]:
        """See `Runner`."""
        indices = range(len(self._sets))
        self._send(indices)
        tasks = [
            self._submit("inspect", _inspect, self._inputs[i], self._window, self._recipe, hashed)
            for i in indices
        ]
        self._wait(tasks)
        failed = [task for task in tasks if task.status == "error"]
        return self._collect(failed[:1] or tasks)

    def prepare(
        self, wanted: Sequence[int], digests: Sequence[bytes], checkpoint: Checkpoint | None
    ) -> dict[int, Summary]:
        """See `Runner`."""
        self._send(wanted)
        tasks = {}
        for i in wanted:
            arguments = self._inputs[i], self._window, self._recipe, digests[i], checkpoint
            self._operands[i] = self._submit("basis", _prepare, *arguments)
            tasks[self._submit("rank", Summary.of, self._operands[i], priority=1)] = i
        for task in self._sent:
            task.release()  # the scheduler keeps a set for as long as its operand may be lost
        summaries = {}
        for i, summary in self._results(tasks):
            summaries[i] = summary
            self._advance(1)
        return summaries

    def limits(self, pairing: Pairing, pairs: int) -> Limits:
        """See `Runner`."""
        if self._recipe.shares_kernels:
            # Each task makes its sets' kernels anew, so there are no more of them than threads.
            most = math.ceil(pairs / self._threads)
        else:
            worthwhile = max(int(_WORK_A_TASK / pairing.cost), _LEAST_PAIRS_A_TASK)
            even = max(pairs // (_TASKS_A_THREAD * self._threads), 1)
            most = min(worthwhile, even)
        room = _SHARE_FOR_A_TILE * (self._room - pairing.work)
        return Limits(room, most, math.ceil(pairing.tile))

    def score(
        self, tiles: Iterable[Tile], digests: Sequence[bytes], checkpoint: Checkpoint | None
    ) -> Iterator[tuple[Tile, TileScores]]:
        """See `Runner`."""
        tasks = {}
        for tile in tiles:
            operands = [self._operands[i] for i in tile.members]
            progress = checkpoint.progress_of(tile, digests) if checkpoint else None
            arguments = tile.pairs, self._recipe, progress, *operands
            tasks[self._submit("tile", _score, *arguments)] = tile
        for tile, found in self._results(tasks):
            yield tile, found
            refused = 0 if self._recipe.part_sizes else np.isnan(found.scores[:, 0]).sum()
            self._advance(len(tile.pairs) - int(refused))

    def advance(self, count: int) -> None:
        """See `Runner`."""
        self._advance(count)

    def close(self) -> None:
        """See `Runner`."""
        for future in self._futures:
            future.release()

    def _submit(
        self, name: str, task: Callable[..., Any], *arguments: Any, priority: int = 0
    ) -> Any:
        key = f"svcca-{name}-{uuid.uuid4().hex}"
        self._futures.append(self._client.submit(task, *arguments, key=key, priority=priority))
        return self._futures[-1]

    def _collect(self, tasks: Sequence[Any]) -> list[Any]:
        results = list(self._client.gather(tasks))
        for task in tasks:
            task.release()  # or the death of its worker would have it computed again
        return results

    def _results(self, tasks: dict[Any, T]) -> Iterator[tuple[T, Any]]:
        """Yield what each task stands for with its result, fetching all that are ready at once."""
        for ready in self._as_completed(tasks).batches():
            yield from zip([tasks.pop(task) for task in ready], self._collect(ready), strict=True)

    def _wait(self, tasks: Iterable[Any]) -> None:
        list(self._as_completed(tasks))

    def _as_completed(self, tasks: Iterable[Any]) -> Any:
        return sys.modules["distributed"].as_completed(list(tasks), loop=self._client.loop)

    def _send(self, indices: Iterable[int]) -> None:
        """Put sets into the graph, a few at a time. Scattered ones would die with a worker."""
        flying: dict[int, Any] = {}
        for i in indices:
            each = self._sets[i]
            if i in self._inputs or isinstance(each, StoredSet):
                self._inputs.setdefault(i, _Whole(each))
                continue
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._inputs[i] = flying[i] = self._submit("set", _arrive, _Whole(each))
            self._sent.append(flying[i])
            if sum(self._sets[j].array.nbytes for j in flying) > _BYTES_IN_FLIGHT:
                self._wait(flying.values())
                for j in flying:
                    release(self._sets[j].array)
                flying.clear()


class _Whole:
    """Hides a set from Dask, which would take a dataclass apart to look for futures."""

    def __init__(self, each: Set) -> None:
        self.set = each

    def __sizeof__(self) -> int:
        return 0 if isinstance(self.set, StoredSet) else self.set.array.nbytes


def _arrive(whole: _Whole) -> _Whole:
    return whole


def _kernels(operand_version: int) -> str:
    if operand_version != _core.OPERAND_VERSION:
        raise ValueError("a worker has another release of svcca; install the same one everywhere")
    return _core.active_kernels()


# At a cost of 0, `run` works on the calling thread alone, with BLAS held to it too.


def _inspect(whole: _Whole, window: float, recipe: Recipe, hashed: bool) -> bytes:
    try:
        return run(lambda job: inspect_set(whole.set, window, recipe, hashed, job), cost=0)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"a worker cannot find {whole.set.name}; sets given as paths must be on a file system "
            "that every worker shares"
        ) from None


def _prepare(
    whole: _Whole, window: float, recipe: Recipe, key: bytes, checkpoint: Checkpoint | None
) -> Operand | str:
    return run(lambda job: obtain_operand(whole.set, window, recipe, key, checkpoint, job), cost=0)


def _score(
    pairs: Indices, recipe: Recipe, progress: TileProgress | None, *operands: Operand
) -> TileScores:
    ready = [aligned(operand) for operand in operands]
    return run(lambda job: score_tile(ready, pairs, recipe, job, 1, progress), cost=0)
