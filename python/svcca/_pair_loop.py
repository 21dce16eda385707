"""Driving the core's pair loop: check, prepare each set once, score, and redo what was refused."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svcca import _core
from svcca._arrays import Floats
from svcca._machine import require_memory
from svcca._progress import Progress, reporter
from svcca._runtime import run
from svcca._sets import Set, check_values

_BYTES_PER_PAIR = 96  # its indices, its scores and its place in the schedule


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a prepared set, besides the set itself."""

    measure: str
    variance: float
    rank: int
    fast: bool
    few_samples: bool

    def to_core(self) -> _core.Recipe:
        """Return the core's form of it."""
        return _core.Recipe(*dataclasses.astuple(self))


class Scored(NamedTuple):
    """What the loop gives back."""

    scores: Floats  # (pairs, 2): the first set against the second, and the second against the first
    ranks: NDArray[np.int64]  # (sets,)
    effective_ranks: Floats  # (sets,)


def score_pairs(
    sets: Sequence[Set], pairs: NDArray[np.int64], recipe: Recipe, workers: int, progress: Progress
) -> Scored:
    """Score pairs, shape (pairs, 2), of indices into `sets`."""
    _require_room(sets, len(pairs), recipe, workers)

    def work(job: _core.Job) -> Scored:
        check_values(sets, job)
        scored = _prepare_and_score(sets, pairs, recipe, job)
        refused = np.isnan(scored.scores[:, 0])
        if refused.any():
            involved, among = np.unique(pairs[refused], return_inverse=True)
            again = [sets[i] for i in involved]
            exact = dataclasses.replace(recipe, fast=False)
            _require_room(again, 0, exact, workers)
            redone = _prepare_and_score(again, among.reshape(-1, 2), exact, job)
            scored.scores[refused] = redone.scores
        return scored

    total = len(sets) + len(pairs)
    cost = max(each.cost for each in sets) * total
    with reporter(progress, total, recipe.measure) as report:
        return run(work, cost=cost, workers=workers, report=lambda done: report(min(done, total)))


def _prepare_and_score(
    sets: Sequence[Set], pairs: NDArray[np.int64], recipe: Recipe, job: _core.Job
) -> Scored:
    inputs, names = [each.to_core() for each in sets], [each.name for each in sets]
    operands = _core.prepare_sets(inputs, names, recipe.to_core(), job)
    headers = [_core.describe(operand) for operand in operands]
    scores, _ = _core.score_pairs(operands, pairs, recipe.to_core(), job)
    return Scored(
        scores, np.array([h.rank for h in headers]), np.array([h.effective_rank for h in headers])
    )


def _require_room(sets: Sequence[Set], pairs: int, recipe: Recipe, workers: int) -> None:
    sizes = [_core.footprint(*each.shape, recipe.to_core()) for each in sets]
    preparing = max(size.preparing for size in sizes) * min(workers, len(sets))
    pairing = max(size.pairing for size in sizes) * workers
    stored = sum(size.operand for size in sizes) + pairs * _BYTES_PER_PAIR
    require_memory(stored + max(preparing, pairing), f"comparing {len(sets)} sets")
