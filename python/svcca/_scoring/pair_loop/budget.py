"""Sharing a memory budget among threads, open inputs and prepared sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from svcca._base.machine import available_memory, ulimit_note
from svcca._base.sizes import format_size
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.inputs import reading_bytes
from svcca._scoring.pair_loop.recipe import Recipe, Summary

MOST_PAIRS_A_TILE = 2**18

_DEFAULT_SHARE = 0.8
_NEGLIGIBLE = 2**26  # less than this is not worth asking the system about
_LEAST_WINDOW = 2**25
_WORTH_A_THREAD = 1e6  # multiplications for a set; on less, threads only fight over the GIL
_OVERHEAD_OF_A_PAIR = 1e6  # as multiplications


def pair_bytes(count: int, scores_a_pair: int = 2) -> int:
    """Return the memory for some pairs: indices, scores, tiling and one tile's schedule."""
    return (64 + 8 * scores_a_pair) * count + 24 * scores_a_pair * min(count, MOST_PAIRS_A_TILE)


@dataclass(frozen=True)
class Budget:
    """A number of bytes, and how to explain it to someone for whom it is too few."""

    bytes: float
    origin: str = ""

    @classmethod
    def here(cls, memory: float | None, most_needed: float) -> "Budget":
        """Return the caller's budget, or by default a share of what this process could take."""
        free = available_memory() if most_needed > _NEGLIGIBLE else math.inf
        if memory is not None and memory <= free:
            return cls(memory, f"the budget is {format_size(memory)}")
        if memory is not None or free == math.inf:
            return cls(free, f"only {format_size(free)} is available")
        share = _DEFAULT_SHARE * free
        return cls(
            share,
            f"the default budget is {format_size(share)}, of {format_size(free)} available",
        )

    def require(self, needed: float, purpose: str) -> None:
        """Raise MemoryError, naming a size that would be enough, if this one is not."""
        if needed > self.bytes:
            step = 10 ** (math.floor(math.log10(needed)) - 1)
            enough = format_size(math.ceil(needed / step) * step)
            raise MemoryError(
                f"{purpose} needs {enough} of memory, but {self.origin}{ulimit_note()}"
            )


class Share(NamedTuple):
    """How one stage uses its room."""

    threads: int
    operands: float  # the bytes left for prepared sets


class Demand:
    """Upper bounds on the memory that comparing some sets takes.

    `ranks`, where known and not 0, make the bounds tighter.
    """

    def __init__(self, sets: Sequence[Set], recipe: Recipe, ranks: Sequence[int] = ()) -> None:
        kinds = list(zip((each.shape for each in sets), ranks or [0] * len(sets), strict=True))
        known = {kind: recipe.footprint(*kind) for kind in set(kinds)}
        self.sets = sets
        self.recipe = recipe
        self._tiny = max(size.set_cost for size in known.values()) < _WORTH_A_THREAD
        self.cost = max(max(size.set_cost, size.pair_cost) for size in known.values())
        self._operands = [known[kind].operand for kind in kinds]
        self.operand_bytes = sum(self._operands)
        self._preparing = max(size.preparing for size in known.values())
        self._pairing = max(size.pairing for size in known.values())
        self._tile = max(size.tile for size in known.values())

    def at_once(self, workers: int) -> float:
        """Return the bytes it takes with every set open and prepared, and nothing released."""
        inputs = sum(reading_bytes(each, math.inf) for each in self.sets)
        pairing = self._pairing + self._tile * len(self.sets)
        work = max(self._preparing * min(workers, len(self.sets)), pairing * workers)
        return inputs + self.operand_bytes + work

    def least(self) -> float:
        """Return the bytes it takes to work on one set, and then one pair, at a time."""
        pair = self._pairing + 2 * self._tile + sum(sorted(self._operands)[-2:])
        return max(self._one_set(_LEAST_WINDOW), pair)

    def preparing(self, room: float, workers: int) -> tuple[Share, float]:
        """Share out `room` for preparing; also return how much of an input may stay mapped."""
        window = max(min(room / workers - self._one_set(0), room / workers / 4), _LEAST_WINDOW)
        each = self._one_set(window)
        threads = int(max(min(room / each, workers, 1 if self._tiny else len(self.sets)), 1))
        return Share(threads, room - threads * each), window

    def describe(self) -> str:
        """Say what is being done, for an error."""
        samples, features = max(each.shape for each in self.sets)
        return f"comparing {len(self.sets):,} sets of up to {samples:,} × {features:,}"

    def _one_set(self, window: float) -> float:
        sizes = zip(self.sets, self._operands, strict=True)
        return self._preparing + max(size + reading_bytes(each, window) for each, size in sizes)


class Pairing:
    """The memory and time that a pair takes, once the sets are prepared."""

    def __init__(self, sets: Sequence[Set], summaries: dict[int, Summary], recipe: Recipe) -> None:
        kinds = {(sets[i].shape, summary.rank) for i, summary in summaries.items() if summary.rank}
        sizes = [recipe.footprint(*kind) for kind in kinds]
        self.work = max(size.pairing for size in sizes)
        self.tile = max(size.tile for size in sizes)  # what each thread holds for every set
        self.cost = max(size.pair_cost for size in sizes) + _OVERHEAD_OF_A_PAIR
        self._shares_kernels = recipe.shares_kernels
        self._sizes = sorted((summary.size for summary in summaries.values()), reverse=True)

    def share(self, room: float, workers: int) -> Share:
        """Use as many threads as leave room for a tile that gives each of them a pair."""
        for threads in range(workers, 1, -1):
            # All the threads work on the same pairs if those share their sets' kernels.
            count = 2 if self._shares_kernels else 2 * math.ceil(math.sqrt(threads))
            if threads * (self.work + count * self.tile) + sum(self._sizes[:count]) <= room:
                return Share(threads, room - threads * self.work)
        return Share(1, room - self.work)
