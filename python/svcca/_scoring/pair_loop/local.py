"""Running the steps on this machine's threads, within a budget."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import svcca._core as _core
from svcca._base.machine import return_freed_memory
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import Demand, Pairing
from svcca._scoring.pair_loop.checkpoint import Checkpoint, TileProgress
from svcca._scoring.pair_loop.recipe import Operand, Recipe, Summary, TileScores
from svcca._scoring.pair_loop.shelf import Shelf
from svcca._scoring.pair_loop.steps import (
    check_unless_prepared_quickly,
    inspect_set,
    obtain_operand,
    prepare_sets,
    score_tile,
)
from svcca._scoring.pair_loop.tiling import Limits, Tile

T = TypeVar("T")

# A kill loses the tile in hand: this many multiplications a thread, or a second or two.
_WORK_BETWEEN_SAVES = 1e11
_LEAST_PAIRS_A_THREAD = 32  # threads wait for each other at the end of a tile
_WORK_WORTH_A_TRIM = 2e8


class Local:
    """A `Runner`: this process. If there is room for everything, each stage is one core call."""

    def __init__(
        self, sets: Sequence[Set], recipe: Recipe, demand: Demand, room: float, job: _core.Job
    ) -> None:
        self._sets, self._recipe, self._room, self._job = sets, recipe, room, job
        self._threads, self._saving = job.workers, False
        self._demand = demand
        self._limits = Limits(math.inf, 0)
        # Left to itself, the allocator may keep as much again as is in use.
        self._tight = room < math.inf and room < 2 * demand.at_once(job.workers)
        self._plain = not self._tight and not recipe.lenient and all(type(s) is Set for s in sets)
        self._shelf = Shelf(math.inf)

    def kernels(self) -> str:
        """See `Runner`."""
        return _core.active_kernels()

    def inspect(self, *, hashed: bool) -> list[bytes]:
        """See `Runner`."""
        if self._plain and not hashed:
            check_unless_prepared_quickly(self._sets, self._recipe, self._job)
            return [b""] * len(self._sets)
        share, window = self._demand.preparing(self._room, self._job.workers)
        return _on_threads(
            lambda i: inspect_set(self._sets[i], window, self._recipe, hashed, self._job),
            range(len(self._sets)),
            share.threads,
            self._job,
        )

    def prepare(
        self, wanted: Sequence[int], digests: Sequence[bytes], checkpoint: Checkpoint | None
    ) -> dict[int, Summary]:
        """See `Runner`."""
        sets, recipe, job = self._sets, self._recipe, self._job
        self._saving = checkpoint is not None

        def keep(i: int, operand: Operand | str) -> Summary:
            if not isinstance(operand, str):
                self._shelf.put(i, operand)
            return Summary.of(operand)

        if self._plain and not checkpoint:
            operands = prepare_sets([sets[i] for i in wanted], recipe, job)
            return {i: keep(i, operand) for i, operand in zip(wanted, operands, strict=True)}

        share, window = self._demand.preparing(self._room, job.workers)

        def obtain(i: int) -> Operand | str:
            # glibc seldom reuses an aligned block, so one set's work space would add to the next's.
            if self._tight and sets[i].cost > _WORK_WORTH_A_TRIM:
                return_freed_memory()
            return obtain_operand(sets[i], window, recipe, digests[i], checkpoint, job)

        def obtain_again(i: int) -> Operand:
            job.advance(-1)
            if isinstance(operand := obtain(i), str):
                raise ValueError(operand)
            return operand

        self._shelf = Shelf(share.operands, obtain_again if checkpoint else None)
        summaries = _on_threads(lambda i: keep(i, obtain(i)), wanted, share.threads, job)
        return_freed_memory()
        return dict(zip(wanted, summaries, strict=True))

    def limits(self, pairing: Pairing, pairs: int) -> Limits:
        """See `Runner`."""
        self._threads, room = pairing.share(self._room, self._job.workers)
        # Smaller tiles would make the same kernels again, so such a tile saves its own progress.
        if self._saving and not self._recipe.shares_kernels:
            each = max(int(_WORK_BETWEEN_SAVES / pairing.cost), _LEAST_PAIRS_A_THREAD)
            pairs = each * self._threads
        self._limits = Limits(room, pairs, math.ceil(self._threads * pairing.tile))
        return self._limits

    def score(
        self, tiles: Iterable[Tile], digests: Sequence[bytes], checkpoint: Checkpoint | None
    ) -> Iterator[tuple[Tile, TileScores]]:
        """See `Runner`."""
        for tile in tiles:
            progress = checkpoint.progress_of(tile, digests) if checkpoint else None
            yield tile, self._score(tile, progress)

    def advance(self, count: int) -> None:
        """See `Runner`."""
        self._job.advance(count)

    def close(self) -> None:
        """See `Runner`."""
        self._shelf.close()

    def _score(self, tile: Tile, progress: TileProgress | None) -> TileScores:
        self._shelf.capacity = self._limits.bytes - len(tile.members) * self._limits.bytes_a_set
        operands = self._shelf.take(tile.members.tolist())
        return score_tile(operands, tile.pairs, self._recipe, self._job, self._threads, progress)


def _on_threads(
    step: Callable[[int], T], items: Sequence[int], at_once: int, job: _core.Job
) -> list[T]:
    """Map `step` over the items on the core's workers, those to spare helping with the others'.

    After an error no item is started, and the earliest is raised.
    """
    results: dict[int, T] = {}
    errors: dict[int, BaseException] = {}

    def attempt(at: int) -> None:
        try:
            results[at] = step(items[at])
        except BaseException as error:
            errors[at] = error
            raise

    try:
        _core.for_each(len(items), attempt, at_once, job)
    except BaseException:
        if not errors:
            raise
    if errors:
        raise errors.pop(min(errors))
    return [results[at] for at in range(len(items))]
